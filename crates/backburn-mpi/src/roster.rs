//! The tensors of a module that ranks average, and their way to and from plain numbers.

use std::ops::Range;

use backburn::{Differentiable, Gradients, Pass};
use backburn_collective::{Means, MicroBatch, Numbers, Places, Term, Terms};
use burn_core::module::{AutodiffModule, ParamId};
use burn_tensor::backend::Backend;
use burn_tensor::ops::{FloatTensor, FloatTensorOps};
use burn_tensor::{DType, Shape, Tensor, TensorData, TensorMetadata, TensorPrimitive};

use crate::census::{census, replace_in_clone};

pub struct Roster<'m, A: Differentiable, M> {
    pub places: Places<ParamId, FloatTensor<A>>,
    module: &'m M,
}

impl<'m, A: Differentiable, M: AutodiffModule<A>> Roster<'m, A, M> {
    pub fn of(module: &'m M) -> Self {
        Self { places: census(module).into_places(|tensor| tensor.dtype() == DType::F64), module }
    }

    /// `pass` as a micro-batch, which leaves the gradients of leaves outside the module in `others`.
    pub fn batch<'a>(&'a self, pass: Pass<A>, samples: usize, others: &'a mut Gradients) -> MicroBatch<'a> {
        let run = |terms: Terms| {
            let outcome = pass.run_with(self.module, |ready| {
                if let Some(place) = self.places.of_gradient(ready.param()) {
                    terms(place, ready.take_flat().map(|flat| Box::new(Flat(flat)) as _));
                }
            });
            outcome.map(|rest| *others = rest).map_err(|error| error.to_string())
        };
        MicroBatch { samples, pass: Box::new(run) }
    }

    pub fn read(&self, place: usize, part: Range<usize>) -> Numbers {
        let tensor = self.places.tensors[place].primitive.clone();
        let shape = [tensor.shape().num_elements()].into();
        let flat = TensorPrimitive::Float(A::InnerBackend::float_reshape(tensor, shape));
        Flat::<A::InnerBackend>(Tensor::from_primitive(flat)).part(part)
    }

    /// Puts the mean gradients into `gradients`, and the mean statistics into the module.
    pub fn adopt(&self, means: &Means, gradients: &mut Gradients) {
        let mean = |place: usize| {
            let like = &self.places.tensors[place];
            let data = data(means(place)?, like.shape());
            Some(A::InnerBackend::float_from_data(data.convert_dtype(like.dtype()), &A::float_device(like)))
        };
        for (place, parameter) in self.places.trained() {
            if let Some(mean) = mean(place) {
                A::grad_replace(parameter, gradients, mean);
            }
        }
        if self.places.has_statistics() {
            replace_in_clone(self.module, |param, _| mean(self.places.of_statistic(param)?).map(A::from_inner));
        }
    }
}

struct Flat<B: Backend>(Tensor<B, 1>);

impl<B: Backend> Term for Flat<B> {
    fn part(&self, part: Range<usize>) -> Numbers {
        let flat = self.0.clone();
        numbers(if part.len() == flat.dims()[0] { flat } else { flat.slice(part) }.into_data())
    }

    fn whole(self: Box<Self>) -> Numbers {
        numbers(self.0.into_data())
    }
}

pub fn data(numbers: Numbers, shape: Shape) -> TensorData {
    match numbers {
        Numbers::Single(numbers) => TensorData::new(numbers, shape),
        Numbers::Double(numbers) => TensorData::new(numbers, shape),
    }
}

pub fn numbers(data: TensorData) -> Numbers {
    const CONVERTED: &str = "the data has this type";
    match data.dtype {
        DType::F64 => Numbers::Double(data.into_vec().expect(CONVERTED)),
        _ => Numbers::Single(data.convert::<f32>().into_vec().expect(CONVERTED)),
    }
}
