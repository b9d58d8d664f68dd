//! Burn 0.22's backend traits for [`Autodiff`]: the tables of the `backburn` crate, and what this release adds to them.
//!
//! Every method is defined, defaults included, unless `cargo xtask burn22 lint` knows a reason.

#![expect(unused_imports, reason = "the shared tables also import for the rows that only Burn 0.21 has")]
#![allow(unused_mut, reason = "the shared tables let `autocast` replace operands")]

/// Implements one of Burn's traits from a shared table, and the rows that [`added`] has for it.
macro_rules! decorate {
    ($trait:ident { $($methods:tt)+ }) => {
        impl<B: Backend, S: $crate::CheckpointStrategy> $trait<Self> for $crate::Autodiff<B, S> {
            $($methods)+
            added!($trait);
        }
    };
}

#[macro_use]
#[allow(unused_macros, reason = "it is for the tables to say where they cast")]
mod precision {
    // There is no `autocast` scope here, so the tables have nothing to cast.
    macro_rules! autocast {
        ($($operands:tt)+) => {};
    }
    macro_rules! autocast_comparison {
        ($($operands:tt)+) => {};
    }
}

#[macro_use]
mod added;
#[macro_use]
#[path = "../../../../crates/backburn/src/backend/methods.rs"]
mod methods;

#[path = "../../../../crates/backburn/src/backend/activation.rs"]
mod activation;
#[path = "../../../../crates/backburn/src/backend/bool.rs"]
mod bool;
#[path = "../../../../crates/backburn/src/backend/decorator.rs"]
mod decorator;
#[path = "../../../../crates/backburn/src/backend/float.rs"]
mod float;
#[path = "../../../../crates/backburn/src/backend/geometry.rs"]
mod geometry;
#[path = "../../../../crates/backburn/src/backend/int.rs"]
mod int;
#[path = "../../../../crates/backburn/src/backend/module.rs"]
mod module;
#[path = "../../../../crates/backburn/src/backend/quantized.rs"]
mod quantized;
#[path = "../../../../crates/backburn/src/backend/transaction.rs"]
mod transaction;

mod distributed;
mod formulas;
mod lopsided;
mod updates;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::marker::PhantomData;

use burn_backend::distributed::DistributedParamId;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{
    AutodiffBackend, Backend, BackendTypes, DType, DTypeUsageSet, ExecutionError, GraphUnsupported, MemoryPoolUsage,
    ProfileDuration, ProfileOptions, ProfileToken, SlicedPoolReport, TensorData,
};
use lopsided::conv;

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
        B::memory_persistent_allocations(device, input, func)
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
        fn memory_cleanup(device: Device) -> ();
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
        AutodiffTensor::new(tensor)
    }

    unchanged! {
        int_inner, int_from_inner: IntTensor<B>;
        bool_inner, bool_from_inner: BoolTensor<B>;
        q_inner, q_from_inner: QuantizedTensor<B>;
    }

    /// Burn's default would let each device train a model of its own, and say nothing.
    fn set_distributed_params(_: AutodiffTensor<B>, _: DistributedParamId) -> AutodiffTensor<B> {
        panic!(
            "set_distributed_params: backburn for Burn 0.22 does not synchronise gradients during the backward pass. \
             Train with `ExecutionStrategy::MultiDevice`, or remove the patch"
        )
    }
}
