//! Arithmetic, elementary functions, masking and activations.

use super::prelude::*;
use crate::backend::moved;

macro_rules! elementwise_methods {
    (FloatTensorOps) => {
        methods! {
            quick:
            fn float_add(a, b) => a + b;
            fn float_sub(a, b) => a - b;
            fn float_mul(a, b) => Self::product(a, b), a * b;
            fn float_neg(x) => -x;
            fn float_add_scalar(x; c: Scalar) => x + c.elem::<f64>();
            fn float_sub_scalar(x; c: Scalar) => x - c.elem::<f64>();
        }
        methods! {
            fn float_div(a: Float, b: Float) => a / b;
            fn float_remainder(a: Float, b: Float) => Remainder.of([a, b]);
            fn float_powf(a: Float, b: Float) => a.pow(b);
            fn float_powi(a: Float, b: Int) => PowInt.of([a, b]);
            fn float_atan2(a: Float, b: Float) => Atan2.of([a, b]);

            fn float_mul_scalar(x: Float, c: Scalar) => x * c.elem::<f64>();
            fn float_div_scalar(x: Float, c: Scalar) => x / c.elem::<f64>();
            fn float_remainder_scalar(x: Float, c: Scalar) => RemainderScalar(c.elem()).of([x]);
            fn float_powf_scalar(x: Float, c: Scalar) => x.pow_scalar(c.elem());
            fn float_powf_scalar_impl(x: Float, c: Scalar) => x.pow_scalar(c.elem());
            fn float_powi_scalar(x: Float, c: Scalar) => x.pow_scalar(c.elem());
            fn float_powi_scalar_impl(x: Float, c: Scalar) => x.pow_scalar(c.elem());

            fn float_recip(x: Float) => Recip.of([x]);
            fn float_sqrt(x: Float) => Sqrt.of([x]);
            fn float_exp(x: Float) => Exp.of([x]);
            fn float_log(x: Float) => Log.of([x]);
            fn float_log1p(x: Float) => Log1p.of([x]);
            fn float_erf(x: Float) => Erf.of([x]);
            fn float_sin(x: Float) => Sin.of([x]);
            fn float_cos(x: Float) => Cos.of([x]);
            fn float_tan(x: Float) => Tan.of([x]);
            fn float_sinh(x: Float) => Sinh.of([x]);
            fn float_cosh(x: Float) => Cosh.of([x]);
            fn float_tanh(x: Float) => Tanh.of([x]);
            fn float_asin(x: Float) => Asin.of([x]);
            fn float_acos(x: Float) => Acos.of([x]);
            fn float_atan(x: Float) => Atan.of([x]);
            fn float_asinh(x: Float) => Asinh.of([x]);
            fn float_acosh(x: Float) => Acosh.of([x]);
            fn float_atanh(x: Float) => Atanh.of([x]);
            fn float_abs(x: Float) => Abs.of([x]);
            fn float_sign(x: Float) => Sign.of([x]);
            fn float_round(x: Float) => Round.of([x]);
            fn float_floor(x: Float) => Floor.of([x]);
            fn float_ceil(x: Float) => Ceil.of([x]);
            fn float_trunc(x: Float) => Trunc.of([x]);

            fn float_clamp(x: Float, min: Scalar, max: Scalar) => x.clamp(min.elem(), max.elem());
            fn float_clamp_min(x: Float, min: Scalar) => x.clamp_min(min.elem());
            fn float_clamp_max(x: Float, max: Scalar) => Clamp { min: None, max: Some(max.elem()) }.of([x]);
            fn float_mask_fill(x: Float, mask: Mask, value: Scalar) => x.fill(mask, value.elem());
            fn float_mask_where(x: Float, mask: Mask, other: Float) => x.replace_where(mask, other);
            fn float_cast(x: Float, dtype: FloatDType) => Cast(convert::our_dtype(dtype.into())).of([x]);
        }
    };
    (IntTensorOps) => {
        methods! {
            fn int_add(a: Int, b: Int) -> Int => a + b;
            fn int_sub(a: Int, b: Int) -> Int => a - b;
            fn int_mul(a: Int, b: Int) -> Int => a * b;
            fn int_div(a: Int, b: Int) -> Int => a / b;
            fn int_remainder(a: Int, b: Int) -> Int => Remainder.of([a, b]);
            fn int_powi(a: Int, b: Int) -> Int => PowInt.of([a, b]);
            fn int_neg(x: Int) -> Int => -x;
            fn int_square(x: Int) -> Int => x.clone() * x;
            fn int_abs(x: Int) -> Int => x.abs();
            fn int_sign(x: Int) -> Int => x.sign();
            fn int_mask_where(x: Int, mask: Mask, other: Int) -> Int => x.replace_where(mask, other);
        }
    };
    (BoolTensorOps) => {
        methods! {
            fn bool_mask_fill(x: Mask, mask: Mask, value: Scalar) -> Mask => x.fill(mask, value.elem::<bool>().into());
            fn bool_mask_where(x: Mask, mask: Mask, other: Mask) -> Mask => x.replace_where(mask, other);
        }
    };
    (ActivationOps) => {
        methods! {
            fn relu(x: Float) => Relu.of([x]);
            fn relu_backward(y: Float, grad: Float) => ReluGrad.of([y, grad]);
            fn leaky_relu(x: Float, slope: Scalar) => LeakyRelu { slope: slope.elem() }.of([x]);
            fn prelu(x: Float, slope: Float) => Prelu.of([x, slope]);
            fn gelu(x: Float) => Gelu.of([x]);
            fn gelu_backward(x: Float, grad: Float) => GeluGrad.of([x, grad]);
            fn sigmoid(x: Float) => Sigmoid.of([x]);
            fn sigmoid_backward(y: Float, grad: Float) => SigmoidGrad.of([y, grad]);
            fn hard_sigmoid(x: Float, alpha: Scalar, beta: Scalar) =>
                HardSigmoid { alpha: alpha.elem(), beta: beta.elem() }.of([x]);
            fn log_sigmoid(x: Float) => LogSigmoid.of([x]);
            fn log_sigmoid_backward(x: Float, grad: Float) => LogSigmoidGrad.of([x, grad]);
        }
    };
    ($other:ident) => {};
}

