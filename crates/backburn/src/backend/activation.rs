//! Burn's activation methods.

use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use burn_backend::ops::ActivationOps;
use burn_backend::{Backend, Scalar};

use super::decorator::{Decorator, Own};

/// Every activation, as ops.
#[rustfmt::skip]
macro_rules! activation_formulas { () => {
    recorded! {
        fn relu(x: Float) => Relu.of([x]);
        fn relu_backward(y: Float, grad: Float) => ReluGrad.of([y, grad]);
        fn leaky_relu(x: Float, slope: Scalar) => LeakyRelu { slope }.of([x]);
        fn prelu(x: Float, slope: Float) => Prelu.of([x, slope]);
        fn gelu(x: Float) => Gelu.of([x]);
        fn gelu_backward(x: Float, grad: Float) => GeluGrad.of([x, grad]);
        fn sigmoid(x: Float) => Sigmoid.of([x]);
        fn sigmoid_backward(y: Float, grad: Float) => SigmoidGrad.of([y, grad]);
        fn hard_sigmoid(x: Float, alpha: Scalar, beta: Scalar) => HardSigmoid { alpha, beta }.of([x]);
        fn log_sigmoid(x: Float) => LogSigmoid.of([x]);
        fn log_sigmoid_backward(x: Float, grad: Float) => LogSigmoidGrad.of([x, grad]);
        fn softmax(x: Float, dim: usize) => Softmax(dim).of([x]);
        fn softmin(x: Float, dim: usize) => Softmin(dim).of([x]);
        fn log_softmax(x: Float, dim: usize) => LogSoftmax(dim).of([x]);
    }
}}
pub(crate) use activation_formulas;

decorate! { ActivationOps { activation_formulas! {} } }
