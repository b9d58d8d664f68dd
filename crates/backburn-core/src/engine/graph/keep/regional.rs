//! Keeping inside a checkpoint region: every float result is a recipe, and only what crosses the edge is a value.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::engine::graph::{Cell, CellRecipe, Source, Tracked};
use crate::lock::Lock;
use crate::memory::{Expire, Recipe, Region};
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
    recipe: Option<CellRecipe<M>>,
}

impl<M: Values> Regional<M> {
    pub fn new(region: Region) -> Self {
        Self { region, recipe: None }
    }
}

impl<M: Machine> Keeper<M> for Regional<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        let inputs: Vec<Kept<M>> = args.iter().map(|arg| arg.share(Some(&self.region))).collect();
        self.recipe = Some(call.recipe(0, inputs));
    }

    fn keep_arg(&mut self, _: usize, arg: &Tracked<M>) -> Kept<M> {
        arg.share(Some(&self.region))
    }

    fn back(&mut self, index: usize, output: &mut Tracked<M>) {
        let Some(recipe) = &self.recipe else { return };
        let recipe = Recipe { output: index, ..recipe.with_inputs(recipe.inputs.clone()) };
        let cell = Cell::new(output.node.id, Source::Recipe(recipe), Footprint::default());
        let hold = Arc::new(RegionHold { region: self.region.clone(), cell: Lock::new(Some(cell)) });
        Region::until_left(Arc::downgrade(&hold) as _);
        output.backing = Backing(BackingKind::Region(hold));
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        output.share(Some(&self.region))
    }
}
