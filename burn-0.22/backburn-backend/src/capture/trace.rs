//! The backend that writes its ops down. Only Burn's interpreter calls it.

use alloc::string::String;
use core::fmt;

use backburn_core::decorator::Decorator;
use backburn_core::meta::{self as ours, Meta};
use backburn_core::program::{self, Symbol, Symbolic};
use burn_backend::distributed::DistributedOps;
use burn_backend::ops::{QTensorOps, TransactionOps};
use burn_backend::quantization::{QuantScheme, QuantizationParametersPrimitive};
use burn_backend::{
    Backend, BackendTypes, DType, DTypeUsageSet, ExecutionError, FloatDType, GraphUnsupported, Shape, TensorData,
    TensorMetadata,
};
use burn_capture::{CaptureBackend, CaptureDevice};
use burn_ir::{BackendIr, TensorHandle};

use crate::runtime::{Burn, convert};

pub type Writer = program::Writer<Burn<CaptureBackend>>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Trace;

#[derive(Clone)]
pub struct TracedTensor {
    pub symbol: Symbol,
    /// A program leaves the usual integer type, and how a mask is stored, to the device. Burn asks for both.
    pub dtype: DType,
}

/// The meta of a tensor of this shape and type.
pub fn like(shape: &[usize], dtype: impl Into<DType>) -> Meta {
    Meta { shape: shape.into(), dtype: convert::our_dtype(dtype.into()) }
}

impl TensorMetadata for TracedTensor {
    type Device = CaptureDevice;

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn shape(&self) -> Shape {
        convert::shape(&self.symbol.shape())
    }

    fn device(&self) -> CaptureDevice {
        Writer::device_of(&self.symbol)
    }

    fn can_mut(&self) -> bool {
        false
    }
}

impl fmt::Debug for TracedTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TracedTensor({})", self.symbol.meta())
    }
}

/// Functions that do the same for each kind of tensor.
macro_rules! alike {
    ($($($name:ident),+: |$arg:ident: $from:ty| -> $to:ty $body:block)+) => {$($(
        fn $name($arg: $from) -> $to $body
    )+)+};
}

impl Decorator for Trace {
    type Machine = Symbolic;
    type Float = TracedTensor;
    type Int = TracedTensor;
    type Mask = TracedTensor;

    alike! {
        from_float, from_int, from_mask: |tensor: TracedTensor| -> Symbol { tensor.symbol }
        into_float, into_int, into_mask: |symbol: Symbol| -> TracedTensor {
            TracedTensor { dtype: convert::dtype::<Self>(symbol.dtype(), &Writer::device_of(&symbol)), symbol }
        }
    }

    fn as_ints(symbol: Symbol, dtype: ours::DType) -> Symbol {
        Writer::ints(symbol, dtype)
    }
}

impl BackendIr for Trace {
    type Handle = TracedTensor;

    alike! {
        float_tensor, int_tensor, bool_tensor, quantized_tensor:
            |handle: TensorHandle<TracedTensor>| -> TracedTensor { handle.handle }
        float_tensor_handle, int_tensor_handle, bool_tensor_handle, quantized_tensor_handle:
            |tensor: TracedTensor| -> TracedTensor { tensor }
    }
}

/// Methods that the interpreter does not call.
macro_rules! uncalled {
    ($($($async:ident)? [$name:ident]($($type:ty),*) -> $result:ty;)+) => {$(
        $($async)? fn $name($(_: $type),*) -> $result {
            unreachable!("no record of a capture device has `{}`", stringify!($name))
        }
    )+};
}

pub(super) use uncalled;

impl BackendTypes for Trace {
    type Device = CaptureDevice;
    type FloatTensorPrimitive = TracedTensor;
    type IntTensorPrimitive = TracedTensor;
    type BoolTensorPrimitive = TracedTensor;
    type QuantizedTensorPrimitive = TracedTensor;
    type GraphPrimitive = GraphUnsupported;
}

impl Backend for Trace {
    uncalled! {
        [name](&CaptureDevice) -> String;
        [seed](&CaptureDevice, u64) -> ();
        [flush](&CaptureDevice) -> Result<(), ExecutionError>;
        [dtype_usage](&CaptureDevice, DType) -> DTypeUsageSet;
        [device_count](u16) -> usize;
    }
}

impl QTensorOps<Self> for Trace {
    uncalled! {
        [q_from_data](TensorData, &CaptureDevice) -> TracedTensor;
        [quantize](TracedTensor, &QuantScheme, QuantizationParametersPrimitive<Self>) -> TracedTensor;
        [dequantize](TracedTensor, FloatDType) -> TracedTensor;
        async [q_into_data](TracedTensor) -> Result<TensorData, ExecutionError>;
        [q_to_device](TracedTensor, &CaptureDevice) -> TracedTensor;
        [q_reshape](TracedTensor, Shape) -> TracedTensor;
        [q_swap_dims](TracedTensor, usize, usize) -> TracedTensor;
        [q_permute](TracedTensor, &[usize]) -> TracedTensor;
        [q_flip](TracedTensor, &[usize]) -> TracedTensor;
    }
}

impl TransactionOps<Self> for Trace {}

impl DistributedOps<Self> for Trace {}
