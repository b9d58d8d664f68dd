//! Sampling an image at the points of a grid. No inner backend has the bicubic or Lanczos mode.

use backburn_testkit::Input;
use backburn_testkit::prelude::*;
use burn_backend::ops::GridSamplePaddingMode::{Border, Reflection, Zeros};
use burn_backend::ops::{GridSampleOptions, InterpolateMode};

use super::check_op;

/// Points inside a 3 by 4 image, across its edges, and one and two reflections away. With either alignment, none is
/// near a pixel's centre or boundary, where the two modes have their kinks and steps.
fn points() -> Input {
    let inside = [0.12, -0.2, -0.57, 0.25, 0.43, 0.8, -0.13, -0.78];
    let outside = [1.12, 0.2, -0.88, -1.2, 1.58, 1.8, -2.43, 0.24, 3.13, -3.22, 0.57, 2.23];
    given([2, 1, 5, 2], [&inside[..], &outside].concat())
}

fn every_padding_and_alignment(mode: InterpolateMode) -> impl Iterator<Item = GridSampleOptions> {
    let padded =
        [Zeros, Border, Reflection].map(|padding| GridSampleOptions::new(mode.clone()).with_padding_mode(padding));
    padded.into_iter().flat_map(|options| [false, true].map(|align| options.clone().with_align_corners(align)))
}

#[test]
fn bilinear_sampling_is_differentiable_in_image_and_grid() {
    for options in every_padding_and_alignment(InterpolateMode::Bilinear) {
        check_op!(B::float_grid_sample_2d(x, grid, options.clone()), x = signed([2, 2, 3, 4]), grid = points());
    }
}

#[test]
fn bilinear_sampling_takes_an_image_of_one_pixel() {
    for options in every_padding_and_alignment(InterpolateMode::Bilinear) {
        check_op!(B::float_grid_sample_2d(x, grid, options.clone()), x = signed([2, 2, 1, 1]), grid = points());
    }
}

#[test]
fn nearest_sampling_is_differentiable_and_flat_in_the_grid() {
    for options in every_padding_and_alignment(InterpolateMode::Nearest) {
        check_op!(B::float_grid_sample_2d(x, grid, options.clone()), x = signed([2, 2, 3, 4]), grid = points())
            .missing_on(Inner::NdArray, "it has only the bilinear mode")
            .missing_on(Inner::Gpu, "it has only the bilinear mode");
    }
}
