//! The faults of plain burn-wgpu that backburn works around. As in `faults::inner`, each test asserts the *wrong*
//! behaviour. The race in `scatter_nd` has no test, since nothing makes it happen for certain.

use super::Unfused as Wgpu;
use crate::faults::inner::{gelu_slope_at_two, ones, overhanging_average_gradient, stretch_backward, wrapped};
use crate::support::{assert_close, assert_says, constant, filled, ints, panic_of, values};
use burn::tensor::IndexingUpdateOp;
use burn::tensor::ops::{ConvOptions, InterpolateMode, ModuleOps};

#[test]
fn wgpu_still_differentiates_the_approximation_of_gelu() {
    assert_close(gelu_slope_at_two::<Wgpu>(), &[1.086_099]);
}

#[test]
fn wgpu_still_counts_the_overhang_in_the_gradient_of_an_average() {
    assert_close(overhanging_average_gradient::<Wgpu>(), &[0.5, 0.5, 0.5]);
}

#[test]
fn wgpu_still_has_a_backward_for_nearest_interpolation_alone() {
    stretch_backward::<Wgpu>(InterpolateMode::Nearest);
    for mode in [InterpolateMode::Bilinear, InterpolateMode::Bicubic, InterpolateMode::Lanczos3] {
        assert_says(panic_of(|| stretch_backward::<Wgpu>(mode)), &["backward is not supported"]);
    }
}

#[test]
fn wgpu_still_gives_no_input_gradient_when_the_stride_exceeds_the_kernel() {
    let [x, weight, grad] = [4, 1, 2].map(|side| ones::<Wgpu, 4>([1, 1, side, side]));
    let got = <Wgpu>::conv2d_x_backward(x, weight, grad, ConvOptions::new([2, 2], [0, 0], [1, 1], 1));
    // Four entries should be 1.
    assert_close(wrapped::<Wgpu, 4>(got), &[0.0; 16]);
}

#[test]
fn wgpu_still_forgets_a_transpose_when_it_splits_a_view_with_an_axis_of_length_one() {
    let view = constant::<Wgpu, 3>([[[1.0], [2.0]], [[3.0], [4.0]]]).swap_dims(0, 1);
    // The right answer is `[1, 3, 2, 4]`.
    assert_close(view.reshape([2, 2, 1, 1]), &[1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn wgpu_still_misreads_the_values_that_it_scatters_by_indices_of_rank_three() {
    let (places, updates) = (ints::<Wgpu, 3>([[[0], [1]], [[2], [3]]]), constant::<Wgpu, 2>([[1.0, 2.0], [3.0, 4.0]]));
    let got = filled::<Wgpu, 1>([4], 0.0).scatter_nd(places, updates.transpose(), IndexingUpdateOp::Add);
    // The right answer is `[1, 3, 2, 4]`.
    assert_close(got, &[1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn wgpu_still_gives_nan_for_an_odd_negative_power_of_a_negative_base() {
    // The right answer is -0.125.
    assert!(values(constant::<Wgpu, 1>([-2.0]).powf(constant([-3.0])))[0].is_nan());
}

#[test]
fn wgpu_still_loses_a_tensor_that_moves_to_another_device() {
    panic_of(|| values(constant::<Wgpu, 1>([1.0]).to_device(&burn_wgpu::WgpuDevice::Cpu)));
}
