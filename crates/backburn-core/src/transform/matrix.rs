//! Whole Jacobians. Each row is one backward pass, or each column one forward sweep, and sparse ones share those.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::evaluation::{Evaluation, elements};
use super::sparsity::{Colouring, Sparsity};
use super::{List, stated};
use crate::engine::backward::{Captured, Graph, capture, steps_between};
use crate::engine::graph::{Recording, Tracked};
use crate::meta::Shape;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{OpKind, Relate, Relation};
use crate::program::Program;
use crate::strategy::CheckpointStrategy;
use crate::{Error, errors};

/// The memory that the passes of one batch may take together.
const BATCH_BYTES: usize = 64 << 20;
/// The highest rank that every backend has.
const HIGHEST_RANK: usize = 6;
/// Backward passes run in batches and sweeps do not, so one sweep is worth so many passes.
const PASSES_FOR_A_SWEEP: usize = 4;

const ROWS: usize = 0;
const COLUMNS: usize = 1;

type Live<M, S> = Val<Recording<M, S>>;

/// The derivative of each element of `f(x)` in each element of `x`.
pub fn jacobian<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
    sparsity: Option<&Sparsity>,
) -> Result<Tracked<M>, Error> {
    matrix(Evaluation::<M, S>::of(f, x), sparsity)
}

/// The second derivatives of `f` in each pair of elements of `x`.
pub fn hessian<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
    sparsity: Option<&Sparsity>,
) -> Result<Tracked<M>, Error> {
    matrix(Evaluation::<M, S>::of(f, x).into_gradient("hessian: the function's result")?, sparsity)
}

/// Each of `list` with the name `group.0`, `group.1` and so on.
pub fn numbered<T>(group: &str, list: impl IntoIterator<Item = T>) -> Vec<(String, T)> {
    list.into_iter().enumerate().map(|(number, item)| (format!("{group}.{number}"), item)).collect()
}

/// The whole matrix, or the vector of the entries that `sparsity` names.
fn matrix<M: Machine, S: CheckpointStrategy>(
    at: Evaluation<M, S>,
    sparsity: Option<&Sparsity>,
) -> Result<Tracked<M>, Error> {
    let Some(Tracked { value: first, .. }) = at.inputs.first() else {
        return Err(errors::mismatch("jacobian: the input", "a tensor", "empty"));
    };
    let shape = [elements(&at.outputs), elements(&at.inputs)];
    let apart = |axis: usize| Colouring { axis, colours: (0..shape[axis]).collect(), count: shape[axis] };
    match sparsity {
        None if shape.contains(&0) => Ok(Tracked::constant(first.zeros(shape))),
        None => {
            let cheaper = apart(if shape[COLUMNS] * PASSES_FOR_A_SWEEP <= shape[ROWS] { COLUMNS } else { ROWS });
            Ok(compressed(&at, cheaper, || apart(ROWS))?.0.0)
        }
        Some(sparsity) if sparsity.shape() != shape => Err(errors::mismatch(
            "jacobian: the sparsity",
            format_args!("{shape:?}"),
            format_args!("{:?}", sparsity.shape()),
        )),
        Some(sparsity) if sparsity.entries().is_empty() => Ok(Tracked::constant(first.zeros([0]))),
        Some(sparsity) => {
            let by_rows = || Colouring::of(shape, sparsity.entries(), ROWS);
            let (sums, Colouring { axis, colours, .. }) = compressed(&at, sparsity.colouring.clone(), by_rows)?;
            let size = sums.shape();
            let places = sums.indices(sparsity.entries().iter().copied().map(|mut entry| {
                entry[axis] = colours[entry[axis]];
                entry[ROWS] * size[COLUMNS] + entry[COLUMNS]
            }));
            Ok(sums.reshape([size.count()]).select(0, places).0)
        }
    }
}

