//! The gradients of a module as one vector. Nothing here waits for a device.

use backburn_core::engine::backward::GradientMaps;
use backburn_core::training::Leaves;
use burn_core::backend::DispatchTensor;
use burn_core::module::Module;
use burn_core::tensor::{Device, Gradients, Tensor};

use crate::Error;
use crate::backends::{Place, node, or_panic};
use crate::gradients::{taken, wrapped};
use crate::modules::tracked;
use crate::tensors::tensor;

/// The Euclidean norm of all gradients of `module` together, in at least `f32`. A tied parameter counts once.
///
/// The gradients do not change, but Burn lends them only to a caller that may change them.
pub fn grad_norm(gradients: &mut Gradients, module: &impl Module) -> Tensor<1> {
    with_maps(gradients, module, &|place, leaves, maps| {
        on_backend!(place, |on| Ok(leaves.norm(maps).map(|norm| on.plain(norm))))
    })
}

/// Scales the gradients of `module` down to a [norm](grad_norm) of `limit`, if theirs is more, and gives the one that they
/// had.
///
/// # Panics
///
/// If the limit is negative.
pub fn clip_grad_norm(gradients: &mut Gradients, module: &impl Module, limit: f64) -> Tensor<1> {
    with_maps(gradients, module, &|place, leaves, maps| {
        on_backend!(place, |on| Ok(leaves.clip(maps, limit).map(|norm| on.plain(norm))))
    })
}

/// Multiplies the gradients of `module` by the one number in `factor`.
pub fn scale_grads(gradients: &mut Gradients, module: &impl Module, factor: Tensor<1>) {
    with_maps(gradients, module, &|place, leaves, maps| {
        on_backend!(place, |on| {
            leaves.scale(maps, &on.float("scale_grads: the factor", factor.clone().into_dispatch())?.value);
            Ok(None)
        })
    });
}

type Work<'a> = &'a dyn Fn(Place, &Leaves, &mut GradientMaps) -> Result<Option<DispatchTensor>, Error>;

/// The norm that `work` finds among the maps inside `gradients`, or else zero.
fn with_maps(gradients: &mut Gradients, module: &impl Module, work: Work) -> Tensor<1> {
    let (floats, near) = (tracked(module), module.devices().pop());
    let (place, leaves) =
        (Place::of(floats.iter().map(|(_, float)| float)), floats.iter().map(|(id, float)| (id.val(), node(float))));
    let is_together = floats.iter().all(|(_, float)| Place::of([float]).has_backend_of(place));
    assert!(is_together, "the norm of the gradients: the module is on several backends. Take that of each part");
    let mut open = Unwrapped { maps: taken(gradients, near.as_ref()), gradients, near: near.as_ref() };
    let norm = if floats.is_empty() { Ok(None) } else { work(place, &Leaves::of(leaves), &mut open.maps) };
    drop(open);
    or_panic(norm).map_or_else(|| Tensor::zeros([1], &near.unwrap_or_default().without_autodiff()), tensor)
}

/// Gives the maps back also if a bad argument causes a panic.
struct Unwrapped<'a> {
    maps: GradientMaps,
    gradients: &'a mut Gradients,
    near: Option<&'a Device>,
}

impl Drop for Unwrapped<'_> {
    fn drop(&mut self) {
        *self.gradients = wrapped(core::mem::take(&mut self.maps), self.near);
    }
}
