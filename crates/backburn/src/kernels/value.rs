//! The machine that runs ops on an inner backend, and its values.

use alloc::boxed::Box;
use core::marker::PhantomData;

use backburn_core::meta::{self as ours, Meta};
use backburn_core::ops::machine::{Contents, Machine, Severity, Values};
use burn_backend::tensor::{BoolTensor, IntTensor, QuantizedTensor};
use burn_backend::{DType, DeviceId, DeviceOps, Shape, read_sync};

use super::prelude::*;
use super::profile::Aliasing;
use super::spread::Compact;
use super::strided;

/// Runs each op at once, on the backend `B`.
pub struct Eager<B>(PhantomData<B>);

impl<B: Backend> Machine for Eager<B> {}

impl<B: Backend> Values for Eager<B> {
    type Repr = Value<B>;

    #[inline]
    fn meta(value: &Value<B>) -> Meta {
        Self::with_meta(value, |shape, dtype| Meta { shape: shape.into(), dtype })
    }

    #[inline]
    fn with_meta<T>(value: &Value<B>, look: impl FnOnce(&[usize], ours::DType) -> T) -> T {
        if let Value::Float(tensor) = value {
            return convert::with_shape(tensor, |shape| look(shape, convert::our_dtype(tensor.dtype())));
        }
        let (shape, dtype) = value.boxed_shape_and_dtype();
        look(&shape, convert::our_dtype(dtype))
    }

    #[inline]
    fn rank(value: &Value<B>) -> usize {
        if let Value::Float(tensor) = value { tensor.rank() } else { value.boxed_shape_and_dtype().0.len() }
    }

    fn bytes(value: &Value<B>) -> usize {
        let (shape, dtype) = value.shape_and_dtype();
        shape.num_elements() * dtype.size()
    }

    fn device(value: &Value<B>) -> u64 {
        let device = match value {
            Value::Float(tensor) => B::float_device(tensor),
            Value::Spread(compact) => B::float_device(&compact.values),
            Value::Int(tensor) => B::int_device(tensor),
            Value::Mask(tensor) => B::bool_device(tensor),
            Value::Quantized(tensor) => B::q_device(tensor),
        };
        let DeviceId { type_id, index_id } = device.id();
        u64::from(type_id) << 32 | u64::from(index_id)
    }

    fn severity(value: &Value<B>) -> Severity {
        let tensor = match value {
            Value::Float(tensor) => tensor,
            Value::Spread(compact) => &compact.values,
            Value::Int(_) | Value::Mask(_) | Value::Quantized(_) => return Severity::Finite,
        };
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

    #[inline]
    fn contents(value: &Value<B>) -> Option<Contents> {
        match value {
            Value::Float(tensor) => super::flex::contents(tensor),
            Value::Spread(compact) => super::flex::contents(&compact.values),
            Value::Int(_) | Value::Mask(_) | Value::Quantized(_) => None,
        }
    }

    fn is_differentiable() -> bool {
        Profile::of::<B>().differentiates
    }

    /// The CPU backends call the C library for each element, where a GPU waits only for its memory.
    fn cost_per_element(op: &Op) -> u64 {
        match op {
            _ if !Profile::of::<B>().on_host => 0,
            Op::Tanh(_) | Op::Erf(_) | Op::Gelu(_) | Op::Pow(_) | Op::LogSigmoid(_) => 1200,
            Op::Exp(_) | Op::Log(_) | Op::Sin(_) | Op::Cos(_) => 400,
            Op::Sigmoid(_) | Op::Softmax(_) | Op::LogSoftmax(_) => 400,
            _ => 0,
        }
    }

    fn lives_on_host() -> bool {
        Profile::of::<B>().on_host
    }

    fn has_exact_products() -> bool {
        Profile::of::<B>().exact_products
    }

    fn permutes_result(op: &Op) -> bool {
        use Op::*;
        Profile::of::<B>().channels_last
            && matches!(op, Conv(_) | DeformConv(_) | Interpolate(_) | MaxPool(_) | AvgPool(_) | AdaptiveAvgPool(_))
    }

    fn copies(op: &Op, meta: &Meta) -> bool {
        match op {
            Op::SwapDims(op) => strided::moves_rows::<B>(&meta.shape, &strided::swapped(meta.shape.len(), op)),
            Op::Unfold(op) => {
                let profile = Profile::of::<B>();
                op.step < op.size && !(profile.minds_strides && profile.aliasing == Aliasing::Tracked)
            }
            Op::Permute(op) => strided::moves_rows::<B>(&meta.shape, &op.0),
            _ => false,
        }
    }
}

/// Any tensor of the backend `B`. All but plain floats are boxed, so that a value is a float with no tag beside it.
#[derive(Clone)]
pub enum Value<B: Backend> {
    Float(FloatTensor<B>),
    /// Floats whose broadcast is put off. Only rules make them.
    Spread(Box<Compact<B>>),
    Int(Box<IntTensor<B>>),
    Mask(Box<BoolTensor<B>>),
    Quantized(Box<QuantizedTensor<B>>),
}

impl<B: Backend> Value<B> {
    #[inline]
    fn shape_and_dtype(&self) -> (Shape, DType) {
        match self {
            Self::Float(tensor) => (tensor.shape(), tensor.dtype()),
            boxed => boxed.boxed_shape_and_dtype(),
        }
    }

