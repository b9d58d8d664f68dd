//! The tensors of a module that ranks average, and their way to and from plain numbers.

use std::ops::Range;

use backburn_collective::{Means, MicroBatch, Numbers, Places, Term, Terms};
use backburn_tensor::{Gradients, Pass};
use burn_core::module::{Module, ModuleMapper, Param, ParamId};
use burn_core::tensor::Tensor;

use crate::census::{Float, census, numbers, shaped_like};

pub struct Roster<'m, M> {
    pub places: Places<ParamId, Box<dyn Float>>,
    module: &'m M,
}

impl<'m, M: Module> Roster<'m, M> {
    pub fn of(module: &'m M) -> Self {
        Self { places: census(module).into_places(|float| float.is_double()), module }
    }

    /// `pass` as a micro-batch, which leaves the gradients of leaves outside the module in `others`.
    pub fn batch<'a>(&'a self, pass: Pass, samples: usize, others: &'a mut Gradients) -> MicroBatch<'a> {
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
        Flat(self.places.tensors[place].flat()).part(part)
    }

    /// Puts the mean gradients into `gradients`, and the mean statistics into the module.
    pub fn adopt(&self, means: &Means, gradients: &mut Gradients) {
        for (place, parameter) in self.places.trained() {
            if let Some(mean) = means(place) {
                parameter.set_gradient(gradients, mean);
            }
        }
        if self.places.has_statistics() {
            // A module shares its running statistics with its clones.
            drop(self.module.clone().map(&mut Replace(|id| means(self.places.of_statistic(id)?))));
        }
    }
}

struct Replace<F>(F);

impl<F: Fn(ParamId) -> Option<Numbers>> ModuleMapper for Replace<F> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        match self.0(param.id) {
            Some(new) => param.map(|old| shaped_like(&old, new)),
            None => param,
        }
    }
}

struct Flat(Tensor<1>);

impl Term for Flat {
    fn part(&self, part: Range<usize>) -> Numbers {
        let flat = self.0.clone();
        numbers(if part.len() == flat.dims()[0] { flat } else { flat.slice(part) }.into_data())
    }

    fn whole(self: Box<Self>) -> Numbers {
        numbers(self.0.into_data())
    }
}
