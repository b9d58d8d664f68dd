//! First derivatives against PyTorch's, on the programs of `tests/corpus/` and by the verdict of its README.

use std::panic::{AssertUnwindSafe, catch_unwind};

use backburn_corpus::case::{self, Case, MALFORMED};
use backburn_corpus::interpreter;
use backburn_tensor::{checkpoint, with_budget};
use burn::backend::ops::FloatTensorOps;
use burn::backend::{AutodiffBackend, Dispatch, DispatchTensor, TensorMetadata, read_sync};
use burn::tensor::{DType, Device, TensorData};

use crate::support::{device, panic_text};

/// How many cases have an output that plain flex gets right, so that the corpus cannot pass by being skipped.
const JUDGED: usize = 2239;

type Verdict = Result<(), String>;

#[test]
fn gradients_agree_with_pytorch() {
    assert_all_pass(|case| first_order(case, &device(), |forward| forward()));
}

#[test]
fn gradients_agree_with_pytorch_under_gradient_checkpointing() {
    assert_all_pass(|case| first_order(case, &device().gradient_checkpointing(), |forward| forward()));
}

#[test]
fn gradients_agree_with_pytorch_in_a_region() {
    assert_all_pass(|case| first_order(case, &device(), |forward| checkpoint(forward)));
}

#[test]
fn gradients_agree_with_pytorch_under_a_budget_that_nothing_fits() {
    assert_all_pass(|case| with_budget(0, || first_order(case, &device(), |forward| forward())).0);
}

#[test]
fn the_judge_refuses_a_gradient_that_is_off_by_a_thousandth() {
    let mut case = case::named("sin#0");
    first_order(&case, &device(), |forward| forward()).unwrap();

    case.inputs[0].grad.as_mut().unwrap()[0] += 1e-3;
    assert!(first_order(&case, &device(), |forward| forward()).unwrap_err().starts_with("grad x0[0]"));
}

fn assert_all_pass(check: fn(&Case) -> Verdict) {
    let plain =
        |case: &Case| loss(case, &inputs(case, &Device::flex()), &Device::flex(), |forward| forward()).map(drop);
    let (mut judged, mut failures) = (0, Vec::new());
    for case in case::all() {
        match guarded(|| plain(&case)) {
            Ok(()) => judged += 1,
            Err(fault) => {
                println!("{} is not judged, since flex itself fails it: {fault}", case.name);
                continue;
            }
        }
        failures.extend(guarded(|| check(&case)).err().map(|fault| format!("{}: {fault}", case.name)));
    }
    assert!(failures.is_empty(), "{} of {judged} cases failed:\n{}", failures.len(), failures.join("\n"));
    assert!(judged >= JUDGED, "only {judged} cases were judged, and not {JUDGED}");
}

/// Turns a panic into a verdict, so that one case cannot hide the others. A malformed case stays a panic.
fn guarded(check: impl FnOnce() -> Verdict) -> Verdict {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
        let text = panic_text(payload);
        assert!(!text.contains(MALFORMED), "{text}");
        Err(format!("panic: {}", text.split_whitespace().collect::<Vec<_>>().join(" ")))
    })
}

/// Runs a forward pass, in whatever scope.
type Scope = fn(&dyn Fn() -> DispatchTensor) -> DispatchTensor;

/// Judges the output, and the gradient of `sum(cotangent * y)`.
fn first_order(case: &Case, device: &Device, scope: Scope) -> Verdict {
    let leaves = case.inputs.iter().zip(inputs(case, device));
    let leaves: Vec<_> = leaves
        .map(|(input, x)| if input.is_tracked() { Dispatch::float_set_require_grad(x, true) } else { x })
        .collect();
    // A loss that is rightly constant, as of a detached input, can be differentiated once a tracked zero is added.
    let zero = Dispatch::float_set_require_grad(tensor(&[1], [0.0], device), true);
    let gradients = Dispatch::backward(Dispatch::float_add(zero, loss(case, &leaves, device, scope)?));

    for (input, leaf) in case.inputs.iter().zip(&leaves) {
        let (what, got) = (format!("grad {}", input.name), Dispatch::grad(leaf, &gradients));
        match &input.grad {
            Some(want) => {
                let got = got.unwrap_or_else(|| tensor(&input.shape, want.iter().map(|_| 0.0), device));
                let got = read(&what, got, &input.shape)?;
                if !case.is_convention() {
                    compare(case, &what, &got, want)?;
                }
            }
            None if got.is_some() => return Err(format!("{what}: the input is untracked")),
            None => {}
        }
    }
    Ok(())
}

/// Judges the output, and gives its product with the cotangent.
fn loss(case: &Case, inputs: &[DispatchTensor], device: &Device, scope: Scope) -> Result<DispatchTensor, String> {
    let named = || case.inputs.iter().map(|input| input.name.clone()).zip(inputs.iter().cloned()).collect();
    let (y, output) = (scope(&|| interpreter::run::<Dispatch>(&case.steps, named(), device)), &case.output);
    compare(case, "output", &read("output", y.clone(), &output.shape)?, &output.values)?;
    Ok(Dispatch::float_sum(Dispatch::float_mul(y, tensor(&output.shape, output.cotangent.iter().copied(), device))))
}

fn inputs(case: &Case, device: &Device) -> Vec<DispatchTensor> {
    case.inputs.iter().map(|input| tensor(&input.shape, input.values.iter().map(|value| value.0), device)).collect()
}

fn tensor(shape: &[usize], values: impl IntoIterator<Item = f64>, device: &Device) -> DispatchTensor {
    let values: Vec<f32> = values.into_iter().map(|value| value as f32).collect();
    Dispatch::float_from_data(TensorData::new(values, shape.to_vec()), device.as_dispatch())
}

fn read(what: &str, tensor: DispatchTensor, shape: &[usize]) -> Result<Vec<f64>, String> {
    match (tensor.dtype(), tensor.shape().to_vec()) {
        (DType::F32, got) if got == shape && got.contains(&0) => Ok(Vec::new()),
        (DType::F32, got) if got == shape => {
            let data = read_sync(Dispatch::float_into_data(tensor));
            Ok(data.map_err(|error| format!("{what}: {error}"))?.iter().collect())
        }
        (dtype, got) => Err(format!("{what}: got {dtype:?} {got:?}, want F32 {shape:?}")),
    }
}

fn compare(case: &Case, what: &str, got: &[f64], want: &[f64]) -> Verdict {
    if got.len() != want.len() {
        return Err(format!("{what}: {} values, want {}", got.len(), want.len()));
    }
    let floor = 2e-5 * (1.0 + want.iter().fold(0.0, |most, want| want.abs().max(most)));
    let close = |got: f64, want: f64| (got - want).abs() <= case.slack.unwrap_or(1.0) * (floor + 1e-4 * want.abs());
    match got.iter().zip(want).position(|(&got, &want)| !close(got, want)) {
        Some(index) => Err(format!("{what}[{index}]: got {}, want {}", got[index], want[index])),
        None => Ok(()),
    }
}
