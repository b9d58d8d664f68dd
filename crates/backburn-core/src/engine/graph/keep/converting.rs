//! Keeping a quantized weight that a layer has turned into floats: as the way to do so again, under every strategy.

use alloc::vec::Vec;

use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::engine::graph::{Cell, CellRecipe, Source, Tracked};
use crate::ops::machine::{Machine, Values};
use crate::ops::{Op, OpKind};
use crate::strategy::Footprint;

pub(super) struct Converting<M: Values>(Option<CellRecipe<M>>);

impl<M: Values> Converting<M> {
    /// So many views and casts of a weight are still made again.
    const LONGEST_REPLAY: usize = 8;

    /// The keeper for the untracked `op` on `first`, if that gives such a weight, or a view or a cast of one.
    pub fn of(op: &Op, first: &Tracked<M>) -> Option<Self> {
        let converts = match &first.backing.0 {
            BackingKind::Conversion(cell) if cell.footprint(false).replay_len < Self::LONGEST_REPLAY => {
                op.facts().is_view() || op.kind() == OpKind::Cast
            }
            _ => op.kind() == OpKind::Dequantize,
        };
        converts.then_some(Self(None))
    }
}

impl<M: Machine> Keeper<M> for Converting<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        self.0 = call.is_repeatable.then(|| call.recipe(0, Vec::from_iter(args.iter().map(Tracked::keep))));
    }

    fn keep_arg(&mut self, _: usize, arg: &Tracked<M>) -> Kept<M> {
        arg.keep()
    }

    fn back(&mut self, _: usize, output: &mut Tracked<M>) {
        let Some(recipe) = self.0.take() else { return };
        let before = if let Kept::Cell(cell, _) = &recipe.inputs[0] { cell.footprint(false).replay_len } else { 0 };
        let footprint = Footprint { replay_len: before + 1, ..Footprint::default() };
        output.backing = Backing(BackingKind::Conversion(Cell::new(output.node.id, Source::Recipe(recipe), footprint)));
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        output.keep()
    }
}
