//! Instructions on integers.

use alloc::vec::Vec;

use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use backburn_core::program::{Bits, Bitwise, Instruction, IntType, Relate, ToInts};
use burn_backend::ops::IntTensorOps;
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};
use burn_backend::{Backend, DType, DeviceSettings, IntDType, TensorMetadata};

use super::{Cured, broadcast, operands};
use crate::kernels::{Unwrap, Value, convert};
use crate::program::groups::Any;

/// Each integer type, as programs and as Burn spell it.
pub(in crate::program) const INT_TYPES: [(IntType, IntDType); 8] = [
    (IntType::I8, IntDType::I8),
    (IntType::I16, IntDType::I16),
    (IntType::I32, IntDType::I32),
    (IntType::I64, IntDType::I64),
    (IntType::U8, IntDType::U8),
    (IntType::U16, IntDType::U16),
    (IntType::U32, IntDType::U32),
    (IntType::U64, IntDType::U64),
];

pub(super) fn execute<B: Backend>(instruction: &Instruction, values: &mut Vec<Any<B>>, settings: DeviceSettings) {
    let result = match instruction {
        Instruction::Op(op) => return run(op, values),
        Instruction::ToFloat(op) => return op.apply_in_place(values),
        Instruction::ToInts(ToInts(width)) => {
            let dtype =
                INT_TYPES.iter().find(|(own, _)| Some(*own) == *width).map_or(settings.int_dtype, |(_, dtype)| *dtype);
            Value::int(cast::<B>(only(values), dtype.into()))
        }
        Instruction::Not(_) => Value::int(Cured::<B>::bitwise_not(only(values))),
        Instruction::NotEqual(_) => {
            let [a, b] = pair(values);
            Value::mask(B::int_not_equal(a, b, settings.bool_dtype))
        }
        Instruction::Relate(Relate(relation)) => {
            let kernel = match relation {
                Relation::Equal => B::int_equal,
                Relation::Below => B::int_lower,
                Relation::AtMost => B::int_lower_equal,
                Relation::Above => B::int_greater,
                Relation::AtLeast => B::int_greater_equal,
            };
            let [a, b] = pair(values);
            Value::mask(kernel(a, b, settings.bool_dtype))
        }
        Instruction::Bitwise(Bitwise(bits)) => {
            let kernel = match bits {
                Bits::And => B::bitwise_and,
                Bits::Or => B::bitwise_or,
                Bits::Xor => B::bitwise_xor,
                Bits::ShiftLeft => B::bitwise_left_shift,
                Bits::ShiftRight => B::bitwise_right_shift,
            };
            let [a, b] = pair(values);
            Value::int(kernel(a, b))
        }
        _ => unreachable!("`{}` takes no integers", instruction.name()),
    };
    values.push(result);
}

pub(super) fn run<B: Backend>(op: &Op, values: &mut Vec<Any<B>>) {
    let (picked, positions) = match op {
        Op::MaxDim(op) => B::int_max_dim_with_indices(only(values), op.0),
        Op::MinDim(op) => B::int_min_dim_with_indices(only(values), op.0),
        Op::Sort(op) => B::int_sort_with_indices(only(values), op.dim, op.descending),
        Op::Cat(op) => return OnInts(op.clone()).apply_in_place(values),
        Op::MulScalar(op) => return OnInts(op.clone()).apply_in_place(values),
        Op::MaskFill(op) => {
            broadcast(values);
            return OnInts(op.clone()).apply_in_place(values);
        }
        _ => {
            let result = if values.len() == 1 { unary::<B>(op, only(values)) } else { several(op, values) };
            return values.push(Value::int(result));
        }
    };
    values.extend([picked, positions].map(Value::int));
}

