//! Gradients and optimizer state of which each rank holds only its share.
//!
//! A parameter is cut into pieces of whole rows, and each piece has one owner. The cuts do not depend on the ranks, and
//! the optimizer sees each piece as a parameter of its own. So its state is never taken apart, on any number of ranks.

mod file;
mod gather;
mod reduction;
mod table;
mod trial;
mod waves;

use std::collections::BTreeMap;
use std::mem;

pub use gather::Gather;
use reduction::{Accumulated, Reduction};
use table::{Piece, Table};

use crate::vector::Step;
use crate::world::LARGEST_MESSAGE;
use crate::{Error, Layout, Means, MicroBatch, Numbers, Read, Traffic, World};

/// Some rows of a parameter, for one step of the optimizer.
pub struct Block {
    /// That of the parameter.
    pub place: usize,
    /// That of the rows.
    pub shape: Vec<usize>,
    /// Their values.
    pub weights: Numbers,
    /// Their gradient.
    pub gradient: Numbers,
    /// Set if the numbers are made up. They then stay in `f32`, and this is the learning rate.
    pub trial: Option<f64>,
}

/// A step of the optimizer, from a block and its state to the new weights and state.
pub type Update<'a, State> = &'a dyn Fn(Block, Option<State>) -> (Numbers, Option<State>);

/// This rank's share of the states of an optimizer, and of the step that is under way.
pub struct Shards<'w, State> {
    world: &'w World,
    /// The gradients that leave together. A piece has a quarter of that.
    pub bucket_bytes: usize,
    /// Whether gradients travel as `bf16`.
    pub is_compressed: bool,
    /// Whether no parameter is cut.
    pub keeps_whole: bool,
    table: Table<State>,
    step: Step,
    accumulated: Accumulated,
}

/// This rank's share of the mean gradients.
pub struct Share {
    description: String,
    pieces: Vec<Vec<Piece>>,
    /// Whether any rank had a gradient for each place.
    reached: Vec<bool>,
    /// For each piece of this rank, by its place and its number there.
    sums: BTreeMap<[usize; 2], Numbers>,
    /// The Euclidean norm of all sums on all ranks, and the total of their absolute values.
    lengths: [f64; 2],
    /// What turns a sum into its gradient.
    factor: f64,
}

impl Share {
    /// The Euclidean norm of the gradients on all ranks together.
    pub fn norm(&self) -> f64 {
        self.lengths[0] * self.factor.abs()
    }

    /// The sum of their absolute values.
    pub fn size(&self) -> f64 {
        self.lengths[1] * self.factor.abs()
    }

    /// Multiplies them.
    pub fn scale(&mut self, factor: f64) {
        self.factor *= factor;
    }
}

impl<'w, State> Shards<'w, State> {
    /// With buckets of 4 MiB. A parameter that has a state already, by its name and its shape, is never cut.
    pub fn new(world: &'w World, states: Vec<(String, Vec<usize>, State)>) -> Self {
        let (table, step, accumulated) = (Table::inheriting(world, states), Step::default(), Accumulated::new());
        Self { world, bucket_bytes: 4 << 20, is_compressed: false, keeps_whole: false, table, step, accumulated }
    }

    /// Adds the gradients of `batch` to the step, and sends nothing.
    pub fn accumulate(&mut self, layout: &Layout, batch: MicroBatch) {
        self.step.accumulate(layout, batch, |_, place, term, samples| {
            reduction::add(&mut self.accumulated, place, term, samples);
        });
    }

    /// Sums each gradient at its owners while the `last` pass runs. Gives this rank's share, and the mean statistics.
    pub fn reduce(
        &mut self,
        layout: &Layout,
        (read, update): (Read, Update<State>),
        last: Option<MicroBatch>,
    ) -> Result<(Share, Means<'static>, Traffic), Error> {
        let (step, accumulated) = (mem::take(&mut self.step), mem::take(&mut self.accumulated));
        let (world, bucket_len, is_compressed) = (self.world, self.bucket_len(layout), self.is_compressed);
        let options = format!("has buckets of {bucket_len} numbers\nsends bf16: {is_compressed}");
        world.agree_to(format!("ends a sharded step{}\n{options}{}", layout.description, self.table))?;
        let may_cut = |place| !self.keeps_whole && trial::is_elementwise(update, place, layout.shapes[place].len());
        let news = self.table.admit(layout, bucket_len.div_ceil(4), may_cut);
        if news != Ok(false) {
            let verdict =
                news.as_ref().map_or_else(|error| format!("finds that {error}"), |_| "deals new parameters".into());
            world.agree_to(format!("{verdict}{}", self.table))?;
            news?;
        }
        Reduction::new(world, layout, self.table.pieces(layout), (bucket_len, is_compressed), step, accumulated)
            .run(read, last)
    }

    /// Updates this rank's pieces. All ranks must then take each place that was reached from what this gives.
    pub fn update(
        &mut self,
        layout: &Layout,
        share: Share,
        (read, update): (Read, Update<State>),
    ) -> Result<Gather<'w>, Error> {
        let Share { description, pieces, reached, sums, factor, .. } = share;
        self.world.agree_to(format!("updates a model{}\nscales its gradients by {factor}", layout.description))?;
        if description != layout.description || pieces != self.table.pieces(layout) {
            return Err(Error::Shards {
                reason: "the model or its pieces have changed since its gradients were taken".into(),
            });
        }
        let bucket_len = self.bucket_len(layout);
        let updated = |([place, number], sum): ([usize; 2], Numbers)| {
            let (elements, mut shape) = (pieces[place][number].elements.clone(), layout.shapes[place].clone());
            shape[0] = pieces[place][number].rows;
            let state = self.table.state(&layout.names[place], number);
            let block =
                Block { place, shape, weights: read(place, elements), gradient: sum.scaled(factor), trial: None };
            let weights;
            (weights, *state) = update(block, state.take());
            ([place, number], weights)
        };
        let own = sums.into_iter().map(updated).collect();
        Ok(Gather::new(self.world, (bucket_len, layout.is_double), pieces, reached, own))
    }

    fn bucket_len(&self, layout: &Layout) -> usize {
        self.bucket_bytes.clamp(8, LARGEST_MESSAGE) / if layout.is_double { 8 } else { 4 }
    }
}
