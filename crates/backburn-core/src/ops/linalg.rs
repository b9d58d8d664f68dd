//! Matrix and vector products.

use super::batch::{shares_weights, stacked};
use super::structure::{WRONG_RANK, WRONG_SHAPE, alike};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{DType, Inferred, Meta, Metas, Shape, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Bilinear;
use crate::ops::rule::{Composite, Gradient, Piece, families};
use crate::ops::{Dequantize, SwapDims};

/// The matrix product over the last two axes. The axes before them broadcast.
#[derive(Clone, Debug)]
pub struct Matmul;

op!(Matmul "matmul": [Number, Same] -> 1, AsBilinear, precision: Reduced);

impl Matmul {
    /// The entries of a weight from which adding up its gradients costs more than keeping track of their factors.
    const WORTH_WAITING: usize = 2048;
}

impl Bilinear for Matmul {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let (left, right) = (&args[0].shape, &args[1].shape);
        require(left.len() >= 2 && right.len() >= 2, "both operands must have at least two axes")?;
        let ((left_batch, left), (right_batch, right)) =
            (left.split_at(left.len() - 2), right.split_at(right.len() - 2));
        require(left[1] == right[0], "the left operand must have as many columns as the right one has rows")?;
        let batch = Shape::from(left_batch).broadcast(&right_batch.into())?;
        Ok(args[0].reshaped(Shape::join(&batch, &[left[0], right[1]])))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        output.shape.count() as u64 * args[0].shape[args[0].shape.last_dim()] as u64
    }

    fn transpose_left<M: Machine>(&self, left: &Meta, right: Val<M>, grad: Val<M>) -> Val<M> {
        grad.matmul(right.transposed()).sum_to(&left.shape)
    }

    /// A matrix that the whole batch shares gets one tall product, instead of a product for each item and a sum.
    fn transpose_right<M: Machine>(&self, left: Val<M>, right: &Meta, grad: Val<M>) -> Gradient<M> {
        let shape = &right.shape;
        let (1, entries) = shape.split_counts(shape.len() - 2) else {
            return left.transposed().matmul(grad).sum_to(shape).into();
        };
        let (left, grad) = (left.rows(), grad.rows());
        if entries >= Self::WORTH_WAITING && 2 * (left.shape().count() + grad.shape().count()) <= entries {
            Piece::Product([left, grad]).into()
        } else {
            left.transposed().matmul(grad).reshape(shape).into()
        }
    }
}

impl Structure for Matmul {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args[1].shape.len() == args[0].shape.len(), WRONG_RANK)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        stacked(batched_product(batch, &args[0], &args[1]))
    }
}

fn batched_product<M: Machine>(batch: Batch, left: &Lane<M>, right: &Lane<M>) -> Val<M> {
    let shape = right.shape();
    let (matrices, _) = shape.split_counts(shape.len() - 2);
    match (left.is_shared(), right.is_shared()) {
        (true, true) => batch.stack(&Lane::Shared(left.value().matmul(right.value()))),
        (false, true) if matrices == 1 => {
            let result = left.shape().with(shape.last_dim(), shape[shape.last_dim()]);
            left.value().rows().matmul(right.value().rows()).reshape(batch.shape(&result))
        }
        // The gradient of a weight for one row. A product kernel would be called for each sample.
        _ if shape[shape.len() - 2] == 1 => right.raised() * left.raised(),
        _ => left.raised().matmul(right.raised()),
    }
}

/// A matrix product of which one operand is quantized. That operand is saved as it is, and gets no gradient.
#[derive(Clone, Debug)]
pub struct QuantizedMatmul;

op! {
    QuantizedMatmul "q_matmul" unstored: [Float, Quantized] -> 1, AsBilinear looped, precision: Given, on_empty: Kernel;
    |_, _| Ok(())
}

impl Bilinear for QuantizedMatmul {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let float = usize::from(args[0].dtype == DType::Quantized);
        Ok(Matmul.infer(args)?.retyped(args[float].dtype))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        Matmul.products(args, output)
    }

    fn transpose_left<M: Machine>(&self, left: &Meta, right: Val<M>, grad: Val<M>) -> Val<M> {
        QuantizedMatmulGrad.of([grad, right]).sum_to(&left.shape)
    }

    fn transpose_right<M: Machine>(&self, left: Val<M>, right: &Meta, grad: Val<M>) -> Gradient<M> {
        Matmul.transpose_right(Dequantize(right.dtype).of([left]), right, grad)
    }
}

/// Of `(grad, weight)`: `grad` times the transpose of the quantized `weight`.
#[derive(Clone, Debug)]
pub struct QuantizedMatmulGrad;

