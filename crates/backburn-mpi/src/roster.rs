//! The tensors of a module that ranks average, and their way to and from plain numbers.

use std::collections::HashMap;

use backburn::{Differentiable, Gradients, Pass};
use backburn_collective::{Layout, Means, MicroBatch, Numbers, Terms};
use burn_core::module::{AutodiffModule, ParamId};
use burn_tensor::ops::{FloatTensor, FloatTensorOps};
use burn_tensor::{DType, Tensor, TensorData, TensorMetadata, TensorPrimitive};

use crate::census::{Census, replace_in_clone};

/// The tensor at each place of the vector. Statistics are ready first, and gradients in about the reverse of the
/// module's order.
pub struct Roster<'m, A: Differentiable, M> {
    pub layout: Layout,
    module: &'m M,
    tensors: Vec<FloatTensor<A>>,
    statistics: usize,
    places: HashMap<ParamId, usize>,
}

impl<'m, A: Differentiable, M: AutodiffModule<A>> Roster<'m, A, M> {
    pub fn of(module: &'m M) -> Self {
        let Census { description, trained, statistics } = Census::of(module);
        let (mut layout, count) = (Layout::new(description), statistics.len());
        statistics.iter().for_each(|(_, tensor)| layout.push_statistic(tensor.shape().num_elements()));
        trained.iter().rev().for_each(|(_, tensor)| layout.push_gradient(tensor.shape().num_elements()));
        let (ids, tensors): (Vec<_>, Vec<_>) = statistics.into_iter().chain(trained.into_iter().rev()).unzip();
        if tensors.iter().any(|tensor| tensor.dtype() == DType::F64) {
            layout.widen();
        }
        Self { layout, module, tensors, statistics: count, places: ids.into_iter().zip(0..).collect() }
    }

    /// `pass` as a micro-batch, which leaves the gradients of leaves outside the module in `others`.
    pub fn batch<'a>(&'a self, pass: Pass<A>, samples: usize, others: &'a mut Gradients) -> MicroBatch<'a> {
        let run = |terms: Terms| {
            let outcome = pass.run_with(self.module, |ready| {
                terms(self.places[&ready.param()], ready.take_flat().map(|gradient| numbers(gradient.into_data())));
            });
            outcome.map(|rest| *others = rest).map_err(|error| error.to_string())
        };
        MicroBatch { samples, pass: Box::new(run) }
    }

    pub fn read(&self, place: usize) -> Numbers {
        let tensor = &self.tensors[place];
        let flat = A::float_reshape(tensor.clone(), [tensor.shape().num_elements()].into());
        numbers(Tensor::<A, 1>::from_primitive(TensorPrimitive::Float(flat)).into_data())
    }

    /// Puts the mean gradients into `gradients`, and the mean statistics into the module.
    pub fn adopt(&self, means: &Means, gradients: &mut Gradients) {
        let mean = |place: usize| {
            let like = &self.tensors[place];
            let data = match means(place)? {
                Numbers::Single(numbers) => TensorData::new(numbers, like.shape()),
                Numbers::Double(numbers) => TensorData::new(numbers, like.shape()),
            };
            Some(A::InnerBackend::float_from_data(data.convert_dtype(like.dtype()), &A::float_device(like)))
        };
        for (place, parameter) in self.tensors.iter().enumerate().skip(self.statistics) {
            if let Some(mean) = mean(place) {
                A::grad_replace(parameter, gradients, mean);
            }
        }
        if self.statistics > 0 {
            replace_in_clone(self.module, |param, _| {
                let place = self.places.get(&param).filter(|&&place| place < self.statistics)?;
                mean(*place).map(A::from_inner)
            });
        }
    }
}

fn numbers(data: TensorData) -> Numbers {
    const CONVERTED: &str = "the data has this type";
    match data.dtype {
        DType::F64 => Numbers::Double(data.into_vec().expect(CONVERTED)),
        _ => Numbers::Single(data.convert::<f32>().into_vec().expect(CONVERTED)),
    }
}
