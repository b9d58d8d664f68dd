//! Matrix products.

use backburn_core::meta::Shape;
use burn_backend::ops::ConvOptions;

use super::conv::floats;

use super::prelude::*;

/// How many times its operands a result must be, to count as large. A plain product may well have views as operands,
/// which the other way would have to copy; a layer's are mostly dense.
const PLAIN_MARGIN: usize = 3;
const LAYER_MARGIN: usize = 1;

kernels! {
    Matmul => |_, a, b| matmul::<B>(a, b, PLAIN_MARGIN);
    LinearInputGrad => |_, grad, weight| matmul::<B>(grad, B::float_swap_dims(weight, 0, 1), LAYER_MARGIN);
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
        let Some(tall) = Tall::of::<B>(&x, &weight, LAYER_MARGIN) else {
            return [Value::float(B::linear(x, weight, rest.next()))];
        };
        let product = Value::<B>::float(tall.product::<B>(x, weight));
        let add = |product: Val<Self>, bias| {
            let bias = Value::<B>::float(bias);
            let row = bias.shape().padded_to(product.rank());
            product + bias.reshape(row)
        };
        [rest.fold(product, add)]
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
