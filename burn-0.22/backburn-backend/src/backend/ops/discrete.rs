//! Comparisons, logic, and conversions between kinds. A mask has the boolean type of its device, which is the one that
//! Burn's `Tensor` asks for.

use backburn_core::scope;

use super::prelude::*;

macro_rules! discrete_methods {
    (FloatTensorOps) => {
        methods! {
            fn float_equal(a: Float, b: Float, _dtype: BoolDType) -> Mask => Relate(Relation::Equal).of([a, b]);
            fn float_lower(a: Float, b: Float, _dtype: BoolDType) -> Mask => Relate(Relation::Below).of([a, b]);
            fn float_lower_equal(a: Float, b: Float, _dtype: BoolDType) -> Mask => Relate(Relation::AtMost).of([a, b]);
            fn float_greater(a: Float, b: Float, _dtype: BoolDType) -> Mask => Relate(Relation::Above).of([a, b]);
            fn float_greater_equal(a: Float, b: Float, _dtype: BoolDType) -> Mask =>
                Relate(Relation::AtLeast).of([a, b]);
            fn float_not_equal(a: Float, b: Float, _dtype: BoolDType) -> Mask => a.differs_from(b);
            fn float_equal_elem(x: Float, c: Scalar, _dtype: BoolDType) -> Mask => x.equals(c.elem());
            fn float_lower_elem(x: Float, c: Scalar, _dtype: BoolDType) -> Mask => x.below(c.elem());
            fn float_lower_equal_elem(x: Float, c: Scalar, _dtype: BoolDType) -> Mask => x.at_most(c.elem());
            fn float_greater_elem(x: Float, c: Scalar, _dtype: BoolDType) -> Mask => x.above(c.elem());
            fn float_greater_equal_elem(x: Float, c: Scalar, _dtype: BoolDType) -> Mask => x.at_least(c.elem());
        }
    };
    (IntTensorOps) => {
        methods! {
            fn int_equal(a: Int, b: Int, _dtype: BoolDType) -> Mask => Relate(Relation::Equal).of([a, b]);
            fn int_lower(a: Int, b: Int, _dtype: BoolDType) -> Mask => Relate(Relation::Below).of([a, b]);
            fn int_lower_equal(a: Int, b: Int, _dtype: BoolDType) -> Mask => Relate(Relation::AtMost).of([a, b]);
            fn int_greater(a: Int, b: Int, _dtype: BoolDType) -> Mask => Relate(Relation::Above).of([a, b]);
            fn int_greater_equal(a: Int, b: Int, _dtype: BoolDType) -> Mask => Relate(Relation::AtLeast).of([a, b]);
            fn int_not_equal(a: Int, b: Int, _dtype: BoolDType) -> Mask => a.differs_from(b);
            fn bitwise_not(x: Int) -> Int => !x;
            fn bitwise_and(a: Int, b: Int) -> Int => Bitwise(Bits::And).of([a, b]);
            fn bitwise_or(a: Int, b: Int) -> Int => Bitwise(Bits::Or).of([a, b]);
            fn bitwise_xor(a: Int, b: Int) -> Int => Bitwise(Bits::Xor).of([a, b]);
            fn bitwise_left_shift(a: Int, b: Int) -> Int => Bitwise(Bits::ShiftLeft).of([a, b]);
            fn bitwise_right_shift(a: Int, b: Int) -> Int => Bitwise(Bits::ShiftRight).of([a, b]);
        }
    };
    (BoolTensorOps) => {
        methods! {
            fn bool_not(x: Mask) -> Mask => !x;
            fn bool_and(a: Mask, b: Mask) -> Mask => Bitwise(Bits::And).of([a, b]);
            fn bool_or(a: Mask, b: Mask) -> Mask => Bitwise(Bits::Or).of([a, b]);
            fn bool_xor(a: Mask, b: Mask) -> Mask => Bitwise(Bits::Xor).of([a, b]);
            fn bool_not_equal(a: Mask, b: Mask) -> Mask => Bitwise(Bits::Xor).of([a, b]);
            fn bool_equal(a: Mask, b: Mask) -> Mask => !Bitwise(Bits::Xor).of([a, b]);
            fn bool_equal_elem(x: Mask, c: Scalar) -> Mask => if c.elem() { x } else { !x };
            fn bool_not_equal_elem(x: Mask, c: Scalar) -> Mask => if c.elem() { !x } else { x };
        }
    };
    ($other:ident) => {};
}

