//! Scaled dot-product attention.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::structure::{WRONG_COUNT, WRONG_RANK, WRONG_SHAPE, WRONG_TYPE, alike};
use super::{Batch, Lane, Stacks, Structure};

use crate::NodeId;
use crate::meta::{DType, Inferred, Meta, Metas, Shape, require, within_limits};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Bilinear, General};
use crate::ops::rule::{Composite, Gradient, Needs, Piece, Saved, Sums, Window};
use crate::ops::{Matmul, Slice, Softmax, SoftmaxGrad, Span, Tanh};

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
    pub hidden: HiddenScore,
}

/// The score of a key that the mask hides. Only a plan has a finite one, so no file holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HiddenScore(pub f32);

impl Default for HiddenScore {
    fn default() -> Self {
        Self(f32::NEG_INFINITY)
    }
}

op! {
    Attention { scale, softcap, causal, has_bias, has_mask, hidden } "attention": [Float, Same, Same] + more -> 1,
    AsGeneral, work: Heavy, precision: Reduced, on_empty: Zeros
}

impl General for Attention {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let [batch, heads, keys, size] = args[KEY].shape.try_dims()?;
        let scores = Matmul.infer(&[args[QUERY].clone(), args[KEY].reshaped([batch, heads, size, keys])])?;
        Matmul.infer(&[scores, args[VALUE].clone()])
    }

    /// The weights are as large as the square of the sequence, so they are computed again rather than saved.
    fn needs(&self, arg: usize) -> Needs {
        let for_weights = (BIAS..self.operands()).fold(Needs::inputs(2), |needs, extra| needs | Needs::input(extra));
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
        let op = AttentionGrad { attention: self.clone(), wanted: [QUERY, KEY, VALUE, BIAS].map(|arg| at.wants(arg)) };
        let operand = |arg| match arg {
            // Only its shape is read, so it was not saved.
            VALUE if !op.reads_value() => grad.zeros([1]).spread(at.shape(VALUE)),
            _ => at.arg(arg),
        };
        let mut operands: Vec<_> = (0..self.operands()).map(operand).collect();
        operands.push(grad);
        for (arg, gradient) in op.targets().zip(op.all_of(operands)) {
            at.give(arg, |_| gradient);
        }
    }
}

