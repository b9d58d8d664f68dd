//! Burn's methods on quantized tensors, of which a trace has none.

use backburn_core::program::{ProgramError, tracing};
use burn_backend::ops::QTensorOps;
use burn_backend::quantization::{QuantScheme, QuantizationParametersPrimitive};
use burn_backend::{
    Backend, DType, ExecutionError, FloatDType, QTensorPrimitive, Shape, Slice, TensorData, TensorMetadata,
};

use super::{Trace, TracedTensor};

/// A quantized tensor of a trace.
#[derive(Clone, Debug)]
pub enum Never {}

/// Methods that cannot be called, for want of an operand.
macro_rules! uncallable {
    ($(fn $name:ident($($type:ty),*) -> $result:ty;)+) => {$(
        fn $name(x: Never $(, _: $type)*) -> $result {
            match x {}
        }
    )+};
}

impl TensorMetadata for Never {
    fn dtype(&self) -> DType {
        match *self {}
    }

    fn shape(&self) -> Shape {
        match *self {}
    }
}

impl QTensorPrimitive for Never {
    fn scheme(&self) -> &QuantScheme {
        match *self {}
    }
}

pub(in crate::program) fn refuse() -> ! {
    tracing::refuse(ProgramError::quantized())
}

impl<B: Backend> QTensorOps<Self> for Trace<B> {
    fn q_from_data(_: TensorData, _: &B::Device) -> Never {
        refuse()
    }

    fn quantize(_: TracedTensor, _: &QuantScheme, _: QuantizationParametersPrimitive<Self>) -> Never {
        refuse()
    }

    fn q_device(x: &Never) -> B::Device {
        match *x {}
    }

    async fn q_into_data(x: Never) -> Result<TensorData, ExecutionError> {
        match x {}
    }

    uncallable! {
        fn dequantize(FloatDType) -> TracedTensor;
        fn q_to_device(&B::Device) -> Never;
        fn q_reshape(Shape) -> Never;
        fn q_expand(Shape) -> Never;
        fn q_swap_dims(usize, usize) -> Never;
        fn q_permute(&[usize]) -> Never;
        fn q_flip(&[usize]) -> Never;
        fn q_select(usize, TracedTensor) -> Never;
        fn q_slice(&[Slice]) -> Never;
    }
}
