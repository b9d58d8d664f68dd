//! Ops that work on the inner backend, and so must not panic or cut the graph under a decorator.

use crate::support::{
    OnFlex, assert_close, assert_grad, constant, everywhere, filled, in_every_mode, ints, leaf, values,
};
use burn::tensor::backend::Backend;
use burn::tensor::ops::{GridSampleOptions, InterpolateMode};
use burn::tensor::quantization::{QuantScheme, QuantStore};
use burn::tensor::{IndexingUpdateOp, Tensor, activation, signal};

fn quantized<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, D> {
    tensor.quantize_dynamic(&QuantScheme::default().with_store(QuantStore::Native))
}

#[test]
fn top_k_sends_the_gradient_to_the_chosen_entries() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([4.0, 9.0, 1.0, 7.0]);
        assert_grad(&x, &(x.clone().topk(2, 0) * constant([10.0, 20.0])).backward(), &[0.0, 10.0, 0.0, 20.0]);
    });
}

#[test]
fn a_real_fft_is_differentiable() {
    in_every_mode(|| {
        let x = leaf::<OnFlex, 1>([0.5, -1.0, 2.0, 3.0]);
        let (real, _) = signal::rfft(x.clone(), 0, None);
        assert_grad(&x, &real.backward(), &[3.0, 0.0, 1.0, 0.0]);
    });
}

#[test]
fn an_fft_and_its_inverse_pass_the_gradient_through() {
    in_every_mode(|| {
        let x = leaf::<OnFlex, 1>([0.5, -1.0, 2.0, 3.0]);
        let (real, imaginary) = signal::rfft(x.clone(), 0, None);
        let weighted = signal::irfft(real, imaginary, 0, None) * constant([1.0, 2.0, 3.0, 4.0]);
        assert_grad(&x, &weighted.backward(), &[1.0, 2.0, 3.0, 4.0]);
    });
}

#[test]
fn nearest_grid_sampling_is_differentiable() {
    in_every_mode(|| {
        let image = leaf::<OnFlex, 4>([[[[1.0, 2.0], [3.0, 4.0]]]]);
        let top_right = constant([[[[0.6, -0.6]]]]);
        let sample = image.clone().grid_sample_2d(top_right, GridSampleOptions::new(InterpolateMode::Nearest));
        assert_grad(&image, &sample.backward(), &[0.0, 1.0, 0.0, 0.0]);
    });
}

#[test]
fn a_softmax_over_an_empty_axis_has_an_empty_gradient() {
    in_every_mode(|| {
        let x = filled::<OnFlex, 2>([0, 3], 0.0).require_grad();
        assert_eq!(x.grad(&activation::softmax(x.clone(), 0).backward()).unwrap().dims(), [0, 3]);
    });
}

#[test]
fn a_tensor_learns_through_a_product_with_a_quantized_one() {
    everywhere!(|A| {
        let (frozen, x) = (quantized(constant::<A, 1>([1.0, -1.0])), leaf::<A, 1>([2.0, 3.0]));
        let weights = values(frozen.clone().dequantize());
        assert!((weights[0] - 1.0).abs() < 0.01 && (weights[1] + 1.0).abs() < 0.01, "{weights:?}");
        assert_grad(&x, &(frozen * x.clone()).backward(), &weights);
    });
}

#[test]
fn a_tensor_learns_through_a_matmul_with_a_quantized_one_on_either_side() {
    everywhere!(|A| {
        let frozen = quantized(constant::<A, 2>([[1.0, -0.5], [0.25, 2.0]]));
        let [a, b, c, d] = values(frozen.clone().dequantize())[..] else { panic!("four entries") };
        let (row, column) = (leaf::<A, 2>([[2.0, 3.0]]), leaf::<A, 2>([[2.0], [3.0]]));
        assert_grad(&row, &row.clone().matmul(frozen.clone()).backward(), &[a + b, c + d]);
        assert_grad(&column, &frozen.matmul(column.clone()).backward(), &[a + c, b + d]);
    });
}

#[test]
fn a_quantized_tensor_can_be_moved_about() {
    everywhere!(|A| {
        let frozen = quantized(constant::<A, 1>([1.0, -1.0, 0.0, 0.5])).to_device(&Default::default());
        let [a, b, c, d] = values(frozen.clone().dequantize())[..] else { panic!("four entries") };
        assert_close(frozen.reshape([2, 2]).swap_dims(0, 1).flip([0]).dequantize(), &[b, d, a, c]);
    });
}

#[test]
fn integer_tensors_can_be_scattered_and_gathered_by_coordinates() {
    everywhere!(|A| {
        let (at, seven) = (ints::<A, 2>([[1]]), ints::<A, 1>([7]));
        assert_close(ints::<A, 1>([0, 0, 0]).scatter_nd(at, seven, IndexingUpdateOp::Add).float(), &[0.0, 7.0, 0.0]);
        assert_close(ints::<A, 1>([4, 5, 6]).gather_nd::<2, 1>(ints([[2]])).float(), &[6.0]);
    });
}
