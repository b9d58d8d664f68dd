//! Joining the gradients of partial reads into one dense gradient, in time linear in their size and its own.

use alloc::vec::Vec;

use crate::meta::{DType, Meta, Shape};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::sum;
use crate::ops::rule::{Lookup, LookupKind, Piece, Window};
use crate::ops::{SelectAdd, Slice, SliceAssign, Span};

/// The contributions to the gradient of one value that are not dense yet.
pub struct Pieces<M: Machine> {
    shape: Shape,
    dtype: DType,
    elements: usize,
    pieces: Vec<Piece<M>>,
}

impl<M: Machine> Pieces<M> {
    pub fn new(Meta { shape, dtype }: Meta) -> Self {
        Self { shape, dtype, elements: 0, pieces: Vec::new() }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The bytes of the pieces, and of the gradient that they stand for.
    pub fn bytes(&self) -> [usize; 2] {
        [self.elements, self.shape.count()].map(|count| count * self.dtype.size())
    }

    pub fn push(&mut self, piece: Piece<M>) {
        self.elements += piece.floats().iter().map(|floats| floats.shape().count()).sum::<usize>();
        self.pieces.push(piece);
    }

    /// Takes out the only piece, if there is just one and it is `welcome`.
    pub fn take_only(&mut self, welcome: impl FnOnce(&Piece<M>) -> bool) -> Option<Piece<M>> {
        let alone = self.pieces.len() == 1;
        self.pieces.pop_if(|piece| alone && welcome(piece))
    }

    /// Whether joining now would free memory. The join's cost is then paid for by the pieces that it absorbs.
    pub fn outweigh_dense(&self) -> bool {
        self.elements > self.shape.count()
    }

    /// The sum of `dense` and the pieces.
    pub fn join(self, dense: Option<Val<M>>) -> Option<Val<M>> {
        let (mut windows, mut lookups, mut lefts, mut rights) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut total = dense;
        for piece in self.pieces {
            match piece {
                Piece::Window(window) => windows.push(window),
                Piece::Hollow(hollow) => total = sum([total, Some(hollow_out(hollow))]),
                Piece::Lookup(lookup) => lookups.push(lookup),
                Piece::Product([left, right]) => {
                    lefts.push(left);
                    rights.push(right);
                }
            }
        }
        if !lefts.is_empty() {
            total =
                sum([total, Some(Val::cat(lefts, 0).transposed().matmul(Val::cat(rights, 0)).reshape(&self.shape))]);
        }
        if !windows.is_empty() {
            total = sum([Some(join_windows(windows, self.shape.clone(), 0)), total]);
        }
        add_lookups(total, lookups, &self.shape)
    }
}

fn hollow_out<M: Machine>(Window { spans, values }: Window<M>) -> Val<M> {
    let zeros = values.zeros(Span::lens(&spans));
    SliceAssign(spans).of([values, zeros])
}

/// One scatter for each kind of lookup.
fn add_lookups<M: Machine>(mut total: Option<Val<M>>, mut lookups: Vec<Lookup<M>>, shape: &Shape) -> Option<Val<M>> {
    while let Some(&Lookup { kind, dim, .. }) = lookups.first() {
        let alike = lookups.extract_if(.., |lookup| (lookup.kind, lookup.dim) == (kind, dim));
        let (indices, values): (Vec<_>, Vec<_>) = alike.map(|lookup| (lookup.indices, lookup.values)).unzip();
        let index_dim = if kind == LookupKind::Layers { 0 } else { dim };
        let indices = Val::cat(indices, index_dim);
        let values = Val::cat(values, dim);
        total = Some(match kind {
            LookupKind::Layers => {
                let target = total.unwrap_or_else(|| values.zeros(shape.with(dim, 1)).spread(shape));
                SelectAdd { dim }.of([target, indices, values])
            }
            LookupKind::Elements => total.unwrap_or_else(|| values.zeros(shape)).scatter_add(dim, indices, values),
        });
    }
    total
}

/// Joins windows that agree along the axes before `dim`, and there fill `shape`. Recurses once per axis.
fn join_windows<M: Machine>(mut windows: Vec<Window<M>>, shape: Shape, dim: usize) -> Val<M> {
    if dim == shape.len() {
        let (dtype, is_long) = (windows[0].values.dtype(), windows.len() > 2);
        let terms = windows.into_iter().map(|window| if is_long { window.values.widened() } else { window.values });
        return terms.reduce(|sum, term| sum + term).expect("a window").cast(dtype);
    }
    if windows.len() == 1 {
        let Window { spans, values } = windows.remove(0);
        let spans = (0..shape.len()).map(|axis| if axis < dim { Span::whole(shape[axis]) } else { spans[axis] });
        let place = SliceAssign(spans.collect());
        let fills = place.0.iter().zip(shape.iter()).all(|(span, &len)| *span == Span::whole(len));
        return if fills { values } else { place.of([values.zeros(shape), values]) };
    }
    windows.sort_by_key(|window| window.spans[dim]);
    let mut windows = windows.into_iter().peekable();
    let mut bands = Vec::new();
    while let Some(span) = windows.peek().map(|window| window.spans[dim]) {
        let band = core::iter::from_fn(|| windows.next_if(|window| window.spans[dim] == span)).collect();
        bands.push((span, join_windows(band, shape.with(dim, span.len), dim + 1)));
    }
    lay_out(bands, &shape, dim)
}

/// Puts bands, sorted by their start, in their places along `dim`.
fn lay_out<M: Machine>(bands: Vec<(Span, Val<M>)>, shape: &Shape, dim: usize) -> Val<M> {
    let apart = bands.windows(2).all(|pair| pair[0].0.start + pair[0].0.len <= pair[1].0.start);
    if !apart || bands.iter().any(|(span, _)| span.step != 1) {
        let (spans, values): (Vec<_>, Vec<_>) = bands.into_iter().unzip();
        let values = Val::cat(values, dim);
        let indices = positions(&spans, shape[dim], &values);
        return SelectAdd { dim }.of([values.zeros(shape), indices, values]);
    }
    let (mut parts, mut filled) = (Vec::new(), 0);
    for (span, values) in bands {
        if span.start > filled {
            parts.push(values.zeros(shape.with(dim, span.start - filled)));
        }
        parts.push(values);
        filled = span.start + span.len;
    }
    if shape[dim] > filled {
        parts.push(parts[0].zeros(shape.with(dim, shape[dim] - filled)));
    }
    Val::cat(parts, dim)
}

/// The positions of `spans` along an axis of `len` entries, end to end. Only short ones are written out on the host.
fn positions<M: Machine>(spans: &[Span], len: usize, beside: &Val<M>) -> Val<M> {
    const SHORT: usize = 64;
    if spans.iter().map(|span| span.len).sum::<usize>() <= SHORT * spans.len() {
        return beside.indices(spans.iter().flat_map(Span::positions));
    }
    let all = beside.arange(len);
    Val::cat(spans.iter().map(|&span| Slice([span].into()).of([all.clone()])).collect(), 0)
}
