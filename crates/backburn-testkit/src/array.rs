//! Tensors on the host, always in `f64`, and the ways to compare them.

use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, TensorData, TensorMetadata, read_sync};
use fastrand::Rng;

/// A row-major array, with the dtype that it has on a backend.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub values: Vec<f64>,
}

impl Array {
    pub fn new(shape: &[usize], values: Vec<f64>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len(), "{values:?} does not fill the shape {shape:?}");
        Self { shape: shape.to_vec(), dtype: DType::F64, values }
    }

    /// Weights of both signs and unequal sizes, which expose a gradient that lands in the wrong place.
    pub fn uneven(shape: &[usize], seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut weight = || (0.25 + rng.f64()) * if rng.bool() { 1.0 } else { -1.0 };
        Self::new(shape, (0..shape.iter().product()).map(|_| weight()).collect())
    }

    pub fn download<B: Backend>(tensor: FloatTensor<B>) -> Self {
        let (shape, dtype) = (tensor.shape().to_vec(), tensor.dtype());
        let data = read_sync(B::float_into_data(tensor)).expect("the backend failed to compute a tensor");
        assert_eq!((&shape, dtype), (&data.shape.to_vec(), data.dtype), "a tensor's metadata misdescribes its data");
        Self { shape, dtype, values: values_of(&data) }
    }

    pub fn upload<B: Backend>(&self) -> FloatTensor<B> {
        B::float_from_data(self.data(), &Default::default())
    }

    fn data(&self) -> TensorData {
        if self.values.is_empty() {
            // Burn cannot convert an empty buffer, whose pointer has no alignment.
            return TensorData::from_bytes_vec(Vec::new(), self.shape.clone(), self.dtype);
        }
        TensorData::new(self.values.clone(), self.shape.clone()).convert_dtype(self.dtype)
    }

    /// The nearest array that `dtype` can hold.
    pub fn cast(&self, dtype: DType) -> Self {
        let data = Self { dtype, ..self.clone() }.data();
        Self { shape: self.shape.clone(), dtype, values: values_of(&data) }
    }

    /// The first slice along `axis`, which keeps that axis with size 1.
    pub fn first_along(&self, axis: usize) -> Self {
        let run: usize = self.shape[axis + 1..].iter().product();
        let values = self.values.chunks(run * self.shape[axis]).flat_map(|block| &block[..run]).copied().collect();
        let mut shape = self.shape.clone();
        shape[axis] = 1;
        Self { shape, dtype: self.dtype, values }
    }

    /// The array with its last two axes swapped or, having only one, reversed: see `subject::turn`.
    pub fn turned(&self) -> Self {
        let [.., rows, columns] = self.shape[..] else {
            return Self { values: self.values.iter().rev().copied().collect(), ..self.clone() };
        };
        let source = |i: usize| i - i % (rows * columns) + i % rows * columns + i / rows % columns;
        let mut shape = self.shape.clone();
        shape.swap(self.shape.len() - 2, self.shape.len() - 1);
        Self { shape, dtype: self.dtype, values: (0..self.values.len()).map(|i| self.values[source(i)]).collect() }
    }

    /// `self + scale * other`.
    pub fn plus(&self, scale: f64, other: &Self) -> Self {
        Self { values: self.values.iter().zip(&other.values).map(|(a, b)| a + scale * b).collect(), ..self.clone() }
    }

    /// Whether no element is further from `expected` than `tolerance` times the scale of that array. The scale has a
    /// floor, because rounding errors follow the size of the inputs even where the result cancels to zero.
    pub fn is_close(&self, expected: &Self, tolerance: f64) -> bool {
        let scale = expected.values.iter().filter(|e| e.is_finite()).fold(0.5, |scale, e| e.abs().max(scale));
        let close = |(a, e): (&f64, &f64)| a == e || (a - e).abs() <= tolerance * scale;
        self.shape == expected.shape && self.values.iter().zip(&expected.values).all(close)
    }

    pub fn assert_close(&self, expected: &Self, tolerance: f64, what: &str) {
        assert!(self.is_close(expected, tolerance), "{what} is wrong\n  got      {self:?}\n  expected {expected:?}");
    }
}

/// Equality is bit for bit.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        let same_bits = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits();
        (&self.shape, self.dtype) == (&other.shape, other.dtype) && self.values.iter().zip(&other.values).all(same_bits)
    }
}

fn values_of(data: &TensorData) -> Vec<f64> {
    if data.num_elements() == 0 { Vec::new() } else { data.iter().collect() }
}
