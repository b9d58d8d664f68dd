//! Batching rules for ops that move, pick or reduce elements. Most only count their axes from one further on.

use alloc::sync::Arc;

use super::{Batch, Lane, Results, Shared, Stacked, only};
use crate::meta::Shape;
use crate::ops::*;
use crate::program::Symbol;

impl Batch {
    pub(super) fn layout(self, op: &Op, args: &[Lane]) -> Option<Results> {
        let (x, sample) = (args[0].symbol(), args[0].shape());
        let shifted = |axes: &Shape| axes.iter().map(|dim| dim + 1).collect::<Shape>();
        let spans = |spans: &[Span]| [Span::whole(self.0)].iter().chain(spans).copied().collect::<Arc<_>>();
        let reduced = |op: Op| Symbol::all_from(op, [x.clone().reshape([self.0, sample.count()])], None);
        let broadcast = |to: &Shape| x.clone().reshape(self.shape(&sample.padded_to(to.len())));
        Some(match op {
            Op::Reshape(op) => only(x.reshape(self.shape(&op.0))),
            Op::Expand(op) => only(broadcast(&op.0).expand(self.shape(&op.0))),
            Op::Spread(op) => only(broadcast(&op.0).spread(&self.shape(&op.0))),
            Op::SwapDims(SwapDims(a, b))
                if sample[*a.min(b)..=*a.max(b)].iter().filter(|&&len| len > 1).count() < 2 =>
            {
                only(x.reshape(self.shape(&sample.with(*a, sample[*b]).with(*b, sample[*a]))))
            }
            Op::SwapDims(SwapDims(a, b)) => self.on_stacks(SwapDims(a + 1, b + 1), args),
            Op::Permute(op) => self.on_stacks(Permute(Shape::join(&[0], &shifted(&op.0))), args),
            Op::Flip(op) => self.on_stacks(Flip(shifted(&op.0)), args),
            Op::Slice(op) => self.on_stacks(Slice(spans(&op.0)), args),
            Op::SliceAssign(op) => self.on_stacks(SliceAssign(spans(&op.0)), args),

            // A sample is often a batch of one.
            Op::SumDim(SumDim(dim)) | Op::MeanDim(MeanDim(dim)) if sample[*dim] == 1 => only(x),
            Op::Sum(_) => reduced(SumDim(1).into()),
            Op::Mean(_) => reduced(MeanDim(1).into()),
            Op::Prod(_) => reduced(ProdDim(1).into()),

            Op::Select(op) => only(self.select(op.dim, &args[0], &args[1])),
            Op::Embedding(_) => {
                let lookups = args[1].shape();
                let rows = self.select(0, &args[0], &reshaped(&args[1], [lookups.count()].into()));
                only(rows.reshape(self.shape(&Shape::join(&lookups, &[sample[1]]))))
            }
            Op::SelectAdd(op) => only(self.select_add(op.dim, &args[0], &args[1], &args[2])),
            _ => {
                let mut op = op.clone();
                *op.axis_mut()? += 1;
                self.on_stacks(op, args)
            }
        })
    }

    fn select(self, dim: usize, x: &Lane, indices: &Lane) -> Symbol {
        let picked = x.shape().with(dim, indices.shape()[0]);
        match (x, indices) {
            (_, Shared(indices)) => Symbol::from_op(Select { dim: dim + 1 }, [x.symbol(), indices.clone()]),
            (Shared(x), Stacked(indices)) => {
                let all =
                    Symbol::from_op(Select { dim }, [x.clone(), indices.clone().reshape([indices.shape().count()])]);
                let (before, rest) = picked.split_counts(dim);
                let samples_first = match before {
                    1 => all,
                    _ => Symbol::from_op(SwapDims(0, 1), [all.reshape([before, self.0, rest])]),
                };
                samples_first.reshape(self.shape(&picked))
            }
            (Stacked(x), Stacked(indices)) => x.clone().gather(dim + 1, self.for_each_element(indices, dim, &picked)),
        }
    }

    fn select_add(self, dim: usize, x: &Lane, indices: &Lane, values: &Lane) -> Symbol {
        let picked = x.shape().with(dim, indices.shape()[0]);
        let (x, values) = (self.stack(x), values.raised().expand(self.shape(&picked)));
        match indices {
            Shared(indices) => Symbol::from_op(SelectAdd { dim: dim + 1 }, [x, indices.clone(), values]),
            Stacked(indices) => x.scatter_add(dim + 1, self.for_each_element(indices, dim, &picked), values),
        }
    }

    /// Indices of layers along `dim`, repeated for each element of those layers.
    fn for_each_element(self, indices: &Symbol, dim: usize, picked: &Shape) -> Symbol {
        indices.clone().reshape(self.shape(&picked.only(dim))).expand(self.shape(picked))
    }
}

/// The lane with each sample in another shape.
pub(super) fn reshaped(lane: &Lane, shape: Shape) -> Lane {
    match lane {
        Shared(symbol) => Shared(symbol.clone().reshape(shape)),
        Stacked(symbol) => Stacked(symbol.clone().reshape(Shape::join(&symbol.shape()[..1], &shape))),
    }
}
