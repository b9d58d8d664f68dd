//! The backward pass: it plans, and only then consumes.
//!
//! Planning orders the nodes and claims their saved values, and gives them back if any is gone. The values then
//! move into [`BackwardStates`](states::BackwardStates), and each step reads them from there.

mod charges;
mod gradients;
mod pieces;
mod plan;
mod states;
mod step;
mod stores;
mod sum;

pub use gradients::GradientMaps;
pub(crate) use step::step;
pub(crate) use stores::{Stash, Stores};

use crate::Error;
use crate::graph::Tracked;
use crate::machine::Machine;

/// The gradients of the sum of `root` with respect to every leaf that it depends on.
pub fn backward<M: Machine>(root: Tracked<M>) -> Result<GradientMaps, Error> {
    let Tracked { value, node: root, backing } = root;
    if !root.is_tracked() {
        return Err(Error::Untracked);
    }
    let steps = plan::order(&root);
    let stashes = plan::claim(&steps)?;

    let mut stores = Stores::default();
    stores.charges.expect_gradient(&root, value.meta().bytes());
    let store = stores.of::<M>();
    store.states.reserve(steps.iter().map(|node| node.needs.count()).sum());
    store.sums.add(root.id, &value.meta(), value.full(value.shape(), 1.0).into());
    drop((value, backing));
    for stash in stashes {
        stash.enlist(&mut stores);
    }
    for node in steps {
        (node.step)(node, &mut stores);
    }
    Ok(stores.finish())
}
