//! Matrix products.

use backburn_core::meta::Shape;
use burn_backend::ops::ConvOptions;

use super::conv::floats;
use super::empty;
use super::prelude::*;

/// How many times its operands a result must be, to count as large. A plain product may well have views as operands,
/// which the other way would have to copy; a layer's are mostly dense.
const PLAIN_MARGIN: usize = 3;
const LAYER_MARGIN: usize = 1;

kernels! {
    nonempty:
    Matmul => |_, a, b| matmul::<B>(a, b, PLAIN_MARGIN);
    LinearInputGrad => |_, grad, weight| matmul::<B>(grad, views::transpose::<B, Floats>(weight), LAYER_MARGIN);
}

fn matmul<B: Backend>(a: FloatTensor<B>, b: FloatTensor<B>, margin: usize) -> FloatTensor<B> {
    match Tall::of::<B>(&a, &b, margin) {
        Some(tall) => tall.product::<B>(a, b),
        None => B::float_matmul(a, b),
    }
}

impl<B: Backend> Runs<Linear> for Eager<B> {
    fn run(op: &Linear, args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        if let Some([product]) = empty::zeros(op, &args[..2]) {
            return [args.into_iter().skip(2).fold(product, add_bias)];
        }
        let ([x, weight], mut rest) = floats(args);
        let Some(tall) = Tall::of::<B>(&x, &weight, LAYER_MARGIN) else {
            return [Value::float(B::linear(x, weight, rest.next()))];
        };
        [rest.map(Value::float).fold(Value::float(tall.product::<B>(x, weight)), add_bias)]
    }
}

fn add_bias<B: Backend>(product: Val<Eager<B>>, bias: Val<Eager<B>>) -> Val<Eager<B>> {
    let row = bias.shape().padded_to(product.rank());
    if empty::is_empty(&product) { product } else { product + bias.reshape(row) }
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
        convert::with_shape(left, |left| convert::with_shape(right, |right| Self::of_shapes(left, right, margin)))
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
