//! The backward pass of a graph that has run, as a program.

use alloc::sync::Arc;

use backburn_core::transform;

use super::{Feeds, Program};
use crate::tensors::{tracked_list, tracked_ties};
use crate::{Differentiable, Error, Tensors};

/// The backward pass from `y` to `x` as a program, with the feeds that make it give the gradients of the sum of `y`.
///
/// The feeds are a seed for each of `y`, `seed.0` and so on, and the values that the forward pass saved, `saved.*`.
/// The outputs are `grad.0` and so on, one for each of `x`. The graph is retained, and observers are not called.
///
/// # Errors
///
/// If `y` or `x` is not tracked, the graph is consumed, or a custom op or a hook that replaces lies on the way.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([3.0]).require_grad();
/// let (program, feeds) = backburn::capture_backward(&x.clone().square(), &x)?;
/// assert_eq!(program.eval_all(feeds)?.float::<1>("grad.0")?.into_scalar(), 6.0);
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn capture_backward<A: Differentiable, Y: Tensors<Backend = A>, X: Tensors<Backend = A>>(
    y: &Y,
    x: &X,
) -> Result<(Program, Feeds<A::InnerBackend>), Error> {
    let (program, values) =
        transform::capture_backward::<_, A::Strategy>(tracked_list(y), tracked_list(x), tracked_ties(x))?;
    let mut feeds = Feeds::new();
    values.into_iter().for_each(|(name, value)| feeds.0.push(&name, value));
    Ok((Program(Arc::new(program)), feeds))
}
