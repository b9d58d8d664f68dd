//! The optimizer's step on some rows of a parameter.

use std::collections::HashMap;

use backburn::Differentiable;
use backburn_collective::{Block, Numbers, Places};
use burn_core::module::{AutodiffModule, ModuleVisitor, Param, ParamId};
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::record::AdaptorRecord;
use burn_optim::{LearningRate, SimpleOptimizer};
use burn_tensor::ops::FloatTensor;
use burn_tensor::{DType, Tensor, TensorMetadata};

use crate::roster::{data, numbers};

type State<O, A> = Option<AdaptorRecord<O, A>>;
type Step<U, O, A> = fn(&U, Block, State<O, A>) -> (Numbers, State<O, A>);

pub struct Updates<'a, O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> {
    optimizer: &'a OptimizerAdaptor<O, M, A>,
    lr: LearningRate,
    places: &'a Places<ParamId, FloatTensor<A>>,
    /// [`Self::step`] for each rank that a parameter has.
    steps: HashMap<usize, Step<Self, O, A>>,
}

impl<'a, O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> Updates<'a, O, M, A> {
    pub fn of(
        optimizer: &'a OptimizerAdaptor<O, M, A>,
        lr: LearningRate,
        module: &M,
        places: &'a Places<ParamId, FloatTensor<A>>,
    ) -> Self {
        let mut updates = Self { optimizer, lr, places, steps: HashMap::new() };
        module.visit(&mut updates);
        updates
    }

    pub fn run(&self, block: Block, state: State<O, A>) -> (Numbers, State<O, A>) {
        self.steps[&block.shape.len()](self, block, state)
    }

    fn step<const D: usize>(
        &self,
        Block { place, shape, weights, gradient, trial }: Block,
        state: State<O, A>,
    ) -> (Numbers, State<O, A>) {
        let like = &self.places.tensors[place];
        let (device, dtype) = (A::float_device(like), trial.map_or(like.dtype(), |_| DType::F32));
        let [weights, gradient] = [weights, gradient]
            .map(|own| Tensor::<A::InnerBackend, D>::from_data(data(own, shape.clone().into()), (&device, dtype)));
        let gradient = self
            .optimizer
            .grad_clipping()
            .into_iter()
            .fold(gradient, |gradient, clipping| clipping.clip_gradient(gradient));
        let state = state.map(|state| O::to_device(state.into_state::<D>(), &device));
        let (weights, state) = self.optimizer.optim().step(trial.unwrap_or(self.lr), weights, gradient, state);
        (numbers(weights.into_data()), state.map(AdaptorRecord::from_state::<D>))
    }
}

impl<O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> ModuleVisitor<A>
    for Updates<'_, O, M, A>
{
    fn visit_float<const D: usize>(&mut self, _: &Param<Tensor<A, D>>) {
        self.steps.insert(D, Self::step::<D>);
    }
}
