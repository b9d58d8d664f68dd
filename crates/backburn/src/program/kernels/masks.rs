//! Instructions on masks. The rarer ones go by way of integers.

use alloc::vec::Vec;

use backburn_core::ops::Op;
use backburn_core::program::{Bits, Bitwise, Instruction};
use burn_backend::ops::BoolTensorOps;
use burn_backend::{Backend, DeviceSettings};

use super::{Cured, broadcast, ints, operands};
use crate::kernels::{Unwrap, Value, convert};
use crate::program::groups::Any;

pub(super) fn execute<B: Backend>(instruction: &Instruction, values: &mut Vec<Any<B>>, settings: DeviceSettings) {
    let counted = |mask: Any<B>| Value::int(B::bool_into_int(mask.mask(), settings.int_dtype));
    let mut only = || values.pop().expect("an operand").mask();
    let mask = match instruction {
        Instruction::Not(_) => B::bool_not(only()),
        Instruction::Op(Op::Alias(_)) => only(),
        Instruction::Op(Op::Reshape(op)) => Cured::<B>::bool_reshape(only(), convert::shape(&op.0)),
        Instruction::Op(Op::Expand(op)) => B::bool_expand(only(), convert::shape(&op.0)),
        Instruction::Op(Op::SwapDims(op)) => Cured::<B>::bool_swap_dims(only(), op.0, op.1),
        Instruction::Op(Op::Permute(op)) => Cured::<B>::bool_permute(only(), &op.0),
        Instruction::Op(Op::Slice(op)) => B::bool_slice(only(), &convert::slices(&op.0)),
        Instruction::Op(Op::Cat(op)) => B::bool_cat(values.drain(..).map(Unwrap::mask).collect(), op.dim),
        Instruction::Op(op) => {
            let condition = op.is_elementwise().then_some(1);
            let operand = |(place, value): (usize, Any<B>)| match value.0 {
                Value::Mask(_) if Some(place) != condition => counted(value),
                _ => value,
            };
            *values = values.drain(..).enumerate().map(operand).collect();
            ints::run(op, values);
            let [counts] = operands(values);
            B::int_not_equal_elem(counts.int(), 0.into(), settings.bool_dtype)
        }
        Instruction::Bitwise(Bitwise(bits)) => {
            broadcast(values);
            let [a, b] = operands(values).map(Unwrap::mask);
            match bits {
                Bits::And => B::bool_and(a, b),
                Bits::Or => B::bool_or(a, b),
                _ => B::bool_xor(a, b),
            }
        }
        Instruction::ToInts(_) => {
            *values = values.drain(..).map(counted).collect();
            return ints::execute(instruction, values, settings);
        }
        _ => unreachable!("`{}` takes no masks", instruction.name()),
    };
    values.push(Value::mask(mask));
}
