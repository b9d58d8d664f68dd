//! The tensors that a loss is computed from, with their types and without.

use burn::tensor::ops::{FloatTensor, IntTensor};
use burn::tensor::{Int, Tensor, TensorData, TensorMetadata, TensorPrimitive, backend::Backend};

/// A tensor of any rank.
#[derive(Clone)]
pub enum Input<B: Backend> {
    /// Data.
    Float(FloatTensor<B>),
    /// Indices.
    Int(IntTensor<B>),
}

impl<B: Backend> Input<B> {
    /// Reads it.
    pub fn data(&self) -> TensorData {
        let (shape, flat) = match self.clone() {
            Self::Float(x) => (x.shape(), Self::flat_floats(x).into_data()),
            Self::Int(x) => (x.shape(), Self::flat_ints(x).into_data()),
        };
        TensorData { shape, ..flat }
    }

    /// Floats as a vector.
    pub fn flat_floats(x: FloatTensor<B>) -> Tensor<B, 1> {
        let count = x.shape().num_elements();
        Tensor::from_primitive(TensorPrimitive::Float(B::float_reshape(x, [count].into())))
    }

    /// Integers as a vector.
    pub fn flat_ints(x: IntTensor<B>) -> Tensor<B, 1, Int> {
        let count = x.shape().num_elements();
        Tensor::from_primitive(B::int_reshape(x, [count].into()))
    }
}

/// A tensor, or a tuple of them.
pub trait Batch<B: Backend>: Clone + 'static {
    /// Its tensors in their order.
    fn inputs(self) -> Vec<Input<B>>;

    /// The batch of the next `inputs`.
    fn of(inputs: &mut dyn Iterator<Item = Input<B>>) -> Self;
}

impl<B: Backend, const D: usize> Batch<B> for Tensor<B, D> {
    fn inputs(self) -> Vec<Input<B>> {
        vec![Input::Float(self.into_primitive().tensor())]
    }

    fn of(inputs: &mut dyn Iterator<Item = Input<B>>) -> Self {
        let Some(Input::Float(x)) = inputs.next() else { panic!("the next input is of floats") };
        Self::from_primitive(TensorPrimitive::Float(x))
    }
}

impl<B: Backend, const D: usize> Batch<B> for Tensor<B, D, Int> {
    fn inputs(self) -> Vec<Input<B>> {
        vec![Input::Int(self.into_primitive())]
    }

    fn of(inputs: &mut dyn Iterator<Item = Input<B>>) -> Self {
        let Some(Input::Int(x)) = inputs.next() else { panic!("the next input is of integers") };
        Self::from_primitive(x)
    }
}

macro_rules! tuples {
    ($(($($index:tt $part:ident),*))+) => {$(
        #[allow(clippy::unused_unit, reason = "the empty tuple is made like the others")]
        impl<B: Backend, $($part: Batch<B>),*> Batch<B> for ($($part,)*) {
            fn inputs(self) -> Vec<Input<B>> {
                [Vec::new() $(, self.$index.inputs())*].concat()
            }

            fn of(_inputs: &mut dyn Iterator<Item = Input<B>>) -> Self {
                ($($part::of(_inputs),)*)
            }
        }
    )+};
}

tuples!(() (0 X, 1 Y) (0 X, 1 Y, 2 Z));
