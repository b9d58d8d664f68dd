//! Deformable convolution and its backward op. burn-ndarray samples in `f32` whatever the dtype, and so does the
//! backward kernel of burn-flex.

use backburn_testkit::Input;
use backburn_testkit::prelude::*;
use burn_backend::ops::DeformConvOptions;

use super::check_op;

const WRONG_OFFSET_GRADIENT: &str = "its offset gradient is right for the first kernel element only";

/// Offsets of up to a pixel and a half, some of which leave the image. None is near a whole number, where bilinear
/// sampling has a kink.
fn offsets(shape: [usize; 4]) -> Input {
    let choices = [0.3, -0.6, 1.4, -0.25, 0.7, -1.35, 0.45];
    given(shape, choices.into_iter().cycle().take(shape.iter().product()).collect::<Vec<_>>())
}

fn plain() -> DeformConvOptions<2> {
    DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, 1)
}

#[test]
fn deform_conv2d_is_differentiable_in_all_five_operands() {
    check_op!(
        B::deform_conv2d(x, offset, weight, Some(mask), Some(bias), plain()),
        x = signed([2, 2, 3, 3]),
        offset = offsets([2, 4, 2, 3]),
        weight = signed([3, 2, 2, 1]),
        mask = positive([2, 2, 2, 3]),
        bias = signed([3])
    )
    .rounds_to_f32();
}

#[test]
fn deform_conv2d_takes_stride_padding_and_dilation_without_a_mask() {
    let options = DeformConvOptions::new([2, 1], [1, 0], [1, 2], 1, 1);
    check_op!(
        B::deform_conv2d(x, offset, weight, None, None, options.clone()),
        x = signed([1, 2, 3, 4]),
        offset = offsets([1, 8, 2, 2]),
        weight = signed([2, 2, 2, 2])
    )
    .rounds_to_f32();
}

#[test]
fn deform_conv2d_takes_weight_groups_and_offset_groups() {
    for (weight_groups, offset_groups) in [(2, 1), (1, 2), (2, 2), (2, 4)] {
        let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], weight_groups, offset_groups);
        check_op!(
            B::deform_conv2d(x, offset, weight, Some(mask), None, options.clone()),
            x = signed([1, 4, 2, 3]),
            offset = offsets([1, 4 * offset_groups, 2, 2]),
            weight = signed([2, 4 / weight_groups, 1, 2]),
            mask = positive([1, 2 * offset_groups, 2, 2])
        )
        .rounds_to_f32();
    }
}

#[test]
fn deform_conv2d_backward_is_differentiable_in_all_five_results() {
    check_op!(
        {
            let bias = shape_only::<B>(&[2], &grad);
            let all = B::deform_conv2d_backward(x, offset, weight, Some(mask), Some(bias), grad, plain());
            let optional = [all.mask_grad, all.bias_grad].map(Option::unwrap);
            joined::<B>([all.x_grad, all.offset_grad, all.weight_grad].into_iter().chain(optional).collect())
        },
        x = signed([1, 2, 3, 2]),
        offset = offsets([1, 4, 2, 2]),
        weight = signed([2, 2, 2, 1]),
        mask = positive([1, 2, 2, 2]),
        grad = signed([1, 2, 2, 2])
    )
    .by_own_formula()
    .rounds_to_f32()
    .faulty_on(Inner::Gpu, WRONG_OFFSET_GRADIENT);
}

#[test]
fn one_result_of_deform_conv2d_backward_is_differentiable_alone() {
    check_op!(
        B::deform_conv2d_backward(shape_only::<B>(&[1, 2, 3, 2], &grad), offset, weight, None, None, grad, plain())
            .x_grad,
        offset = offsets([1, 4, 2, 2]),
        weight = signed([2, 2, 2, 1]),
        grad = signed([1, 2, 2, 2])
    )
    .by_own_formula()
    .rounds_to_f32();
    check_op!(
        B::deform_conv2d_backward(x, offset, weight, None, None, grad, plain()).offset_grad,
        x = signed([1, 2, 3, 2]),
        offset = offsets([1, 4, 2, 2]),
        weight = signed([2, 2, 2, 1]),
        grad = signed([1, 2, 2, 2])
    )
    .by_own_formula()
    .rounds_to_f32()
    .faulty_on(Inner::Gpu, WRONG_OFFSET_GRADIENT);
}
