//! Cures for the ops that reduce or order along axes.

use super::prelude::*;

cures! {
    Prod => |op, x| op.call([x.reducible()]);
    Max => |op, x| op.call([x.reducible()]);
    Min => |op, x| op.call([x.reducible()]);
    MaxAbs => |op, x| op.call([x.dense_if(Quirk::ScramblesViews).reducible()]);
    ProdDim => |op, x| op.call([x.reducible()]);
    MaxAbsDim => |op, x| op.call([x.dense_if(Quirk::ScramblesViews)]);
}

impl<K: Kernels> Concrete<K> {
    /// The same value, in a form that the backend's reductions read rightly.
    pub fn reducible(self) -> Self {
        if self.is_float() { self } else { self.dense_if(Quirk::ScramblesViews) }.dense_if(Quirk::MisreducesViews)
    }
}

/// Our own kernels read any view rightly.
macro_rules! sums {
    ($($op:ident)+) => {$(
        impl $op {
            #[inline]
            pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 1]) -> [Concrete<K>; 1] {
                self.ours_or(args, |[x]| K::call(self, [x.reducible()]))
            }
        }
    )+};
}

sums!(Sum Mean SumDim MeanDim);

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
