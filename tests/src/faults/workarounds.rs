//! Gradients are right where the inner backend's own kernel is wrong or missing. `inner` shows the faults themselves.

use crate::support::{assert_close, assert_grad, constant, everywhere, filled, ints, leaf};
use burn::tensor::ops::{ConvOptions, DeformConvOptions, InterpolateMode, InterpolateOptions};
use burn::tensor::{IndexingUpdateOp, Tensor, activation, module};

#[test]
fn a_grouped_convolution_whose_stride_leaves_a_rest_has_the_right_weight_gradient() {
    everywhere!(|A| {
        let x = constant::<A, 3>([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]]);
        let weight = filled([2, 2, 1], 1.0).require_grad();
        let y = module::conv1d(x, weight.clone(), None, ConvOptions::new([2], [0], [1], 2));
        assert_grad(&weight, &y.backward(), &[1.0, 3.0, 5.0, 7.0]);
    });
}

#[test]
fn a_bias_sums_a_gradient_that_is_a_slice_of_a_transpose() {
    everywhere!(|A| {
        let bias = leaf::<A, 2>([[0.0, 0.0]]);
        let joined = Tensor::cat(vec![filled([2, 2], 0.0) + bias.clone(), filled([1, 2], 0.0)], 0);
        let weighted = joined.transpose() * constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
        assert_grad(&bias, &weighted.backward(), &[3.0, 9.0]);
    });
}

#[test]
fn a_bias_sums_a_gradient_that_is_an_expanded_column() {
    everywhere!(|A| {
        let bias = leaf::<A, 2>([[0.0, 0.0]]);
        let weighted = (filled([2, 2], 0.0) + bias.clone()).sum_dim(1) * constant([[1.0], [2.0]]);
        assert_grad(&bias, &weighted.backward(), &[3.0, 3.0]);
    });
}

#[test]
fn a_scalar_sums_a_gradient_that_is_an_expanded_row_of_a_matrix() {
    everywhere!(|A| {
        let scalar = leaf::<A, 2>([[0.0]]);
        let row = (filled([2, 2], 0.0) + scalar.clone()).sum_dim(0);
        let weighted = Tensor::cat(vec![row, filled([1, 2], 0.0)], 0) * constant([[1.0, 2.0], [3.0, 4.0]]);
        assert_grad(&scalar, &weighted.backward(), &[6.0]);
    });
}

#[test]
fn an_overhanging_average_divides_by_the_same_count_in_both_directions() {
    everywhere!(|A| {
        let x = leaf::<A, 3>([[[1.0, 2.0, 3.0]]]);
        let line = module::avg_pool1d(x.clone(), 2, 2, 0, true, true);
        assert_grad(&x, &line.backward(), &[0.5, 0.5, 1.0]);
        assert_close(line, &[1.5, 3.0]);

        let image = module::avg_pool2d(x.clone().unsqueeze(), [1, 2], [1, 2], [0, 0], true, true);
        assert_grad(&x, &image.backward(), &[0.5, 0.5, 1.0]);
    });
}

#[test]
fn the_gradient_of_a_pool_does_not_depend_on_freed_memory() {
    everywhere!(|A| {
        let x = filled::<A, 3>([1, 2, 4], 1.0).require_grad();
        let y = module::avg_pool1d(x.clone(), 2, 2, 0, true, false);
        drop(filled::<A, 3>([1, 2, 4], 77.0));
        assert_grad(&x, &y.backward(), &[0.5; 8]);
    });
}

#[test]
fn the_gradient_of_gelu_is_that_of_the_exact_function() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([2.0]);
        assert_grad(&x, &activation::gelu(x.clone()).backward(), &[1.085_232]);
    });
}

/// The middle sample lies halfway between the two entries, so every symmetric kernel shares it equally.
#[test]
fn every_smooth_interpolation_is_differentiable() {
    everywhere!(|A| {
        for mode in [InterpolateMode::Bilinear, InterpolateMode::Bicubic, InterpolateMode::Lanczos3] {
            let x = leaf::<A, 4>([[[[5.0, 7.0]]]]);
            let stretched = module::interpolate(x.clone(), [1, 3], InterpolateOptions::new(mode));
            assert_grad(&x, &(stretched * constant([[[[1.0, 2.0, 3.0]]]])).backward(), &[2.0, 4.0]);
        }
    });
}

#[test]
fn each_offset_group_of_a_deformable_convolution_uses_its_own_weights() {
    everywhere!(|A| {
        let (x, weight) = (filled::<A, 4>([1, 2, 1, 1], 1.0), constant([[[[1.0]], [[2.0]]]]));
        let (offset, mask) = (filled([1, 4, 1, 1], 0.0), filled([1, 2, 1, 1], 1.0).require_grad());
        let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, 2);
        let y = module::deform_conv2d(x, offset, weight, Some(mask.clone()), None, options);
        assert_grad(&mask, &y.backward(), &[1.0, 2.0]);
    });
}

#[test]
fn a_deformable_convolution_takes_a_transposed_mask() {
    everywhere!(|A| {
        let (x, weight) = (constant::<A, 4>([[[[1.0, 2.0], [3.0, 4.0]]]]), filled([1, 1, 1, 1], 1.0));
        let (offset, mask) = (filled([1, 2, 2, 2], 0.0), filled([1, 1, 2, 2], 1.0).require_grad());
        let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, 1);
        let y = module::deform_conv2d(x, offset, weight, Some(mask.clone().transpose()), None, options);
        assert_grad(&mask, &y.backward(), &[1.0, 3.0, 2.0, 4.0]);
    });
}

#[test]
fn indexing_by_coordinates_takes_a_transposed_gradient() {
    everywhere!(|A| {
        let (x, swap) = (filled::<A, 2>([2, 2], 0.0).require_grad(), ints::<A, 2>([[1], [0]]));
        let gathered = x.clone().gather_nd::<2, 2>(swap.clone());
        let scattered = filled([2, 2], 0.0).scatter_nd(swap, x.clone(), IndexingUpdateOp::Add);
        for y in [gathered, scattered] {
            let weighted = y.transpose() * constant([[1.0, 2.0], [3.0, 4.0]]);
            assert_grad(&x, &weighted.backward(), &[2.0, 4.0, 1.0, 3.0]);
        }
    });
}
