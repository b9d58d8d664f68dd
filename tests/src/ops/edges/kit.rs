//! The test kit can fail: each test hands it an op with one flaw.

use backburn::checkpoint::strategy::CheckpointStrategy;
use backburn_testkit::check_op;
use backburn_testkit::prelude::*;
use backburn_testkit::strategy::{Mode, Switched};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, TensorMetadata, read_sync};

/// Cuts every level of differentiation, by a detour through the host.
fn constant<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    B::float_from_data(read_sync(B::float_into_data(x)).unwrap(), &Default::default())
}

#[test]
#[should_panic(expected = "the gradient of `x` is wrong")]
fn a_wrong_gradient_is_caught() {
    check_op!(B::float_mul(B::float_detach(x.clone()), x), x = signed([2, 3]));
}

#[test]
#[should_panic(expected = "the gradient of `x` is wrong")]
fn a_gradient_in_the_wrong_place_is_caught() {
    // The value is x, but the gradient is that of the flip. Their sums agree.
    check_op!(
        {
            let flipped = B::float_flip(x.clone(), &[0]);
            B::float_add(B::float_detach(x), B::float_sub(flipped.clone(), B::float_detach(flipped)))
        },
        x = signed([4])
    );
}

#[test]
#[should_panic(expected = "`y` is tracked but got no gradient")]
fn a_missing_gradient_is_caught() {
    check_op!(B::float_add(x, constant::<B>(y)), x = signed([2]), y = signed([2]));
}

#[test]
#[should_panic(expected = "the gradient of `x` is wrong")]
fn a_wrongly_stated_gradient_is_caught() {
    check_op!(B::float_neg(x), x = [1.0, 2.0]).gradient_of_sum_is([-1.0, 1.0]);
}

#[test]
#[should_panic(expected = "the value differs from the inner backend's")]
fn a_value_that_differs_from_the_inner_one_is_caught() {
    check_op!(B::float_add_scalar(x, u8::from(B::ad_enabled(&Default::default())).into()), x = signed([2]));
}

#[test]
#[should_panic(expected = "recomputation changed the result")]
fn a_result_that_depends_on_the_mode_is_caught() {
    let keeps = || Switched::min_bytes() == Mode::Keep.run(Switched::min_bytes);
    check_op!(if keeps() { x } else { B::float_neg(x) }, x = signed([2]));
}

#[test]
#[should_panic(expected = "the gradient of `x` is wrong")]
fn a_flaw_in_half_precision_alone_is_caught() {
    check_op!(
        B::float_mul(if x.dtype() == DType::BF16 { B::float_detach(x.clone()) } else { x.clone() }, x),
        x = signed([2, 3])
    );
}

#[test]
#[should_panic(expected = "the second derivative by `x` is wrong")]
fn a_flaw_at_second_order_alone_is_caught() {
    // The tangent of x² at a frozen a = x: a(2x - a). It has the value and the slope of x², but no curvature.
    check_op!(
        {
            let a = constant::<B>(x.clone());
            B::float_mul(a.clone(), B::float_sub(B::float_mul_scalar(x, 2.0.into()), a))
        },
        x = signed([2])
    );
}

#[test]
#[should_panic(expected = "has this op after all")]
fn a_stale_excuse_is_caught() {
    check_op!(B::float_neg(x), x = signed([2])).missing_on(Inner::NdArray, "none");
}

#[test]
#[should_panic(expected = "leaves no reference")]
fn a_check_without_a_reference_is_refused() {
    check_op!(B::float_abs(x), x = [0.0]).not_smooth();
}
