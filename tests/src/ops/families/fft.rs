//! The real Fourier transform and its inverse. burn-flex computes the inverse in `f32` whatever the dtype, and each
//! is the other's gradient. CubeCL has neither in `f16`.

use backburn_testkit::prelude::*;

use super::check_op;

const NO_FFT: &str = "it has no Fourier transforms";

#[test]
fn rfft_is_differentiable_along_every_axis() {
    for dim in 0..3 {
        check_op!(joined::<B>(<[_; 2]>::from(B::rfft(x, dim, None)).into()), x = signed([2, 4, 8]))
            .rounds_to_f32()
            .without_f16_on_gpu()
            .missing_on(Inner::NdArray, NO_FFT);
    }
}

#[test]
fn either_part_of_a_spectrum_is_differentiable_alone() {
    check_op!(B::rfft(x, 1, None).0, x = signed([2, 8]))
        .rounds_to_f32()
        .without_f16_on_gpu()
        .missing_on(Inner::NdArray, NO_FFT);
    check_op!(B::rfft(x, 1, None).1, x = signed([2, 8]))
        .rounds_to_f32()
        .without_f16_on_gpu()
        .missing_on(Inner::NdArray, NO_FFT);
}

#[test]
fn rfft_cuts_or_pads_the_signal_to_n() {
    for n in [2, 4, 8, 16] {
        check_op!(joined::<B>(<[_; 2]>::from(B::rfft(x, 1, Some(n))).into()), x = signed([2, 6]))
            .rounds_to_f32()
            .without_f16_on_gpu()
            .missing_on(Inner::NdArray, NO_FFT);
    }
}

#[test]
fn irfft_is_differentiable_along_every_axis() {
    for dim in 0..3 {
        check_op!(B::irfft(re, im, dim, None), re = signed([2, 3, 5]), im = signed([2, 3, 5]))
            .rounds_to_f32()
            .without_f16_on_gpu()
            .missing_on(Inner::NdArray, NO_FFT);
    }
}

#[test]
fn irfft_cuts_or_pads_the_spectrum_to_n() {
    for n in [2, 4, 8, 16] {
        check_op!(B::irfft(re, im, 1, Some(n)), re = signed([2, 5]), im = signed([2, 5]))
            .rounds_to_f32()
            .without_f16_on_gpu()
            .missing_on(Inner::NdArray, NO_FFT);
    }
}

#[test]
fn a_round_trip_has_the_gradient_of_the_identity() {
    check_op!(
        {
            let (re, im) = B::rfft(x, 0, None);
            B::irfft(re, im, 0, None)
        },
        x = signed([8])
    )
    .rounds_to_f32()
    .without_f16_on_gpu()
    .gradient_of_sum_is([1.0; 8])
    .missing_on(Inner::NdArray, NO_FFT);
}
