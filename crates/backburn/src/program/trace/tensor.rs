//! The primitive of [`Trace`], and the ways in and out of it.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::future::{Ready, ready};

use backburn_core::meta::{self as ours, Meta};
use backburn_core::ops::{Alias, Full, Place, Relation};
use backburn_core::program::{
    CustomRule, Instruction, Integers, Law, ProgramError, Random, Relate, RuleSource, StopGradient, Symbol, ToInts,
    tracing,
};
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;
use burn_backend::{
    Backend, BoolDType, DType, Distribution, ExecutionError, Scalar, Shape, TensorData, TensorMetadata,
    get_device_settings,
};

use super::Trace;
use crate::kernels::convert;
use crate::program::kernels::{self, INT_TYPES};

/// A float, integer or mask tensor of [`Trace`].
#[derive(Clone)]
pub struct TracedTensor {
    pub(in crate::program) symbol: Symbol,
    /// A program knows neither the width of an integer nor how a mask is stored, and Burn asks for both.
    dtype: DType,
}

impl TensorMetadata for TracedTensor {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn shape(&self) -> Shape {
        tracing::note_read(&self.symbol);
        convert::shape(&self.symbol.shape())
    }

    fn rank(&self) -> usize {
        self.symbol.rank()
    }
}

impl fmt::Debug for TracedTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TracedTensor({})", self.symbol.meta())
    }
}

impl TracedTensor {
    pub(in crate::program) fn placeholder<B: Backend>(shape: &[usize], dtype: DType, device: &B::Device) -> Self {
        Self { symbol: Symbol::placeholder(meta(shape, dtype), place::<B>(device)), dtype }
    }

    /// A result of the type `dtype`, whatever the operands'.
    pub(super) fn new(symbol: Symbol, dtype: impl Into<DType>) -> Self {
        Self { symbol, dtype: dtype.into() }
    }

    pub(super) fn float(symbol: Symbol) -> Self {
        let dtype = convert::float_dtype(symbol.dtype());
        Self::new(symbol, dtype)
    }

    /// The result of `instruction` on this tensor and `others`, in the type of this one.
    pub(super) fn apply(&self, instruction: impl Into<Instruction>, others: impl IntoIterator<Item = Symbol>) -> Self {
        Self::new(Symbol::from_op(instruction, [self.symbol.clone()].into_iter().chain(others)), self.dtype)
    }

    /// The mask of the places where this tensor stands in `relation` to `other`.
    pub(super) fn related(self, relation: Relation, other: Symbol, dtype: BoolDType) -> Self {
        Self::new(Symbol::from_op(Relate(relation), [self.symbol, other]), dtype)
    }

    pub(super) fn stopped(self) -> Self {
        self.apply(StopGradient, [])
    }

    /// The number `value` in this tensor's type, in a shape that broadcasts to its own.
    pub(super) fn scalar<B: Backend>(&self, value: Scalar) -> Symbol {
        let shape = Shape::from(alloc::vec![1; self.rank()]);
        Trace::<B>::full(shape, value, &Trace::<B>::device(self), self.dtype).symbol
    }
}

/// The symbol of a float of `B`, if that is a trace.
fn symbol_of<B: Backend>(tensor: &FloatTensor<B>) -> Option<&Symbol> {
    (tensor as &dyn Any).downcast_ref::<TracedTensor>().map(|traced| &traced.symbol)
}

/// `value`, which on a trace is marked as having a derivative in `inputs` that the program does not hold.
pub(crate) fn with_custom_rule<B: Backend>(
    mut value: FloatTensor<B>,
    inputs: &[FloatTensor<B>],
    source: RuleSource,
) -> FloatTensor<B> {
    if let Some(traced) = (&mut value as &mut dyn Any).downcast_mut::<TracedTensor>().filter(|_| !scope::is_paused()) {
        *traced = traced.apply(CustomRule(source), inputs.iter().filter_map(symbol_of::<B>).cloned());
    }
    value
}

/// On a trace, notes that a hook replaces the gradient of `tensor`.
pub(crate) fn note_hook<B: Backend>(tensor: &FloatTensor<B>) {
    symbol_of::<B>(tensor).into_iter().for_each(tracing::note_hook);
}

fn meta(shape: &[usize], dtype: DType) -> Meta {
    Meta { shape: shape.into(), dtype: convert::our_dtype(dtype) }
}

fn place<B: Backend>(device: &B::Device) -> Option<Place> {
    Some(Arc::new(device.clone()))
}

impl<B: Backend> Trace<B> {
    pub(super) fn device(tensor: &TracedTensor) -> B::Device {
        Self::device_of(&tensor.symbol)
    }

