//! The backward pass of a graph that has run, as a program.

use alloc::sync::Arc;

use backburn_core::engine::backward::{Captured, History, capture};
use backburn_core::transform::numbered;

use super::{Feeds, Program};
use crate::tensors::{ties, tracked_list};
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
    let (roots, mut targets) = (numbered("seed", tracked_list(y)), numbered("grad", tracked_list(x)));
    for (first, other) in ties(x) {
        let name = targets.iter().find(|(_, target)| target.node.id == first.node.id).map(|(name, _)| name.clone());
        targets.extend(name.map(|name| (name, other.into_tracked())));
    }
    if !roots.iter().any(|(_, root)| root.node.is_tracked()) {
        return Err(Error::Untracked);
    }
    let Captured { program, saved, .. } = capture::<_, A::Strategy>(&roots, &targets, History::Detached)?;
    let mut feeds = Feeds::new();
    roots.iter().for_each(|(name, root)| feeds.push(name, root.value.full(root.value.shape(), 1.0)));
    saved.into_iter().for_each(|(name, saved)| feeds.push(&name, saved.value));
    Ok((Program(Arc::new(program)), feeds))
}
