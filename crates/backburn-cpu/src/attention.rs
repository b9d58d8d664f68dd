//! Scaled dot-product attention, one block of queries at a time, so that the scores stay in the cache.

use std::ops::Range;

use crate::buffer::Scratch;
use crate::normalize::{exponentials, highest, scale, softmax_grad_row};
use crate::product::pack::{Matrices, Matrix};
use crate::product::tile::Start;
use crate::product::{Product, Room};
use crate::reader::Reader;
use crate::simd::Isa;
use crate::stream::rounded;
use crate::threads::{self, Shared};
use crate::view::common_element;
use crate::{Array, Element, View};

/// The queries in a block.
const QUERIES: usize = 48;

/// A score that lies so far below the highest has the weight zero.
const NEGLIGIBLE: f32 = 105.0;

/// The operands of attention, each `[batch, heads, .., ..]`. A query that sees no key gives zeros.
pub struct Attention<'a> {
    /// The queries.
    pub query: &'a View<'a>,
    /// The keys.
    pub key: &'a View<'a>,
    /// The values.
    pub value: &'a View<'a>,
    /// What is added to the scaled scores.
    pub bias: Option<&'a View<'a>>,
    /// Set where a key is hidden.
    pub mask: Option<&'a View<'a>>,
    /// The score of a hidden key. Minus infinity hides it wholly.
    pub hidden: f32,
    /// The factor of the scores.
    pub scale: f32,
    /// Whether a query sees no later key. The last query sees all.
    pub causal: bool,
}

impl Attention<'_> {
    /// The weighted values.
    pub fn forward(&self) -> Option<Array> {
        let heads = Heads::of(self)?;
        let ([.., queries, _], shape) = (heads.scores, heads.result_shape());
        let (buffer, width) = (self.query.result_floats(shape.iter().product()), shape[3]);
        let (result, blocks) = (Shared(buffer.ptr::<f32>()), queries.div_ceil(QUERIES));
        // SAFETY: `Heads` has checked the shapes, and each block of the result is written by one thread.
        unsafe {
            threads::split(heads.count() * blocks, heads.work(), &|items| {
                let mut worker = Worker::new(&heads);
                for (head, first) in items.map(|item| (item / blocks, item % blocks * QUERIES)) {
                    let rows = first..queries.min(first + QUERIES);
                    let (weights, seen) = worker.weights(head, rows.clone());
                    let (size, to) = ([rows.len(), width, seen], result.at((head * queries + first) * width));
                    worker.multiply(Matrix::rows(weights, seen), heads.at(&heads.value, head), size, Start::Zero, to);
                }
            });
            Some(rounded(buffer, &shape, heads.element))
        }
    }

    /// The gradients of query, key and value, where they are `wanted`. The weights are computed again.
    pub fn backward(&self, grad: &View, wanted: [bool; 3]) -> Option<[Option<Array>; 3]> {
        let heads =
            Heads::of(self).filter(|heads| grad.element == heads.element && grad.shape == heads.result_shape())?;
        let (grads, operands) = (Matrices::of(grad)?, [self.query, self.key, self.value]);
        let buffers = [0, 1, 2].map(|place| wanted[place].then(|| self.query.result_floats(operands[place].count)));
        let sums = buffers.each_ref().map(|buffer| buffer.as_ref().map(|buffer| Shared(buffer.ptr::<f32>())));
        // SAFETY: `Heads` has checked the shapes, and each head of the gradients is written by one thread.
        unsafe {
            threads::split(heads.count(), heads.work().saturating_mul(2), &|range| {
                let mut worker = Worker::new(&heads);
                for head in range {
                    let own =
                        [0, 1, 2].map(|place| Some(sums[place]?.at(head * (operands[place].count / heads.count()))));
                    worker.pull_back(head, heads.at(&grads, head), own);
                }
            });
            let mut shapes = operands.into_iter().map(|operand| operand.shape);
            Some(
                buffers
                    .map(|buffer| shapes.next().zip(buffer).map(|(shape, sums)| rounded(sums, shape, heads.element))),
            )
        }
    }
}

/// Operands whose shapes fit.
struct Heads<'a> {
    operands: &'a Attention<'a>,
    query: Matrices<'a>,
    key: Matrices<'a>,
    value: Matrices<'a>,
    element: Element,
    /// The shape of all scores.
    scores: [usize; 4],
    key_size: usize,
    value_size: usize,
}

