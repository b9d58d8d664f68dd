//! Tensors on their way between workers, and whether two sides computed the same ones.
//!
//! A file is one line of JSON with each array's shape and role, and then all values as `f32` in native byte order.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The largest relative L2 error of one array that counts as agreement.
const TOLERANCE: f64 = 5e-3;

/// What a peer is to make of an array.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It gets a gradient.
    Trained,
    /// It does not.
    Constant,
    /// Its values are whole numbers.
    Indices,
}

/// A tensor on the host.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What it is to the model.
    pub role: Role,
    /// In row-major order.
    #[serde(skip)]
    pub values: Vec<f32>,
}

impl Array {
    /// A loss or a gradient, flattened.
    pub fn result(values: Vec<f32>) -> Self {
        Self { shape: vec![values.len()], role: Role::Constant, values }
    }

    fn norm(&self) -> f64 {
        self.values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt()
    }
}

/// Replaces the file at `path`.
pub fn write(path: &Path, arrays: &[Array]) -> io::Result<()> {
    let mut file = File::create(path)?;
    writeln!(file, "{}", serde_json::to_string(arrays)?)?;
    arrays.iter().try_for_each(|array| file.write_all(bytemuck::cast_slice(&array.values)))
}

/// Reads what [`write()`] wrote.
pub fn read(path: &Path) -> io::Result<Vec<Array>> {
    let cut_short = || io::Error::new(io::ErrorKind::UnexpectedEof, format!("{} is cut short", path.display()));
    let bytes = fs::read(path)?;
    let (header, mut rest) = bytes.split_at(1 + bytes.iter().position(|&byte| byte == b'\n').ok_or_else(cut_short)?);
    let mut arrays: Vec<Array> = serde_json::from_slice(header)?;
    for array in &mut arrays {
        let size = array.shape.iter().product::<usize>() * size_of::<f32>();
        array.values = bytemuck::pod_collect_to_vec(rest.split_off(..size).ok_or_else(cut_short)?);
    }
    Ok(arrays)
}

/// The worst relative L2 error among a loss and its gradients, or how they differ if it is above the tolerance.
pub fn agreement(results: &[Array], reference: &[Array]) -> Result<f64, String> {
    let lengths = |arrays: &[Array]| -> Vec<_> { arrays.iter().map(|array| array.values.len()).collect() };
    if reference.is_empty() || lengths(results) != lengths(reference) {
        return Err("a gradient is missing or has another size".into());
    }
    let norms: Vec<f64> = reference.iter().map(Array::norm).collect();
    // A gradient that is zero in theory (an attention key's bias) is only rounding noise.
    let noise = 1e-4 * norms[1..].iter().copied().fold(1e-30, f64::max);
    let mut worst = 0.0f64;
    for (index, (own, expected)) in results.iter().zip(reference).enumerate() {
        let distance: f64 = own.values.iter().zip(&expected.values).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        let error = distance.sqrt() / (norms[index] + noise);
        if error.is_nan() || error > TOLERANCE {
            return Err(format!("result {index} (0 is the loss) is off by {error:.1e}"));
        }
        worst = worst.max(error);
    }
    Ok(worst)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(gradient: &[f32]) -> [Array; 2] {
        [Array::result(vec![1.0]), Array::result(gradient.to_vec())]
    }

    #[test]
    fn the_error_is_relative_to_the_reference() {
        let error = agreement(&results(&[300.5, 400.0]), &results(&[300.0, 400.0])).unwrap();
        assert!((error - 1e-3).abs() < 1e-6, "{error}");
    }

    #[test]
    fn a_wrong_missing_or_undefined_gradient_is_a_disagreement() {
        for gradient in [&[3.1, 4.0][..], &[], &[f32::NAN, 4.0]] {
            assert!(agreement(&results(gradient), &results(&[3.0, 4.0])).is_err(), "{gradient:?}");
        }
        assert!(agreement(&[], &[]).is_err());
    }
}
