//! Casts: the gradient comes back in the dtype that the input had.

use backburn_testkit::check_op;
use backburn_testkit::prelude::*;
use burn_backend::FloatDType::{BF16, F16, F32, F64};

#[test]
fn a_cast_to_f64_is_differentiable() {
    check_op!(B::float_cast(x, F64), x = signed([2, 3])).gradient_of_sum_is([1.0; 6]);
}

#[test]
fn a_cast_to_f32_is_differentiable() {
    check_op!(B::float_cast(x, F32), x = signed([2, 3])).rounds_to_f32().gradient_of_sum_is([1.0; 6]);
}

#[test]
fn a_cast_to_half_precision_passes_the_gradient_through_its_steps() {
    for dtype in [F16, BF16] {
        check_op!(B::float_cast(x, dtype), x = signed([2, 3]))
            .not_smooth()
            .gradient_of_sum_is([1.0; 6])
            .missing_on(Inner::NdArray, "it has no half precision");
    }
}

#[test]
fn a_stretch_in_another_precision_is_differentiable() {
    check_op!(B::float_cast(B::float_exp(B::float_cast(x, F32)), F64), x = signed([2, 3])).rounds_to_f32();
}
