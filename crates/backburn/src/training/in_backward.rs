//! Updating each parameter as soon as its gradient is final, so that the gradients never all exist at once.

use alloc::collections::BTreeMap;
use core::mem;

use backburn_core::training::Lent;
use burn_backend::tensor::FloatTensor;
use burn_core::module::{AutodiffModule, ModuleMapper, Param, ParamId};
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::{GradientsParams, LearningRate, Optimizer, SimpleOptimizer};
use burn_tensor::Tensor;

use crate::control::leaves_of;
use crate::differentiable::Inner;
use crate::tensors::{primitive, tensor};
use crate::{Differentiable, Error, Gradients, Pass, Ready};

/// A method of the optimizers that update each parameter by itself: all that burn-optim makes from a `SimpleOptimizer`.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// # use burn_core::module::Param;
/// use backburn::prelude::*;
///
/// let (mut weight, mut optimizer) = (Param::from_tensor(Vector::from([3.0])), burn_optim::SgdConfig::new().init());
/// let loss = weight.val().square();
/// optimizer.step_in_backward(0.25, &mut weight, loss.pass())?;
/// assert_eq!(weight.val().into_scalar(), 1.5);
/// # Ok::<(), backburn::Error>(())
/// ```
pub trait StepInBackward<M, A: Differentiable> {
    /// Runs `pass`, and updates each parameter of `module` the moment its gradient is final, which frees that gradient.
    /// Gives the gradients of all other leaves.
    ///
    /// The parameters and the optimizer's state end as after `backward` and `step`, and tied parameters stay tied.
    ///
    /// # Errors
    ///
    /// As [`Pass::run`]. A pass that is refused updates nothing. One that is cut short, by a hook or a strict budget,
    /// leaves the module whole, with the updates made until then.
    fn step_in_backward(&mut self, lr: LearningRate, module: &mut M, pass: Pass<A>) -> Result<Gradients, Error>;
}

impl<O, M, A> StepInBackward<M, A> for OptimizerAdaptor<O, M, A>
where
    O: SimpleOptimizer<Inner<A>>,
    M: AutodiffModule<A>,
    A: Differentiable,
{
    fn step_in_backward(&mut self, lr: LearningRate, module: &mut M, pass: Pass<A>) -> Result<Gradients, Error> {
        let parameters = leaves_of(module);
        updating(self, lr, module, |_, update| pass.run_for(parameters, update))
    }
}

/// Takes the trained parameters out of `module`, and gives `work` what is left of it and a way to update each.
pub(crate) fn updating<O: SimpleOptimizer<Inner<A>>, M: AutodiffModule<A>, A: Differentiable, T>(
    optimizer: &mut OptimizerAdaptor<O, M, A>,
    lr: LearningRate,
    module: &mut M,
    work: impl FnOnce(&M, &mut dyn FnMut(&mut Ready<Inner<A>>)) -> T,
) -> T {
    let mut step = Updater::begin(optimizer, module, lr);
    work(&step.module.clone(), &mut |ready| (step.updates[&ready.param()])(&mut step, ready))
}

type States<O, M, A> = <OptimizerAdaptor<O, M, A> as Optimizer<M, A>>::Record;
type UpdateFn<S, A> = fn(&mut S, &mut Ready<Inner<A>>);

/// A step that is under way. It holds the only handles to the parameters and their states, so that each old value is
/// freed or overwritten by its update, and it gives them back when it is dropped.
struct Updater<'a, O: SimpleOptimizer<Inner<A>>, M: AutodiffModule<A>, A: Differentiable> {
    optimizer: &'a mut OptimizerAdaptor<O, M, A>,
    module: &'a mut M,
    lr: LearningRate,
    states: States<O, M, A>,
    parameters: Lent<ParamId, FloatTensor<A>>,
    /// [`Self::update`] for the rank of each parameter.
    updates: BTreeMap<ParamId, UpdateFn<Self, A>>,
}

impl<'a, O: SimpleOptimizer<Inner<A>>, M: AutodiffModule<A>, A: Differentiable> Updater<'a, O, M, A> {
    fn begin(optimizer: &'a mut OptimizerAdaptor<O, M, A>, module: &'a mut M, lr: LearningRate) -> Self {
        let (states, whole) = (optimizer.to_record(), module.clone());
        *optimizer = optimizer.clone().load_record(Default::default());
        let (parameters, updates) = Default::default();
        let mut step = Self { optimizer, module, lr, states, parameters, updates };
        *step.module = whole.map(&mut step);
        step
    }

    /// Burn's own step, on a module that is just this parameter.
    fn update<const D: usize>(&mut self, ready: &mut Ready<Inner<A>>) {
        let (id, Some(gradient)) = (ready.param(), ready.take::<D>()) else { return };
        let mut gradients = GradientsParams::new();
        gradients.register(id, gradient);
        let mut optimizer = OptimizerAdaptor::<O, Param<Tensor<A, D>>, A>::from(self.optimizer.optim().clone())
            .load_record(self.states.remove_entry(&id).into_iter().collect());
        if let Some(clipping) = self.optimizer.grad_clipping() {
            optimizer = optimizer.with_grad_clipping(clipping.clone());
        }
        self.parameters.update(id, |old| {
            primitive(optimizer.step(self.lr, Param::initialized(id, tensor(old)), gradients).into_value())
        });
        self.states.extend(optimizer.to_record());
    }
}

/// Takes the trained parameters out of the module.
impl<O: SimpleOptimizer<Inner<A>>, M: AutodiffModule<A>, A: Differentiable> ModuleMapper<A> for Updater<'_, O, M, A> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<A, D>>) -> Param<Tensor<A, D>> {
        let (id, value) = (param.id, param.val());
        if !value.dtype().is_float() || !value.is_require_grad() {
            self.parameters.skip();
            return param;
        }
        let stand_in = Tensor::empty([0; D], &value.device());
        self.parameters.take(id, primitive(value));
        self.updates.insert(id, Self::update::<D>);
        param.map(|_| stand_in)
    }
}

impl<O: SimpleOptimizer<Inner<A>>, M: AutodiffModule<A>, A: Differentiable> Drop for Updater<'_, O, M, A> {
    fn drop(&mut self) {
        *self.module = self.module.clone().map(&mut Refill(self.parameters.give_back()));
        *self.optimizer = self.optimizer.clone().load_record(mem::take(&mut self.states));
    }
}

/// Puts a value into each place that has one.
struct Refill<I>(I);

impl<A: Differentiable, I: Iterator<Item = Option<FloatTensor<A>>>> ModuleMapper<A> for Refill<I> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<A, D>>) -> Param<Tensor<A, D>> {
        match self.0.next().flatten() {
            Some(value) => param.map(|_| tensor(value)),
            None => param,
        }
    }
}
