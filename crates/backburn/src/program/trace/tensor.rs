//! The primitive of [`Trace`], and the ways in and out of it.

use alloc::sync::Arc;
use core::any::Any;
use core::fmt;
use core::future::{Ready, ready};

use backburn_core::decorator::Decorator;
use backburn_core::meta::{self as ours, Meta};
use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use backburn_core::program::{ProgramError, Symbol, Symbolic, tracing};
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, Distribution, ExecutionError, Scalar, Shape, TensorData, TensorMetadata};

use super::{Trace, checks};
use crate::program::literals;
use crate::runtime::{Burn, convert};

/// A float, integer or mask tensor of [`Trace`].
#[derive(Clone)]
pub struct TracedTensor {
    pub(in crate::program) symbol: Symbol,
    /// A program leaves the usual integer type, and how a mask is stored, to the device. Burn asks for both.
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
        let meta = Meta { shape: shape.into(), dtype: in_program::<B>(convert::our_dtype(dtype), device) };
        Self { symbol: Symbol::placeholder(meta, place::<B>(device)), dtype }
    }

    pub(super) fn float(symbol: Symbol) -> Self {
        Self { dtype: convert::exact_dtype(symbol.dtype()), symbol }
    }
}

impl<B: Backend> Decorator for Trace<B> {
    type Machine = Symbolic;
    type Float = TracedTensor;
    type Int = TracedTensor;
    type Mask = TracedTensor;

    fn from_float(tensor: TracedTensor) -> Symbol {
        tensor.symbol
    }

    fn from_int(tensor: TracedTensor) -> Symbol {
        tensor.symbol
    }

    fn from_mask(tensor: TracedTensor) -> Symbol {
        tensor.symbol
    }

    /// Under `no_grad` the program must hold that a result has no derivative.
    fn into_float(symbol: Symbol) -> TracedTensor {
        TracedTensor::float(if scope::is_paused() && symbol.has_operands() {
            StopGradient.of([symbol])
        } else {
            symbol
        })
    }

    fn into_int(symbol: Symbol) -> TracedTensor {
        TracedTensor { dtype: convert::dtype::<B>(symbol.dtype(), &Self::device_of(&symbol)), symbol }
    }

    fn into_mask(symbol: Symbol) -> TracedTensor {
        Self::into_int(symbol)
    }

    fn as_ints(symbol: Symbol, dtype: ours::DType) -> Symbol {
        let dtype = in_program::<B>(dtype, &Self::device_of(&symbol));
        symbol.to_ints(dtype)
    }

    fn begin<'a>(method: &str, operands: impl IntoIterator<Item = &'a Symbol>) {
        checks::excuse(method, operands);
    }
}

/// `value`, which on a trace is marked as having a derivative in `inputs` that the program does not hold.
pub(crate) fn with_custom_rule<B: Backend>(
    mut value: FloatTensor<B>,
    inputs: impl Iterator<Item = FloatTensor<B>>,
    rule: &CustomRule,
) -> FloatTensor<B> {
    if let Some(traced) = (&mut value as &mut dyn Any).downcast_mut::<TracedTensor>().filter(|_| !scope::is_paused()) {
        let inputs = inputs.filter_map(|input| symbol_of::<B>(&input).cloned());
        traced.symbol = rule.of([traced.symbol.clone()].into_iter().chain(inputs).collect());
    }
    value
}

/// On a trace, notes that a hook replaces the gradient of `tensor`.
pub(crate) fn note_hook<B: Backend>(tensor: &FloatTensor<B>) {
    symbol_of::<B>(tensor).into_iter().for_each(tracing::note_hook);
}

/// The symbol of a float of `B`, if that is a trace.
fn symbol_of<B: Backend>(tensor: &FloatTensor<B>) -> Option<&Symbol> {
    (tensor as &dyn Any).downcast_ref::<TracedTensor>().map(|traced| &traced.symbol)
}

/// A program does not name the usual integer type of `device`, and so suits a device with another.
fn in_program<B: Backend>(dtype: ours::DType, device: &B::Device) -> ours::DType {
    if dtype == convert::our_dtype(convert::int_dtype::<B>(device).into()) { ours::DType::Int } else { dtype }
}

fn place<B: Backend>(device: &B::Device) -> Option<AnyDevice> {
    Some(Arc::new(device.clone()))
}