kernels! {
    by_kind:
    Add => |_, a, b| [float: float_add, int: int_add](a, b);
    Sub => |_, a, b| [float: float_sub, int: int_sub](a, b);
    Mul => |_, a, b| [float: float_mul, int: int_mul](a, b);
    Div => |_, a, b| [float: float_div, int: int_div](a, b);
    Remainder => |_, a, b| [float: float_remainder, int: int_remainder](a, b);
    Neg => |_, x| [float: float_neg, int: int_neg](x);
    Abs => |_, x| [float: float_abs, int: int_abs](x);
    Sign => |_, x| [float: float_sign, int: int_sign](x);
    MaskWhere => |_, x, mask: mask, other|
        [float: float_mask_where, int: int_mask_where, mask: bool_mask_where](x, mask, other);
}

kernels! {
    Pow => |_, a, b| B::float_powf(a, b);
    Atan2 => |_, a, b| B::float_atan2(a, b);
    AddScalar => |op, x| B::float_add_scalar(x, op.0.into());
    SubScalar => |op, x| B::float_sub_scalar(x, op.0.into());
    DivScalar => |op, x| B::float_div_scalar(x, op.0.into());
    RemainderScalar => |op, x| B::float_remainder_scalar(x, op.0.into());
    PowScalar => |op, x| B::float_powf_scalar(x, op.0.into());

    Recip => |_, x| B::float_recip(x);
    Sqrt => |_, x| B::float_sqrt(x);
    Exp => |_, x| B::float_exp(x);
    Log => |_, x| B::float_log(x);
    Log1p => |_, x| B::float_log1p(x);
    Erf => |_, x| B::float_erf(x);
    Sin => |_, x| B::float_sin(x);
    Cos => |_, x| B::float_cos(x);
    Tan => |_, x| B::float_tan(x);
    Sinh => |_, x| B::float_sinh(x);
    Cosh => |_, x| B::float_cosh(x);
    Tanh => |_, x| B::float_tanh(x);
    Asin => |_, x| B::float_asin(x);
    Acos => |_, x| B::float_acos(x);
    Atan => |_, x| B::float_atan(x);
    Asinh => |_, x| B::float_asinh(x);
    Acosh => |_, x| B::float_acosh(x);
    Atanh => |_, x| B::float_atanh(x);
    Round => |_, x| B::float_round(x);
    Floor => |_, x| B::float_floor(x);
    Ceil => |_, x| B::float_ceil(x);
    Trunc => |_, x| B::float_trunc(x);

    Clamp => |op, x| match [op.min, op.max].map(|limit| limit.map(Scalar::from)) {
        [Some(min), Some(max)] => B::float_clamp(x, min, max),
        [Some(min), None] => B::float_clamp_min(x, min),
        [None, Some(max)] => B::float_clamp_max(x, max),
        [None, None] => x,
    };
    Cast => |op, x| B::float_cast(x, convert::float_dtype(op.0));
    ToDevice => |op, x| moved(x, op.to.downcast_ref().expect("a device of this backend"), B::float_to_device);

    Relu => |_, x| B::relu(x);
    ReluGrad => |_, y, delta| B::relu_backward(y, delta);
    LeakyRelu => |op, x| B::leaky_relu(x, op.slope.into());
    Prelu => |_, x, slope| B::prelu(x, slope);
    Gelu => |_, x| B::gelu(x);
    GeluGrad => |_, x, delta| B::gelu_backward(x, delta);
    Sigmoid => |_, x| B::sigmoid(x);
    SigmoidGrad => |_, y, delta| B::sigmoid_backward(y, delta);
    HardSigmoid => |op, x| B::hard_sigmoid(x, op.alpha.into(), op.beta.into());
    LogSigmoid => |_, x| B::log_sigmoid(x);
    LogSigmoidGrad => |_, x, delta| B::log_sigmoid_backward(x, delta);
}

kernels! {
    values:
    MulScalar => |op, [x]| [match x.0 {
        Value::Int(x) => Value::int(B::int_mul_scalar(*x, Scalar::Int(op.0 as i64))),
        _ => Value::float(B::float_mul_scalar(x.float(), op.0.into())),
    }];
    MaskFill => |op, [x, mask]| [match x.0 {
        Value::Int(x) => Value::int(B::int_mask_fill(*x, mask.mask(), Scalar::Int(op.0 as i64))),
        _ => Value::float(B::float_mask_fill(x.float(), mask.mask(), op.0.into())),
    }];
    Silu => |_, [x, gate]| [Silu::formula(x, gate)];
    Alias => |_, x| x;
    StraightThrough => |_, [value, _]| [value];
    PowInt => |op, [base, exponent]| match base.0 {
        Value::Int(base) => [Value::int(B::int_powi(*base, exponent.int()))],
        // Burn's record refuses operands of two types.
        _ => written_or::<B, _>(op, [base, exponent], |[a, b]| [Value::float(B::float_powi(a.float(), b.int()))]),
    };
    Custom => |op, args| op.forward(args);
}
