//! Keeping as a strategy says: it is told what a recipe would cost, and chooses.

use alloc::sync::Arc;

use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::NodeId;
use crate::engine::graph::{Cell, CellRecipe, Source, Tracked};
use crate::meta::Meta;
use crate::ops::machine::{Machine, Values};
use crate::strategy::{Candidate, Footprint, Policy};

pub(super) struct Strategic<M: Values> {
    policy: Policy,
    recipe: Option<(CellRecipe<M>, Footprint)>,
}

impl<M: Values> Strategic<M> {
    pub fn new(policy: Policy) -> Self {
        Self { policy, recipe: None }
    }
}

impl<M: Machine> Keeper<M> for Strategic<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        // Operands that do not fit are for the kernel to report, as under any other strategy.
        let Ok(outputs) = call.op.infer(call.metas) else { return };
        let [output] = &outputs[..] else { return };
        if output.bytes() < self.policy.min_bytes {
            return;
        }
        let (footprint, flops) = (footprint(call, args), call.op.flops(call.metas, output));
        let (operand_bytes, output_bytes) = (call.metas.iter().map(Meta::bytes).sum(), output.bytes());
        if (self.policy.recomputes)(&Candidate { kind: call.op.kind(), flops, operand_bytes, output_bytes, footprint })
        {
            let inputs = args.iter().map(|arg| arg.share(None)).collect();
            self.recipe = Some((call.recipe(0, inputs), footprint));
        }
    }

    fn keep_arg(&mut self, _: usize, arg: &Tracked<M>) -> Kept<M> {
        self.keep_output(arg)
    }

    fn back(&mut self, _: usize, output: &mut Tracked<M>) {
        let (id, bytes) = (output.node.id, output.value.meta().bytes());
        output.backing = Backing(match self.recipe.take() {
            Some((recipe, footprint)) => BackingKind::Strategy(Cell::new(id, Source::Recipe(recipe), footprint)),
            None if bytes < self.policy.min_bytes => BackingKind::None,
            None => BackingKind::Strategy(Cell::stored(id, output.value.clone(), bytes)),
        });
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        if let BackingKind::Strategy(cell) = &output.backing.0 {
            cell.pin();
        }
        output.share(None)
    }
}

/// Ancestors that two operands share are counted twice, which errs toward keeping.
fn footprint<M: Values>(call: &Call<M>, args: &[Tracked<M>]) -> Footprint {
    let mut total = Footprint { replay_len: 1, ..Footprint::default() };
    for (index, arg) in args.iter().enumerate() {
        let repeats = index > 0 && arg.node.id != NodeId::NONE && arg.node.id == args[index - 1].node.id;
        if repeats || arg.node.is_parameter() {
            continue;
        }
        let part = match &arg.backing.0 {
            BackingKind::Strategy(cell) => cell.footprint(Arc::strong_count(cell) == 1),
            _ => Footprint { pinned_bytes: call.metas[index].bytes(), ..Footprint::default() },
        };
        total.replay_len = total.replay_len.saturating_add(part.replay_len);
        if !call.needs.has_input(index) {
            total.pinned_bytes = total.pinned_bytes.saturating_add(part.pinned_bytes);
            total.exclusive_bytes = total.exclusive_bytes.saturating_add(part.exclusive_bytes);
        }
    }
    total
}
