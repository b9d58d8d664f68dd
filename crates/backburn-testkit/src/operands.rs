//! Operands that an op under test builds for itself, on whichever backend it runs.

use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, IntDType, Shape, TensorData, TensorMetadata, get_device_settings};

/// The dtype of indices on the default device.
pub fn int_dtype<B: Backend>() -> IntDType {
    get_device_settings::<B>(&Default::default()).int_dtype
}

/// An integer tensor, from values in row-major order.
pub fn ints<B: Backend>(shape: &[usize], values: &[i64]) -> IntTensor<B> {
    let data = TensorData::new(values.to_vec(), shape.to_vec()).convert_dtype(int_dtype::<B>().into());
    B::int_from_data(data, &Default::default())
}

/// A boolean tensor, from ones and zeros in row-major order.
pub fn mask<B: Backend>(shape: &[usize], bits: &[i64]) -> BoolTensor<B> {
    let dtype = get_device_settings::<B>(&Default::default()).bool_dtype;
    B::int_equal_elem(ints::<B>(shape, bits), 1.into(), dtype)
}

/// An operand of which the op should read only the shape, as many `*_backward` ops have.
///
/// It is computed from `source`, so it is tracked when that is, and a gradient that leaks into it is noticed.
pub fn shape_only<B: Backend>(shape: &[usize], source: &FloatTensor<B>) -> FloatTensor<B> {
    let total = B::float_reshape(B::float_sum(source.clone()), Shape::from(vec![1; shape.len()]));
    B::float_add(B::float_zeros(Shape::from(shape.to_vec()), &Default::default(), source.dtype().into()), total)
}

/// The outputs of an op that has several, flattened and laid end to end.
pub fn joined<B: Backend>(outputs: Vec<FloatTensor<B>>) -> FloatTensor<B> {
    let flatten = |output: FloatTensor<B>| {
        let count = output.shape().num_elements();
        B::float_reshape(output, Shape::new([count]))
    };
    B::float_cat(outputs.into_iter().map(flatten).collect(), 0)
}
