//! The four operations. They are most of what a backward pass runs, so they alone mind the layout of their operands.

use super::elementwise::with_scalar;
use super::empty;
use super::prelude::*;
use super::spread::Compact;
use super::strided::{self, Binary};

macro_rules! binary {
    ($($op:ty => $kernel:ident, commutes: $commutes:literal;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            #[inline]
            fn run(op: &$op, args: [Val<Self>; 2]) -> [Val<Self>; 1] {
                if let Some(zeros) = empty::mapped(op, &args) {
                    return zeros;
                }
                [match args {
                    [Val(Value::Float(a)), Val(Value::Float(b))] if strided::is_plain::<B>(&a) => {
                        Value::float(B::$kernel(a, b))
                    }
                    [a, b] => with_care(Binary { kernel: B::$kernel, commutes: $commutes }, a, b),
                }]
            }
        }
    )+};
}

binary! {
    Add => float_add, commutes: true;
    Sub => float_sub, commutes: false;
    Mul => float_mul, commutes: true;
    Div => float_div, commutes: false;
}

impl<B: Backend> Runs<Silu> for Eager<B> {
    fn run(_: &Silu, [x, gate]: [Val<Self>; 2]) -> [Val<Self>; 1] {
        let dtype = x.dtype();
        [x * gate.cast(dtype)]
    }
}

#[inline(never)]
fn with_care<B: Backend>(op: Binary<B>, a: Val<Eager<B>>, b: Val<Eager<B>>) -> Val<Eager<B>> {
    let (a, b) = (Compact::of(a), Compact::of(b));
    match a.shape.broadcast(&b.shape) {
        Ok(shape) => Compact { values: op.run([a.values, b.values]), shape }.into_value(),
        // The backend has its own words for this.
        Err(_) => Value::float((op.kernel)(a.values, b.values)),
    }
}

macro_rules! scaling {
    ($($op:ty => |$this:pat_param, $x:ident| $body:expr;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            #[inline]
            fn run(op: &$op, args: [Val<Self>; 1]) -> [Val<Self>; 1] {
                if let Some(zeros) = empty::mapped(op, &args) {
                    return zeros;
                }
                let ($this, [x]) = (op, args);
                let scale = |$x| $body;
                [match x.0 {
                    Value::Float(x) => Value::float(scale(x)),
                    spread => Compact::<B>::of(Val(spread)).map(&scale),
                }]
            }
        }
    )+};
}

scaling! {
    Cast => |op, x| super::blocks::cast::<B>(x, convert::float_dtype(op.0));
    MulScalar => |op, x| with_scalar::<B>(x, op.0, B::float_mul_scalar);
    DivScalar => |op, x| with_scalar::<B>(x, op.0, B::float_div_scalar);
    Neg => |_, x| B::float_neg(x);
}
