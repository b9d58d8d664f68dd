//! The vector that a rank sends: its gradients and running statistics end to end, times its number of samples.

use std::collections::HashMap;
use std::ops::{Add, Div, Mul, Range};
use std::{iter, mem};

use backburn::{Differentiable, Pass};
use burn_core::module::{AutodiffModule, ParamId};
use burn_tensor::ops::{FloatTensor, FloatTensorOps};
use burn_tensor::{DType, Element, ElementConversion, TensorData, TensorMetadata};
use mpi::traits::Equivalence;

use crate::census::Census;

/// A type in which vectors are sent.
pub trait Real: Element + Equivalence + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> {}

impl Real for f32 {}
impl Real for f64 {}

/// Where each tensor lies in the vector. Statistics are ready first, and gradients in about the reverse of the
/// module's order.
pub struct Layout<A: Differentiable> {
    pub description: String,
    pub tensors: Vec<(FloatTensor<A>, Range<usize>)>,
    pub statistics: usize,
    pub places: HashMap<ParamId, usize>,
    pub len: usize,
}

impl<A: Differentiable> Layout<A> {
    pub fn new(Census { description, trained, statistics }: Census<A>) -> Self {
        let (count, mut len) = (statistics.len(), 0);
        let (mut tensors, mut places) = (Vec::new(), HashMap::new());
        for (param, tensor) in statistics.into_iter().chain(trained.into_iter().rev()) {
            let start = len;
            len += tensor.shape().num_elements();
            places.insert(param, tensors.len());
            tensors.push((tensor, start..len));
        }
        Self { description, tensors, statistics: count, places, len }
    }

    pub fn is_double(&self) -> bool {
        self.tensors.iter().any(|(tensor, _)| tensor.dtype() == DType::F64)
    }

    pub fn range(&self, place: usize) -> Range<usize> {
        self.tensors[place].1.clone()
    }

    /// The tensor at `place` in `sum / samples`.
    pub fn mean<T: Real>(&self, place: usize, sum: &[T], samples: u64) -> FloatTensor<A::InnerBackend> {
        let ((like, range), samples): (_, T) = (&self.tensors[place], samples.elem());
        let data = TensorData::new(sum[range.clone()].iter().map(|&sum| sum / samples).collect(), like.shape());
        A::InnerBackend::float_from_data(data.convert_dtype(like.dtype()), &A::float_device(like))
    }
}

/// What this rank has put into its vector since the step began.
#[derive(Default)]
pub struct Step {
    description: Option<String>,
    pub samples: usize,
    /// Which places hold a term. The others hold leftovers.
    pub reached: Vec<bool>,
    pub failure: Option<String>,
}

impl Step {
    /// Tells whether the step can take terms in this layout.
    pub fn admits<A: Differentiable>(&mut self, layout: &Layout<A>) -> bool {
        if *self.description.get_or_insert_with(|| layout.description.clone()) != layout.description {
            self.failure.get_or_insert("its model changed between two micro-batches of one step".into());
        }
        self.reached.resize(layout.tensors.len(), false);
        self.failure.is_none()
    }

    /// Adds `weight` times `term` to `part`, which is at `place`.
    pub fn add<T: Real>(&mut self, place: usize, part: &mut [T], term: TensorData, weight: usize) {
        let (term, weight): (_, T) = (term.convert::<T>(), (weight as u64).elem());
        let pairs = iter::zip(part, term.as_slice::<T>().expect("converted to this type"));
        if mem::replace(&mut self.reached[place], true) {
            pairs.for_each(|(sum, &term)| *sum = *sum + weight * term);
        } else {
            pairs.for_each(|(sum, &term)| *sum = weight * term);
        }
    }
}

#[derive(Default)]
pub struct Vectors<T> {
    pub own: Vec<T>,
    pub sum: Vec<T>,
}

impl<T: Real> Vectors<T> {
    pub fn accumulate<A: Differentiable>(
        &mut self,
        step: &mut Step,
        layout: &Layout<A>,
        module: &impl AutodiffModule<A>,
        pass: Pass<A>,
        samples: usize,
    ) {
        if samples == 0 || !step.admits(layout) {
            return;
        }
        self.own.resize(layout.len, 0.elem());
        // It stays set if the pass is left by unwinding, as under a strict budget.
        step.failure = Some("a micro-batch was abandoned halfway".into());
        let outcome = pass.run_with(module, |ready| {
            if let (place, Some(gradient)) = (layout.places[&ready.param()], ready.take_flat()) {
                step.add(place, &mut self.own[layout.range(place)], gradient.into_data(), samples);
            }
        });
        step.samples += samples;
        step.failure = outcome.err().map(|error| error.to_string());
    }
}
