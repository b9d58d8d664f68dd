//! Matrix and cross products, with a quantized operand too.

use backburn_testkit::prelude::*;
use burn_backend::quantization::QuantValue;
use burn_backend::{Backend, QTensorPrimitive, TensorData, TensorPrimitive};

use super::check_op;

/// A frozen 8-bit tensor.
fn quantized<B: Backend>(shape: &[usize]) -> TensorPrimitive<B> {
    let values = (0..shape.iter().product()).map(|i: usize| (i as f32).sin()).collect();
    let tensor = B::float_from_data(TensorData::new(values, shape.to_vec()), &Default::default());
    let scheme = B::QuantizedTensorPrimitive::default_scheme().with_value(QuantValue::Q8S);
    TensorPrimitive::QFloat(B::quantize_dynamic(tensor, &scheme))
}

#[test]
fn matmul_is_differentiable() {
    check_op!(B::float_matmul(x, y), x = signed([2, 3]), y = signed([3, 4]));
}

#[test]
fn matmul_takes_a_row_or_a_column() {
    check_op!(B::float_matmul(x, y), x = signed([1, 3]), y = signed([3, 1]));
    check_op!(B::float_matmul(x, y), x = signed([3, 1]), y = signed([1, 2]));
}

#[test]
fn matmul_broadcasts_its_batch_axes() {
    check_op!(B::float_matmul(x, y), x = signed([2, 3, 2, 3]), y = signed([2, 3, 3, 2])).broadcasts_along([0, 1]);
}

#[test]
fn cross_is_differentiable_along_the_last_axis() {
    check_op!(B::float_cross(x, y, 1), x = signed([2, 3]), y = signed([2, 3])).broadcasts_along([0]);
}

#[test]
fn cross_is_differentiable_along_the_first_axis() {
    check_op!(B::float_cross(x, y, 0), x = signed([3, 2]), y = signed([3, 2])).broadcasts_along([1]);
}

#[test]
fn q_matmul_is_differentiable_in_a_float_on_the_left() {
    check_op!(B::q_matmul(TensorPrimitive::Float(x), quantized::<B>(&[4, 8])).tensor(), x = signed([2, 4]));
}

#[test]
fn q_matmul_is_differentiable_in_a_float_on_the_right() {
    check_op!(B::q_matmul(quantized::<B>(&[2, 4]), TensorPrimitive::Float(x)).tensor(), x = signed([4, 3]));
}

#[test]
fn q_matmul_broadcasts_either_operand() {
    check_op!(B::q_matmul(TensorPrimitive::Float(x), quantized::<B>(&[1, 4, 8])).tensor(), x = signed([3, 2, 4]));
    check_op!(B::q_matmul(TensorPrimitive::Float(x), quantized::<B>(&[3, 4, 8])).tensor(), x = signed([1, 2, 4]));
}
