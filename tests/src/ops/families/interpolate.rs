//! Resizing an image, and its backward op.

use backburn_testkit::prelude::*;
use burn_backend::ops::InterpolateMode::{self, Bicubic, Bilinear, Lanczos3, Nearest};
use burn_backend::ops::InterpolateOptions;

use super::check_op;

/// Sizes before and after: up, down, one of each, unchanged, to one pixel and from one pixel.
const RESIZES: [([usize; 2], [usize; 2]); 6] =
    [([2, 3], [5, 6]), ([5, 4], [2, 3]), ([2, 5], [3, 2]), ([2, 3], [2, 3]), ([3, 4], [1, 1]), ([1, 1], [2, 3])];

fn check_resizes(mode: InterpolateMode) {
    for ([height, width], size) in RESIZES {
        for align_corners in [false, true] {
            let options = InterpolateOptions::new(mode.clone()).with_align_corners(align_corners);
            check_op!(B::interpolate(x, size, options.clone()), x = signed([2, 2, height, width]));
        }
    }
}

#[test]
fn nearest_interpolation_is_differentiable() {
    check_resizes(Nearest);
}

#[test]
fn bilinear_interpolation_is_differentiable() {
    check_resizes(Bilinear);
}

#[test]
fn bicubic_interpolation_is_differentiable() {
    check_resizes(Bicubic);
}

#[test]
fn lanczos3_interpolation_is_differentiable() {
    check_resizes(Lanczos3);
}

#[test]
fn nearest_interpolate_backward_is_differentiable() {
    let options = InterpolateOptions::new(Nearest);
    for size in [[5, 6], [2, 3]] {
        check_op!(
            B::interpolate_backward(shape_only::<B>(&[1, 2, 3, 4], &grad), grad, size, options.clone()),
            grad = signed([1, 2, size[0], size[1]])
        );
    }
}

#[test]
fn smooth_interpolate_backward_is_differentiable() {
    // No inner backend has it for Lanczos3.
    for (mode, align_corners) in [(Bilinear, false), (Bilinear, true), (Bicubic, false), (Bicubic, true)] {
        let options = InterpolateOptions::new(mode).with_align_corners(align_corners);
        check_op!(
            B::interpolate_backward(shape_only::<B>(&[1, 2, 3, 4], &grad), grad, [5, 3], options.clone()),
            grad = signed([1, 2, 5, 3])
        )
        .missing_on(Inner::NdArray, "it has only the nearest mode")
        .missing_on(Inner::Gpu, "it has only the nearest mode");
    }
}
