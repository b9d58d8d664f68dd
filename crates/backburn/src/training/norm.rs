//! The gradients of a module as one vector. Nothing here waits for a device.

use backburn_core::training::Leaves;
use burn_core::module::Module;
use burn_tensor::Tensor;

use crate::differentiable::Inner;
use crate::runtime::{Burn, Concrete, Value};
use crate::tensors::{primitive, tensor};
use crate::{Differentiable, Gradients, modules};

/// The Euclidean norm of all gradients of `module` together, in at least `f32`. A tied parameter counts once.
pub fn grad_norm<A: Differentiable>(gradients: &Gradients, module: &impl Module<A>) -> Tensor<Inner<A>, 1> {
    or_zero(leaves(module).norm(&gradients.0), module)
}

/// Scales the gradients of `module` down to a [norm](grad_norm) of `limit`, if theirs is more, and gives the one that they
/// had.
///
/// # Panics
///
/// If the limit is negative.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let weight = burn_core::module::Param::from_tensor(Vector::from([3.0, 4.0]));
/// let mut grads = weight.val().square().sum().backward();
/// assert_eq!(backburn::clip_grad_norm(&mut grads, &weight, 1.0).into_scalar(), 10.0);
/// assert!((backburn::grad_norm(&grads, &weight).into_scalar() - 1.0).abs() < 1e-6);
/// ```
pub fn clip_grad_norm<A: Differentiable>(
    gradients: &mut Gradients,
    module: &impl Module<A>,
    limit: f64,
) -> Tensor<Inner<A>, 1> {
    or_zero(leaves(module).clip(&mut gradients.0, limit), module)
}

/// Multiplies the gradients of `module` by the one number in `factor`.
pub fn scale_grads<A: Differentiable>(gradients: &mut Gradients, module: &impl Module<A>, factor: Tensor<Inner<A>, 1>) {
    leaves(module).scale::<Burn<Inner<A>>>(&mut gradients.0, &Value::float(primitive(factor)));
}

fn leaves<A: Differentiable>(module: &impl Module<A>) -> Leaves {
    Leaves::of(modules::tracked(module).into_iter().map(|(id, float)| (id.val(), float.node)))
}

fn or_zero<A: Differentiable>(norm: Option<Concrete<Inner<A>>>, module: &impl Module<A>) -> Tensor<Inner<A>, 1> {
    norm.map_or_else(|| Tensor::zeros([1], &module.devices().pop().unwrap_or_default()), |norm| tensor(norm.float()))
}
