//! Methods on values that rearrange, reduce or multiply along axes. Those that would change nothing run no op.

use alloc::vec::Vec;

use super::{Machine, Signature, Val};
use crate::meta::Shape;
use crate::ops::*;

impl<M: Machine> Val<M> {
    /// The same elements in another shape.
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        if self.shape() == shape { self } else { Reshape(shape).of([self]) }
    }

    /// This value broadcast to `shape`.
    pub fn expand(self, shape: impl Into<Shape>) -> Self {
        let (from, to) = (self.shape(), shape.into());
        if from == to { self } else { Expand(to.clone()).of([self.reshape(from.padded_to(to.len()))]) }
    }

    /// Like [`expand`](Self::expand), for a gradient: a machine may go on with the value as it is.
    pub fn spread(self, shape: &Shape) -> Self {
        let from = self.shape();
        if from == *shape { self } else { Spread(shape.clone()).of([self.reshape(from.padded_to(shape.len()))]) }
    }

    /// A matrix with one row for each vector along the last axis.
    pub fn rows(self) -> Self {
        if self.rank() == 2 {
            return self;
        }
        let shape = self.shape();
        let (rows, columns) = shape.split_counts(shape.last_dim());
        Reshape([rows, columns].into()).of([self])
    }

    /// The last two axes swapped.
    pub fn transposed(self) -> Self {
        let last = self.rank() - 1;
        SwapDims(last - 1, last).of([self])
    }

    /// The entries along `dim` in reverse.
    pub fn flip(self, dim: usize) -> Self {
        Flip([dim].into()).of([self])
    }

    /// `len` entries along `dim`, from `start`.
    pub fn narrow(self, dim: usize, start: usize, len: usize) -> Self {
        let shape = self.shape();
        if len == shape[dim] { self } else { Slice(Span::along(&shape, dim, start, len)).of([self]) }
    }

    /// `parts` end to end along `dim`.
    pub fn cat(mut parts: Vec<Self>, dim: usize) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Cat { dim }.of(parts) }
    }

    /// This value cut, or continued with zeros, to `len` entries along `dim`.
    pub fn resize(self, dim: usize, len: usize) -> Self {
        let shape = self.shape();
        if len <= shape[dim] {
            return self.narrow(dim, 0, len);
        }
        let zeros = self.zeros(shape.with(dim, len - shape[dim]));
        Self::cat([self, zeros].into(), dim)
    }

    /// The entries moved `steps` places up along `dim`, or down if negative; `fill` takes the places left free.
    pub fn shift(self, dim: usize, steps: isize, fill: f64) -> Self {
        let shape = self.shape();
        let free = steps.unsigned_abs().min(shape[dim]);
        let filler = self.full(shape.with(dim, free), fill);
        match shape[dim] - free {
            0 => filler,
            kept if steps > 0 => Self::cat([filler, self.narrow(dim, 0, kept)].into(), dim),
            kept => Self::cat([self.narrow(dim, free, kept), filler].into(), dim),
        }
    }

    /// The entries that `indices` picks along `dim`, one for each index.
    pub fn gather(self, dim: usize, indices: Self) -> Self {
        Gather { dim }.of([self, indices])
    }

    /// The layers across the other axes that `indices` picks along `dim`.
    pub fn select(self, dim: usize, indices: Self) -> Self {
        Select { dim }.of([self, indices])
    }

    /// `values` added at the places that `gather` would read.
    pub fn scatter_add(self, dim: usize, indices: Self, values: Self) -> Self {
        ScatterAdd { dim }.of([self, indices, values])
    }

    /// The matrix product over the last two axes.
    pub fn matmul(self, other: Self) -> Self {
        Matmul.of([self, other])
    }

    /// The sum along `dim`, which stays with length one.
    pub fn sum_dim(self, dim: usize) -> Self {
        SumDim(dim).of([self])
    }

    /// The mean along `dim`, which stays with length one.
    pub fn mean_dim(self, dim: usize) -> Self {
        MeanDim(dim).of([self])
    }

    /// The maximum along `dim`, which stays with length one.
    pub fn max_dim(self, dim: usize) -> Self {
        let [values, _] = MaxDim(dim).all_of([self]);
        values
    }

    /// Undoes a broadcast from `target` by summing.
    ///
    /// Adjacent axes are summed together, innermost first, so only the first reduction reads the whole value.
    #[inline]
    pub fn sum_to(self, target: &Shape) -> Self {
        let shape = self.shape();
        if shape == *target { self } else { self.sum_broadcast_axes(shape, target) }
    }

    fn sum_broadcast_axes(mut self, mut shape: Shape, target: &Shape) -> Self {
        let (kept, mut folded) = (target.padded_to(shape.len()), false);
        while let Some(last) = (0..shape.len()).rfind(|&dim| shape[dim] != kept[dim]) {
            let run = (0..=last).rev().take_while(|&dim| kept[dim] == 1);
            let first = run.filter(|&dim| shape[dim] != 1).last().unwrap_or(last);
            self = if first == last {
                if folded { self.reshape(&shape) } else { self }.sum_dim(last)
            } else {
                let parts = [&shape[..first], &shape[first..=last], &shape[last + 1..]];
                Reshape(parts.map(|axes| axes.iter().product()).into()).of([self]).sum_dim(1)
            };
            folded = first != last;
            shape[first..=last].fill(1);
        }
        if folded || shape != *target { Reshape(target.clone()).of([self]) } else { self }
    }
}
