//! Runs an op on one inner backend, from host arrays to host arrays. It judges nothing.

use backburn::Autodiff;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Backend, TensorMetadata};

use crate::array::Array;
use crate::strategy::Switched;

/// The differentiable backend over `B` that all checks use.
pub type Tracked<B> = Autodiff<B, Switched>;

/// An op of any number of float tensors, compiled for `B`.
pub type Op<'a, B> = Box<dyn Fn(Vec<FloatTensor<B>>) -> FloatTensor<B> + 'a>;

/// One op, compiled for a plain backend and for the differentiable one over it.
pub struct Instances<'a, B: Backend> {
    /// On `B` itself.
    pub plain: Op<'a, B>,
    /// On the differentiable backend.
    pub tracked: Op<'a, Tracked<B>>,
}

/// Lets an op bind its inputs to names.
pub fn unpack<T, const N: usize>(inputs: Vec<T>) -> [T; N] {
    inputs.try_into().unwrap_or_else(|_| panic!("the op takes {N} inputs"))
}

/// How an input lies in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Layout {
    Contiguous,
    Transposed,
}

/// The cotangent that reaches the op's output, and how it lies in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cotangent {
    /// What `sum` sends back: a single one, expanded.
    Ones,
    Uneven,
    Transposed,
    /// The leading part of a larger transposed tensor, which some kernels mistake for the whole of it.
    Window,
}

impl Cotangent {
    pub fn weights(self, shape: &[usize]) -> Array {
        match self {
            Self::Ones => Array::new(shape, vec![1.0; shape.iter().product()]),
            Self::Uneven | Self::Transposed | Self::Window => Array::uneven(shape, 0),
        }
    }
}

/// The circumstances of one forward and backward pass.
#[derive(Clone, Debug)]
pub(crate) struct Pass {
    pub tracked: Vec<bool>,
    pub layout: Layout,
    pub cotangent: Cotangent,
}

impl Pass {
    /// Tracks all of `count` contiguous inputs.
    pub fn full(count: usize, cotangent: Cotangent) -> Self {
        Self { tracked: vec![true; count], layout: Layout::Contiguous, cotangent }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Outcome {
    pub value: Array,
    pub gradients: Vec<Option<Array>>,
}

/// [`Instances`] without its type parameter.
pub(crate) trait Subject {
    /// The op's value on the plain backend.
    fn plain(&self, point: &[Array], layout: Layout) -> Array;

    /// The op's value on the differentiable backend, and the gradients unless no input is tracked.
    fn differentiate(&self, point: &[Array], pass: &Pass) -> Outcome;
}

impl<B: Backend> Subject for Instances<'_, B> {
    fn plain(&self, point: &[Array], layout: Layout) -> Array {
        Array::download::<B>((self.plain)(point.iter().map(|input| lay_out::<B>(input, layout)).collect()))
    }

    fn differentiate(&self, point: &[Array], pass: &Pass) -> Outcome {
        let lift = |(input, &tracked)| leaf::<Tracked<B>>(lay_out::<B>(input, pass.layout), tracked);
        let inputs: Vec<_> = point.iter().zip(&pass.tracked).map(lift).collect();
        let output = (self.tracked)(inputs.clone());
        let value = Array::download::<Tracked<B>>(output.clone());
        if !pass.tracked.contains(&true) {
            return Outcome { value, gradients: vec![None; point.len()] };
        }

        let all = Tracked::<B>::backward(loss::<Tracked<B>>(output, pass.cotangent));
        let gradients = inputs.iter().map(|input| Tracked::<B>::grad(input, &all).map(Array::download::<B>)).collect();
        Outcome { value, gradients }
    }
}

pub(crate) fn leaf<A: AutodiffBackend>(value: FloatTensor<A::InnerBackend>, tracked: bool) -> FloatTensor<A> {
    A::float_set_require_grad(A::from_inner(value), tracked)
}

fn lay_out<B: Backend>(input: &Array, layout: Layout) -> FloatTensor<B> {
    match layout {
        Layout::Contiguous => input.upload::<B>(),
        Layout::Transposed => turn::<B>(input.turned().upload::<B>()),
    }
}

/// A view that is not contiguous and is its own inverse: the transpose or, of a vector, the reverse.
fn turn<B: Backend>(tensor: FloatTensor<B>) -> FloatTensor<B> {
    if tensor.shape().num_dims() == 1 { B::float_flip(tensor, &[0]) } else { B::float_transpose(tensor) }
}

/// A scalar whose backward pass delivers `cotangent` to `output`.
fn loss<B: Backend>(output: FloatTensor<B>, cotangent: Cotangent) -> FloatTensor<B> {
    let weights = cotangent.weights(&output.shape()).cast(output.dtype());
    let weigh = |output, weights: &Array| B::float_sum(B::float_mul(output, weights.upload::<B>()));
    match cotangent {
        Cotangent::Ones => B::float_sum(output),
        Cotangent::Uneven => weigh(output, &weights),
        Cotangent::Transposed => weigh(turn::<B>(output), &weights.turned()),
        Cotangent::Window => {
            let padded = B::float_cat(vec![output, weights.upload::<B>()], 0);
            let mut twice = Array { values: weights.values.repeat(2), ..weights };
            twice.shape[0] *= 2;
            weigh(turn::<B>(padded), &twice.turned())
        }
    }
}
