//! Small tensors, and what is asserted of them.

use std::any::Any;

use burn::tensor::{DType, Device, Tensor, TensorData};

pub fn device() -> Device {
    Device::flex().autodiff()
}

pub fn leaf<const D: usize>(data: impl Into<TensorData>) -> Tensor<D> {
    Tensor::from_data(data, &device()).require_grad()
}

/// Distinct numbers between -1 and 1, in no simple order.
pub fn scattered(count: usize, seed: usize) -> Vec<f64> {
    (0..count).map(|index| ((index * index + 7 * index + 131 * seed) as f64 * 0.737 + 0.3).sin()).collect()
}

pub fn doubles<const D: usize>(values: Vec<f64>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), (device, DType::F64))
}

pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64]) {
    let close = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-5 * (1.0 + want.abs());
    assert!(got.len() == want.len() && got.iter().zip(want).all(close), "got  {got:?}\nwant {want:?}");
}

pub fn panic_text(payload: Box<dyn Any + Send>) -> String {
    let literal = || payload.downcast_ref::<&str>().map(|text| text.to_string());
    payload.downcast_ref::<String>().cloned().or_else(literal).unwrap_or_default()
}
