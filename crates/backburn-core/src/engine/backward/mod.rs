//! Passes over a recorded graph. Each plans, and only then consumes.
//!
//! Planning orders the nodes and claims their saved values, and gives them back if any is gone. The values then
//! move into `BackwardStates`, and each step reads them from there.

mod anomaly;
mod captured;
mod charges;
mod gradients;
mod plan;
mod ready;
mod recorded;
mod remains;
mod request;
mod saved;
mod states;
mod step;
mod stores;
mod transposed;
mod unpacked;

use alloc::vec::Vec;

pub use captured::{Captured, capture};
pub use gradients::GradientMaps;
use plan::Plan;
pub use plan::{depends_only_on, steps_between};
use ready::Schedule;
pub use ready::{Listener, ReachedLeaf};
pub use recorded::{History, differentiate, sweep_forward};
pub(crate) use remains::Remains;
pub use request::{AtConsumed, Graph, Request, Root};
use saved::SavedValues;
pub(crate) use saved::{AnySavedState, SavedState};
pub(crate) use step::{RunningPass, Task, step};

use crate::Error;
use crate::ops::machine::Machine;
use crate::scope::autocast;

/// The gradients that `request` asks for: by default, those of every leaf that its roots depend on.
pub fn backward<M: Machine>(request: Request<M>) -> Result<GradientMaps, Error> {
    backward_announcing(request, None)
}

/// Like [`backward`], and tells `listener` of each leaf's gradient the moment it is final.
pub fn backward_announcing<M: Machine>(
    request: Request<M>,
    listener: Option<&mut dyn Listener<M>>,
) -> Result<GradientMaps, Error> {
    let _as_recorded = autocast::suspend();
    request.validate()?;
    if !request.roots.iter().any(|root| root.tensor.node.is_tracked()) {
        return Err(Error::Untracked);
    }
    let roots: Vec<_> = request.roots.iter().map(|root| root.tensor.node.clone()).collect();
    let plan = Plan::new(&roots, &request);
    let mut schedule = listener.map(|listener| Schedule::new(&plan, &roots, listener)).transpose()?;
    drop(roots);
    let Plan { steps, mask, mut ends, leaves, remains } = plan;
    // A pass that may yet be refused consumes, and announces, only once it has succeeded.
    let consumes_late = request.audit.is_some() && request.graph == Graph::Consume;
    if let Some(audit) = request.audit {
        audit(&steps, &request.roots)?;
    }
    let stores = plan::claim(&steps, if consumes_late { Graph::Retain } else { request.graph })?;

    let mut pass = RunningPass::new(stores, mask, request.anomalies());
    request.roots.into_iter().for_each(|root| pass.seed(root));
    for (done, step) in steps.iter().enumerate() {
        if let (Some(schedule), None) = (&mut schedule, request.audit) {
            schedule.announce(done, &mut pass, &mut ends)?;
        }
        step.node.record.step(&step.node, step.needs, &mut pass);
        if let Some(error) = pass.failure.take() {
            return Err(*error);
        }
    }
    if let Some(schedule) = &mut schedule {
        schedule.announce(steps.len(), &mut pass, &mut ends)?;
    }
    let gradients = pass.finish::<M>(ends)?.with_leaves(leaves);
    if request.graph == Graph::Retain {
        let spent = steps.into_iter().filter(|step| crate::engine::once::is_spent(&step.node));
        drop(plan::claim(&spent.collect::<Vec<_>>(), Graph::Consume));
    } else {
        if consumes_late {
            drop(plan::claim(&steps, Graph::Consume));
        }
        remains::free(steps, remains);
    }
    Ok(gradients)
}
