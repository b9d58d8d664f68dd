//! Burn's `Gradients`, which wraps ours. Only a tensor's methods reach those, so a courier takes them in and out.

use alloc::sync::Arc;

use backburn_backend::engine::{self, Eager, Satchel};
use backburn_core::engine::backward::GradientMaps;
use backburn_core::engine::graph::Tracked;
use burn_core::backend::{DispatchTensor, TensorMetadata};
use burn_core::module::Module;
use burn_core::tensor::{Device, Gradients, Tensor};
use burn_optim::GradientsParams;

use crate::Error;
use crate::backends::{On, Place, Variant, or_panic, unknown_backend};
use crate::tensors::tensor;

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::Gradients {}
}

/// Further methods of Burn's `Gradients`.
pub trait GradientStore: sealed::Sealed {
    /// No gradients, for [`Pass::run_into`](crate::Pass::run_into) to add to.
    fn default() -> Self;

    /// Drops all gradients, as between two optimizer steps that accumulate.
    fn clear(&mut self);

    /// Like `x.grad(self)`, which Burn refuses inside a trace.
    fn get<const D: usize>(&self, x: &Tensor<D>) -> Option<Tensor<D>>;

    /// Like [`get`](Self::get), and takes the gradient out.
    fn remove<const D: usize>(&mut self, x: &Tensor<D>) -> Option<Tensor<D>>;

    /// Takes out the gradients of the parameters of `module`, for an optimizer.
    fn take_params(&mut self, module: &impl Module) -> GradientsParams;
}

impl GradientStore for Gradients {
    fn default() -> Self {
        wrapped(GradientMaps::default(), None)
    }

    fn clear(&mut self) {
        taken(self, None);
    }

    fn get<const D: usize>(&self, x: &Tensor<D>) -> Option<Tensor<D>> {
        gradient(self, x.clone().into_dispatch()).map(tensor)
    }

    fn remove<const D: usize>(&mut self, x: &Tensor<D>) -> Option<Tensor<D>> {
        let (near, x) = (x.device(), x.clone().into_dispatch());
        let mut maps = taken(self, Some(&near));
        let removed = on_backend!(Place::of([&x]), |on| {
            on.take("a tensor", x.clone()).map(|x| maps.remove(&x.node).map(|gradient| on.plain(gradient)))
        });
        *self = wrapped(maps, Some(&near));
        or_panic(removed).map(tensor)
    }

    fn take_params(&mut self, module: &impl Module) -> GradientsParams {
        GradientsParams::from_module(self, module)
    }
}

/// `maps` as Burn's type. `near` is a device that is in use anyway.
pub(crate) fn wrapped(maps: GradientMaps, near: Option<&Device>) -> Gradients {
    courier(Satchel::holding(maps), near).backward()
}

/// All that `gradients` holds, which is then empty.
pub(crate) fn taken(gradients: &mut Gradients, near: Option<&Device>) -> GradientMaps {
    let satchel = Arc::new(Satchel::default());
    courier(satchel.clone(), near).grad_remove(gradients);
    satchel.take()
}

/// Arithmetic on all of `maps` would pass over those of a backend whose feature is off.
pub(crate) fn expect_known(maps: &GradientMaps) -> Result<(), Error> {
    let mut known = 0;
    each_backend!(|B| known += usize::from(maps.of::<Eager<B>>().is_some()));
    if known == maps.machines() { Ok(()) } else { Err(unknown_backend()) }
}

pub(crate) fn gradient(gradients: &Gradients, x: DispatchTensor) -> Option<DispatchTensor> {
    fn copied<B: Variant>(
        on: On<B>,
        gradients: &Gradients,
        near: &Device,
        x: Tracked<Eager<B>>,
    ) -> Option<DispatchTensor> {
        let node = x.node.clone();
        let satchel = Satchel::copying(move |all| {
            let mut copy = GradientMaps::default();
            all.get::<Eager<B>>(&node).into_iter().for_each(|gradient| copy.register(node.id, gradient));
            copy
        });
        courier(satchel.clone(), Some(near)).grad(gradients);
        satchel.take().remove(&x.node).map(|gradient| on.plain(gradient))
    }

    let near = Device::new(x.device());
    or_panic(on_backend!(Place::of([&x]), |on| on.take("a tensor", x).map(|x| copied(on, gradients, &near, x))))
}

fn courier(satchel: Arc<Satchel>, near: Option<&Device>) -> Tensor<1> {
    let near = near.map(|near| near.clone().without_autodiff());
    #[cfg(feature = "trace")]
    let near = near.filter(|near| !matches!(near.as_dispatch(), burn_core::backend::DispatchDevice::Capture(_)));
    let value = Tensor::<1>::empty([1], &near.unwrap_or_else(cheapest_device)).into_dispatch();
    tensor(or_panic(on_backend!(Place::of([&value]).lifted(), |on| {
        on.float("a courier", value).map(|value| on.wrap(engine::courier(value.value.float(), satchel)))
    })))
}

/// The default device may be a GPU that the program does not use.
fn cheapest_device() -> Device {
    #[cfg(feature = "flex")]
    return Device::flex();
    #[cfg(not(feature = "flex"))]
    return Device::default();
}