    #[inline(never)]
    fn boxed_shape_and_dtype(&self) -> (Shape, DType) {
        match self {
            Self::Float(_) => self.shape_and_dtype(),
            Self::Spread(compact) => (convert::shape(&compact.shape), compact.values.dtype()),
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
        Val(Self::Int(Box::new(tensor)))
    }

    pub fn mask(tensor: BoolTensor<B>) -> Val<Eager<B>> {
        Val(Self::Mask(Box::new(tensor)))
    }

    pub fn quantized(tensor: QuantizedTensor<B>) -> Val<Eager<B>> {
        Val(Self::Quantized(Box::new(tensor)))
    }
}

/// Takes the tensor out of a value whose kind the op's signature fixes.
pub trait Unwrap<B: Backend> {
    fn float(self) -> FloatTensor<B>;
    /// A float that every op of its backend reads rightly, for code that is not ours.
    fn for_users(self) -> FloatTensor<B>;
    /// A float of the same type and device, and of any shape.
    fn sample(self) -> FloatTensor<B>;
    fn int(self) -> IntTensor<B>;
    fn mask(self) -> BoolTensor<B>;
    fn quantized(self) -> QuantizedTensor<B>;
}

impl<B: Backend> Unwrap<B> for Val<Eager<B>> {
    #[inline]
    fn float(self) -> FloatTensor<B> {
        match self.0 {
            Value::Float(tensor) => tensor,
            Value::Spread(compact) => compact.expanded(),
            _ => unreachable!("this operand is a float"),
        }
    }

    fn for_users(self) -> FloatTensor<B> {
        views::for_users::<B>(self.float())
    }

    fn sample(self) -> FloatTensor<B> {
        Compact::of(self).values
    }

    fn int(self) -> IntTensor<B> {
        let Value::Int(tensor) = self.0 else { unreachable!("this operand is an integer") };
        *tensor
    }

    fn mask(self) -> BoolTensor<B> {
        let Value::Mask(tensor) = self.0 else { unreachable!("this operand is a mask") };
        *tensor
    }

    fn quantized(self) -> QuantizedTensor<B> {
        let Value::Quantized(tensor) = self.0 else { unreachable!("this operand is quantized") };
        *tensor
    }
}

/// The device of `x`, however Burn's release spells that.
pub fn device_of<B: Backend>(x: &FloatTensor<B>) -> B::Device {
    B::float_device(x)
}
