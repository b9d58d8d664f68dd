//! Burn's backend traits for [`Autodiff`] and [`Forward`].
//!
//! Every method is defined here, defaults included: one left alone would be decomposed on the decorator, and never
//! reach the inner backend's own kernel. `cargo xtask audit` holds the files to that.

#[macro_use]
pub(crate) mod ops;
#[macro_use]
mod forwarding;

mod bool;
mod decorator;
#[cfg(feature = "std")]
pub(crate) mod entrance;
mod float;
mod int;
mod quantized;
mod transaction;

use alloc::format;
use alloc::string::String;
use core::marker::PhantomData;

use backburn_core::engine::graph::Provenance;
use backburn_core::lower::{Capability, Quirk, Runtime};
use backburn_core::methods;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{
    AutodiffBackend, Backend, BackendTypes, DType, DTypeUsageSet, ExecutionError, TensorData, TensorMetadata,
};

use crate::runtime::Burn;
use crate::{AutodiffTensor, CheckpointStrategy, DualTensor, Forward, Gradients, NoCheckpointing, Pass};

/// Makes the backend `B` differentiable. The strategy `S` chooses which values are kept for the backward pass.
///
/// `B` may be an `Autodiff` itself, which gives second derivatives.
///
/// # Example
///
/// ```
/// type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([3.0]).require_grad();
/// let grads = x.clone().square().backward();
/// assert_eq!(x.grad(&grads).unwrap().into_scalar(), 6.0);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Autodiff<B, S = NoCheckpointing>(PhantomData<(B, S)>);

/// Makes a decorator a backend, which differs from its inner one in its floats and in the given methods.
macro_rules! backend {
    ($decorator:ty $(where $strategy:ident)?, $primitive:ident, { $($methods:item)+ }) => {
        impl<B: Backend $(, $strategy: CheckpointStrategy)?> BackendTypes for $decorator {
            type Device = B::Device;
            type FloatTensorPrimitive = $primitive<B>;
            type FloatElem = B::FloatElem;
            type IntTensorPrimitive = B::IntTensorPrimitive;
            type IntElem = B::IntElem;
            type BoolTensorPrimitive = B::BoolTensorPrimitive;
            type BoolElem = B::BoolElem;
            type QuantizedTensorPrimitive = B::QuantizedTensorPrimitive;
        }

        impl<B: Backend $(, $strategy: CheckpointStrategy)?> Backend for $decorator {
            $($methods)+

            fn memory_persistent_allocations<Output: Send, Input: Send, Func: Fn(Input) -> Output + Send>(
                device: &B::Device,
                input: Input,
                func: Func,
            ) -> Output {
                // Burn makes parameters in here, lazily in their first step, whose budget is not for them.
                let unbudgeted = move |input| backburn_core::scope::unbudgeted(|| func(input));
                B::memory_persistent_allocations(device, input, unbudgeted)
            }

            fn memory_cleanup(device: &B::Device) {
                B::memory_cleanup(device);
                #[cfg(feature = "cpu")]
                backburn_core::lower::cpu::kernels::release_free_memory();
            }

            fn staging<'a, Iter: Iterator<Item = &'a mut TensorData>>(data: Iter, device: &B::Device) {
                B::staging(data, device);
            }

            fn device_count(type_id: u16) -> usize {
                #[cfg(feature = "std")]
                return entrance::answer::<Self, B>(type_id);
                #[cfg(not(feature = "std"))]
                return B::device_count(type_id);
            }

            forwarded! {
                fn seed(device: Device, seed: u64) -> ();
                fn sync(device: Device) -> {Result<(), ExecutionError>};
                fn supports_dtype(device: Device, dtype: DType) -> bool;
                fn dtype_usage(device: Device, dtype: DType) -> DTypeUsageSet;
            }
        }
    };
}

backend!(Autodiff<B, S> where S, AutodiffTensor, {
    /// Burn's modules read this as the switch for training mode.
    fn ad_enabled(_: &B::Device) -> bool {
        true
    }

    fn name(device: &B::Device) -> String {
        format!("backburn<{}>", B::name(device))
    }
});

backend!(Forward<B>, DualTensor, {
    fn ad_enabled(device: &B::Device) -> bool {
        B::ad_enabled(device)
    }

    fn name(device: &B::Device) -> String {
        format!("backburn-forward<{}>", B::name(device))
    }
});

impl<B: Backend, S: CheckpointStrategy> AutodiffBackend for Autodiff<B, S> {
    type InnerBackend = B;
    type Gradients = Gradients;

    fn backward(root: AutodiffTensor<B>) -> Gradients {
        Pass::<Self>::from_roots([root.into_tracked()]).run().unwrap_or_else(|error| panic!("{error}"))
    }

    fn grad(tensor: &AutodiffTensor<B>, grads: &Gradients) -> Option<FloatTensor<B>> {
        grads.get(tensor)
    }

    fn grad_remove(tensor: &AutodiffTensor<B>, grads: &mut Gradients) -> Option<FloatTensor<B>> {
        grads.remove(tensor)
    }

    fn grad_replace(tensor: &AutodiffTensor<B>, grads: &mut Gradients, grad: FloatTensor<B>) {
        grads.replace(tensor, grad);
    }

    fn inner(tensor: AutodiffTensor<B>) -> FloatTensor<B> {
        tensor.primitive
    }

    fn from_inner(tensor: FloatTensor<B>) -> AutodiffTensor<B> {
        // A program that is being traced must hold that the history ends here.
        let tensor = if Burn::<B>::can(Capability::Traces) { B::float_detach(tensor) } else { tensor };
        Self::receive(tensor, Provenance::Inner)
    }

    fn int_inner(tensor: IntTensor<B>) -> IntTensor<B> {
        tensor
    }

    fn int_from_inner(tensor: IntTensor<B>) -> IntTensor<B> {
        tensor
    }

    fn bool_inner(tensor: BoolTensor<B>) -> BoolTensor<B> {
        tensor
    }

    fn bool_from_inner(tensor: BoolTensor<B>) -> BoolTensor<B> {
        tensor
    }

    fn q_inner(tensor: QuantizedTensor<B>) -> QuantizedTensor<B> {
        tensor
    }

    fn q_from_inner(tensor: QuantizedTensor<B>) -> QuantizedTensor<B> {
        tensor
    }

    #[cfg(feature = "distributed")]
    fn set_distributed_params(
        tensor: AutodiffTensor<B>,
        id: burn_backend::distributed::DistributedParamId,
    ) -> AutodiffTensor<B> {
        crate::distributed::mark(tensor, id)
    }

    #[cfg(feature = "distributed")]
    fn distributed_params(tensor: &AutodiffTensor<B>) -> Option<burn_backend::distributed::DistributedParams> {
        crate::distributed::mark_of(tensor)
    }

    #[cfg(feature = "distributed")]
    fn is_distributed(tensor: &AutodiffTensor<B>) -> bool {
        crate::distributed::mark_of(tensor).is_some()
    }
}

/// Whether `x` is empty, and the element-wise kernels of `B` would not take it.
#[inline]
fn refuses_empty<B: Backend>(x: &impl TensorMetadata) -> bool {
    Burn::<B>::has(Quirk::RefusesEmptyMaps) && x.shape().contains(&0)
}
