//! The machine that runs ops on an inner backend, and its values.

use alloc::boxed::Box;
use core::marker::PhantomData;

use backburn_core::machine::{Machine, Severity, Val, Values};
use backburn_core::meta::Meta;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{Backend, DType, DeviceId, DeviceOps, Shape, TensorMetadata, read_sync};

use super::convert;

/// Runs each op at once, on the backend `B`.
pub struct Eager<B>(PhantomData<B>);

impl<B: Backend> Machine for Eager<B> {}

impl<B: Backend> Values for Eager<B> {
    type Repr = Value<B>;

    #[inline]
    fn meta(value: &Value<B>) -> Meta {
        let (shape, dtype) = value.shape_and_dtype();
        Meta { shape: shape.as_slice().into(), dtype: convert::our_dtype(dtype) }
    }

    fn bytes(value: &Value<B>) -> usize {
        let (shape, dtype) = value.shape_and_dtype();
        shape.num_elements() * dtype.size()
    }

    fn device(value: &Value<B>) -> u64 {
        let device = match value {
            Value::Float(tensor) => B::float_device(tensor),
            Value::Int(tensor) => B::int_device(tensor),
            Value::Mask(tensor) => B::bool_device(tensor),
            Value::Quantized(tensor) => B::q_device(tensor),
        };
        let DeviceId { type_id, index_id } = device.id();
        u64::from(type_id) << 32 | u64::from(index_id)
    }

    fn severity(value: &Value<B>) -> Severity {
        let Value::Float(tensor) = value else { return Severity::Finite };
        if tensor.shape().contains(&0) {
            return Severity::Finite;
        }
        let data = read_sync(B::float_into_data(tensor.clone())).expect("a tensor can be read to look for anomalies");
        let severity = |element: f64| match element {
            _ if element.is_nan() => Severity::NaN,
            _ if element.is_infinite() => Severity::Infinite,
            _ => Severity::Finite,
        };
        data.iter().map(severity).max().unwrap_or_default()
    }
}

/// Any tensor of the backend `B`.
#[derive(Clone)]
pub enum Value<B: Backend> {
    Float(FloatTensor<B>),
    Int(IntTensor<B>),
    Mask(BoolTensor<B>),
    /// Boxed, since it is rare and would make every value larger.
    Quantized(Box<QuantizedTensor<B>>),
}

impl<B: Backend> Value<B> {
    #[inline]
    fn shape_and_dtype(&self) -> (Shape, DType) {
        match self {
            Self::Float(tensor) => (tensor.shape(), tensor.dtype()),
            Self::Int(tensor) => (tensor.shape(), tensor.dtype()),
            Self::Mask(tensor) => (tensor.shape(), tensor.dtype()),
            Self::Quantized(tensor) => (tensor.shape(), tensor.dtype()),
        }
    }

    #[inline]
    pub fn float(tensor: FloatTensor<B>) -> Val<Eager<B>> {
        Val(Self::Float(tensor))
    }

    pub fn int(tensor: IntTensor<B>) -> Val<Eager<B>> {
        Val(Self::Int(tensor))
    }

    pub fn mask(tensor: BoolTensor<B>) -> Val<Eager<B>> {
        Val(Self::Mask(tensor))
    }

    pub fn quantized(tensor: QuantizedTensor<B>) -> Val<Eager<B>> {
        Val(Self::Quantized(Box::new(tensor)))
    }
}

/// Takes the tensor out of a value whose kind the op's signature fixes.
pub trait Unwrap<B: Backend> {
    fn float(self) -> FloatTensor<B>;
    fn int(self) -> IntTensor<B>;
    fn mask(self) -> BoolTensor<B>;
    fn quantized(self) -> QuantizedTensor<B>;
}

impl<B: Backend> Unwrap<B> for Val<Eager<B>> {
    #[inline]
    fn float(self) -> FloatTensor<B> {
        let Value::Float(tensor) = self.0 else { unreachable!("this operand is a float") };
        tensor
    }

    fn int(self) -> IntTensor<B> {
        let Value::Int(tensor) = self.0 else { unreachable!("this operand is an integer") };
        tensor
    }

    fn mask(self) -> BoolTensor<B> {
        let Value::Mask(tensor) = self.0 else { unreachable!("this operand is a mask") };
        tensor
    }

    fn quantized(self) -> QuantizedTensor<B> {
        let Value::Quantized(tensor) = self.0 else { unreachable!("this operand is quantized") };
        *tensor
    }
}
