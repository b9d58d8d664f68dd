//! The faults of the plain backends that backburn works around. No decorator is involved.
//!
//! Each test asserts the *wrong* behaviour. When one fails, the backend has been mended, and the workaround can go
//! together with the test.

use crate::support::{assert_close, assert_says, constant, filled, ints, mask, panic_of};
use burn::tensor::backend::Backend;
use burn::tensor::ops::{ConvOptions, DeformConvOptions, FloatTensor, InterpolateMode, InterpolateOptions, ModuleOps};
use burn::tensor::{IndexingUpdateOp, Tensor, TensorPrimitive};
use burn_flex::Flex;
use burn_ndarray::NdArray;

fn raw<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

pub fn ones<B: Backend, const D: usize>(shape: [usize; D]) -> FloatTensor<B> {
    raw::<B, D>(filled(shape, 1.0))
}

pub fn wrapped<B: Backend, const D: usize>(primitive: FloatTensor<B>) -> Tensor<B, D> {
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

/// The right answer is `[1, 3, 5, 7]`.
fn grouped_weight_gradient<B: Backend>() -> Tensor<B, 3> {
    let x = raw::<B, 3>(constant([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]]));
    let options = ConvOptions::new([2], [0], [1], 2);
    wrapped(B::conv1d_weight_backward(x, ones::<B, 3>([2, 2, 1]), ones::<B, 3>([1, 2, 1]), options))
}

#[test]
fn flex_still_misplaces_a_grouped_weight_gradient_when_the_stride_leaves_a_rest() {
    assert_close(grouped_weight_gradient::<Flex>(), &[1.0, 2.0, 5.0, 6.0]);
}

#[test]
fn ndarray_still_panics_on_a_grouped_weight_gradient_when_the_stride_leaves_a_rest() {
    assert_says(panic_of(grouped_weight_gradient::<NdArray>), &["could not broadcast"]);
}

#[test]
fn flex_still_sums_a_slice_of_a_transpose_wrongly() {
    let view = constant::<Flex, 2>([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).transpose().narrow(0, 0, 2);
    // The right answer is `[3, 9]`.
    assert_close(view.sum_dim(0), &[3.0, 7.0]);
}

#[test]
fn flex_still_panics_on_summing_an_expanded_column() {
    let view = constant::<Flex, 2>([[1.0], [2.0]]).expand([2, 2]);
    assert_says(panic_of(|| view.sum_dim(0)), &["src too short"]);
}

#[test]
fn flex_still_sums_the_whole_buffer_behind_an_expanded_row() {
    let view = constant::<Flex, 2>([[1.0, 2.0], [3.0, 4.0]]).narrow(0, 0, 1).expand([2, 2]);
    // The right answer is 6.
    assert_close(view.sum(), &[10.0]);
}

#[test]
fn flex_still_takes_the_maximum_of_the_whole_buffer_behind_an_expanded_row() {
    let view = constant::<Flex, 2>([[1.0, 2.0], [3.0, 4.0]]).narrow(0, 0, 1).expand([2, 2]);
    // The right answer is 2.
    assert_close(view.max(), &[4.0]);
}

/// The right answer is `[0.5, 0.5, 1]`.
pub fn overhanging_average_gradient<B: Backend>() -> Tensor<B, 4> {
    let (x, grad) = (ones::<B, 4>([1, 1, 1, 3]), ones::<B, 4>([1, 1, 1, 2]));
    wrapped(B::avg_pool2d_backward(x, grad, [1, 2], [1, 2], [0, 0], true, true))
}

#[test]
fn flex_still_counts_the_overhang_in_the_gradient_of_an_average() {
    assert_close(overhanging_average_gradient::<Flex>(), &[0.5, 0.5, 0.5]);
}

/// The right answer is 1.085232.
pub fn gelu_slope_at_two<B: Backend>() -> Tensor<B, 1> {
    wrapped(B::gelu_backward(raw::<B, 1>(constant([2.0])), ones::<B, 1>([1])))
}

#[test]
fn ndarray_still_differentiates_the_approximation_of_gelu() {
    assert_close(gelu_slope_at_two::<NdArray>(), &[1.086_099]);
}

#[test]
fn flex_and_ndarray_still_have_no_argtopk() {
    assert_says(panic_of(|| constant::<Flex, 1>([4.0, 9.0, 1.0]).argtopk(2, 0)), &["argtopk not implemented"]);
    assert_says(panic_of(|| constant::<NdArray, 1>([4.0, 9.0, 1.0]).argtopk(2, 0)), &["argtopk not implemented"]);
}

pub fn stretch_backward<B: Backend>(mode: InterpolateMode) -> FloatTensor<B> {
    let (x, grad) = (ones::<B, 4>([1, 1, 1, 2]), ones::<B, 4>([1, 1, 1, 3]));
    B::interpolate_backward(x, grad, [1, 3], InterpolateOptions::new(mode))
}

#[test]
fn flex_still_has_no_backward_for_lanczos_interpolation() {
    stretch_backward::<Flex>(InterpolateMode::Bilinear);
    assert_says(panic_of(|| stretch_backward::<Flex>(InterpolateMode::Lanczos3)), &["unsupported mode Lanczos3"]);
}

#[test]
fn ndarray_still_has_a_backward_for_nearest_interpolation_alone() {
    stretch_backward::<NdArray>(InterpolateMode::Nearest);
    for mode in [InterpolateMode::Bilinear, InterpolateMode::Bicubic, InterpolateMode::Lanczos3] {
        assert_says(panic_of(|| stretch_backward::<NdArray>(mode)), &["backward is not supported"]);
    }
}

/// The mask's gradient for an input of ones, zero offsets and a 1 by 1 kernel, with an offset group per channel.
fn mask_gradient(weight: Tensor<NdArray, 4>, mask: Tensor<NdArray, 4>) -> Tensor<NdArray, 4> {
    let [_, groups, height, width] = mask.dims();
    let (x, grad) = (ones::<NdArray, 4>(mask.dims()), ones::<NdArray, 4>([1, 1, height, width]));
    let offset = raw::<NdArray, 4>(filled([1, 2 * groups, height, width], 0.0));
    let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, groups);
    let grads = <NdArray>::deform_conv2d_backward(x, offset, raw(weight), Some(raw(mask)), None, grad, options);
    wrapped(grads.mask_grad.unwrap())
}

