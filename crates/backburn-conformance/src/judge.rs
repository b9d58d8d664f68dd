//! Holds what a backend gave to the reference.

use crate::host::Array;
use crate::reference::Expected;
use crate::subject::{Gradient, Observed};

/// Of a tensor's largest element. GPUs may multiply with ten bits, and a misread operand is off by far more.
const TOLERANCE: f64 = 2e-3;

/// What rounding leaves of terms that cancel.
const NOISE: f64 = 5e-5;

pub fn compare(observed: &Observed, expected: &Expected) -> Result<(), String> {
    for (holding, result) in &observed.results {
        close(result, &expected.result, 0.0).map_err(|why| format!("with {holding} operands, the result {why}"))?;
    }
    if let Some([before, _]) = observed.operands.iter().find(|[before, after]| before != after) {
        return Err(format!("an operand of shape {:?} was overwritten, or is misread", before.shape));
    }
    for (number, (got, want)) in observed.gradients.iter().flatten().zip(&expected.gradients).enumerate() {
        let verdict = match got {
            Some(got) => close(&got.values, want, 0.0).and_then(|()| is_read_rightly(got)),
            None if want.largest_magnitude() == 0.0 => Ok(()),
            None => Err("is missing".into()),
        };
        verdict.map_err(|why| format!("the gradient of float operand {number} {why}"))?;
    }
    Ok(())
}

fn is_read_rightly(Gradient { values, sum, column_sums, magnitudes, largest }: &Gradient) -> Result<(), String> {
    if values.values.is_empty() {
        return Ok(());
    }
    let (count, rows) = (values.values.len(), values.shape[0]);
    let columns: Vec<_> = (0..count).map(|place| place % (count / rows)).collect();
    let single = |value: f64| Array { shape: vec![1], values: vec![value] };
    let rounding = 1e-6 * values.values.iter().map(|value| value.abs()).sum::<f64>();
    let checks = [
        ("sum", sum, single(values.values.iter().sum()), rounding),
        ("sum_dim", column_sums, values.add_at(&columns, &[&[1], &values.shape[1..]].concat()), rounding),
        ("abs", magnitudes, values.map(f64::abs), 0.0),
        ("max", largest, single(values.values.iter().copied().fold(f64::MIN, f64::max)), 0.0),
    ];
    checks.iter().try_for_each(|(op, got, want, slack)| {
        close(got, want, *slack).map_err(|why| format!("is misread by the backend: its `{op}` {why}"))
    })
}

fn close(got: &Array, want: &Array, slack: f64) -> Result<(), String> {
    if got.shape != want.shape {
        return Err(format!("has the shape {:?}, and should have {:?}", got.shape, want.shape));
    }
    let limit = TOLERANCE * want.largest_magnitude() + NOISE + slack;
    let is_close = |(got, want): (&f64, &f64)| (got - want).abs() <= limit;
    match got.values.iter().zip(&want.values).position(|pair| !is_close(pair)) {
        Some(place) => Err(format!("has {} at {place}, and should have {}", got.values[place], want.values[place])),
        None => Ok(()),
    }
}
