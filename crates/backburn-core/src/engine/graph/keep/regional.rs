//! Keeping inside a checkpoint region: float results are recipes, and what crosses the edge is a value.
//!
//! Data and draws that are made inside have no recipe. A result whose recipe would keep more of those alive than it
//! takes itself is a value too, so that the region does not hold what a plain step would have dropped.

use alloc::sync::Arc;
use alloc::vec::Vec;

use smallvec::SmallVec;

use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::engine::graph::{Cell, CellRecipe, Source, Tracked};
use crate::lock::Lock;
use crate::memory::{Expire, Recipe, Region};
use crate::meta::Meta;
use crate::ops::machine::{Machine, Values};
use crate::strategy::Footprint;

/// A tensor's hold on its recipe, for as long as its region is open.
pub(super) struct RegionHold<M: Values> {
    region: Region,
    cell: Lock<Option<Arc<Cell<M>>>>,
}

impl<M: Values> RegionHold<M> {
    pub fn share(&self, reader: Option<&Region>) -> Option<Kept<M>> {
        let common = Region::common(Some(&self.region), reader)?;
        Some(Kept::Cell(self.cell.lock().clone()?, Some(common.clone())))
    }
}

impl<M: Values> Expire for RegionHold<M> {
    fn expire(&self) {
        let _recipe = self.cell.lock().take();
    }
}

pub(super) struct Regional<M: Values> {
    region: Region,
    recipe: Option<(CellRecipe<M>, Footprint)>,
}

impl<M: Values> Regional<M> {
    /// An untracked value is kept, if more untracked ops in a row than this would be needed to make it again.
    const LONGEST_UNTRACKED_REPLAY: usize = 32;

    pub fn new(region: Region) -> Self {
        Self { region, recipe: None }
    }

    /// Ties `output` to the region, with its recipe if there is one.
    pub fn hold(&self, index: usize, output: &mut Tracked<M>) {
        let cell = match &self.recipe {
            Some((recipe, footprint)) => {
                let recipe = Recipe { output: index, ..recipe.with_inputs(recipe.inputs.clone()) };
                Cell::new(output.node.id, Source::Recipe(recipe), *footprint)
            }
            None => Cell::stored(output.node.id, output.value.clone(), M::bytes(&output.value.0)),
        };
        let hold = Arc::new(RegionHold { region: self.region.clone(), cell: Lock::new(Some(cell)) });
        Region::until_left(Arc::downgrade(&hold) as _);
        output.backing = Backing(BackingKind::Region(hold));
    }

    fn keep(&self, tracked: &Tracked<M>) -> Kept<M> {
        let kept = tracked.share(Some(&self.region));
        if let Kept::Cell(cell, _) = &kept {
            cell.pin();
        }
        kept
    }
}

/// What a recipe on `inputs` keeps alive that no step reads, but for the region's inputs.
fn footprint<M: Values>(call: &Call<M>, args: &[Tracked<M>], inputs: &[Kept<M>], are_shared: &[bool]) -> Footprint {
    let mut total = Footprint::default();
    // A constant of which this is the last handle is no input that outlives the op.
    let is_stray = |index: usize| {
        !are_shared[index]
            && !args[index].node.is_tracked()
            && args[index].value.dtype().is_float()
            && M::storage(&args[index].value.0).is_some()
    };
    for (index, input) in inputs.iter().enumerate().filter(|(index, _)| !call.needs.has_input(*index)) {
        let part = match input {
            Kept::Cell(cell, Some(_)) => cell
                .footprint(matches!(&args[index].backing.0, BackingKind::Region(hold) if Arc::strong_count(hold) == 1)),
            _ if is_stray(index) => {
                let bytes = call.metas[index].bytes();
                Footprint { pinned_bytes: bytes, exclusive_bytes: bytes, replay_len: 0 }
            }
            _ if call.is_tracked || args[index].node.is_parameter() || are_shared[index] => continue,
            _ => Footprint { pinned_bytes: call.metas[index].bytes(), ..Footprint::default() },
        };
        total.pinned_bytes = total.pinned_bytes.saturating_add(part.pinned_bytes);
        total.exclusive_bytes = total.exclusive_bytes.saturating_add(part.exclusive_bytes);
        total.replay_len = total.replay_len.max(part.replay_len);
    }
    Footprint { replay_len: if call.is_tracked { 0 } else { total.replay_len + 1 }, ..total }
}

impl<M: Machine> Keeper<M> for Regional<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        let are_shared: SmallVec<[bool; 4]> = args.iter().map(|arg| super::is_shared(&arg.value)).collect();
        let inputs: Vec<Kept<M>> = args.iter().map(|arg| arg.share(Some(&self.region))).collect();
        let footprint = footprint(call, args, &inputs, &are_shared);
        // If nothing else can come to share what it keeps, an even trade only stops the kernel from working in place.
        let is_lean = footprint.pinned_bytes == 0 || call.op.facts().is_view() || {
            let bytes: usize = call.op.infer(call.metas).iter().flatten().map(Meta::bytes).sum();
            footprint.pinned_bytes / 9 * 8 <= bytes && footprint.exclusive_bytes < bytes
        };
        if call.is_repeatable && is_lean && footprint.replay_len <= Self::LONGEST_UNTRACKED_REPLAY {
            self.recipe = Some((call.recipe(0, inputs), footprint));
        }
    }

    fn keep_arg(&mut self, _: usize, arg: &Tracked<M>) -> Kept<M> {
        self.keep(arg)
    }

    fn back(&mut self, index: usize, output: &mut Tracked<M>) {
        if output.value.dtype().is_float() {
            self.hold(index, output);
        }
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        self.keep(output)
    }
}
