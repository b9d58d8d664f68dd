//! Constructors and assertions for the tests that are written against Burn's `Tensor`.

mod release;

pub use release::*;

use backburn_testkit::strategy::Mode;
use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{Bool, DType, Int, Tensor, TensorData};
use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `test` in each mode. The output of a failed test ends with the mode that failed.
pub fn in_every_mode(test: impl FnMut()) {
    in_modes(&Mode::ALL, test);
}

/// For tests that count bytes exactly.
pub fn under_every_strategy(test: impl FnMut()) {
    in_modes(&Mode::STRATEGIES, test);
}

fn in_modes(modes: &[Mode], mut test: impl FnMut()) {
    for &mode in modes {
        println!("in mode {mode:?}");
        mode.run(&mut test);
    }
}

pub fn constant<B: Backend, const D: usize>(data: impl Into<TensorData>) -> Tensor<B, D> {
    Tensor::from_data(data.into(), &Default::default())
}

pub fn leaf<B: Backend, const D: usize>(data: impl Into<TensorData>) -> Tensor<B, D> {
    constant(data).require_grad()
}

pub fn ints<B: Backend, const D: usize>(data: impl Into<TensorData>) -> Tensor<B, D, Int> {
    Tensor::from_data(data.into(), &Default::default())
}

pub fn mask<B: Backend, const D: usize>(data: impl Into<TensorData>) -> Tensor<B, D, Bool> {
    Tensor::from_data(data.into(), &Default::default())
}

pub fn filled<B: Backend, const D: usize>(shape: [usize; D], value: f64) -> Tensor<B, D> {
    Tensor::full(shape, value, &Default::default())
}

/// An untracked tensor of unequal values between -1 and 1, the same on every call.
pub fn varied<B: Backend, const D: usize>(shape: [usize; D]) -> Tensor<B, D> {
    let entries = (1..=shape.iter().product::<usize>()).map(|i| (i as f32).sin());
    constant(TensorData::new(entries.collect(), shape))
}

/// A power as repeated products, so that each of its factors is a node.
pub fn power<B: Backend>(x: Tensor<B, 1>, exponent: usize) -> Tensor<B, 1> {
    (1..exponent).fold(x.clone(), |product, _| product * x.clone())
}

/// A layer of one input and one output.
pub fn line<B: Backend>(weight: f64, bias: f64) -> Linear<B> {
    Linear { weight: Param::from_tensor(filled([1, 1], weight)), bias: Some(Param::from_tensor(filled([1], bias))) }
}

/// The entries in row-major order.
pub fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f64> {
    tensor.into_data().iter::<f64>().collect()
}

/// Compares the entries in row-major order, to the precision of the tensor's dtype. NaN equals nothing.
#[track_caller]
pub fn assert_close<B: Backend, const D: usize>(tensor: Tensor<B, D>, want: &[f64]) {
    let (relative, absolute) = match tensor.dtype() {
        DType::BF16 => (2e-2, 1e-4),
        DType::F16 => (2e-3, 1e-4),
        _ => (1e-5, 1e-6),
    };
    let got = values(tensor);
    let close = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= absolute + relative * want.abs());
    assert!(close && got.len() == want.len(), "got {got:?}, want {want:?}");
}

/// Checks that `x` has a gradient of its own shape and dtype, with these entries.
#[track_caller]
pub fn assert_grad<A: AutodiffBackend, const D: usize>(x: &Tensor<A, D>, grads: &A::Gradients, want: &[f64]) {
    let grad = x.grad(grads).expect("the tensor has no gradient");
    assert_eq!((grad.dims(), grad.dtype()), (x.dims(), x.dtype()));
    assert_close(grad, want);
}

/// Checks that an error or a panic's message has each of `parts`.
#[track_caller]
pub fn assert_says(message: impl Display, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// How many of the names contain `part`.
pub fn count(names: &[&str], part: &str) -> usize {
    names.iter().filter(|name| name.contains(part)).count()
}

/// The message with which `work` panics.
#[track_caller]
pub fn panic_of<T>(work: impl FnOnce() -> T) -> String {
    panic_text(catch_unwind(AssertUnwindSafe(work)).err().expect("there was no panic"))
}

pub fn panic_text(payload: Box<dyn Any + Send>) -> String {
    let literal = || payload.downcast_ref::<&str>().map(|text| text.to_string());
    payload.downcast_ref::<String>().cloned().or_else(literal).unwrap_or_default()
}
