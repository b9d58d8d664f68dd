//! Cures for attention and losses.

use super::prelude::*;
use crate::ops::rule::Composite;

impl Attention {
    pub(super) fn lower<K: Kernels>(&self, args: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        match K::has(Quirk::WrongAttention) {
            _ if self.hidden.0.is_finite() => self.ours_or(args, |args| [self.formula(args)]),
            true => [self.formula(args)],
            false => self.kernel(args),
        }
    }
}

impl CtcLossGrad {
    /// The kernel adds the share of a log-softmax to each frame of each item that has a path. That is taken out again.
    pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 5]) -> [Concrete<K>; 1] {
        if !K::can(Capability::CtcGrad) {
            return self.expand(args);
        }
        let [log_probs, targets, frames, labels, grad] = args.clone();
        let loss = self.0.of([log_probs.clone(), targets, frames.clone(), labels]);
        let (shape, [batch]) = (log_probs.shape(), grad.shape().dims());
        let frames_left = frames.to_float(grad.dtype().widened()).reshape([1, batch, 1]) - grad.positions(&shape, 0);
        let pull = grad.zero_where(loss.equals(f64::INFINITY)).reshape([1, batch, 1]);
        let share = (log_probs.exp() * pull).zero_where(frames_left.below(0.5));
        [self.call(args) - share]
    }
}
