//! Scaled dot-product attention.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::normalize::softmax_gradient;
use crate::meta::{Inferred, Meta, Shape};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Bilinear, General};
use crate::ops::rule::{Gradient, Needs, Piece, Saved, Window};
use crate::ops::{Matmul, OnMasks, Slice, Softmax, Span, Tanh};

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

    /// One block of the weights, of their gradient and of a product of the two; and widened keys and values.
    fn scratch(&self, args: &[Meta]) -> usize {
        let scores = scores(args);
        let block = scores.reshaped(scores.shape.with(2, block_len(&scores.shape))).bytes();
        let narrow = args[KEY..=VALUE].iter().filter(|arg| arg.dtype != scores.dtype);
        (3 + usize::from(self.softcap.is_some())) * block
            + narrow.map(|arg| arg.retyped(scores.dtype).bytes()).sum::<usize>()
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let wants_scores = at.wants(QUERY) || at.wants(KEY) || at.wants(BIAS);
        let whole = Block {
            query: at.arg(QUERY),
            key: at.arg(KEY).widened(),
            value: wants_scores.then(|| at.arg(VALUE).widened()),
            bias: self.has_bias.then(|| at.arg(BIAS)),
            mask: self.has_mask.then(|| at.arg(at.arity() - 1)),
        };
        for place in self.places(at.metas()) {
            let grad = grad.clone().narrow(2, place.queries.start, place.queries.len).widened();
            self.pull_back_block(at, whole.cut(&place), grad, &place);
        }
    }
}

fn scores(args: &[Meta]) -> Meta {
    let (query, key) = (&args[QUERY].shape, &args[KEY].shape);
    let shape = [query[0].max(key[0]), query[1].max(key[1]), query[2], key[2]].into();
    Meta { shape, dtype: args[QUERY].dtype.widened() }
}

/// The queries in one block. Its scores should stay in a cache, but its kernels must have work enough, and be few.
fn block_len(scores: &Shape) -> usize {
    let fitting = (1 << 18) / scores.with(2, 1).count().max(1);
    fitting.max(64).max(scores[2].div_ceil(16)).min(scores[2]).max(1)
}

/// Some queries, and the keys that they can see.
struct Place {
    queries: Span,
    keys: Span,
    /// The last key that the first of the queries sees under the causal mask.
    head_start: isize,
}

impl Place {
    /// The part of something shaped like the scores, which may broadcast along either axis.
    fn among_scores(&self, shape: &Shape) -> Arc<[Span]> {
        let span = |(dim, &len): (usize, &usize)| match shape.len() - dim {
            2 if len > 1 => self.queries,
            1 if len > 1 => self.keys,
            _ => Span::whole(len),
        };
        shape.iter().enumerate().map(span).collect()
    }
}

/// The operands. The value is left out if only its own gradient is wanted.
struct Block<M: Machine> {
    query: Val<M>,
    key: Val<M>,
    value: Option<Val<M>>,
    bias: Option<Val<M>>,
    mask: Option<Val<M>>,
}

impl<M: Machine> Block<M> {
    fn cut(&self, place: &Place) -> Self {
        let part = |x: &Val<M>, span: Span| x.clone().narrow(2, span.start, span.len);
        let slice = |x: &Val<M>| Slice(place.among_scores(&x.shape()));
        Self {
            query: part(&self.query, place.queries).widened(),
            key: part(&self.key, place.keys),
            value: self.value.as_ref().map(|value| part(value, place.keys)),
            bias: self.bias.as_ref().map(|bias| slice(bias).of([bias.clone()]).widened()),
            mask: self.mask.as_ref().map(|mask| OnMasks(slice(mask)).of([mask.clone()])),
        }
    }
}

impl Attention {
    /// The op from simpler ones, for backends whose kernel is not known to compute this function. It holds the scores
    /// of one block of queries at a time.
    pub fn formula<M: Machine>(&self, mut args: Vec<Val<M>>) -> Val<M> {
        let metas: Vec<Meta> = args.iter().map(Val::meta).collect();
        let (mask, bias) = (args.pop_if(|_| self.has_mask), args.pop_if(|_| self.has_bias));
        let [query, key, value] = [QUERY, KEY, VALUE].map(|arg| args[arg].clone());
        let whole = Block { query, key: key.widened(), value: Some(value.widened()), bias, mask };
        let attend = |place: Place| {
            let Block { query, key, value, bias, mask } = whole.cut(&place);
            let (scores, _) = self.scores(query * self.scale(&metas), key);
            let weights = self.weights(scores, bias, mask, place.head_start);
            weights.matmul(value.expect("it was given above")).cast(metas[QUERY].dtype)
        };
        Val::cat(self.places(&metas).map(attend).collect(), 2)
    }

