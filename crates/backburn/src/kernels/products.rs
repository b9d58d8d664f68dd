//! Matrix products.

use backburn_core::meta::Shape;
use burn_backend::ops::ConvOptions;

use super::conv::floats;

use super::prelude::*;

kernels! {
    Matmul => |_, a, b| matmul::<B>(a, b, 3);
    LinearInputGrad => |_, grad, weight| matmul::<B>(grad, B::float_swap_dims(weight, 0, 1), 1);
}

fn matmul<B: Backend>(a: FloatTensor<B>, b: FloatTensor<B>, margin: usize) -> FloatTensor<B> {
    match Tall::of::<B>(&a, &b, margin) {
        Some(tall) => tall.product::<B>(a, b),
        None => B::float_matmul(a, b),
    }
}

impl<B: Backend> Runs<Linear> for Eager<B> {
    fn run(_: &Linear, args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        let ([x, weight], mut rest) = floats(args);
        let Some(tall) = Tall::of::<B>(&x, &weight, 1) else {
            return [Value::float(B::linear(x, weight, rest.next()))];
        };
        let product = Value::<B>::float(tall.product::<B>(x, weight));
        let along_last = product.shape().only(product.rank() - 1);
        [rest.fold(product, |product, bias| product + Value::float(bias).reshape(&along_last))]
    }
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

    /// The result counts as large from `margin` times the operands, which may be views that would have to be copied.
    #[inline]
    fn of<B: Backend>(left: &FloatTensor<B>, right: &FloatTensor<B>, margin: usize) -> Option<Self> {
        if !Profile::of::<B>().wasteful_products {
            return None;
        }
        let (left, right) = (left.shape(), right.shape());
        let ([.., height, terms], [.., depth, columns]) = (&left[..], &right[..]) else { return None };
        let rows = left[..left.len() - 1].iter().product();
        let fits = terms == depth
            && right.num_elements() == depth * columns
            && right.len() <= left.len()
            && depth * columns > 0;
        let large = rows * columns >= Self::LARGE.max(margin * (rows + columns) * terms);
        let batched = rows > *height && rows * columns >= Self::SMALL;
        (fits && (large || batched)).then_some(Self { rows, terms: *terms, columns: *columns, large })
    }

    /// Flex's `matmul` copies the zeros that it writes into, which doubles the memory of the result for a moment. Its
    /// convolution with filters of one entry is the same product by the same routine, without that copy.
    fn product<B: Backend>(&self, left: FloatTensor<B>, right: FloatTensor<B>) -> FloatTensor<B> {
        let Self { rows, terms, columns, large } = *self;
        let result = convert::shape_of(&left).with(left.rank() - 1, columns);
        let product = if large {
            let (filters, signal) =
                (B::float_reshape(left, [rows, terms, 1].into()), B::float_reshape(right, [1, terms, columns].into()));
            B::conv1d(signal, filters, None, ConvOptions::new([1], [0], [1], 1))
        } else {
            let tall = Shape::from([rows, terms]).padded_to(right.rank());
            B::float_matmul(B::float_reshape(left, convert::shape(&tall)), right)
        };
        B::float_reshape(product, convert::shape(&result))
    }
}