    pub(super) fn device_of(symbol: &Symbol) -> B::Device {
        symbol.place().and_then(|place| place.downcast_ref()).cloned().unwrap_or_default()
    }

    /// A program runs on one device, so a move changes only what the tensor says of itself.
    pub(super) fn moved(tensor: TracedTensor, device: &B::Device) -> TracedTensor {
        if Self::device(&tensor) == *device {
            return tensor;
        }
        TracedTensor { symbol: Symbol::all_from(Alias, [tensor.symbol], place::<B>(device)).remove(0), ..tensor }
    }

    /// A result that will have the device's integer type, as one of the type `dtype`. Where that is the device's type
    /// here too, the program says nothing, and so suits a device with another.
    pub(super) fn ints(symbol: Symbol, dtype: impl Into<DType>) -> TracedTensor {
        let (dtype, usual) = (dtype.into(), get_device_settings::<B>(&Self::device_of(&symbol)).int_dtype);
        if dtype == usual.into() { TracedTensor::new(symbol, dtype) } else { Self::cast_to_ints(symbol, dtype) }
    }

    pub(super) fn cast_to_ints(symbol: Symbol, dtype: DType) -> TracedTensor {
        let usual = get_device_settings::<B>(&Self::device_of(&symbol)).int_dtype;
        let width = INT_TYPES.iter().find(|&&(_, own)| dtype == own.into() && own != usual).map(|(width, _)| *width);
        TracedTensor::new(Symbol::from_op(ToInts(width), [symbol]), dtype)
    }

    pub(super) fn source(instruction: impl Into<Instruction>, device: &B::Device, dtype: DType) -> TracedTensor {
        let symbol = Symbol::all_from(instruction, [], place::<B>(device)).remove(0);
        if symbol.dtype() == ours::DType::Int { Self::ints(symbol, dtype) } else { TracedTensor::new(symbol, dtype) }
    }

    pub(super) fn full(shape: Shape, value: Scalar, device: &B::Device, dtype: impl Into<DType>) -> TracedTensor {
        let dtype = dtype.into();
        let meta = meta(&shape, dtype);
        if meta.dtype.is_float() || value.elem::<f64>().abs() <= f64::from(i32::MAX) {
            let value = if meta.dtype.is_float() { value.elem() } else { value.elem::<i64>() as f64 };
            return Self::source(Full { meta, value }, device, dtype);
        }
        let whole = if let Scalar::UInt(value) = value { value as i64 } else { value.elem() };
        let one = Self::source(Integers { meta: meta.reshaped([1]), values: [whole].into() }, device, dtype);
        TracedTensor { symbol: one.symbol.expand(meta.shape), dtype }
    }

    pub(super) fn constant(data: TensorData, device: &B::Device) -> TracedTensor {
        Self::source(kernels::literal(&data, convert::our_dtype(data.dtype)), device, data.dtype)
    }

    /// A draw that is no part of a traced function is some parameter's value, which only a feed can supply.
    pub(super) fn random(
        shape: Shape,
        distribution: Distribution,
        device: &B::Device,
        dtype: impl Into<DType>,
    ) -> TracedTensor {
        let dtype = dtype.into();
        if !tracing::draws_again() {
            return TracedTensor::placeholder::<B>(&shape, dtype, device);
        }
        let (law, parameters): (_, &[f64]) = match distribution {
            Distribution::Default => (Law::Standard, &[]),
            Distribution::Bernoulli(probability) => (Law::Bernoulli, &[probability]),
            Distribution::Uniform(low, high) => (Law::Uniform, &[low, high]),
            Distribution::Normal(mean, deviation) => (Law::Normal, &[mean, deviation]),
        };
        Self::source(Random { meta: meta(&shape, dtype), law, parameters: parameters.into() }, device, dtype)
    }

    /// Only a constant can be read, since every replay would read the same.
    pub(super) fn data(tensor: TracedTensor) -> Ready<Result<TensorData, ExecutionError>> {
        let Some(program) = tensor.symbol.as_constant() else {
            tracing::refuse(ProgramError::host_read(&tensor.symbol.meta()))
        };
        let device = Self::device(&tensor);
        let execute = |instruction: &_, values: &mut Vec<_>| kernels::execute::<B>(instruction, values, &device);
        let value = program.eval([], &[0], &execute).expect("a constant has no feed").remove(0);
        ready(Ok(kernels::data_of(value).convert_dtype(tensor.dtype)))
    }

    /// A float result. Under `no_grad` the program must hold that it has no derivative.
    pub(super) fn tensor(symbol: Symbol) -> TracedTensor {
        let tensor = TracedTensor::float(symbol);
        if scope::is_paused() { tensor.stopped() } else { tensor }
    }
}
