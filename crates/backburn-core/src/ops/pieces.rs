//! Rules for ops that can take a piece of a gradient as it is, so that its dense form is never made.
//!
//! A rule is linear in the gradient, so a piece and the dense rest can go through it apart. That carries the labels of
//! a cross-entropy back to the last layer, and makes filling a tensor slice by slice linear in its size.

use alloc::sync::Arc;

use crate::meta::Meta;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::{Gradient, Lookup, LookupKind, Piece, Saved, Window};
use crate::ops::{LogSoftmax, Op, Select, Slice, SliceAssign, Span};

/// Below so many elements, one scatter into the dense gradient is cheaper than going around it.
const LARGE: usize = 1 << 18;

impl Op {
    /// Whether [`pull_back_piece`](Self::pull_back_piece) serves this piece, for operands like `args`.
    pub(crate) fn takes_piece<M: Machine>(&self, args: &[Meta], piece: &Piece<M>) -> bool {
        match piece {
            Piece::Lookup(picks) if picks.kind == LookupKind::Elements => self.takes_picks(args, picks),
            Piece::Hollow(hollow) => matches!(self, Op::SliceAssign(op) if adjoined(&op.0, &hollow.spans).is_some()),
            _ => false,
        }
    }

    /// Gives each wanted operand the share of its gradient that comes from `piece`.
    pub(crate) fn pull_back_piece<M: Machine>(&self, at: &mut Saved<M>, piece: Piece<M>) {
        match (self, piece) {
            (Op::LogSoftmax(op), Piece::Lookup(picks)) => through_log_softmax(op, at, picks),
            (Op::Reshape(_), Piece::Lookup(picks)) => through_reshape(at, picks),
            (Op::Linear(_) | Op::Matmul(_), Piece::Lookup(picks)) => through_product(at, picks),
            (Op::SliceAssign(op), Piece::Hollow(hollow)) => through_slice_assign(op, at, hollow),
            _ => unreachable!("an op is given only the pieces that it takes"),
        }
    }

    fn takes_picks<M: Machine>(&self, args: &[Meta], picks: &Lookup<M>) -> bool {
        let Meta { shape: picked, dtype } = picks.values.meta();
        // The two parts nearly cancel where the model is sure, so neither may be rounded on its way.
        let is_precise = M::has_exact_products() && dtype == dtype.widened();
        let one_of_many = |row_len: usize| {
            is_precise && picks.dim == picked.last_dim() && picked[picks.dim] == 1 && picked.count() * row_len >= LARGE
        };
        let last = |meta: &Meta| meta.shape[meta.shape.last_dim()];
        match self {
            Op::LogSoftmax(op) => op.0 == picks.dim && picked.with(op.0, 1) == args[0].shape.with(op.0, 1),
            Op::Reshape(op) => {
                op.0.last() == args[0].shape.last() && one_of_many(last(&args[0])) && picked == op.0.with(picks.dim, 1)
            }
            Op::Linear(_) | Op::Matmul(_) => {
                let (x, weight) = (&args[0], &args[1]);
                let is_one_matrix = weight.shape.split_counts(weight.shape.len() - 2).0 == 1;
                is_one_matrix
                    && args.get(2).is_none_or(|bias| bias.shape.count() == last(weight))
                    && one_of_many(last(weight))
                    && picked == x.shape.with(x.shape.last_dim(), 1)
                    && last(x) > 0
            }
            _ => false,
        }
    }
}

fn through_log_softmax<M: Machine>(op: &LogSoftmax, at: &mut Saved<M>, picks: Lookup<M>) {
    let total = if picks.values.shape()[op.0] == 1 { picks.values.clone() } else { picks.values.clone().sum_dim(op.0) };
    at.give(0, |at| at.output().exp() * -total);
    at.give(0, |_| Piece::Lookup(picks));
}

fn through_reshape<M: Machine>(at: &mut Saved<M>, Lookup { indices, values, .. }: Lookup<M>) {
    let dim = at.shape(0).last_dim();
    let picked = at.shape(0).with(dim, 1);
    at.give(0, |_| Gradient::elements(dim, indices.reshape(&picked), values.reshape(picked)));
}

/// Each row of the gradient has one entry, so it meets one column of the weight.
fn through_product<M: Machine>(at: &mut Saved<M>, Lookup { indices, values, .. }: Lookup<M>) {
    let rows = values.shape().count();
    let (columns, values) = (indices.reshape([rows]), values.reshape([rows, 1]));
    let as_columns = |like: &Meta, layers: Val<M>| {
        let dim = like.shape.last_dim();
        Gradient::layers(dim, columns.clone(), layers.reshape(like.shape.with(dim, rows)))
    };
    at.give(2, |at| as_columns(at.meta(2), values.clone()));
    at.give(1, |at| as_columns(at.meta(1), (at.arg(0).rows() * values.clone()).transposed()));
    at.give(0, |at| {
        let met = Select { dim: 1 }.of([at.arg(1).rows(), columns.clone()]) * values.reshape([1, rows]);
        met.transposed().reshape(at.shape(0))
    });
}

fn through_slice_assign<M: Machine>(op: &SliceAssign, at: &mut Saved<M>, Window { spans, values }: Window<M>) {
    let spans = adjoined(&op.0, &spans).expect("the piece was taken for this");
    at.give(1, |at| Slice(op.0.clone()).of([values.clone()]).sum_to(at.shape(1)));
    at.give(0, |_| Piece::Hollow(Window { spans, values }));
}

/// The slice that two make up, if they lie side by side.
fn adjoined(a: &[Span], b: &[Span]) -> Option<Arc<[Span]>> {
    let dim = (0..a.len()).find(|&dim| a[dim] != b[dim])?;
    let (low, high) = (a[dim].min(b[dim]), a[dim].max(b[dim]));
    let touch = (low.step, high.step) == (1, 1) && low.start + low.len == high.start && low.len.min(high.len) > 0;
    let joined = |(axis, &span)| if axis == dim { Span { len: low.len + high.len, ..low } } else { span };
    (touch && a[dim + 1..] == b[dim + 1..]).then(|| a.iter().enumerate().map(joined).collect())
}