/// What a source makes in place of a tensor of this shape and type. Integers get their width afterwards.
fn source_meta(shape: &[usize], dtype: DType) -> Meta {
    let dtype = convert::our_dtype(dtype);
    Meta { shape: shape.into(), dtype: if dtype.is_int() { ours::DType::Int } else { dtype } }
}

impl<B: Backend> Trace<B> {
    pub(super) fn device_of(symbol: &Symbol) -> B::Device {
        symbol.place().and_then(|place| place.downcast_ref()).cloned().unwrap_or_default()
    }

    /// A program runs on one device, so a move changes only what the tensor says of itself.
    pub(super) fn moved(symbol: Symbol, device: &B::Device) -> Symbol {
        if Self::device_of(&symbol) == *device {
            return symbol;
        }
        Symbol::all_from(Alias, [symbol], place::<B>(device)).remove(0)
    }

    pub(super) fn ints(symbol: Symbol, dtype: impl Into<DType>) -> Symbol {
        Self::as_ints(symbol, convert::our_dtype(dtype.into()))
    }

    /// Unlike [`ints`](Self::ints), this holds also if a feed comes in another width than it was traced with.
    pub(super) fn cast(symbol: Symbol, dtype: impl Into<DType>) -> Symbol {
        ToInts::new(in_program::<B>(convert::our_dtype(dtype.into()), &Self::device_of(&symbol))).of([symbol])
    }

    pub(super) fn source(op: impl Into<Op>, device: &B::Device, dtype: DType) -> Symbol {
        let symbol = Symbol::all_from(op, [], place::<B>(device)).remove(0);
        if symbol.dtype().is_int() { Self::ints(symbol, dtype) } else { symbol }
    }

    pub(super) fn full(shape: Shape, value: Scalar, device: &B::Device, dtype: impl Into<DType>) -> Symbol {
        let dtype = dtype.into();
        let meta = source_meta(&shape, dtype);
        if meta.dtype.is_float() || value.elem::<f64>().abs() <= f64::from(i32::MAX) {
            let value = if meta.dtype.is_float() { value.elem() } else { value.elem::<i64>() as f64 };
            return Self::source(Full { meta, value }, device, dtype);
        }
        let whole = if let Scalar::UInt(value) = value { value as i64 } else { value.elem() };
        Self::source(Integers { meta: meta.reshaped([1]), values: [whole].into() }, device, dtype).expand(meta.shape)
    }

    /// The number `value` in the type of `x`, in a shape that broadcasts to its own.
    pub(super) fn scalar(x: &Symbol, value: Scalar) -> Symbol {
        let device = &Self::device_of(x);
        Self::full(alloc::vec![1; x.rank()].into(), value, device, convert::dtype::<B>(x.dtype(), device))
    }

    pub(super) fn with_scalar(op: impl Into<Op>, x: Symbol, c: Scalar) -> Symbol {
        Symbol::from_op(op, [x.clone(), Self::scalar(&x, c)])
    }

    pub(super) fn constant(data: TensorData, device: &B::Device) -> Symbol {
        Self::source(literals::source_of(&data), device, data.dtype)
    }

    /// A draw that is no part of a traced function is some parameter's value, which only a feed can supply.
    pub(super) fn random(
        shape: Shape,
        distribution: Distribution,
        device: &B::Device,
        dtype: impl Into<DType>,
    ) -> Symbol {
        let dtype = dtype.into();
        if !tracing::draws_again() {
            return TracedTensor::placeholder::<B>(&shape, dtype, device).symbol;
        }
        let (law, parameters): (_, &[f64]) = match distribution {
            Distribution::Default => (Law::Standard, &[]),
            Distribution::Bernoulli(probability) => (Law::Bernoulli, &[probability]),
            Distribution::Uniform(low, high) => (Law::Uniform, &[low, high]),
            Distribution::Normal(mean, deviation) => (Law::Normal, &[mean, deviation]),
        };
        Self::source(Random { meta: source_meta(&shape, dtype), law, parameters: parameters.into() }, device, dtype)
    }

    /// Only a constant can be read, since every replay would read the same.
    pub(super) fn data(tensor: TracedTensor) -> Ready<Result<TensorData, ExecutionError>> {
        let Some(program) = tensor.symbol.as_constant() else {
            tracing::refuse(ProgramError::host_read(&tensor.symbol.meta()))
        };
        let value = program
            .eval::<Burn<B>>([], &[0], Self::device_of(&tensor.symbol))
            .expect("a constant has no feed")
            .remove(0);
        ready(Ok(literals::data_of(value).convert_dtype(tensor.dtype)))
    }
}
