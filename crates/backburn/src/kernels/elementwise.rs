//! Kernels that work element by element.

use core::ops::RangeInclusive;

use backburn_core::scope;
use burn_backend::{DType, FloatDType, Scalar};

use super::prelude::*;
use super::transfer::float_to_device;
use super::{blocks, is_traced, strided};

kernels! {
    elementwise:
    Remainder => |_, a, b| B::float_remainder(a, b);
    Pow => |_, a, b| B::float_powf(a, b);
    PowInt => |_, a, b: int| B::float_powi(a, b);
    Atan2 => |_, a, b| B::float_atan2(a, b);
    AddScalar => |op, x| with_scalar::<B>(x, op.0, B::float_add_scalar);
    SubScalar => |op, x| with_scalar::<B>(x, op.0, B::float_sub_scalar);
    RemainderScalar => |op, x| B::float_remainder_scalar(x, op.0.into());
    PowScalar => |op, x| B::float_powf_scalar(x, op.0.into());

    Recip => |_, x| B::float_recip(mappable::<B>(x));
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
    Abs => |_, x| B::float_abs(mappable::<B>(x));
    Sign => |_, x| B::float_sign(x);
    Round => |_, x| B::float_round(x);
    Floor => |_, x| B::float_floor(x);
    Ceil => |_, x| B::float_ceil(x);
    Trunc => |_, x| B::float_trunc(x);

    Clamp => |op, x| match [op.min, op.max].map(|limit| limit.map(|limit| convert::saturated(limit, x.dtype()))) {
        [Some(min), Some(max)] => B::float_clamp(x, min, max),
        [Some(min), None] => B::float_clamp_min(x, min),
        [None, Some(max)] => B::float_clamp_max(x, max),
        [None, None] => x,
    };
    MaskFill => |op, x, mask: mask| {
        let (mask, value) = (strided::full_mask::<B>(mask, &x), convert::saturated(op.0, x.dtype()));
        B::float_mask_fill(x, mask, value)
    };
    MaskWhere => |_, x, mask: mask, other| {
        let mask = strided::full_mask::<B>(mask, &x);
        B::float_mask_where(x, mask, other)
    };

    Relu => |_, x| B::relu(x);
    ReluGrad => |_, y, delta| B::relu_backward(y, delta);
    LeakyRelu => |op, x| B::leaky_relu(x, op.slope.into());
    Prelu => |_, x, slope| match Profile::of::<B>().prelu {
        true => B::prelu(x, slope),
        false => Prelu::formula(Value::<B>::float(x), Value::float(slope)).float(),
    };
    Gelu => |_, x| match Profile::of::<B>().exact_gelu {
        true => B::gelu(x),
        false => Gelu::formula(Value::<B>::float(x)).float(),
    };
    GeluGrad => |_, x, delta| match Profile::of::<B>() {
        profile if profile.scalar_erf && blocks::suit_gelu::<B>(&x, &delta) => blocks::gelu_grad::<B>(x, delta),
        profile if profile.exact_gelu_backward => B::gelu_backward(x, delta),
        _ => GeluGrad::formula(Value::<B>::float(x), Value::float(delta)).float(),
    };
    Sigmoid => |_, x| match loses_digits::<B>(&x) {
        true => B::float_recip(mappable::<B>(B::float_add_scalar(B::float_exp(B::float_neg(x)), 1.into()))),
        false => B::sigmoid(x),
    };
    HardSigmoid => |op, x| match loses_digits::<B>(&x) {
        true => (Value::<B>::float(x) * op.alpha + op.beta).clamp(0.0, 1.0).float(),
        false => B::hard_sigmoid(x, op.alpha.into(), op.beta.into()),
    };
    LogSigmoid => |_, x| B::log_sigmoid(x);
}

kernels! {
    Alias => |_, x| x;
    StraightThrough => |_, value, carrier| match Profile::of::<B>().differentiates {
        true => graft::<B>(value, carrier),
        false => value,
    };
    ToDevice => |op, x| float_to_device::<B>(x, op.to.downcast_ref().expect("a device of this backend"));
    SigmoidGrad => |_, y, delta| B::sigmoid_backward(y, delta);
    LogSigmoidGrad => |_, x, delta| B::log_sigmoid_backward(x, delta);
}

#[inline]
fn loses_digits<B: Backend>(x: &FloatTensor<B>) -> bool {
    !Profile::of::<B>().double_sigmoids && x.dtype() == DType::F64
}

pub(super) fn mappable<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    views::dense_unless::<B, Floats>(Profile::of::<B>().maps_views, x)
}

/// Backends round the number to the type of the tensor first. In `f16` that would make 1e5 infinite and 1e-8 zero,
/// though the result may well be in range.
#[inline]
pub(super) fn with_scalar<B: Backend>(
    x: FloatTensor<B>,
    scalar: f64,
    kernel: fn(FloatTensor<B>, Scalar) -> FloatTensor<B>,
) -> FloatTensor<B> {
    const NORMAL_IN_F16: RangeInclusive<f64> = 6.2e-5..=65_504.0;
    if NORMAL_IN_F16.contains(&scalar.abs()) || scalar == 0.0 || x.dtype() != DType::F16 {
        return kernel(x, scalar.into());
    }
    B::float_cast(kernel(B::float_cast(x, FloatDType::F32), scalar.into()), FloatDType::F16)
}

/// `value` with the history of `carrier`, on an inner backend that keeps one: it adds a zero that has that history.
fn graft<B: Backend>(value: FloatTensor<B>, carrier: FloatTensor<B>) -> FloatTensor<B> {
    let constant = |x| scope::pausing(|| B::float_set_require_grad(x, false));
    let zero = B::float_sub(carrier.clone(), constant(carrier));
    let was_infinite = super::compare::is_nan::<B>(zero.clone(), convert::bool_dtype::<B>(&zero));
    B::float_add(constant(value), B::float_mask_fill(zero, was_infinite, 0.0.into()))
}

impl<B: Backend> Runs<Custom> for Eager<B> {
    fn run(op: &Custom, args: Vec<Val<Self>>) -> Vec<Val<Self>> {
        if !is_traced::<B>() {
            return op.forward(args);
        }
        let inputs: Vec<_> = args.iter().cloned().map(Unwrap::float).collect();
        op.forward(args)
            .into_iter()
            .map(|result| Value::float(note_custom_rule::<B>(result.float(), &inputs)))
            .collect()
    }
}
