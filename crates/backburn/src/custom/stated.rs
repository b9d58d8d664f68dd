//! A rule of your own in a model for any backend.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::meta::Shape;
use backburn_core::ops::StopGradient;
use backburn_core::ops::machine::{Signature, Val};
use burn_backend::tensor::FloatTensor;

use crate::Tensors;
use crate::backend::entrance::attach;
use crate::runtime::Value;
use crate::tensors::{flatten, rebuild};

/// `forward(x)`, whose gradient is what `rule` makes of `x`, the result, and the result's gradient.
///
/// It needs no bound but `Backend`, and without autodiff it only calls `forward`. For several inputs or results, use
/// tuples, of up to 16 tensors. The rule is made of tensor ops, so it serves for higher orders and for [`jvp`](crate::jvp).
///
/// # Panics
///
/// If `forward` uses a tracked tensor that is not in `x`, or an input has a tangent of [`Forward`](crate::Forward).
///
/// # Example
///
/// The straight-through estimator:
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([1.4]).require_grad();
/// let y = backburn::custom_vjp(x.clone(), |x| x.round(), |_x, _y, grad| grad);
/// assert_eq!(x.grad(&(y * 3.0).backward()).unwrap().into_scalar(), 3.0);
/// ```
pub fn custom_vjp<X, Y>(x: X, forward: impl FnOnce(X) -> Y, rule: impl Fn(X, Y, Y) -> X + Send + Sync + 'static) -> Y
where
    X: Tensors + Send + Sync + 'static,
    Y: Tensors<Backend = X::Backend> + Send + Sync + 'static,
{
    let inputs = flatten(&x);
    let constant =
        |input: &FloatTensor<X::Backend>| StopGradient.of([Value::<X::Backend>::float(input.clone())]).float();
    let y = forward(rebuild(&x, inputs.iter().map(constant)));
    let (like_x, like_y) = (hollow(&x), hollow(&y));
    let rule = move |[x, y, grad]: [Vec<_>; 3]| {
        flatten(&rule(rebuild(&like_x, x), rebuild(&like_y, y), rebuild(&like_y, grad)))
    };
    rebuild(&y, attach::<X::Backend>(Arc::new(rule), [inputs, flatten(&y)]))
}

/// A group of the same structure that keeps none of its memory.
fn hollow<T: Tensors>(group: &T) -> T {
    let stand_in = |own: Val<_>| own.zeros(Shape::from_fn(own.rank(), |_| 1)).float();
    backburn_core::scope::unbudgeted(|| {
        rebuild(group, flatten(group).into_iter().map(Value::<T::Backend>::float).map(stand_in))
    })
}
