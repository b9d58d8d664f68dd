//! `ctc_loss_backward`, which backburn offers although neither CPU backend has it.

use backburn::Autodiff;
use backburn_testkit::check_op;
use backburn_testkit::prelude::*;
use backburn_testkit::strategy::Switched;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Backend, TensorData, read_sync};
use burn_flex::Flex;
use burn_ndarray::NdArray;

/// The op on one fixed batch. A plain backend borrows it from backburn, untracked, to give differences a function.
trait CtcBackward: Backend {
    fn ctc_backward(log_probs: FloatTensor<Self>, grad: FloatTensor<Self>) -> FloatTensor<Self>;
}

impl<B: Backend> CtcBackward for Autodiff<B, Switched> {
    fn ctc_backward(log_probs: FloatTensor<Self>, grad: FloatTensor<Self>) -> FloatTensor<Self> {
        let targets = ints::<Self>(&[2, 2], &[1, 1, 2, 0]);
        Self::ctc_loss_backward(log_probs, targets, ints::<Self>(&[2], &[4, 2]), ints::<Self>(&[2], &[2, 1]), grad, 0)
    }
}

trait Plain: Backend {}
impl Plain for Flex {}
impl Plain for NdArray {}

impl<B: Plain> CtcBackward for B {
    fn ctc_backward(log_probs: FloatTensor<B>, grad: FloatTensor<B>) -> FloatTensor<B> {
        let [log_probs, grad] = [log_probs, grad].map(Autodiff::<B, Switched>::from_inner);
        Autodiff::<B, Switched>::inner(Autodiff::<B, Switched>::ctc_backward(log_probs, grad))
    }
}

#[test]
fn ctc_loss_backward_is_differentiable() {
    check_op!(B::ctc_backward(log_probs, grad), log_probs = within(-2.5..-0.2, [4, 2, 3]), grad = signed([2]));
}

#[test]
fn ctc_loss_backward_is_the_probability_less_the_posterior() {
    let upload = |data| Flex::float_from_data(data, &Default::default());
    let uniform = upload(TensorData::full([4, 2, 3], -(3.0_f64.ln())));
    let result = Flex::ctc_backward(uniform, upload(TensorData::from([0.0, 3.0])));
    let values: Vec<f64> = read_sync(Flex::float_into_data(result)).unwrap().to_vec().unwrap();

    // The second sample has two frames. In each, one of its three paths has the blank and two have the label.
    let (used, unused) = ([0.0, 0.0, 0.0, 0.0, 1.0, -1.0], [0.0; 6]);
    let expected = [used, used, unused, unused].concat();
    assert!(values.iter().zip(expected).all(|(value, expected)| (value - expected).abs() < 1e-12), "{values:?}");
}
