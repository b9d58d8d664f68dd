//! The backend that writes its ops down.

mod checks;
mod methods;
mod quantized;
mod tensor;

use alloc::format;
use alloc::string::String;
use core::marker::PhantomData;

use backburn_core::program::tracing;
use burn_backend::ops::TransactionOps;
use burn_backend::{Backend, BackendTypes, DType, DTypeUsageSet};
pub(super) use quantized::refuse as refuse_quantized;
pub use tensor::TracedTensor;
pub(crate) use tensor::{note_hook, with_custom_rule};

/// A backend whose tensors have no data: each knows only how it would be computed. A [`Tracer`](super::Tracer) makes
/// a program of that.
///
/// `B` gives the device, the element types and the mode: modules train on `Trace<Autodiff<B>>` and on
/// `Autodiff<Trace<B>>`, which can trace a backward pass as well. A module on it takes no memory for its parameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trace<B>(PhantomData<B>);

impl<B: Backend> BackendTypes for Trace<B> {
    type Device = B::Device;
    type FloatTensorPrimitive = TracedTensor;
    type FloatElem = B::FloatElem;
    type IntTensorPrimitive = TracedTensor;
    type IntElem = B::IntElem;
    type BoolTensorPrimitive = TracedTensor;
    type BoolElem = B::BoolElem;
    type QuantizedTensorPrimitive = quantized::Never;
}

impl<B: Backend> Backend for Trace<B> {
    fn ad_enabled(device: &B::Device) -> bool {
        B::ad_enabled(device)
    }

    /// Burn initialises parameters in here, often in the middle of a forward pass.
    fn memory_persistent_allocations<Output: Send, Input: Send, Func: Fn(Input) -> Output + Send>(
        _: &B::Device,
        input: Input,
        func: Func,
    ) -> Output {
        tracing::initialising(|| func(input))
    }

    fn name(device: &B::Device) -> String {
        format!("backburn-trace<{}>", B::name(device))
    }

    /// A replay draws from the generator of the backend that it runs on.
    fn seed(device: &B::Device, seed: u64) {
        B::seed(device, seed);
    }

    fn dtype_usage(device: &B::Device, dtype: DType) -> DTypeUsageSet {
        B::dtype_usage(device, dtype)
    }

    fn device_count(type_id: u16) -> usize {
        crate::backend::entrance::answer::<Self, B>(type_id)
    }
}

impl<B: Backend> TransactionOps<Self> for Trace<B> {}
