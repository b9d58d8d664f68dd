//! The shapes of a program's values when its feeds have new ones.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::cost::Costs;
use super::eval::Reads;
use super::{Program, ProgramError, Step, ValueId};

use crate::meta::{DType, Inferred, Meta, Metas, Shape, byte_size, require, within_limits};
use crate::ops::{Lengths, Op};

/// The lengths of a feed that may have become constants of its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FixedDims {
    /// All but that of the first axis.
    AllButFirst,
    /// All of them.
    All,
}

words!(FixedDims { AllButFirst "all_but_first", All "all" });

/// What is known of a program's evaluation before it runs. Made by `Program::infer`.
pub struct Inference<'a> {
    program: &'a Program,
    metas: Vec<Meta>,
    costs: Costs,
}

impl Inference<'_> {
    /// The shape and element type of an output, or else of a feed.
    pub fn of(&self, name: &str) -> Option<(&[usize], DType)> {
        let Program { outputs, results, feeds, .. } = self.program;
        let meta = &self.metas[outputs.find(name).map(|output| results[output]).or_else(|| feeds.find(name))?];
        Some((&meta.shape, meta.dtype))
    }

    /// The shape and element type of every value, by its number in the listing.
    pub fn values(&self) -> impl ExactSizeIterator<Item = (&[usize], DType)> {
        self.metas.iter().map(|meta| (&*meta.shape, meta.dtype))
    }

    /// The floating-point operations: two for each term of a product, and one for each element of any other op that
    /// computes.
    pub fn flops(&self) -> u64 {
        self.costs.flops
    }

    /// The most bytes that are alive at once when all outputs are evaluated, while the caller holds the feeds.
    /// A kernel's own workspace is not counted.
    pub fn peak_bytes(&self) -> usize {
        self.costs.peak()
    }

    /// The part of the peak that the feeds take.
    pub fn feed_bytes(&self) -> usize {
        self.costs.feeds
    }
}

impl fmt::Display for Inference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.costs.fmt(f)
    }
}

impl fmt::Debug for Inference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (flops, peak) = (self.flops(), byte_size(self.peak_bytes()));
        f.debug_struct("Inference").field("flops", &flops).field("peak", &format_args!("{peak}")).finish()
    }
}

impl Program {
    /// What evaluating all outputs would take, when the named feeds have the given shapes.
    pub fn infer(&self, shapes: &[(&str, &[usize])]) -> Result<Inference<'_>, ProgramError> {
        let mut reshaped = Vec::new();
        for &(name, shape) in shapes {
            let feed = self.feeds.place(name)?;
            reshaped.extend((*self.metas[feed].shape != *shape).then(|| (feed, shape.into())));
        }
        let metas = self.metas_for(&reshaped, &alloc::vec![1; self.metas.len()])?;
        Ok(Inference { program: self, costs: Costs::of(self, &metas), metas })
    }

    /// The same steps on feeds of the given shapes.
    pub fn resized(&self, shapes: &[(&str, &[usize])]) -> Result<Self, ProgramError> {
        Ok(Self { metas: self.infer(shapes)?.metas, ..self.clone() })
    }

    /// The metas of all values, when some feeds are `reshaped`. Those of steps that are not needed stay.
    pub(super) fn metas_for(&self, reshaped: &[(ValueId, Shape)], reads: &Reads) -> Result<Vec<Meta>, ProgramError> {
        let mut metas = self.metas.clone();
        // For each value, a feed whose new shape reaches it, and a step whose fixed shape does.
        let mut causes = alloc::vec![Cause::default(); metas.len()];
        for (feed, shape) in reshaped {
            let (expected, given) = (&self.metas[*feed], self.metas[*feed].reshaped(shape));
            if shape.len() != expected.shape.len() || within_limits(shape).is_err() {
                return Err(ProgramError::unfit("feed", &self.feeds[*feed], expected, given));
            }
            (metas[*feed], causes[*feed].feed) = (given, Some(*feed));
        }
        let Some(&(first, _)) = reshaped.first() else { return Ok(metas) };

        for number in self.needed(reads) {
            let step = &self.steps[number];
            let changed = step.args.iter().filter(|&&arg| metas[arg] != self.metas[arg]);
            let feed = changed.filter_map(|&arg| causes[arg].feed).next();
            let fixer = if step.op.facts().lengths == Lengths::Shape {
                Some(number)
            } else {
                step.args.iter().filter(|&&arg| metas[arg] == self.metas[arg]).find_map(|&arg| causes[arg].fixer)
            };
            causes[step.results.clone()].fill(Cause { feed, fixer });
            let Some(feed) = feed else { continue };

            let args = step.operands(&metas);
            let results = self.retype(step, &args).map_err(|error| {
                let reason = format!("at %{}, {}", step.results.start, step.op.complaint(&args, error));
                self.fixed(feed, &metas, self.steps[fixer.unwrap_or(number)].op.name(), reason)
            })?;
            metas[step.results.clone()].clone_from_slice(&results);
        }
        if self.needed(reads).any(|step| self.is_backward(step)) {
            let reason = "its rules were written out for the captured shapes".into();
            return Err(self.fixed(first, &metas, "backward", reason));
        }
        let is_stale = |(feed, shape): &&(ValueId, Shape)| match self.fixed[*feed] {
            Some(FixedDims::AllButFirst) => shape[1..] != self.metas[*feed].shape[1..],
            fixed => fixed.is_some(),
        };
        if let Some(&(feed, _)) = reshaped.iter().find(is_stale) {
            let reason = "the traced function read its lengths, and may have computed with them".into();
            return Err(self.fixed(feed, &metas, "dims", reason));
        }
        Ok(metas)
    }

    /// The results of `step` on operands of new shapes, if it would have been captured as it is with those.
    fn retype(&self, step: &Step, args: &[Meta]) -> Inferred<Metas> {
        require(step.op.facts().lengths != Lengths::Shape, "it was captured for one shape")?;
        // Otherwise a dropout mask for a batch of one would serve a whole batch.
        let matrix_axes = match step.op {
            Op::Matmul(_) => Some(2),
            _ => step.op.facts().is_elementwise.then_some(0),
        };
        if let Some(skipped) = matrix_axes {
            let captured = |arg: usize| &self.metas[step.args[arg]].shape;
            for (a, b) in (0..args.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                let mut alike =
                    (0..captured(a).len() - skipped).filter(|&dim| captured(a).get(dim) == captured(b).get(dim));
                require(
                    alike.all(|dim| args[a].shape[dim] == args[b].shape[dim]),
                    "lengths that were equal must stay equal",
                )?;
            }
        }
        step.op.check(args)
    }

    fn fixed(&self, feed: ValueId, metas: &[Meta], op: &'static str, reason: String) -> ProgramError {
        let (expected, given) = (format!("{}", self.metas[feed]), format!("{}", metas[feed]));
        ProgramError::FixedShape { name: self.feeds[feed].clone(), expected, given, op, reason }
    }
}

#[derive(Clone, Copy, Default)]
struct Cause {
    feed: Option<ValueId>,
    fixer: Option<usize>,
}
