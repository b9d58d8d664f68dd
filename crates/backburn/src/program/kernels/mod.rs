//! Lowers the instructions that only programs have. Ops on floats go to the same kernels as in eager mode.

mod ints;
mod masks;
mod sources;

use alloc::vec::Vec;

use backburn_core::ops::Relation;
use backburn_core::ops::machine::Signature;
use backburn_core::program::{Instruction, Relate};
use backburn_core::scope;
use burn_backend::tensor::BoolTensor;
use burn_backend::{Backend, DeviceSettings, get_device_settings};
pub(super) use sources::literal_of;
#[cfg(feature = "std")]
pub(super) use {
    ints::INT_TYPES,
    sources::{data_of, literal},
};

use super::groups::Any;
use crate::kernels::{Unwrap, Value, compare, convert};

/// It has the integers and masks of `B`, and the cures for their kernels.
type Cured<B> = crate::Autodiff<B>;

/// Replaces the operands of `instruction` by its results. The program has checked their number, kinds and shapes.
pub(super) fn execute<B: Backend>(instruction: &Instruction, values: &mut Vec<Any<B>>, device: &B::Device) {
    let settings = || get_device_settings::<B>(device);
    let Some(first) = values.first() else { return values.push(sources::make::<B>(instruction, device)) };
    match (&first.0, instruction) {
        (Value::Mask(_), _) => masks::execute(instruction, values, settings()),
        (Value::Int(_), _) => ints::execute(instruction, values, settings()),
        (_, Instruction::Op(op)) => op.run_in_place(values),
        (_, Instruction::SigmoidGrad(op)) => op.apply_in_place(values),
        (_, Instruction::LogSigmoidGrad(op)) => op.apply_in_place(values),
        (_, Instruction::DeformConvGrad(op)) => op.apply_in_place(values),
        (_, Instruction::CtcLossGrad(op)) => op.apply_in_place(values),
        (_, Instruction::ToIndex(op)) => op.apply_in_place(values),
        (_, Instruction::Dequantize(op)) => op.apply_in_place(values),
        (_, Instruction::Compare(op)) => op.apply_in_place(values),
        (_, Instruction::NotEqual(op)) => {
            broadcast(values);
            op.apply_in_place(values);
        }
        (_, Instruction::Relate(op)) => {
            broadcast(values);
            let mask = relate::<B>(op, operands(values), settings());
            values.push(Value::mask(mask));
        }
        (_, Instruction::StopGradient(_)) => {
            let [x] = operands(values).map(Unwrap::float);
            values.push(Value::float(scope::pausing(|| B::float_set_require_grad(B::float_detach(x), false))));
        }
        #[cfg(feature = "std")]
        (_, Instruction::CustomRule(rule)) if crate::kernels::is_traced::<B>() => {
            let mut floats: Vec<_> = values.drain(..).map(Unwrap::float).collect();
            values.push(Value::float(super::with_custom_rule::<B>(floats.remove(0), &floats, rule.0)));
        }
        (_, Instruction::CustomRule(_)) => values.truncate(1),
        _ => unreachable!("`{}` takes no floats", instruction.name()),
    }
}

fn relate<B: Backend>(Relate(relation): &Relate, [a, b]: [Any<B>; 2], settings: DeviceSettings) -> BoolTensor<B> {
    let kernel = match relation {
        Relation::Equal => compare::equal::<B>,
        Relation::Below => B::float_lower,
        Relation::AtMost => B::float_lower_equal,
        Relation::Above => B::float_greater,
        Relation::AtLeast => B::float_greater_equal,
    };
    kernel(a.float(), b.float(), settings.bool_dtype)
}

fn operands<B: Backend, const N: usize>(values: &mut Vec<Any<B>>) -> [Any<B>; N] {
    let mut values = values.drain(..);
    core::array::from_fn(|_| values.next().expect("one value for each operand"))
}

/// Expands all operands to one shape. Few kernels for comparisons, integers and masks do so on every backend.
fn broadcast<B: Backend>(values: &mut Vec<Any<B>>) {
    let shapes = values.iter().map(Any::shape);
    let shape =
        shapes.reduce(|all, shape| all.broadcast(&shape).expect("the shapes were checked")).expect("an operand");
    let expanded = values.drain(..).map(|value| match value.0 {
        _ if value.shape() == shape => value,
        Value::Int(ints) => Value::int(B::int_expand(*ints, convert::shape(&shape))),
        Value::Mask(mask) => Value::mask(B::bool_expand(*mask, convert::shape(&shape))),
        _ => value.expand(&shape),
    });
    *values = expanded.collect();
}