    fn places(&self, args: &[Meta]) -> impl Iterator<Item = Place> + use<> {
        let (scores, causal) = (scores(args).shape, self.causal);
        let (queries, keys, block_len) = (scores[2], scores[3], block_len(&scores));
        (0..queries).step_by(block_len).map(move |start| {
            let len = block_len.min(queries - start);
            let head_start = (start + keys) as isize - queries as isize;
            let seen = if causal { (head_start + len as isize).max(1) as usize } else { keys };
            Place { queries: Span { start, len, step: 1 }, keys: Span::whole(seen), head_start }
        })
    }

    fn scale(&self, args: &[Meta]) -> f64 {
        self.scale.unwrap_or_else(|| 1.0 / libm::sqrt(args[QUERY].shape[3] as f64))
    }

    /// The scores of a scaled query, and if they are capped, their share of the cap.
    fn scores<M: Machine>(&self, query: Val<M>, key: Val<M>) -> (Val<M>, Option<Val<M>>) {
        let scores = query.matmul(key.transposed());
        let Some(cap) = self.softcap else { return (scores, None) };
        let capped = Tanh.of([scores / cap]);
        (capped.clone() * cap, Some(capped))
    }

    fn pull_back_block<M: Machine>(&self, at: &mut Saved<M>, block: Block<M>, grad: Val<M>, place: &Place) {
        let Block { query, key, value, bias, mask } = block;
        let scale = self.scale(at.metas());
        let query = query * scale;
        let (scores, capped) = self.scores(query.clone(), key.clone());
        let weights = self.weights(scores, bias, mask, place.head_start);

        let for_keys = |grad: Val<M>, like: &Meta| {
            grad.sum_to(&like.shape.with(2, place.keys.len)).cast(like.dtype).resize(2, like.shape[2])
        };
        let within = |grad: Val<M>, like: &Meta, spans: Arc<[Span]>| {
            let values = grad.sum_to(&spans.iter().map(|span| span.len).collect()).cast(like.dtype);
            if values.shape() == like.shape {
                values.into()
            } else {
                Gradient::from(Piece::Window(Window { spans, values }))
            }
        };
        at.give(VALUE, |at| for_keys(weights.clone().transposed().matmul(grad.clone()), at.meta(VALUE)));
        let Some(value) = value else { return };

        let mut grad = softmax_gradient(weights, grad.matmul(value.transposed()), 3);
        at.give(BIAS, |at| within(grad.clone(), at.meta(BIAS), place.among_scores(at.shape(BIAS))));
        if let Some(capped) = capped {
            grad = grad * (1.0 - capped.square());
        }
        at.give(KEY, |at| for_keys(grad.clone().transposed().matmul(query), at.meta(KEY)));
        at.give(QUERY, |at| {
            let spans = Span::along(at.shape(QUERY), 2, place.queries.start, place.queries.len);
            within(grad.matmul(key) * scale, at.meta(QUERY), spans)
        });
    }

    fn weights<M: Machine>(
        &self,
        mut scores: Val<M>,
        bias: Option<Val<M>>,
        mask: Option<Val<M>>,
        head_start: isize,
    ) -> Val<M> {
        // Masking last comes to the same for a finite bias, and keeps an infinite one from making a NaN.
        if let Some(bias) = bias {
            scores = scores + bias;
        }
        if let Some(mask) = mask {
            scores = scores.fill(mask, f64::NEG_INFINITY);
        }
        if self.causal {
            let shape = scores.shape();
            let future = (scores.positions(&shape, 3) - scores.positions(&shape, 2)).above(head_start as f64);
            scores = scores.fill(future, f64::NEG_INFINITY);
        }
        if !(self.has_bias || self.has_mask || self.causal && head_start < 0) {
            return Softmax(3).of([scores]);
        }

        // The softmax kernel would give NaN for a row without a key.
        let highest = scores.clone().max_dim(3);
        let shares = (scores - highest.clone().zero_where(highest.equals(f64::NEG_INFINITY))).exp();
        let total = shares.clone().sum_dim(3).zeros_as(1.0);
        shares / total
    }
}
