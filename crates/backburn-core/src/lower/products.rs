//! Cures for matrix products.

use super::empty;
use super::prelude::*;

cures! {
    LinearInputGrad => |op, grad, weight| match views::is_counted(&weight) {
        true => op.call([grad, weight]),
        false => Matmul.call([grad, views::swap_dims(&SwapDims(0, 1), weight)]),
    };
}

impl Linear {
    pub(super) fn lower<K: Kernels>(&self, args: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        match empty::zeros(self, &args[..2]) {
            Some([product]) => [args.into_iter().skip(2).fold(product, add_bias)],
            None => self.kernel(args),
        }
    }
}

fn add_bias<K: Kernels>(product: Concrete<K>, bias: Concrete<K>) -> Concrete<K> {
    let row = bias.shape().padded_to(product.rank());
    if product.is_empty() { product } else { product + bias.reshape(row) }
}
