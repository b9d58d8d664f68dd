//! Puts the gathered weights into a module. The old ones go first, so that the two never exist side by side.

use std::collections::{HashMap, VecDeque};

use backburn_collective::Gather;
use burn_core::backend::DispatchTensor;
use burn_core::module::{Module, ModuleMapper, Param, ParamId};
use burn_core::tensor::{Shape, Tensor};

use crate::census::data;

/// `places` has that of each trained parameter.
pub fn replace<M: Module>(places: HashMap<ParamId, usize>, module: &mut M, gather: Gather) {
    let mut emptying = Emptying { places, gather: &gather, holes: VecDeque::new() };
    *module = module.clone().map(&mut emptying);
    let holes = emptying.holes;
    *module = module.clone().map(&mut Filling { holes, gather, made: HashMap::new() });
}

/// For each float of the module that has new weights: their place and their shape.
type Holes = VecDeque<Option<(usize, Shape)>>;

struct Emptying<'a> {
    places: HashMap<ParamId, usize>,
    gather: &'a Gather<'a>,
    holes: Holes,
}

impl ModuleMapper for Emptying<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let place = self.places.get(&param.id).filter(|&&place| self.gather.has(place) && param.is_require_grad());
        self.holes.push_back(place.map(|&place| (place, param.shape())));
        if place.is_some() { param.map(|old| Tensor::empty([0; D], (&old.device(), old.dtype()))) } else { param }
    }
}

struct Filling<'a> {
    holes: Holes,
    gather: Gather<'a>,
    /// So that tied parameters stay tied.
    made: HashMap<usize, DispatchTensor>,
}

impl ModuleMapper for Filling<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let Some((place, shape)) = self.holes.pop_front().flatten() else { return param };
        param.map(|empty| {
            let new = || Tensor::<D>::from_data(data(self.gather.take(place), shape), (&empty.device(), empty.dtype()));
            Tensor::from_dispatch(
                self.made.entry(place).or_insert_with(|| new().require_grad().into_dispatch()).clone(),
            )
        })
    }
}
