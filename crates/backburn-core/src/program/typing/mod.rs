//! Which operands an instruction takes, and what it gives.
//!
//! An op's own `infer` trusts its operands, which a kernel has accepted. Here nothing is trusted, since a program may
//! come from a file: whatever passes can be inferred, differentiated and drawn.

mod layers;
mod layout;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use smallvec::smallvec;

use super::{Bits, Bitwise, Instruction, Law};
use crate::meta::{DType, Inferred, Meta, Metas, Shape, ShapeError, require};
use crate::ops::{Op, Update};

/// The most elements of a value, with an empty axis counted as one. Sums and small multiples of it cannot overflow.
pub(super) const MOST_ELEMENTS: usize = 1 << if usize::BITS > 32 { 40 } else { 28 };
pub(super) const MOST_AXES: usize = 16;

const TOO_LARGE: ShapeError = ShapeError("a tensor may have 2^40 elements at most");
const WRONG_TYPE: &str = "an operand has the wrong element type";
const WRONG_RANK: &str = "an operand has the wrong rank";
const WRONG_SHAPE: &str = "an operand has the wrong shape";
const WRONG_COUNT: &str = "the number of operands is wrong";

/// The metas of the results of `instruction`.
pub(super) fn check(instruction: &Instruction, args: &[Meta]) -> Inferred<Metas> {
    let results = match instruction {
        Instruction::Op(op) => check_op(op, args)?,
        Instruction::DeformConvGrad(op) => {
            let (grad, factors) = args.split_last().ok_or(ShapeError(WRONG_COUNT))?;
            require(factors.len() == op.0.factors(), WRONG_COUNT)?;
            require(check_op(&op.0.clone().into(), factors)?[0] == *grad, WRONG_SHAPE)?;
            factors.into()
        }
        Instruction::CtcLossGrad(op) => {
            let (grad, operands) = args.split_last().ok_or(ShapeError(WRONG_COUNT))?;
            require(check_op(&op.0.clone().into(), operands)?[0] == *grad, WRONG_SHAPE)?;
            smallvec![operands[0].clone()]
        }
        Instruction::CustomRule(_) => {
            require(args.iter().all(|arg| arg.dtype.is_float()), WRONG_TYPE)?;
            smallvec![args.first().ok_or(ShapeError(WRONG_COUNT))?.clone()]
        }
        _ if args.is_empty() => smallvec![source(instruction)?],
        _ => smallvec![elementwise(instruction, args)?],
    };
    results.iter().try_for_each(|result| within_limits(&result.shape))?;
    Ok(results)
}

pub(super) fn complaint(instruction: &Instruction, args: &[Meta], error: ShapeError) -> String {
    const SHOWN: usize = 6;
    let operands: Vec<String> = args.iter().take(SHOWN).map(|arg| format!("{arg}")).collect();
    format!("`{}` cannot take ({}): {error}", instruction.name(), operands.join(", "))
}

pub(super) fn within_limits(shape: &[usize]) -> Inferred<()> {
    require((1..=MOST_AXES).contains(&shape.len()), "a tensor must have 1 to 16 axes")?;
    product(shape.iter().map(|&len| len.max(1))).map(drop)
}

/// The product, if it is within the limit.
fn product(factors: impl IntoIterator<Item = usize>) -> Inferred<usize> {
    let times = |product: usize, factor| product.checked_mul(factor).filter(|&product| product <= MOST_ELEMENTS);
    factors.into_iter().try_fold(1, times).ok_or(TOO_LARGE)
}

/// Whether `shape` has the rank of `target`, and broadcasts to it.
fn broadcasts_to(shape: &Shape, target: &[usize]) -> bool {
    shape.len() == target.len() && shape.iter().zip(target).all(|(&len, &whole)| len == whole || len == 1)
}

fn source(instruction: &Instruction) -> Inferred {
    let literal = |meta: &Meta, count: usize| {
        within_limits(&meta.shape)?;
        require(meta.shape.count() == count, "there must be one value for each element")
    };
    let (meta, has_type) = match instruction {
        Instruction::Full(op) => (&op.meta, op.meta.dtype.is_float() || is_exact_integer(op.value)),
        Instruction::Floats(op) => {
            literal(&op.meta, op.values.len())?;
            (&op.meta, op.meta.dtype.is_float())
        }
        Instruction::Integers(op) => {
            literal(&op.meta, op.values.len())?;
            (&op.meta, !op.meta.dtype.is_float())
        }
        Instruction::Random(op) => {
            let is_sound = match (op.law, &op.parameters[..]) {
                (Law::Standard, []) => true,
                (Law::Bernoulli, [probability]) => (0.0..=1.0).contains(probability),
                (Law::Uniform, [low, high]) => low <= high && (high - low).is_finite(),
                (Law::Normal, [mean, deviation]) => mean.is_finite() && deviation.is_finite(),
                _ => false,
            };
            require(is_sound, "the parameters must fit the distribution")?;
            (&op.meta, op.meta.dtype != DType::Bool)
        }
        Instruction::Arange(op) => return Ok(Meta { shape: [op.len].into(), dtype: DType::Int }),
        _ => return Err(ShapeError(WRONG_COUNT)),
    };
    require(has_type && meta.dtype != DType::Quantized, "the element type does not fit the values")?;
    Ok(meta.clone())
}

fn is_exact_integer(value: f64) -> bool {
    libm::trunc(value) == value && value.abs() <= f64::from(i32::MAX)
}