fn unary<B: Backend>(op: &Op, x: IntTensor<B>) -> IntTensor<B> {
    match op {
        Op::Alias(_) => x,
        Op::Neg(_) => B::int_neg(x),
        Op::Abs(_) => Cured::<B>::int_abs(x),
        Op::Sign(_) => B::int_sign(x),
        Op::Sum(_) => Cured::<B>::int_sum(x),
        Op::Mean(_) => Cured::<B>::int_mean(x),
        Op::Prod(_) => Cured::<B>::int_prod(x),
        Op::SumDim(op) => Cured::<B>::int_sum_dim(x, op.0),
        Op::MeanDim(op) => Cured::<B>::int_mean_dim(x, op.0),
        Op::ProdDim(op) => Cured::<B>::int_prod_dim(x, op.0),
        Op::CumSum(op) => B::int_cumsum(x, op.0),
        Op::CumProd(op) => B::int_cumprod(x, op.0),
        Op::CumMax(op) => B::int_cummax(x, op.0),
        Op::CumMin(op) => B::int_cummin(x, op.0),
        Op::Reshape(op) => Cured::<B>::int_reshape(x, convert::shape(&op.0)),
        Op::Expand(op) => B::int_expand(x, convert::shape(&op.0)),
        Op::SwapDims(op) => Cured::<B>::int_swap_dims(x, op.0, op.1),
        Op::Permute(op) => Cured::<B>::int_permute(x, &op.0),
        Op::Flip(op) => B::int_flip(x, &op.0),
        Op::RepeatDim(op) => B::int_repeat_dim(x, op.dim, op.times),
        Op::Slice(op) => B::int_slice(x, &convert::slices(&op.0)),
        Op::Unfold(op) => Cured::<B>::int_unfold(x, op.dim, op.size, op.step),
        _ => unreachable!("`{}` takes no integers", op.kind()),
    }
}

fn several<B: Backend>(op: &Op, values: &mut Vec<Any<B>>) -> IntTensor<B> {
    if op.is_elementwise() {
        broadcast(values);
    }
    if values.len() == 3 {
        let [x, places, other] = operands(values);
        let [x, other] = alike::<B>([x.int(), other.int()]);
        return match op {
            Op::MaskWhere(_) => B::int_mask_where(x, places.mask(), other),
            Op::ScatterAdd(op) => B::int_scatter_add(op.dim, x, places.int(), other),
            Op::SelectAdd(op) => B::int_select_add(x, op.dim, places.int(), other),
            Op::ScatterNd(op) => Cured::<B>::int_scatter_nd(x, places.int(), other, update(op.0)),
            _ => unreachable!("`{}` takes no integers", op.kind()),
        };
    }
    let [a, b] = operands(values).map(Unwrap::int);
    let kernel = match op {
        Op::Gather(op) => return B::int_gather(op.dim, a, b),
        Op::Select(op) => return B::int_select(a, op.dim, b),
        Op::GatherNd(_) => return Cured::<B>::int_gather_nd(a, b),
        Op::SliceAssign(op) => {
            let [x, block] = alike::<B>([a, b]);
            return Cured::<B>::int_slice_assign(x, &convert::slices(&op.0), block);
        }
        Op::Add(_) => B::int_add,
        Op::Sub(_) => B::int_sub,
        Op::Mul(_) => B::int_mul,
        Op::Div(_) => B::int_div,
        Op::Remainder(_) => B::int_remainder,
        Op::PowInt(_) => Cured::<B>::int_powi,
        Op::Matmul(_) => B::int_matmul,
        _ => unreachable!("`{}` takes no integers", op.kind()),
    };
    let [a, b] = alike::<B>([a, b]);
    kernel(a, b)
}

fn update(update: Update) -> IndexingUpdateOp {
    match update {
        Update::Assign => IndexingUpdateOp::Assign,
        Update::Add => IndexingUpdateOp::Add,
        Update::Mul => IndexingUpdateOp::Mul,
        Update::Min => IndexingUpdateOp::Min,
        Update::Max => IndexingUpdateOp::Max,
    }
}

fn only<B: Backend>(values: &mut Vec<Any<B>>) -> IntTensor<B> {
    let [x] = operands(values);
    x.int()
}

fn pair<B: Backend>(values: &mut Vec<Any<B>>) -> [IntTensor<B>; 2] {
    broadcast(values);
    alike::<B>(operands(values).map(Unwrap::int))
}

/// A feed may be wider or narrower than the device's integers, which constants have.
fn alike<B: Backend>(pair: [IntTensor<B>; 2]) -> [IntTensor<B>; 2] {
    let widest = core::cmp::max_by_key(pair[0].dtype(), pair[1].dtype(), |dtype| (dtype.size(), dtype.is_uint()));
    pair.map(|x| cast::<B>(x, widest))
}

fn cast<B: Backend>(x: IntTensor<B>, dtype: DType) -> IntTensor<B> {
    if x.dtype() == dtype { x } else { B::int_cast(x, dtype.into()) }
}