#[test]
fn ndarray_still_uses_the_weights_of_the_first_offset_group_for_all() {
    // The right answer is `[1, 2]`.
    assert_close(mask_gradient(constant([[[[1.0]], [[2.0]]]]), filled([1, 2, 1, 1], 1.0)), &[1.0, 1.0]);
}

#[test]
fn ndarray_still_panics_on_the_backward_of_a_transposed_deformation_mask() {
    let (weight, mask) = (filled([1, 1, 1, 1], 1.0), filled([1, 1, 2, 2], 1.0));
    mask_gradient(weight.clone(), mask.clone());
    assert_says(panic_of(|| mask_gradient(weight, mask.transpose())), &["incompatible memory layout"]);
}

#[test]
fn ndarray_still_panics_on_indexing_a_transpose_by_coordinates() {
    let (dense, swap) = (constant::<NdArray, 2>([[1.0, 2.0], [3.0, 4.0]]), ints::<NdArray, 2>([[1], [0]]));
    let gather = |x: Tensor<NdArray, 2>| x.gather_nd::<2, 2>(swap.clone());
    let scatter = |x: Tensor<NdArray, 2>| dense.clone().scatter_nd(swap.clone(), x, IndexingUpdateOp::Add);
    scatter(gather(dense.clone()));
    assert_says(panic_of(|| gather(dense.clone().transpose())), &["gather_nd requires contiguous"]);
    assert_says(panic_of(|| scatter(dense.clone().transpose())), &["scatter_nd requires contiguous"]);
}

#[test]
fn ndarray_still_does_not_broadcast_powers_angles_and_remainders() {
    for op in [Tensor::powf, Tensor::atan2, Tensor::remainder] {
        assert_says(panic_of(|| op(filled::<NdArray, 2>([2, 1], 3.0), filled([1, 3], 2.0))), &["dimension mismatch"]);
    }
}

#[test]
fn ndarray_still_panics_on_filling_by_a_mask_that_enlarges_its_input() {
    assert_says(
        panic_of(|| filled::<NdArray, 2>([1, 2], 1.0).mask_fill(mask([[false, true], [false, false]]), 0.0)),
        &["`None` value"],
    );
}

#[test]
fn ndarray_still_panics_on_choosing_by_a_mask_that_is_smaller_than_its_operands() {
    let matrix = filled::<NdArray, 2>([2, 2], 1.0);
    assert_says(panic_of(|| matrix.clone().mask_where(mask([[false, true]]), matrix)), &["`None` value"]);
}

#[test]
fn ndarray_still_panics_on_an_empty_matmul() {
    assert_says(panic_of(|| filled::<NdArray, 2>([2, 0], 1.0).matmul(filled([0, 3], 1.0))), &["divide by zero"]);
}

#[test]
fn ndarray_still_orders_a_sum_by_the_stride_of_an_axis_of_length_one() {
    // Added one by one, the ones vanish beside 2^24.
    let row = filled::<NdArray, 1>([16], 1.0).slice_fill(0..1, 16_777_216.0).reshape([1, 16]);
    let [whole, sliced] = [row.clone(), row.narrow(0, 0, 1)].map(|row| row.sum_dim(1).into_scalar());
    assert!(whole > sliced, "{whole} and {sliced}");
}