impl<'a> Heads<'a> {
    fn of(operands: &'a Attention<'a>) -> Option<Self> {
        let Attention { query, key, value, bias, mask, .. } = *operands;
        let element = common_element([query, key, value].into_iter().chain(bias))?;
        let (&[batch, heads, queries, key_size], &[_, _, keys, value_size]) = (query.shape, value.shape) else {
            return None;
        };
        let scores = [batch, heads, queries, keys];
        let fits = key.shape == [batch, heads, keys, key_size]
            && value.shape[..2] == [batch, heads]
            && bias.into_iter().chain(mask).all(|extra| extra.broadcasts_to(&scores))
            && mask.is_none_or(|mask| mask.element == Element::Bool);
        let (query, key, value) = (Matrices::of(query).filter(|_| fits)?, Matrices::of(key)?, Matrices::of(value)?);
        Some(Self { operands, query, key, value, element, scores, key_size, value_size })
    }

    fn count(&self) -> usize {
        self.scores[0] * self.scores[1]
    }

    fn work(&self) -> usize {
        self.scores
            .iter()
            .fold(2 * (self.key_size + self.value_size) + 3 * threads::PASS, |work, &len| work.saturating_mul(len))
    }

    fn result_shape(&self) -> [usize; 4] {
        [self.scores[0], self.scores[1], self.scores[2], self.value_size]
    }

    fn at<'m>(&self, matrices: &'m Matrices, head: usize) -> Matrix<'m> {
        matrices.at(&self.scores[..2], head)
    }

    /// The number of keys that the causal mask leaves to `query`.
    fn visible(&self, query: usize) -> usize {
        let [.., queries, keys] = self.scores;
        if self.operands.causal { (query + 1 + keys).saturating_sub(queries) } else { keys }
    }

    /// The same, without those at the end that the mask hides.
    unsafe fn shown(&self, head: usize, query: usize) -> usize {
        let (Some(mask), mut len) = (self.operands.mask, self.visible(query)) else { return self.visible(query) };
        let step = |dim: usize| if mask.shape[dim] == 1 { 0 } else { mask.strides[dim] };
        let position = [head / self.scores[1], head % self.scores[1], query];
        let row = mask.first.offset((0..3).map(|dim| position[dim] as isize * step(dim)).sum());
        while step(3) == 1 && len >= 8 && row.add(len - 8).cast::<[u8; 8]>().read() == [1; 8] {
            len -= 8;
        }
        len
    }
}

/// What one thread needs.
struct Worker<'a> {
    heads: &'a Heads<'a>,
    bias: Option<Reader<'a>>,
    mask: Option<Reader<'a>>,
    room: Room,
    weights: Scratch,
    slopes: Scratch,
    /// Whether a hidden key has a share of the latest weights.
    leaks: bool,
}

impl<'a> Worker<'a> {
    fn new(heads: &'a Heads<'a>) -> Self {
        let [bias, mask] =
            [heads.operands.bias, heads.operands.mask].map(|view| Some(Reader::new(view?, &heads.scores, 0)));
        let (room, weights, slopes) = Default::default();
        Self { heads, bias, mask, room, weights, slopes, leaks: false }
    }

    /// The rows of the result are dense.
    unsafe fn multiply(&mut self, left: Matrix, right: Matrix, size: [usize; 3], start: Start, result: *mut f32) {
        Product { left, right, size, start }.write(result, size[1], &mut self.room);
    }

    /// The weights of some queries, in dense rows for as many keys as one of them sees, and that number.
    unsafe fn weights(&mut self, head: usize, queries: Range<usize>) -> (*mut f32, usize) {
        let heads = self.heads;
        self.leaks = false;
        let weights = self.weights_of(head, queries.clone(), |query| heads.shown(head, query));
        if self.leaks { self.weights_of(head, queries, |query| heads.visible(query)) } else { weights }
    }

