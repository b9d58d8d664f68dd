//! Kernels that work element by element.

use backburn_core::scope;

use super::prelude::*;
use super::transfer::float_to_device;
use super::{blocks, strided};

kernels! {
    Remainder => |_, a, b| B::float_remainder(a, b);
    Pow => |_, a, b| B::float_powf(a, b);
    PowInt => |_, a, b: int| B::float_powi(a, b);
    Atan2 => |_, a, b| B::float_atan2(a, b);
    AddScalar => |op, x| B::float_add_scalar(x, op.0.into());
    SubScalar => |op, x| B::float_sub_scalar(x, op.0.into());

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
    Abs => |_, x| B::float_abs(x);
    Sign => |_, x| B::float_sign(x);
    Round => |_, x| B::float_round(x);
    Floor => |_, x| B::float_floor(x);
    Ceil => |_, x| B::float_ceil(x);
    Trunc => |_, x| B::float_trunc(x);

    Clamp => |op, x| match (op.min, op.max) {
        (Some(min), Some(max)) => B::float_clamp(x, min.into(), max.into()),
        (Some(min), None) => B::float_clamp_min(x, min.into()),
        (None, Some(max)) => B::float_clamp_max(x, max.into()),
        (None, None) => x,
    };
    MaskFill => |op, x, mask: mask| {
        let mask = strided::full_mask::<B>(mask, &x);
        B::float_mask_fill(x, mask, op.0.into())
    };
    MaskWhere => |_, x, mask: mask, other| {
        let mask = strided::full_mask::<B>(mask, &x);
        B::float_mask_where(x, mask, other)
    };
    Cast => |op, x| blocks::cast::<B>(x, convert::float_dtype(op.0));
    Alias => |_, x| x;
    StraightThrough => |_, value, carrier| match Profile::of::<B>().differentiates {
        true => graft::<B>(value, carrier),
        false => value,
    };
    ToDevice => |op, x| float_to_device::<B>(x, op.to.downcast_ref().expect("a device of this backend"));

    Relu => |_, x| B::relu(x);
    ReluGrad => |_, y, delta| B::relu_backward(y, delta);
    LeakyRelu => |op, x| B::leaky_relu(x, op.slope.into());
    Prelu => |_, x, slope| B::prelu(x, slope);
    Gelu => |_, x| B::gelu(x);
    GeluGrad => |_, x, delta| match Profile::of::<B>() {
        profile if profile.scalar_erf && blocks::suit_gelu::<B>(&x, &delta) => blocks::gelu_grad::<B>(x, delta),
        profile if profile.exact_gelu_backward => B::gelu_backward(x, delta),
        _ => GeluGrad::formula(Value::<B>::float(x), Value::float(delta)).float(),
    };
    Sigmoid => |_, x| B::sigmoid(x);
    SigmoidGrad => |_, y, delta| B::sigmoid_backward(y, delta);
    HardSigmoid => |op, x| B::hard_sigmoid(x, op.alpha.into(), op.beta.into());
    LogSigmoid => |_, x| B::log_sigmoid(x);
    LogSigmoidGrad => |_, x, delta| B::log_sigmoid_backward(x, delta);
}

/// `value` with the history of `carrier`, on an inner backend that keeps one: it adds a zero that has that history.
fn graft<B: Backend>(value: FloatTensor<B>, carrier: FloatTensor<B>) -> FloatTensor<B> {
    let constant = |x| scope::pausing(|| B::float_set_require_grad(x, false));
    let zero = B::float_sub(carrier.clone(), constant(carrier));
    let was_infinite = B::float_is_nan(zero.clone(), convert::bool_dtype::<B>(&zero));
    B::float_add(constant(value), B::float_mask_fill(zero, was_infinite, 0.0.into()))
}

impl<B: Backend> Runs<Custom> for Eager<B> {
    fn run(op: &Custom, args: Vec<Val<Self>>) -> Vec<Val<Self>> {
        op.forward(args)
    }
}
