//! Connectionist temporal classification.
//!
//! A target of `n` labels has `2n + 1` states: its labels, with a blank before, between and after them. A path
//! starts in one of the first two states, then stays, moves on, or skips a blank between unequal labels, and ends in
//! one of the last two.

use alloc::vec::Vec;

use super::structure::{WRONG_SHAPE, gives};
use crate::meta::{Inferred, Meta, require};
use crate::ops::Softmax;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::General;
use crate::ops::rule::{Composite, Needs, Saved};

/// Stands for the logarithm of zero. It is finite, so that no derivative meets `inf - inf`.
const IMPOSSIBLE: f64 = -1e30;

/// Of `(log_probs, targets, input_lengths, target_lengths)`, where `log_probs` is `[frames, batch, classes]`: minus
/// the logarithm of the total probability of each target's paths.
#[derive(Clone, Debug)]
pub struct CtcLoss {
    pub blank: usize,
}

op! {
    CtcLoss { blank } "ctc_loss": [Float, Int, Int, Int] -> 1, AsGeneral looped, work: Heavy, precision: Full;
    |op, args| {
        let ([_, batch, classes], [targets, _]) = (args[0].shape.try_dims()?, args[1].shape.try_dims()?);
        require(targets == batch && args[2..].iter().all(|lengths| *lengths.shape == [batch]), WRONG_SHAPE)?;
        require(op.blank < classes, "the blank must be one of the classes")
    }
}

impl General for CtcLoss {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([args[0].shape.axis(1)?]))
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::inputs(4)
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| CtcLossGrad(self.clone()).of([at.arg(0), at.arg(1), at.arg(2), at.arg(3), grad]));
    }
}

/// Of the operands of [`CtcLoss`] and `grad`: the gradient of `log_probs`.
///
/// It is the true derivative, which presumes no log-softmax upstream. A target without a path gets zeros.
#[derive(Clone, Debug)]
pub struct CtcLossGrad(pub CtcLoss);

op! {
    CtcLossGrad(loss) "ctc_loss_backward": [Float, Int, Int, Int, Same] -> 1, AsComposite looped;
    |op, args| gives(&op.0, &args[..4], &args[4])
}

impl Composite for CtcLossGrad {
    /// Minus the probability that a path emits each class in each frame.
    fn expand<M: Machine>(&self, [log_probs, targets, frames, labels, grad]: [Val<M>; 5]) -> [Val<M>; 1] {
        let Meta { shape, dtype } = log_probs.meta();
        let [steps, batch, _] = shape.dims();
        let log_probs = log_probs.widened().clamp_min(IMPOSSIBLE);
        let per_item = |counts: Val<M>| counts.to_float(dtype.widened()).reshape([1, batch, 1]);

        let classes = self.state_classes(&log_probs, targets);
        let states = classes.shape();
        let past_end = classes.positions(&states, 2) - per_item(labels) * 2.0;
        let classes = classes.fill(past_end.clone().above(0.0), self.0.blank as f64);
        let barred = |mask: Val<M>| log_probs.zeros(&states).fill(mask, IMPOSSIBLE);
        let skip = barred(!classes.clone().differs_from(classes.clone().shift(2, 2, -1.0)));
        let start = barred(log_probs.positions(&states, 2).above(1.0));
        let end = barred((past_end + 0.5).abs().above(1.0));
        let classes = classes.to_index().expand(states.with(0, steps));
        let emissions = log_probs.clone().gather(2, classes.clone());
        let frames_left = per_item(frames) - log_probs.positions(&shape, 0);

        let paths = paths_into(&emissions, start, &skip) + paths_out_of(&emissions, end, &skip, &frames_left);
        let no_path = paths.clone().max_dim(2).below(IMPOSSIBLE / 2.0);
        let occupancy = Softmax(2).of([paths]).zero_where(no_path).zero_where(frames_left.below(0.5));
        let pull = occupancy * -grad.widened().reshape([1, batch, 1]);
        [log_probs.zeros(shape).scatter_add(2, classes, pull).cast(dtype)]
    }
}

impl CtcLossGrad {
    /// The class that each state emits, as floats `[1, batch, states]`.
    fn state_classes<M: Machine>(&self, like: &Val<M>, targets: Val<M>) -> Val<M> {
        let [batch, len] = targets.shape().dims();
        let blanks = |shape: [usize; 3]| like.full(shape, self.0.blank as f64);
        if len == 0 {
            return blanks([1, batch, 1]);
        }
        let labels = targets.to_float(like.dtype()).reshape([batch, len, 1]);
        let pairs = Val::cat([blanks([batch, len, 1]), labels].into(), 2).reshape([1, batch, 2 * len]);
        Val::cat([pairs, blanks([1, batch, 1])].into(), 2)
    }
}

/// The log-probability of reaching each state in each frame, with that frame's emission.
fn paths_into<M: Machine>(emissions: &Val<M>, start: Val<M>, skip: &Val<M>) -> Val<M> {
    let mut frames = Vec::from([start + emissions.clone().narrow(0, 0, 1)]);
    for frame in 1..emissions.shape()[0] {
        let stay = frames[frame - 1].clone();
        let [step, leap] = [1, 2].map(|states| stay.clone().shift(2, states, IMPOSSIBLE));
        frames.push(either([stay, step, leap + skip.clone()]) + emissions.clone().narrow(0, frame, 1));
    }
    Val::cat(frames, 0)
}

/// The log-probability of finishing from each state in each frame, without that frame's emission.
fn paths_out_of<M: Machine>(emissions: &Val<M>, end: Val<M>, skip: &Val<M>, frames_left: &Val<M>) -> Val<M> {
    let mut frames = Vec::from([end.clone()]);
    for next in (1..emissions.shape()[0]).rev() {
        let stay = frames[frames.len() - 1].clone() + emissions.clone().narrow(0, next, 1);
        let step = stay.clone().shift(2, -1, IMPOSSIBLE);
        let leap = (stay.clone() + skip.clone()).shift(2, -2, IMPOSSIBLE);
        let finished = frames_left.clone().narrow(0, next, 1).expand(end.shape()).below(0.5);
        frames.push(either([stay, step, leap]).replace_where(finished, end.clone()));
    }
    frames.reverse();
    Val::cat(frames, 0)
}

/// The logarithm of the sum of three probabilities, from theirs.
fn either<M: Machine>(ways: [Val<M>; 3]) -> Val<M> {
    let ways = Val::cat(ways.into(), 0);
    let likeliest = ways.clone().max_dim(0);
    (ways - likeliest.clone()).exp().sum_dim(0).log() + likeliest
}
