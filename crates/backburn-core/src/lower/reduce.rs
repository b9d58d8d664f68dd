//! Cures for the ops that reduce or order along axes.

use super::prelude::*;
use super::views::plain_reshape;

cures! {
    Sum => |op, x| op.call([x.reducible()]);
    Mean => |op, x| op.call([x.reducible()]);
    Prod => |op, x| op.call([x.reducible()]);
    Max => |op, x| op.call([x.reducible()]);
    Min => |op, x| op.call([x.reducible()]);
    MaxAbs => |op, x| op.call([x.dense_if(Quirk::ScramblesViews).reducible()]);
    SumDim => |op, x| reduce_along(x, op.0, |x, dim| SumDim(dim).call([x]));
    MeanDim => |op, x| reduce_along(x, op.0, |x, dim| MeanDim(dim).call([x]));
    ProdDim => |op, x| op.call([x.reducible()]);
    MaxAbsDim => |op, x| op.call([x.dense_if(Quirk::ScramblesViews)]);
}

impl<K: Kernels> Concrete<K> {
    /// The same value, in a form that the backend's reductions read rightly.
    pub fn reducible(self) -> Self {
        if self.is_float() { self } else { self.dense_if(Quirk::ScramblesViews) }.dense_if(Quirk::MisreducesViews)
    }
}

/// Flex adds along the last axis with vector code, but not along one that only axes of length one follow.
fn reduce_along<K: Kernels>(x: Concrete<K>, dim: usize, reduce: fn(Concrete<K>, usize) -> Concrete<K>) -> Concrete<K> {
    if K::is_slow_at(Slow::Views) && dim + 1 < x.rank() && x.is_float() {
        let shape = x.shape();
        if shape[dim + 1..].iter().all(|&len| len == 1) {
            let (rows, len) = shape.split_counts(dim);
            return plain_reshape(reduce(plain_reshape(x, [rows, len]), 1), shape.with(dim, 1));
        }
    }
    reduce(x.reducible(), dim)
}

impl TopK {
    pub(super) fn lower<K: Kernels>(&self, [x]: [Concrete<K>; 1]) -> [Concrete<K>; 2] {
        if !K::has(Quirk::LacksTopK) {
            return K::call(self, [x.dense_if(Quirk::IgnoresStrides)]);
        }
        // A slice of the sorted values would keep them all alive.
        let [_, order] = K::call(&Sort { dim: self.dim, descending: true }, [x.clone()]);
        let indices = order.narrow(self.dim, 0, self.k);
        [x.gather(self.dim, indices.clone()), indices]
    }
}