/// The instructions with operands that are not an [`Op`].
fn elementwise(instruction: &Instruction, args: &[Meta]) -> Inferred {
    let from = args[0].dtype;
    let (is_int, is_mask) = (from == DType::Int, from == DType::Bool);
    let (count, has_type, dtype) = match instruction {
        Instruction::SigmoidGrad(_) | Instruction::LogSigmoidGrad(_) => (2, from.is_float(), from),
        Instruction::StopGradient(_) => (1, from.is_float(), from),
        Instruction::ToFloat(op) => (1, is_int && op.0.is_float(), op.0),
        Instruction::Dequantize(op) => (1, from == DType::Quantized && op.0.is_float(), op.0),
        Instruction::ToIndex(_) => (1, from.is_float(), DType::Int),
        Instruction::ToInts(_) => (1, is_int || is_mask, DType::Int),
        Instruction::Compare(_) => (1, from.is_float(), DType::Bool),
        Instruction::Relate(_) | Instruction::NotEqual(_) => (2, from.is_float() || is_int, DType::Bool),
        Instruction::Not(_) => (1, is_int || is_mask, from),
        Instruction::Bitwise(Bitwise(Bits::ShiftLeft | Bits::ShiftRight)) => (2, is_int, from),
        Instruction::Bitwise(_) => (2, is_int || is_mask, from),
        _ => return Err(ShapeError(WRONG_COUNT)),
    };
    let last = &args[args.len() - 1];
    require(args.len() == count, WRONG_COUNT)?;
    require(has_type && last.dtype == from, WRONG_TYPE)?;
    require(last.shape.len() == args[0].shape.len(), WRONG_RANK)?;
    Ok(Meta { shape: args[0].shape.broadcast(&last.shape)?, dtype })
}

fn check_op(op: &Op, args: &[Meta]) -> Inferred<Metas> {
    require(operand_counts(op).contains(&args.len()), WRONG_COUNT)?;
    let first = &args[0];
    require(works_on(op, first.dtype), "the op does not work on this element type")?;
    let has_type =
        |(place, arg): (usize, &Meta)| arg.dtype == operand_type(op, place, args.len()).unwrap_or(first.dtype);
    require(args.iter().enumerate().all(has_type), WRONG_TYPE)?;
    if op.is_elementwise() {
        require(args.iter().all(|arg| arg.shape.len() == first.shape.len()), WRONG_RANK)?;
    } else {
        op.clone().axis_mut().map(|dim| first.shape.axis(*dim)).transpose()?;
        layout::check(op, args)?;
        layers::check(op, args)?;
    }
    op.infer(args)
}

fn operand_counts(op: &Op) -> core::ops::RangeInclusive<usize> {
    let (least, most) = match op {
        Op::LayerNorm(_) | Op::Linear(_) | Op::Conv(_) => (2, 3),
        Op::DeformConv(op) => (op.factors(), op.factors() + 1),
        Op::Attention(op) => [3 + usize::from(op.has_bias) + usize::from(op.has_mask); 2].into(),
        _ => op.operands().map_or((1, usize::MAX), |count| (count, count)),
    };
    least..=most
}

/// The type of an operand, unless it is that of the first.
fn operand_type(op: &Op, place: usize, count: usize) -> Option<DType> {
    use Op::*;
    match (op, place) {
        (MaskFill(_) | MaskWhere(_), 1) => Some(DType::Bool),
        (Attention(op), _) if op.has_mask && place + 1 == count => Some(DType::Bool),
        (Gather(_) | Select(_) | Embedding(_) | GatherNd(_) | ScatterAdd(_) | SelectAdd(_) | ScatterNd(_), 1)
        | (PowInt(_) | MaxPoolGrad(_), 1)
        | (CtcLoss(_), 1..) => Some(DType::Int),
        _ => None,
    }
}

fn works_on(op: &Op, dtype: DType) -> bool {
    use Op::*;
    match op {
        // A trace holds what these are made of.
        Silu(_) | StraightThrough(_) | ToDevice(_) | QuantizedMatmul(_) | Custom(_) => false,
        Cast(op) => dtype.is_float() && op.0.is_float(),
        _ if dtype.is_float() => true,
        _ if dtype == DType::Quantized => false,

        Alias(_) | Reshape(_) | Expand(_) | SwapDims(_) | Permute(_) | Flip(_) | RepeatDim(_) | Unfold(_) => true,
        Slice(_) | SliceAssign(_) | Cat(_) | MaskWhere(_) => true,
        Gather(_) | Select(_) | ScatterAdd(_) | SelectAdd(_) | GatherNd(_) => true,
        MaskFill(op) => is_exact_integer(op.0),
        ScatterNd(op) => dtype == DType::Int || op.0 == Update::Assign,
        _ if dtype == DType::Bool => false,

        MulScalar(op) => is_exact_integer(op.0),
        Add(_) | Sub(_) | Mul(_) | Div(_) | Remainder(_) | PowInt(_) | Neg(_) | Abs(_) | Sign(_) | Matmul(_) => true,
        Sum(_) | SumDim(_) | Mean(_) | MeanDim(_) | Prod(_) | ProdDim(_) => true,
        CumSum(_) | CumProd(_) | CumMax(_) | CumMin(_) | MaxDim(_) | MinDim(_) | Sort(_) => true,
        _ => false,
    }
}
