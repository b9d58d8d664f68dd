//! Cures for matrix products.

use alloc::sync::Arc;

use super::prelude::*;
use super::views::plain_reshape;
use super::{Eager, empty};
use crate::ops::machine::Values;

/// How many times its operands a result must be, to count as large. A plain product may well have views as operands,
/// which the other way would have to copy; a layer's are mostly dense.
const PLAIN_MARGIN: usize = 3;
const LAYER_MARGIN: usize = 1;

cures! {
    Matmul => |op, a, b| match Tall::of(&a, &b, PLAIN_MARGIN) {
        Some(tall) => tall.product(a, b),
        None => op.call([a, b]),
    };
    LinearInputGrad => |op, grad, weight| match K::is_slow_at(Slow::Products) || !views::is_counted(&weight) {
        true => match views::swap_dims(&SwapDims(0, 1), weight) {
            weight if let Some(tall) = Tall::of(&grad, &weight, LAYER_MARGIN) => tall.product(grad, weight),
            weight => Matmul.call([grad, weight]),
        },
        false => op.call([grad, weight]),
    };
}

impl Linear {
    pub(super) fn lower<K: Kernels>(&self, mut args: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        if let Some([product]) = empty::zeros(self, &args[..2]) {
            return [args.into_iter().skip(2).fold(product, add_bias)];
        }
        let Some(tall) = Tall::of(&args[0], &args[1], LAYER_MARGIN) else { return K::call(self, args) };
        let product = tall.product(args.remove(0), args.remove(0));
        [args.into_iter().fold(product, add_bias)]
    }
}

fn add_bias<K: Kernels>(product: Concrete<K>, bias: Concrete<K>) -> Concrete<K> {
    let row = bias.shape().padded_to(product.rank());
    if product.is_empty() { product } else { product + bias.reshape(row) }
}

/// A product in which all the rows of the left operand meet one matrix, and which the backend would make poorly.
struct Tall {
    rows: usize,
    terms: usize,
    columns: usize,
    large: bool,
}

impl Tall {
    /// Below so many elements in the result, reshaping costs more than a loop over the batch.
    const SMALL: usize = 256;

    /// Below so many, a second copy of the result does not matter.
    const LARGE: usize = 1 << 16;

    #[inline]
    fn of<K: Kernels>(left: &Concrete<K>, right: &Concrete<K>, margin: usize) -> Option<Self> {
        if !K::is_slow_at(Slow::Products) || !left.is_float() {
            return None;
        }
        Eager::<K>::with_meta(&left.0, |left, _| {
            Eager::<K>::with_meta(&right.0, |right, _| Self::of_shapes(left, right, margin))
        })
    }

    fn of_shapes(left: &[usize], right: &[usize], margin: usize) -> Option<Self> {
        let ([.., height, terms], [.., depth, columns]) = (left, right) else { return None };
        let rows = left[..left.len() - 1].iter().product();
        let fits = terms == depth
            && right.iter().product::<usize>() == depth * columns
            && right.len() <= left.len()
            && depth * columns > 0;
        let large = rows * columns >= Self::LARGE.max(margin * (rows + columns) * terms);
        let batched = rows > *height && rows * columns >= Self::SMALL;
        (fits && (large || batched)).then_some(Self { rows, terms: *terms, columns: *columns, large })
    }

    /// Flex's `matmul` copies the zeros that it writes into, which doubles the memory of the result for a moment. Its
    /// convolution with filters of one entry is the same product by the same routine, without that copy.
    fn product<K: Kernels>(&self, left: Concrete<K>, right: Concrete<K>) -> Concrete<K> {
        let Self { rows, terms, columns, large } = *self;
        let result = left.shape().with(left.rank() - 1, columns);
        let product = if large {
            let sliding = Sliding { stride: [1].into(), padding: [0].into(), dilation: [1].into() };
            let (filters, signal) = (plain_reshape(left, [rows, terms, 1]), plain_reshape(right, [1, terms, columns]));
            Conv(Arc::new(ConvGeometry { sliding, groups: 1, padding_out: None })).call([signal, filters].into())
        } else {
            Matmul.call([plain_reshape(left, Shape::from([rows, terms]).padded_to(right.rank())), right])
        };
        plain_reshape(product, result)
    }
}
