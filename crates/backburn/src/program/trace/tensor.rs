//! The primitive of [`Trace`], and the ways in and out of it.

use core::any::Any;
use core::fmt;
use core::future::{Ready, ready};

use backburn_core::decorator::Decorator;
use backburn_core::meta as ours;
use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use backburn_core::program::{self, ProgramError, Symbol, Symbolic, tracing};
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, ExecutionError, Shape, TensorData, TensorMetadata};

use super::methods::like;
use super::{Trace, checks};
use crate::program::literals;
use crate::runtime::{Burn, convert};

pub(super) type Writer<B> = program::Writer<Burn<B>>;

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
        Self { symbol: Writer::<B>::placeholder(like(shape, dtype), device), dtype }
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
        TracedTensor { dtype: convert::dtype::<B>(symbol.dtype(), &Writer::<B>::device_of(&symbol)), symbol }
    }

    fn into_mask(symbol: Symbol) -> TracedTensor {
        Self::into_int(symbol)
    }

    fn as_ints(symbol: Symbol, dtype: ours::DType) -> Symbol {
        Writer::<B>::ints(symbol, dtype)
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

impl<B: Backend> Trace<B> {
    /// Only a constant can be read, since every replay would read the same.
    pub(super) fn data(tensor: TracedTensor) -> Ready<Result<TensorData, ExecutionError>> {
        let Some(program) = tensor.symbol.as_constant() else {
            tracing::refuse(ProgramError::host_read(tensor.symbol.meta()))
        };
        let value = program
            .eval::<Burn<B>>([], &[0], Writer::<B>::device_of(&tensor.symbol))
            .expect("a constant has no feed")
            .remove(0);
        ready(Ok(literals::data_of(value).convert_dtype(tensor.dtype)))
    }
}