/// The Jacobian with the rows or the columns of each colour added up, and the colouring that was used. That is
/// `by_rows` if the function has no forward derivative.
fn compressed<M: Machine, S: CheckpointStrategy>(
    at: &Evaluation<M, S>,
    colouring: Colouring,
    by_rows: impl FnOnce() -> Colouring,
) -> Result<(Live<M, S>, Colouring), Error> {
    // A stated rule is what the user means by the derivative, and its transpose may only be like it.
    let has_stated_rule =
        || steps_between(&at.inputs, &at.outputs).iter().any(|(op, _)| *op == OpKind::Custom(stated::NAME));
    if colouring.axis == COLUMNS && !has_stated_rule() {
        match columns(at, &colouring) {
            Err(Error::MissingRule { .. } | Error::ReplacingHook { .. }) => {}
            columns => return Ok((columns?, colouring)),
        }
    }
    let colouring = if colouring.axis == COLUMNS { by_rows() } else { colouring };
    Ok((rows(at, &colouring)?, colouring))
}

fn columns<M: Machine, S: CheckpointStrategy>(
    at: &Evaluation<M, S>,
    colouring: &Colouring,
) -> Result<Live<M, S>, Error> {
    let seeds = Seeds::of(&at.inputs, colouring);
    let column = |colour| Ok(joined(at, at.push_forward(seeds.one(colour))?.into_iter().map(Val), 1));
    Ok(Val::cat((0..colouring.count).map(column).collect::<Result<_, Error>>()?, 0).transposed())
}

fn rows<M: Machine, S: CheckpointStrategy>(at: &Evaluation<M, S>, colouring: &Colouring) -> Result<Live<M, S>, Error> {
    let (seeds, batched) = (Seeds::of(&at.outputs, colouring), Batched::of(at, colouring.count));
    let size = batched.as_ref().map_or(1, |batched| batched.size);
    let block = |first: usize| {
        let count = size.min(colouring.count - first);
        let gradients = match &batched {
            Some(batched) => batched.pull_back(count, seeds.stacked(first, count))?,
            None => at.pull_back(seeds.one(first), Graph::Retain)?.into_iter().map(Val).collect(),
        };
        Ok(joined(at, gradients.into_iter(), count))
    };
    Ok(Val::cat((0..colouring.count).step_by(size).map(block).collect::<Result<_, Error>>()?, 0))
}

/// Derivatives that are each a stack of `count`, side by side as so many rows.
fn joined<M: Machine, S: CheckpointStrategy>(
    at: &Evaluation<M, S>,
    derivatives: impl Iterator<Item = Live<M, S>>,
    count: usize,
) -> Live<M, S> {
    let as_rows = |derivative: Live<M, S>| {
        let len = derivative.shape().count() / count;
        (len > 0).then(|| derivative.reshape([count, len]).cast(at.inputs[0].value.dtype()))
    };
    Val::cat(derivatives.filter_map(as_rows).collect(), 1)
}

/// Tensors, each with the colours of its elements unless it is empty.
struct Seeds<'a, M: Machine>(Vec<(&'a Val<M>, Option<Val<M>>)>);

impl<'a, M: Machine> Seeds<'a, M> {
    fn of(tensors: &'a [Tracked<M>], colouring: &Colouring) -> Self {
        let mut colours = colouring.colours.iter().copied();
        let coloured = |Tracked { value, .. }: &'a Tracked<M>| {
            let len = value.shape().count();
            (value, (len > 0).then(|| value.indices(colours.by_ref().take(len)).reshape([1, len])))
        };
        Self(tensors.iter().map(coloured).collect())
    }

    /// For each tensor, a stack with ones where its elements have each of these colours.
    fn stacked(&self, first: usize, count: usize) -> impl Iterator<Item = Val<M>> {
        self.0.iter().map(move |(like, colours)| {
            let zeros = like.zeros([count, like.shape().count()]);
            let has_colour =
                |colours| Relate(Relation::Equal).of([like.indices(first..first + count).reshape([count, 1]), colours]);
            let ones = colours.clone().into_iter().fold(zeros, |zeros, colours| zeros.fill(has_colour(colours), 1.0));
            ones.reshape(Shape::join(&[count], &like.shape()))
        })
    }

    fn one(&self, colour: usize) -> List<M> {
        self.stacked(colour, 1)
            .zip(&self.0)
            .map(|(seed, (like, _))| Tracked::constant(seed.reshape(like.shape())))
            .collect()
    }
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