op! {
    QuantizedMatmulGrad "q_matmul_backward" unstored: [Float, Quantized] -> 1,
    AsComposite looped, work: Heavy, precision: Given;
    |_, _| Ok(())
}

impl Composite for QuantizedMatmulGrad {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let last = args[1].shape.last_dim();
        let transposed = families::Linear::infer(&SwapDims(last.saturating_sub(1), last), &args[1..])?;
        Ok([Matmul.infer(&[args[0].clone(), transposed])?].into_iter().collect())
    }

    fn expand<M: Machine>(&self, [grad, weight]: [Val<M>; 2]) -> [Val<M>; 1] {
        let weight = Dequantize(grad.dtype()).of([weight]);
        [grad.matmul(weight.transposed())]
    }
}

/// Of `(x, weight, bias?)`: `x weight + bias`, with one weight matrix for all the vectors along the last axis.
#[derive(Clone, Debug)]
pub struct Linear;

op!(Linear "linear": [Float, Same] + more -> 1, AsBilinear, precision: Reduced, on_empty: Kernel);

impl Bilinear for Linear {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Matmul.infer(args)
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        Matmul.products(args, output)
    }

    fn transpose_left<M: Machine>(&self, x: &Meta, weight: Val<M>, grad: Val<M>) -> Val<M> {
        let product = LinearInputGrad.of([grad.rows(), weight.rows()]);
        if x.shape.len() == 2 { product } else { product.reshape(&x.shape) }
    }

    fn transpose_right<M: Machine>(&self, x: Val<M>, weight: &Meta, grad: Val<M>) -> Gradient<M> {
        Matmul.transpose_right(x, weight, grad)
    }
}

impl Structure for Linear {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        alike(args, 3)?;
        let weight = &args[1].shape;
        require(weight.len() <= args[0].shape.len() && weight.iter().rev().skip(2).all(|&len| len == 1), WRONG_SHAPE)?;
        require(args[2..].iter().all(|bias| [1, weight[weight.last_dim()]].contains(&bias.shape.count())), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if shares_weights(args) {
            return batch.folding(self, args, 1);
        }
        let padded = |lane: &Lane<M>| lane.reshaped(&lane.shape().padded_to(args[0].shape().len()));
        let product = batched_product(batch, &args[0], &padded(&args[1]));
        stacked(args[2..].iter().fold(product, |product, bias| product + padded(bias).raised()))
    }
}

/// Of the matrices `(grad, weight)`: `grad` times the transposed `weight`.
#[derive(Clone, Debug)]
pub struct LinearInputGrad;

op!(LinearInputGrad "linear_x_backward": [Float, Same] -> 1, AsBilinear);

impl Bilinear for LinearInputGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(1, args[1].shape.axis(0)?)
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        Matmul.products(args, output)
    }

    fn transpose_left<M: Machine>(&self, _: &Meta, weight: Val<M>, x: Val<M>) -> Val<M> {
        x.matmul(weight)
    }

    fn transpose_right<M: Machine>(&self, grad: Val<M>, weight: &Meta, x: Val<M>) -> Gradient<M> {
        Matmul.transpose_right(x, weight, grad)
    }
}

impl Structure for LinearInputGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args[0].shape.try_dims::<2>()?[1] == args[1].shape.try_dims::<2>()?[1], WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if shares_weights(args) {
            return batch.folding(self, args, 1);
        }
        stacked(batched_product(batch, &args[0], &Lane::Stacked(args[1].value().transposed())))
    }
}

/// The cross product of the 3-vectors along an axis. The other axes broadcast.
#[derive(Clone, Debug)]
pub struct Cross {
    pub dim: usize,
}

op! {
    Cross { dim } "cross": [Float, Same] -> 1, AsBilinear along dim, work: Arithmetic;
    |op, args| {
        require(args[1].shape.len() == args[0].shape.len(), WRONG_RANK)?;
        require(args.iter().all(|arg| arg.shape[op.dim] == 3), WRONG_SHAPE)
    }
}

impl Bilinear for Cross {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(args[0].shape.broadcast(&args[1].shape)?))
    }

    fn products(&self, _: &[Meta], output: &Meta) -> u64 {
        2 * output.shape.count() as u64
    }

    fn transpose_left<M: Machine>(&self, left: &Meta, right: Val<M>, grad: Val<M>) -> Val<M> {
        self.of([right.expand(grad.shape()), grad]).sum_to(&left.shape)
    }

    fn transpose_right<M: Machine>(&self, left: Val<M>, right: &Meta, grad: Val<M>) -> Gradient<M> {
        let left = left.expand(grad.shape());
        self.of([grad, left]).sum_to(&right.shape).into()
    }
}