impl Structure for Attention {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args.len() == self.operands(), WRONG_COUNT)?;
        let (floats, mask) = args.split_at(args.len() - usize::from(self.has_mask));
        alike(floats, BIAS + 1)?;
        require(mask.iter().all(|mask| mask.dtype == DType::Bool), WRONG_TYPE)?;
        require(args[..BIAS].iter().all(|arg| arg.shape.len() == 4), WRONG_RANK)?;
        let scores = scores(args).shape;
        within_limits(&scores)?;
        require(args[BIAS..].iter().all(|extra| extra.shape.broadcasts_to(&scores)), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let have_one_batch = args.iter().all(|arg| arg.shape()[0] == args[0].shape()[0]);
        if have_one_batch { batch.folding(self, args, args.len()) } else { None }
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
struct Tile {
    queries: Span,
    keys: Span,
    /// The last key that the first of the queries sees under the causal mask.
    head_start: isize,
}

impl Tile {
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

/// The operands, or their parts for one [`Tile`].
struct Block<M: Machine> {
    query: Val<M>,
    key: Val<M>,
    value: Val<M>,
    bias: Option<Val<M>>,
    mask: Option<Val<M>>,
}

impl<M: Machine> Block<M> {
    fn cut(&self, place: &Tile) -> Self {
        let part = |x: &Val<M>, span: Span| x.clone().narrow(2, span.start, span.len);
        let slice = |x: &Val<M>| Slice(place.among_scores(&x.shape()));
        Self {
            query: part(&self.query, place.queries).widened(),
            key: part(&self.key, place.keys),
            value: part(&self.value, place.keys),
            bias: self.bias.as_ref().map(|bias| slice(bias).of([bias.clone()]).widened()),
            mask: self.mask.as_ref().map(|mask| slice(mask).of([mask.clone()])),
        }
    }
}

impl Attention {
    /// The op from simpler ones, for backends whose kernel is not known to compute this function. It holds the scores
    /// of one block of queries at a time.
    pub fn formula<M: Machine>(&self, args: Vec<Val<M>>) -> Val<M> {
        let metas: Vec<Meta> = args.iter().map(Val::meta).collect();
        let whole = self.whole(args);
        let attend = |place: Tile| {
            let Block { query, key, value, bias, mask } = whole.cut(&place);
            let (scores, _) = self.scores(query * self.scale(&metas), key);
            let weights = self.weights(scores, bias, mask, place.head_start);
            weights.matmul(value).cast(metas[QUERY].dtype)
        };
        Val::cat(self.places(&metas).map(attend).collect(), 2)
    }

    /// The place of the bias among the operands, if there is one.
    pub(crate) fn bias(&self) -> Option<usize> {
        self.has_bias.then_some(BIAS)
    }

    fn operands(&self) -> usize {
        BIAS + usize::from(self.has_bias) + usize::from(self.has_mask)
    }

    fn whole<M: Machine>(&self, mut args: Vec<Val<M>>) -> Block<M> {
        let (mask, bias) = (args.pop_if(|_| self.has_mask), args.pop_if(|_| self.has_bias));
        let [query, key, value] = [(); 3].map(|()| args.remove(0));
        Block { query, key: key.widened(), value: value.widened(), bias, mask }
    }

    fn places(&self, args: &[Meta]) -> impl Iterator<Item = Tile> + use<> {
        let (scores, causal) = (scores(args).shape, self.causal);
        let (queries, keys, block_len) = (scores[2], scores[3], block_len(&scores));
        (0..queries).step_by(block_len).map(move |start| {
            let len = block_len.min(queries - start);
            let head_start = (start + keys) as isize - queries as isize;
            let seen = if causal { (head_start + len as isize).max(1) as usize } else { keys };
            Tile { queries: Span { start, len, step: 1 }, keys: Span::whole(seen), head_start }
        })
    }

    fn scale(&self, args: &[Meta]) -> f64 {
        self.scale_for(args[QUERY].shape[3])
    }

    /// The factor of the scores, for heads of this size.
    pub(crate) fn scale_for(&self, size: usize) -> f64 {
        self.scale.unwrap_or_else(|| 1.0 / libm::sqrt(size as f64))
    }

    /// The scores of a scaled query, and if they are capped, their share of the cap.
    fn scores<M: Machine>(&self, query: Val<M>, key: Val<M>) -> (Val<M>, Option<Val<M>>) {
        let scores = query.matmul(key.transposed());
        let Some(cap) = self.softcap else { return (scores, None) };
        let capped = Tanh.of([scores / cap]);
        (capped.clone() * cap, Some(capped))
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
            scores = scores.fill(mask, self.hidden.0.into());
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

/// Of the operands of [`Attention`] and `grad`: the gradients of those among query, key, value and bias that are
/// wanted.
#[derive(Clone, Debug)]
pub struct AttentionGrad {
    pub attention: Attention,
    pub wanted: [bool; 4],
}

op! {
    AttentionGrad "attention_backward" unstored: [Float, Same, Same] + more -> _, AsComposite looped, work: Heavy;
    |_, _| Ok(())
}

impl Composite for AttentionGrad {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(self.targets().map(|arg| args[arg].clone()).collect())
    }

    fn expand<M: Machine>(&self, mut args: Vec<Val<M>>) -> Vec<Val<M>> {
        let grad = args.pop().expect("the last operand");
        let metas: Vec<Meta> = args.iter().map(Val::meta).collect();
        let (whole, first, mut sums) = (self.attention.whole(args), NodeId::reserve(BIAS + 1), Sums::new());
        for place in self.attention.places(&metas) {
            let grad = grad.clone().narrow(2, place.queries.start, place.queries.len).widened();
            let mut add = |arg: usize, gradient| sums.add(first.plus(arg), &metas[arg], gradient);
            self.pull_back_block(&metas, whole.cut(&place), grad, &place, &mut add);
        }
        drop((whole, grad));
        self.targets()
            .map(|arg| sums.take(first.plus(arg)).expect("a rule runs only on results that are not empty"))
            .collect()
    }
}

impl AttentionGrad {
    fn targets(&self) -> impl Iterator<Item = usize> {
        (QUERY..=BIAS).filter(|&arg| self.wanted[arg])
    }

    fn reads_value(&self) -> bool {
        self.targets().any(|arg| arg != VALUE)
    }

    fn pull_back_block<M: Machine>(
        &self,
        metas: &[Meta],
        Block { query, key, value, bias, mask }: Block<M>,
        grad: Val<M>,
        place: &Tile,
        add: &mut dyn FnMut(usize, Gradient<M>),
    ) {
        let scale = self.attention.scale(metas);
        let query = query * scale;
        let (scores, capped) = self.attention.scores(query.clone(), key.clone());
        let constant_scores = mask.clone().filter(|_| self.attention.hidden.0.is_finite());
        let weights = self.attention.weights(scores, bias, mask, place.head_start);
        let for_keys = |grad: Val<M>, like: &Meta| {
            grad.sum_to(&like.shape.with(2, place.keys.len)).cast(like.dtype).resize(2, like.shape[2]).into()
        };
        let within = |grad: Val<M>, like: &Meta, spans: Arc<[Span]>| {
            let values = grad.sum_to(&Span::lens(&spans)).cast(like.dtype);
            if values.shape() == like.shape { values.into() } else { Piece::Window(Window { spans, values }).into() }
        };
        if self.wanted[VALUE] {
            add(VALUE, for_keys(weights.clone().transposed().matmul(grad.clone()), &metas[VALUE]));
        }
        if !self.reads_value() {
            return;
        }
        let grad = SoftmaxGrad(3).of([weights, grad.matmul(value.transposed())]);
        let mut grad = constant_scores.into_iter().fold(grad, Val::zero_where);
        if self.wanted[BIAS] {
            add(BIAS, within(grad.clone(), &metas[BIAS], place.among_scores(&metas[BIAS].shape)));
        }
        if let Some(capped) = capped {
            grad = grad * (1.0 - capped.square());
        }
        if self.wanted[KEY] {
            add(KEY, for_keys(grad.clone().transposed().matmul(query), &metas[KEY]));
        }
        if self.wanted[QUERY] {
            let spans = Span::along(&metas[QUERY].shape, 2, place.queries.start, place.queries.len);
            add(QUERY, within(grad.matmul(key) * scale, &metas[QUERY], spans));
        }
    }
}
