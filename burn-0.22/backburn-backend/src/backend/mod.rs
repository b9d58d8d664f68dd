//! Burn 0.22's backend traits for [`Autodiff`].
//!
//! Every method is defined, defaults included, unless `cargo xtask burn22 lint` knows a reason.

#[macro_use]
pub(crate) mod ops;
#[macro_use]
mod forwarding;

mod bool;
mod decorator;
mod distributed;
mod float;
mod int;
mod module;
mod quantized;
mod transaction;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::marker::PhantomData;

use backburn_core::engine::graph::Provenance;
use backburn_core::lower::{Quirk, Runtime};
use backburn_core::methods;
#[cfg(feature = "std")]
use burn_backend::distributed::{DistributedParamId, DistributedParams};
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{
    AutodiffBackend, Backend, BackendTypes, DType, DTypeUsageSet, ExecutionError, GraphUnsupported, MemoryPoolUsage,
    ProfileDuration, ProfileOptions, ProfileToken, SlicedPoolReport, TensorData, TensorMetadata,
};

use crate::runtime::Burn;
use crate::{AutodiffTensor, CheckpointStrategy, Gradients, NoCheckpointing};

/// Makes the backend `B` differentiable. The strategy `S` chooses which values are kept for the backward pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Autodiff<B, S = NoCheckpointing>(PhantomData<(B, S)>);

impl<B: BackendTypes, S: CheckpointStrategy> BackendTypes for Autodiff<B, S> {
    type Device = B::Device;
    type FloatTensorPrimitive = AutodiffTensor<B>;
    type IntTensorPrimitive = B::IntTensorPrimitive;
    type BoolTensorPrimitive = B::BoolTensorPrimitive;
    type QuantizedTensorPrimitive = B::QuantizedTensorPrimitive;
    type GraphPrimitive = GraphUnsupported;
}

impl<B: Backend, S: CheckpointStrategy> Backend for Autodiff<B, S> {
    fn name(device: &B::Device) -> String {
        format!("backburn<{}>", B::name(device))
    }

    fn memory_persistent_allocations<Output: Send, Input: Send, Func: Fn(Input) -> Output + Send>(
        device: &B::Device,
        input: Input,
        func: Func,
    ) -> Output {
        // Burn makes parameters in here, lazily in their first step, whose budget is not for them.
        B::memory_persistent_allocations(device, input, move |input| backburn_core::scope::unbudgeted(|| func(input)))
    }

    fn memory_cleanup(device: &B::Device) {
        B::memory_cleanup(device);
        #[cfg(feature = "cpu")]
        backburn_core::lower::cpu::kernels::release_free_memory();
    }

    fn staging<'a, Iter: Iterator<Item = &'a mut TensorData>>(data: Iter, device: &B::Device) {
        B::staging(data, device);
    }

    fn profile<O: Send + 'static>(
        device: &B::Device,
        options: ProfileOptions,
        func: impl FnOnce() -> O + Send,
    ) -> Result<(O, ProfileDuration), ExecutionError> {
        B::profile(device, options, func)
    }

    forwarded! {
        fn seed(device: Device, seed: u64) -> ();
        fn sync(device: Device) -> {Result<(), ExecutionError>};
        fn supports_dtype(device: Device, dtype: DType) -> bool;
        fn dtype_usage(device: Device, dtype: DType) -> DTypeUsageSet;
        fn device_count(type_id: u16) -> usize;
        fn flush(device: Device) -> {Result<(), ExecutionError>};
        fn memory_pool_report(device: Device) -> {Option<Vec<SlicedPoolReport>>};
        fn memory_pool_usage(device: Device) -> {Option<MemoryPoolUsage>};
        fn profile_start(device: Device) -> {Result<Option<ProfileToken>, ExecutionError>};
        fn profile_end(device: Device, token: ProfileToken, options: ProfileOptions)
            -> {Result<ProfileDuration, ExecutionError>};
        fn profile_abandon(device: Device, token: ProfileToken) -> ();
    }

    fn ad_enabled(_: &B::Device) -> bool {
        true
    }
}

/// Methods between the two levels, for tensors that are the same on both.
macro_rules! unchanged {
    ($($($name:ident),+: $tensor:ty;)+) => {$($(
        fn $name(tensor: $tensor) -> $tensor {
            tensor
        }
    )+)+};
}

impl<B: Backend, S: CheckpointStrategy> AutodiffBackend for Autodiff<B, S> {
    type InnerBackend = B;
    type Gradients = Gradients;

    fn backward(root: AutodiffTensor<B>) -> Gradients {
        root.backward()
    }

    fn grad(tensor: &AutodiffTensor<B>, grads: &Gradients) -> Option<FloatTensor<B>> {
        tensor.grad(grads)
    }

    fn grad_remove(tensor: &AutodiffTensor<B>, grads: &mut Gradients) -> Option<FloatTensor<B>> {
        tensor.grad_remove(grads)
    }

    fn grad_replace(tensor: &AutodiffTensor<B>, grads: &mut Gradients, grad: FloatTensor<B>) {
        tensor.grad_replace(grads, grad);
    }

    fn inner(tensor: AutodiffTensor<B>) -> FloatTensor<B> {
        tensor.primitive
    }

    fn from_inner(tensor: FloatTensor<B>) -> AutodiffTensor<B> {
        Self::receive(tensor, Provenance::Inner)
    }

    unchanged! {
        int_inner, int_from_inner: IntTensor<B>;
        bool_inner, bool_from_inner: BoolTensor<B>;
        q_inner, q_from_inner: QuantizedTensor<B>;
    }

    #[cfg(feature = "std")]
    fn set_distributed_params(tensor: AutodiffTensor<B>, id: DistributedParamId) -> AutodiffTensor<B> {
        crate::reduction::mark(tensor, id)
    }

    #[cfg(feature = "std")]
    fn distributed_params(tensor: &AutodiffTensor<B>) -> Option<DistributedParams> {
        crate::reduction::mark_of(tensor)
    }

    #[cfg(feature = "std")]
    fn is_distributed(tensor: &AutodiffTensor<B>) -> bool {
        crate::reduction::mark_of(tensor).is_some()
    }
}

/// Whether `x` is empty, and the element-wise kernels of `B` would not take it.
#[inline]
fn refuses_empty<B: Backend>(x: &impl TensorMetadata) -> bool {
    Burn::<B>::has(Quirk::RefusesEmptyMaps) && x.shape().contains(&0)
}

/// `x` on `device`. If it is there already, LibTorch's `to_device` would give an alias that it takes for unshared.
fn moved<T: TensorMetadata<Device: PartialEq>>(x: T, device: &T::Device, to_device: fn(T, &T::Device) -> T) -> T {
    if x.device() == *device { x } else { to_device(x, device) }
}
