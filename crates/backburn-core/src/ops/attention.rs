//! Scaled dot-product attention.

use super::normalize::softmax_gradient;
use crate::machine::{Machine, Signature, Val};
use crate::meta::{Inferred, Meta};
use crate::ops::{Matmul, Softmax, Tanh};
use crate::rule::families::{Bilinear, General};
use crate::rule::{Needs, Saved};

const QUERY: usize = 0;
const KEY: usize = 1;
const VALUE: usize = 2;
const BIAS: usize = 3;

/// Of `(query, key, value, bias?, mask?)`, each `[batch, heads, .., ..]`.
///
/// Scores are scaled, capped, masked and biased, in that order. A set mask hides a key, the causal mask is aligned
/// at the last query, and a query that sees no key gives zeros.
#[derive(Clone, Debug)]
pub struct Attention {
    /// `None` stands for one over the root of the head size.
    pub scale: Option<f64>,
    pub softcap: Option<f64>,
    pub causal: bool,
    pub has_bias: bool,
    pub has_mask: bool,
}

impl General for Attention {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let [batch, heads, keys, size] = args[KEY].shape.try_dims()?;
        let scores = Matmul.infer(&[args[QUERY].clone(), args[KEY].reshaped([batch, heads, size, keys])])?;
        Matmul.infer(&[scores, args[VALUE].clone()])
    }

    /// The weights are as large as the square of the sequence, so they are computed again rather than saved.
    fn needs(&self, arg: usize) -> Needs {
        let extras = BIAS..BIAS + usize::from(self.has_bias) + usize::from(self.has_mask);
        let for_weights = extras.fold(Needs::inputs(2), |needs, extra| needs | Needs::input(extra));
        if arg == VALUE { for_weights } else { for_weights | Needs::input(VALUE) }
    }

    fn flops(&self, args: &[Meta], _: &Meta) -> u64 {
        2 * scores(args).shape.count() as u64 * (args[QUERY].shape[3] + args[VALUE].shape[3]) as u64
    }

    /// The weights, their gradient and the product of the two.
    fn scratch(&self, args: &[Meta]) -> usize {
        (3 + usize::from(self.softcap.is_some())) * scores(args).bytes()
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let (query, key, grad) = (at.arg(QUERY).widened(), at.arg(KEY).widened(), grad.widened());
        let scale = self.scale.unwrap_or_else(|| 1.0 / libm::sqrt(at.shape(QUERY)[3] as f64));
        let scores = query.clone().matmul(key.clone().transposed()) * scale;
        let (scores, capped) = match self.softcap {
            None => (scores, None),
            Some(cap) => {
                let capped = Tanh.of([scores / cap]);
                (capped.clone() * cap, Some(capped))
            }
        };
        let weights = self.weights(at, scores);
        let fit = |grad: Val<M>, meta: &Meta| grad.sum_to(&meta.shape).cast(meta.dtype);

        at.give(VALUE, |at| fit(weights.clone().transposed().matmul(grad.clone()), at.meta(VALUE)));
        if ![QUERY, KEY, BIAS].iter().any(|&arg| at.wants(arg)) {
            return;
        }
        let mut grad = softmax_gradient(weights, grad.matmul(at.arg(VALUE).widened().transposed()), 3);
        at.give(BIAS, |at| fit(grad.clone(), at.meta(BIAS)));
        if let Some(capped) = capped {
            grad = grad * (1.0 - capped.square());
        }
        at.give(KEY, |at| fit(grad.clone().transposed().matmul(query) * scale, at.meta(KEY)));
        at.give(QUERY, |at| fit(grad.matmul(key) * scale, at.meta(QUERY)));
    }
}

fn scores(args: &[Meta]) -> Meta {
    Meta { shape: args[QUERY].shape.with(3, args[KEY].shape[2]), dtype: args[QUERY].dtype.widened() }
}

impl Attention {
    fn weights<M: Machine>(&self, at: &mut Saved<M>, mut scores: Val<M>) -> Val<M> {
        if self.has_bias {
            scores = scores + at.arg(BIAS).widened();
        }
        if self.has_mask {
            scores = scores.fill(at.arg(at.arity() - 1), f64::NEG_INFINITY);
        }
        let shape = scores.shape();
        let head_start = shape[3] as f64 - shape[2] as f64;
        if self.causal {
            let future = (scores.positions(&shape, 3) - scores.positions(&shape, 2)).above(head_start);
            scores = scores.fill(future, f64::NEG_INFINITY);
        }
        if !(self.has_bias || self.has_mask || self.causal && head_start < 0.0) {
            return Softmax(3).of([scores]);
        }
        // The softmax kernel would give NaN for a row without a key.
        let highest = scores.clone().max_dim(3);
        let shares = (scores - highest.clone().zero_where(highest.equals(f64::NEG_INFINITY))).exp();
        let total = shares.clone().sum_dim(3).zeros_as(1.0);
        shares / total
    }
}
