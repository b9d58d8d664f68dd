//! Which keeper an op gets, by the open scopes and the strategy.

use alloc::boxed::Box;
use alloc::sync::Arc;

use super::budgeted::{Arrival, Budgeted};
use super::converting::Converting;
use super::regional::Regional;
use super::strategic::Strategic;
use super::{Backing, BackingKind, Keeper, is_shared};
use crate::engine::graph::Tracked;
use crate::memory::ledger::Ledger;
use crate::memory::{BudgetScope, Open};
use crate::ops::Op;
use crate::ops::machine::{Machine, Val};
use crate::scope::{Mode, Modes};
use crate::strategy::Policy;

/// The keeper for a tracked op on `first` and further operands. A budget wins over a region, and a region over the
/// strategy. Only a budget has a use for a view of a parameter.
pub(in crate::engine::graph) fn keeper<M: Machine>(
    op: &Op,
    first: &Val<M>,
    (policy, modes): (&Policy, Modes),
    is_view_of_parameter: bool,
) -> Option<Box<dyn Keeper<M>>> {
    let open = Open::under(modes);
    Some(match (open.budget.or_else(|| standing(policy, modes).map(BudgetScope::of_strategy)), open.region) {
        (Some(budget), region) => Box::new(Budgeted::new(budget.clone(), budget.ledger(first), region, op.kind())),
        _ if is_view_of_parameter => return None,
        (None, Some(region)) => Box::new(Regional::new(region)),
        (None, None) if policy.keeps_everything() => return None,
        (None, None) => Box::new(Strategic::new(*policy)),
    })
}

/// Whether a scope may want to hear of untracked values.
#[inline]
pub(in crate::engine::graph) fn watches_constants(policy: &Policy, modes: Modes) -> bool {
    modes.has_keeper() || policy.budget.is_some()
}

/// Like [`keeper`], for an untracked op.
///
/// Between a strategy's steps such ops prepare inputs, which are free. A weight's conversion, like any work in a region,
/// begins the next step.
pub(in crate::engine::graph) fn constant_keeper<M: Machine>(
    op: &Op,
    first: &Tracked<M>,
    (policy, modes): (&Policy, Modes),
) -> Option<Box<dyn Keeper<M>>> {
    let (Open { budget, region }, converting) = (Open::under(modes), Converting::of(op, first));
    let begins_step = !modes.has(Mode::NoGrad) && (region.is_some() || converting.is_some());
    let scope = |bytes| {
        if begins_step { Some(BudgetScope::of_strategy(bytes)) } else { BudgetScope::of_running_strategy(bytes) }
    };
    if let Some(budget) = budget.or_else(|| scope(standing(policy, modes)?)) {
        let ledger = if begins_step { budget.ledger(&first.value) } else { budget.running_ledger(&first.value)? };
        return Some(Box::new(Budgeted::new(budget, ledger, region, op.kind())));
    }
    match converting {
        Some(converting) => Some(Box::new(converting)),
        None => Some(Box::new(Regional::new(region?))),
    }
}

/// Where floats come from that no op has made.
#[derive(Clone, Copy)]
pub enum Provenance {
    /// They are data or draws, and were just made.
    New,
    /// From the inner backend, as an optimizer's new weights do. A budget counts them only once an op takes them.
    Inner,
}

/// Tells the open budget or region of floats that came from no op. They are not the step's if something else holds them.
pub(in crate::engine::graph) fn receive<M: Machine>(
    tracked: &mut Tracked<M>,
    from: Provenance,
    (policy, modes): (&Policy, Modes),
) {
    let Open { budget, region } = Open::under(modes);
    match (budget.or_else(|| BudgetScope::of_running_strategy(standing(policy, modes)?)), region) {
        _ if is_shared(&tracked.value) => {}
        (Some(budget), _) => {
            let backing = |ledger: Arc<Ledger<M>>| match from {
                Provenance::New => ledger.receive(&tracked.value).map(Backing::ledger),
                Provenance::Inner => Some(Backing(BackingKind::Arrival(Arc::new(Arrival::new(ledger))))),
            };
            tracked.backing = budget.running_ledger(&tracked.value).and_then(backing).unwrap_or(Backing::NONE);
        }
        (None, Some(region)) => Regional::new(region).hold(0, tracked),
        (None, None) => {}
    }
}

/// The size of the strategy's budget.
fn standing(policy: &Policy, modes: Modes) -> Option<usize> {
    policy.budget.filter(|_| !modes.has(Mode::Unbudgeted))
}
