//! Whole Jacobians, of which each row is one backward pass.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::List;
use super::evaluation::{Evaluation, elements};
use crate::engine::backward::{Captured, Graph, capture};
use crate::engine::graph::{Recording, Tracked};
use crate::meta::Shape;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{Relate, Relation};
use crate::program::Program;
use crate::strategy::CheckpointStrategy;
use crate::{Error, errors};

/// The memory that the passes of one batch may take together.
const BATCH_BYTES: usize = 64 << 20;
/// The highest rank that every backend has.
const HIGHEST_RANK: usize = 6;

/// The derivative of each element of `f(x)` in each element of `x`.
pub fn jacobian<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
) -> Result<Tracked<M>, Error> {
    matrix(Evaluation::<M, S>::of(f, x, &[]))
}

/// The second derivatives of `f` in each pair of elements of `x`.
pub fn hessian<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
) -> Result<Tracked<M>, Error> {
    matrix(Evaluation::<M, S>::of(f, x, &[]).into_gradient("hessian: the function's result")?)
}

/// Each of `list` with the name `group.0`, `group.1` and so on.
pub fn numbered<T>(group: &str, list: impl IntoIterator<Item = T>) -> Vec<(String, T)> {
    list.into_iter().enumerate().map(|(number, item)| (format!("{group}.{number}"), item)).collect()
}

fn matrix<M: Machine, S: CheckpointStrategy>(at: Evaluation<M, S>) -> Result<Tracked<M>, Error> {
    let Some(Tracked { value: first, .. }) = at.inputs.first() else {
        return Err(errors::mismatch("jacobian: the input", "a tensor", "empty"));
    };
    let (rows, columns) = (elements(&at.outputs), elements(&at.inputs));
    if rows * columns == 0 {
        return Ok(Tracked::constant(first.zeros([rows, columns])));
    }
    let batched = Batched::of(&at, rows);
    let size = batched.as_ref().map_or(1, |batched| batched.size);
    let mut blocks: Vec<Val<Recording<M, S>>> = Vec::new();
    for block in (0..rows).step_by(size).map(|start| start..rows.min(start + size)) {
        let seeds = unit_vectors(&at.outputs, block.clone());
        let gradients = match &batched {
            Some(batched) => {
                let stack =
                    |(seed, y): (Val<M>, &Tracked<M>)| seed.reshape(Shape::join(&[block.len()], &y.value.shape()));
                batched.pull_back(block.len(), seeds.zip(&at.outputs).map(stack))?
            }
            None => {
                let seeds = seeds.zip(&at.outputs).map(|(seed, y)| Tracked::constant(seed.reshape(y.value.shape())));
                at.pull_back(seeds.collect(), Graph::Retain)?.into_iter().map(Val).collect()
            }
        };
        let as_rows = |gradient: Val<Recording<M, S>>| {
            let columns = gradient.shape().count() / block.len();
            (columns > 0).then(|| gradient.reshape([block.len(), columns]).cast(first.dtype()))
        };
        blocks.push(Val::cat(gradients.into_iter().filter_map(as_rows).collect(), 1));
    }
    Ok(Val::cat(blocks, 0).0)
}

/// The `rows` of the identity matrix, cut into one `[rows, elements]` for each of `outputs`.
fn unit_vectors<M: Machine>(outputs: &[Tracked<M>], rows: Range<usize>) -> impl Iterator<Item = Val<M>> {
    outputs.iter().scan(0, move |first, Tracked { value: y, .. }| {
        let len = y.shape().count();
        *first += len;
        if len == 0 {
            return Some(y.zeros([rows.len(), 0]));
        }
        let (own, places) = (y.indices(rows.clone()).reshape([rows.len(), 1]), y.indices(*first - len..*first));
        let is_one = Relate(Relation::Equal).of([own, places.reshape([1, len])]);
        Some(y.zeros([rows.len(), len]).fill(is_one, 1.0))
    })
}

/// The backward pass as a program, for many seeds at once. It runs on the machine that records, so that its results
/// have a history.
struct Batched<M: Machine> {
    pass: Program,
    saved: Vec<(String, Tracked<M>)>,
    size: usize,
    /// The program for a batch of that size.
    whole: Program,
}

impl<M: Machine> Batched<M> {
    /// `None` if the rows must go one by one, which also finds what is wrong with a pass that cannot be captured.
    fn of<S: CheckpointStrategy>(at: &Evaluation<M, S>, rows: usize) -> Option<Self> {
        let (roots, targets) = (numbered("seed", at.outputs.clone()), numbered("grad", at.inputs.clone()));
        let Captured { program: pass, saved, is_whole } = capture::<M, S>(&roots, &targets, at.history).ok()?;
        let for_one = pass.infer(&[]).map(|inferred| inferred.peak_bytes() - inferred.feed_bytes()).ok()?;
        let seed_bytes: usize = at.outputs.iter().map(|root| root.value.meta().bytes()).sum();
        let size = Some((BATCH_BYTES / (for_one + seed_bytes)).min(rows)).filter(|&size| is_whole && size > 1)?;
        let whole = pass.batched(size, &["seed"]).ok().filter(|whole| whole.highest_rank() <= HIGHEST_RANK)?;
        Some(Self { pass, saved, size, whole })
    }

    fn pull_back<S: CheckpointStrategy>(
        &self,
        size: usize,
        seeds: impl Iterator<Item = Val<M>>,
    ) -> Result<Vec<Val<Recording<M, S>>>, Error> {
        let program = if size == self.size { &self.whole } else { &self.pass.batched(size, &["seed"])? };
        let seeds = numbered("seed", seeds.map(Tracked::constant));
        let feeds = seeds.iter().chain(&self.saved).map(|(name, value)| (name.as_str(), Val(value.clone())));
        Ok(program.run_on(feeds, &program.all_outputs(), &Val(seeds[0].1.clone()))?)
    }
}