    /// The same, where each query sees no more than so many keys.
    unsafe fn weights_of(
        &mut self,
        head: usize,
        queries: Range<usize>,
        keys_of: impl Fn(usize) -> usize,
    ) -> (*mut f32, usize) {
        let (heads, [.., all_queries, keys], mut lens) = (self.heads, self.heads.scores, [0; QUERIES]);
        queries.clone().zip(&mut lens).for_each(|(query, len)| *len = keys_of(query));
        let (seen, weights) =
            (lens.into_iter().fold(1, usize::max), self.weights.floats(QUERIES.min(all_queries) * keys));
        let (query, key) = (heads.at(&heads.query, head).from(queries.start, 0), heads.at(&heads.key, head));
        self.multiply(query, key.transposed(), [queries.len(), seen, heads.key_size], Start::Zero, weights);
        let Attention { scale: factor, hidden, .. } = *heads.operands;
        for (row, query) in queries.enumerate() {
            let (scores, len) = (weights.add(row * seen), lens[row]);
            let [bias, mask] = [&mut self.bias, &mut self.mask].map(|reader| {
                let reader = reader.as_mut()?;
                reader.seek((head * all_queries + query) * keys);
                Some(reader.next(seen))
            });
            let highest = dispatch!(|isa| weigh(isa, scores, len, [factor, hidden], bias, mask));
            self.leaks |= mask.is_some() && highest <= hidden + NEGLIGIBLE;
            scores.add(len).write_bytes(0, seen - len);
        }
        (weights, seen)
    }

    /// The score of a hidden key is a constant, whatever its weight.
    unsafe fn silence_hidden(&mut self, head: usize, queries: Range<usize>, slopes: *mut f32, seen: usize) {
        let (Some(mask), [.., all_queries, keys]) = (&mut self.mask, self.heads.scores) else { return };
        for (row, query) in queries.enumerate() {
            mask.seek((head * all_queries + query) * keys);
            let hidden = mask.next(seen);
            (0..seen).filter(|&key| *hidden.add(key) != 0.0).for_each(|key| slopes.add(row * seen + key).write(0.0));
        }
    }

    /// Writes one head of each gradient that has a place.
    unsafe fn pull_back(&mut self, head: usize, grad: Matrix, [of_query, of_key, of_value]: [Option<*mut f32>; 3]) {
        let Heads { scores: [.., queries, keys], key_size, value_size, .. } = *self.heads;
        let [query, key, value] =
            [&self.heads.query, &self.heads.key, &self.heads.value].map(|all| self.heads.at(all, head));
        of_key.inspect(|sums| sums.write_bytes(0, keys * key_size));
        of_value.inspect(|sums| sums.write_bytes(0, keys * value_size));
        for first in (0..queries).step_by(QUERIES) {
            let (rows, grad, factor) = (QUERIES.min(queries - first), grad.from(first, 0), self.heads.operands.scale);
            let (weights, seen) = self.weights(head, first..first + rows);
            if let Some(sums) = of_value {
                self.multiply(
                    Matrix::rows(weights, seen).transposed(),
                    grad,
                    [seen, value_size, rows],
                    Start::Result,
                    sums,
                );
            }
            if of_query.or(of_key).is_none() {
                continue;
            }
            let slopes = self.slopes.floats(QUERIES.min(queries) * keys);
            self.multiply(grad, value.transposed(), [rows, seen, value_size], Start::Zero, slopes);
            dispatch!(|isa| for start in (0..rows * seen).step_by(seen) {
                softmax_grad_row(isa, weights.add(start), slopes.add(start), slopes.add(start), seen, factor);
            });
            if self.leaks {
                self.silence_hidden(head, first..first + rows, slopes, seen);
            }
            let slopes = Matrix::rows(slopes, seen);
            if let Some(sums) = of_key {
                self.multiply(slopes.transposed(), query.from(first, 0), [seen, key_size, rows], Start::Result, sums);
            }
            if let Some(all) = of_query {
                self.multiply(slopes, key, [rows, key_size, seen], Start::Zero, all.add(first * key_size));
            }
        }
    }
}

/// Turns a row of products into weights, and gives the highest score.
#[inline(always)]
unsafe fn weigh<S: Isa>(
    isa: S,
    row: *mut f32,
    len: usize,
    [factor, hidden]: [f32; 2],
    bias: Option<*const f32>,
    mask: Option<*const f32>,
) -> f32 {
    strips!(isa, len, |strip| {
        let mut scores = strip.load(row) * factor;
        if let Some(bias) = bias {
            scores = scores + strip.load(bias);
        }
        if let Some(mask) = mask {
            scores = strip.load(mask).equals(0.0).select(scores, hidden);
        }
        strip.store(row, scores);
    });
    let highest = highest(isa, row, len);
    let total = exponentials(isa, row, highest, row, len);
    scale(isa, row, len, if total == 0.0 { 0.0 } else { total.recip() });
    highest
}
