//! Arrays in the memory of the process, and their way to and from a backend.

use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, TensorData, TensorMetadata, read_sync};

/// Its values are in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    /// Numbers between -1 and 1 that `f32` holds exactly, the same for the same `seed`.
    pub fn noise(shape: &[usize], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let values = (0..shape.iter().product()).map(|_| f64::from(random.i16(..)) / 32_768.0);
        Self { shape: shape.to_vec(), values: values.collect() }
    }

    pub fn of(shape: Vec<usize>, data: TensorData) -> Self {
        Self { values: if shape.contains(&0) { Vec::new() } else { data.iter().collect() }, shape }
    }

    pub fn read<B: Backend>(tensor: FloatTensor<B>) -> Self {
        Self::of(tensor.shape().to_vec(), read_sync(B::float_into_data(tensor)).expect("the tensor can be read"))
    }

    pub fn data(&self, dtype: DType) -> TensorData {
        TensorData::new(self.values.clone(), self.shape.clone()).convert_dtype(dtype)
    }

    pub fn pick(&self, places: &[usize], shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), values: places.iter().map(|&place| self.values[place]).collect() }
    }

    /// The transpose of [`pick`](Self::pick): adds each value at its place in zeros of this `shape`.
    pub fn add_at(&self, places: &[usize], shape: &[usize]) -> Self {
        let mut values = vec![0.0; shape.iter().product()];
        places.iter().zip(&self.values).for_each(|(&place, value)| values[place] += value);
        Self { shape: shape.to_vec(), values }
    }

    pub fn dot(&self, other: &Self) -> f64 {
        self.values.iter().zip(&other.values).map(|(a, b)| a * b).sum()
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self { shape: self.shape.clone(), values: self.values.iter().map(|&value| change(value)).collect() }
    }

    pub fn largest_magnitude(&self) -> f64 {
        self.values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }
}

pub fn strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|dim| shape[dim..].iter().product::<usize>() as isize).collect()
}