/// The mask from the one of two methods that takes the kind of `a` and `b`.
macro_rules! compare {
    ($a:ident, $b:ident, $floats:ident, $ints:ident) => {{
        let dtype = convert::bool_dtype::<B>(&$a.device());
        [Value::mask(match $a.0 {
            Value::Int(a) => B::$ints(*a, $b.int(), dtype),
            _ => B::$floats($a.float(), $b.float(), dtype),
        })]
    }};
}

kernels! {
    ToFloat => |op, x: int| B::int_into_float(x, convert::float_dtype(op.0));
    Dequantize => |op, x: quantized| B::dequantize(x, convert::float_dtype(op.0));
    ToIndex as int => |_, x| {
        let dtype = convert::int_dtype::<B>(&x.device());
        B::float_into_int(x, dtype)
    };
    Compare as mask => |&Compare(relation, c), x| {
        let dtype = convert::bool_dtype::<B>(&x.device());
        match relation {
            Relation::Equal => B::float_equal_elem(x, c.into(), dtype),
            Relation::Below => B::float_lower_elem(x, c.into(), dtype),
            Relation::AtMost => B::float_lower_equal_elem(x, c.into(), dtype),
            Relation::Above => B::float_greater_elem(x, c.into(), dtype),
            Relation::AtLeast => B::float_greater_equal_elem(x, c.into(), dtype),
        }
    };
}

kernels! {
    by_kind:
    Not => |_, x| [int: bitwise_not, mask: bool_not](x);
}

kernels! {
    values:
    Relate => |op, [a, b]| match op.0 {
        Relation::Equal => compare!(a, b, float_equal, int_equal),
        Relation::Below => compare!(a, b, float_lower, int_lower),
        Relation::AtMost => compare!(a, b, float_lower_equal, int_lower_equal),
        Relation::Above => compare!(a, b, float_greater, int_greater),
        Relation::AtLeast => compare!(a, b, float_greater_equal, int_greater_equal),
    };
    NotEqual => |_, [a, b]| compare!(a, b, float_not_equal, int_not_equal);
    Bitwise => |op, [a, b]| [match (op.0, &a.0) {
        (Bits::And, Value::Mask(_)) => Value::mask(B::bool_and(a.mask(), b.mask())),
        (Bits::Or, Value::Mask(_)) => Value::mask(B::bool_or(a.mask(), b.mask())),
        (Bits::Xor, Value::Mask(_)) => Value::mask(B::bool_xor(a.mask(), b.mask())),
        (Bits::And, _) => Value::int(B::bitwise_and(a.int(), b.int())),
        (Bits::Or, _) => Value::int(B::bitwise_or(a.int(), b.int())),
        (Bits::Xor, _) => Value::int(B::bitwise_xor(a.int(), b.int())),
        (Bits::ShiftLeft, _) => Value::int(B::bitwise_left_shift(a.int(), b.int())),
        (Bits::ShiftRight, _) => Value::int(B::bitwise_right_shift(a.int(), b.int())),
    }];
    ToInts => |op, [x]| {
        let dtype = convert::dtype::<B>(op.dtype(), &x.device());
        [Value::int(match x.0 {
            Value::Int(x) if x.dtype() == dtype => *x,
            Value::Int(x) => B::int_cast(*x, dtype.into()),
            _ => B::bool_into_int(x.mask(), dtype.into()),
        })]
    };
    StopGradient => |op, args| written_or::<B, _>(op, args, |[x]| {
        [Value::float(scope::pausing(|| B::float_set_require_grad(B::float_detach(x.float()), false)))]
    });
    CustomRule => |op, args| written_or::<B, _>(op, args, |mut args| [args.swap_remove(0)]);
}
