//! SGD and AdamW in one pass over each parameter, with the options and the records of Burn's own.

mod options;

use backburn_core::training::optimizers::{self, has_kernel};
use burn_backend::{AutodiffBackend, Backend};
use burn_core as burn;
use burn_core::module::AutodiffModule;
use burn_core::record::Record;
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::grad_clipping::GradientClippingConfig;
use burn_optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, LearningRate, SgdConfig, SimpleOptimizer};
use burn_tensor::Tensor;

use crate::runtime::{Concrete, Value};
use crate::tensors::{primitive, tensor};

/// A method of the configurations of SGD and AdamW, in place of `init`.
///
/// The optimizer takes the same steps, up to rounding, and reads and writes the same records. On burn-flex it updates
/// each `f32` parameter and its state in one pass, in place. Elsewhere it runs Burn's formula.
///
/// # Example
///
/// ```
/// # type Training = backburn::Autodiff<burn_flex::Flex>;
/// # use burn_core::module::Param;
/// # use burn_optim::{GradientsParams, Optimizer};
/// use backburn::prelude::*;
///
/// let weight = Param::from_tensor(burn_tensor::Tensor::<Training, 1>::from([3.0]));
/// let mut optimizer = burn_optim::SgdConfig::new().init_fused();
/// let grads = GradientsParams::from_grads(weight.val().square().backward(), &weight);
/// assert_eq!(optimizer.step(0.25, weight, grads).val().into_scalar(), 1.5);
/// ```
pub trait InitFused {
    /// What updates one parameter.
    type Fused;

    /// The optimizer that this configuration describes.
    fn init_fused<A: AutodiffBackend, M: AutodiffModule<A>>(&self) -> OptimizerAdaptor<Self::Fused, M, A>
    where
        Self::Fused: SimpleOptimizer<A::InnerBackend>;
}

/// AdamW, as [`InitFused`] makes it. With AMSGrad or cautious weight decay, it is Burn's own.
#[derive(Clone)]
pub struct FusedAdamW {
    unfused: AdamW,
    fused: Option<optimizers::AdamW>,
}

impl InitFused for AdamWConfig {
    type Fused = FusedAdamW;

    fn init_fused<A: AutodiffBackend, M: AutodiffModule<A>>(&self) -> OptimizerAdaptor<FusedAdamW, M, A> {
        let (fused, clipping) = options::of_adam_w(self);
        adaptor(clipping, FusedAdamW { unfused: self.build(), fused })
    }
}

impl<B: Backend> SimpleOptimizer<B> for FusedAdamW {
    type State<const D: usize> = AdamWState<B, D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<B, D>,
        grad: Tensor<B, D>,
        state: Option<AdamWState<B, D>>,
    ) -> (Tensor<B, D>, Option<AdamWState<B, D>>) {
        let moments = state.iter().flat_map(|state| [&state.momentum.moment_1, &state.momentum.moment_2]);
        let fits = |other: &Tensor<B, D>| has_kernel(&value(grad.clone()), [&value(other.clone())]);
        let Some(fused) = self.fused.filter(|_| moments.chain([&weight]).all(fits)) else {
            return self.unfused.step(lr, weight, grad, state);
        };
        let (time, moments, max_moment_2) = state.map_or((1, None, None), |AdamWState { momentum: old }| {
            (old.time + 1, Some([old.moment_1, old.moment_2].map(value)), old.max_moment_2)
        });
        let [weight, moment_1, moment_2] = fused.step(lr, time, value(weight), value(grad), moments).map(typed);
        (weight, Some(AdamWState::new(AdaptiveMomentumState { time, moment_1, moment_2, max_moment_2 })))
    }

    fn to_device<const D: usize>(state: AdamWState<B, D>, device: &B::Device) -> AdamWState<B, D> {
        <AdamW as SimpleOptimizer<B>>::to_device(state, device)
    }
}

/// SGD, as [`InitFused`] makes it.
#[derive(Clone)]
pub struct FusedSgd(optimizers::Sgd);

/// What [`FusedSgd`] keeps for a parameter. It is recorded as Burn's `SgdState` is, whose velocity is private.
#[derive(Clone, Record)]
pub struct FusedSgdState<B: Backend, const D: usize> {
    momentum: Option<records::Velocity<B, D>>,
}

mod records {
    use super::*;

    #[derive(Clone, Record)]
    pub struct Velocity<B: Backend, const D: usize> {
        pub velocity: Tensor<B, D>,
    }
}

impl InitFused for SgdConfig {
    type Fused = FusedSgd;

    fn init_fused<A: AutodiffBackend, M: AutodiffModule<A>>(&self) -> OptimizerAdaptor<FusedSgd, M, A> {
        let (sgd, clipping) = options::of_sgd(self);
        adaptor(clipping, FusedSgd(sgd))
    }
}

impl<B: Backend> SimpleOptimizer<B> for FusedSgd {
    type State<const D: usize> = FusedSgdState<B, D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<B, D>,
        grad: Tensor<B, D>,
        state: Option<FusedSgdState<B, D>>,
    ) -> (Tensor<B, D>, Option<FusedSgdState<B, D>>) {
        let velocity = state.and_then(|state| Some(value(state.momentum?.velocity)));
        let (weight, velocity) = self.0.step(lr, (value(weight), velocity), value(grad));
        (
            typed(weight),
            Some(FusedSgdState { momentum: velocity.map(|own| records::Velocity { velocity: typed(own) }) }),
        )
    }

    fn to_device<const D: usize>(state: FusedSgdState<B, D>, device: &B::Device) -> FusedSgdState<B, D> {
        FusedSgdState {
            momentum: state.momentum.map(|own| records::Velocity { velocity: own.velocity.to_device(device) }),
        }
    }
}

fn adaptor<O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: AutodiffBackend>(
    clipping: Option<GradientClippingConfig>,
    optimizer: O,
) -> OptimizerAdaptor<O, M, A> {
    clipping
        .iter()
        .fold(optimizer.into(), |adaptor: OptimizerAdaptor<O, M, A>, config| adaptor.with_grad_clipping(config.init()))
}

fn value<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Concrete<B> {
    Value::float(primitive(tensor))
}

fn typed<B: Backend, const D: usize>(value: Concrete<B>) -> Tensor<B, D> {
    tensor(value.for_users())
}
