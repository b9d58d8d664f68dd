//! SGD and AdamW in one pass over each parameter, with the options and the records of Burn's own.

use alloc::vec::Vec;

use backburn_core::lower::cpu::kernels::{self, View};
use backburn_core::lower::{Capability, Runtime, cpu};
use burn_backend::{AutodiffBackend, Backend, DType};
use burn_core as burn;
use burn_core::module::AutodiffModule;
use burn_core::record::Record;
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::decay::WeightDecayConfig;
use burn_optim::grad_clipping::GradientClippingConfig;
use burn_optim::momentum::MomentumConfig;
use burn_optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, LearningRate, SgdConfig, SimpleOptimizer};
use burn_tensor::Tensor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::{Burn, Value};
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
    options: AdamWOptions,
}

#[derive(Clone, Deserialize)]
struct AdamWOptions {
    beta_1: f32,
    beta_2: f32,
    epsilon: f32,
    weight_decay: f32,
    cautious_weight_decay: bool,
    amsgrad: bool,
    grad_clipping: Option<GradientClippingConfig>,
}

impl InitFused for AdamWConfig {
    type Fused = FusedAdamW;

    fn init_fused<A: AutodiffBackend, M: AutodiffModule<A>>(&self) -> OptimizerAdaptor<FusedAdamW, M, A> {
        let options: AdamWOptions = options(self);
        adaptor(options.grad_clipping.clone(), FusedAdamW { unfused: self.build(), options })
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
        let AdamWOptions { beta_1, beta_2, epsilon, weight_decay, cautious_weight_decay, amsgrad, .. } = self.options;
        let moments = state.iter().flat_map(|state| [&state.momentum.moment_1, &state.momentum.moment_2]);
        if !has_kernel(&grad, moments.chain([&weight])) || cautious_weight_decay || amsgrad {
            return self.unfused.step(lr, weight, grad, state);
        }
        let AdaptiveMomentumState { time, moment_1, moment_2, max_moment_2 } = match state {
            Some(state) => state.momentum,
            None => AdaptiveMomentumState::new(0, grad.zeros_like(), grad.zeros_like()),
        };
        let (time, betas, retention) = (time + 1, [beta_1, beta_2], (1.0 - lr * f64::from(weight_decay)) as f32);
        let corrections = betas.map(|beta| 1.0 - beta.powi(time.try_into().unwrap_or(i32::MAX)));
        let kernel = kernels::AdamW { rate: lr as f32, retention, betas, corrections, epsilon };
        let [weight, moment_1, moment_2] = update(grad, [weight, moment_1, moment_2], &|views| kernel.step(views));
        (weight, Some(AdamWState::new(AdaptiveMomentumState { time, moment_1, moment_2, max_moment_2 })))
    }

    fn to_device<const D: usize>(state: AdamWState<B, D>, device: &B::Device) -> AdamWState<B, D> {
        <AdamW as SimpleOptimizer<B>>::to_device(state, device)
    }
}

/// SGD, as [`InitFused`] makes it.
#[derive(Clone, Deserialize)]
pub struct FusedSgd {
    weight_decay: Option<WeightDecayConfig>,
    momentum: Option<MomentumConfig>,
    gradient_clipping: Option<GradientClippingConfig>,
}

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
        let sgd: FusedSgd = options(self);
        adaptor(sgd.gradient_clipping.clone(), sgd)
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
        let velocity = state.and_then(|state| Some(state.momentum?.velocity));
        let step = if has_kernel(&grad, velocity.iter().chain([&weight])) { Self::fused } else { Self::unfused };
        let (weight, velocity) = step(self, lr, weight, grad, velocity);
        (weight, Some(FusedSgdState { momentum: velocity.map(|velocity| records::Velocity { velocity }) }))
    }

    fn to_device<const D: usize>(state: FusedSgdState<B, D>, device: &B::Device) -> FusedSgdState<B, D> {
        FusedSgdState {
            momentum: state.momentum.map(|own| records::Velocity { velocity: own.velocity.to_device(device) }),
        }
    }
}

/// Each gives the new weight and velocity. The first velocity is the gradient itself, without dampening.
impl FusedSgd {
    fn fused<B: Backend, const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<B, D>,
        grad: Tensor<B, D>,
        velocity: Option<Tensor<B, D>>,
    ) -> (Tensor<B, D>, Option<Tensor<B, D>>) {
        let momentum = self.momentum.as_ref().map(|config| kernels::Momentum {
            retention: config.momentum as f32,
            gain: if velocity.is_some() { 1.0 - config.dampening } else { 1.0 } as f32,
            nesterov: config.nesterov,
        });
        let kernel =
            kernels::Sgd { rate: lr as f32, penalty: self.weight_decay.as_ref().map(|decay| decay.penalty), momentum };
        if momentum.is_none() {
            let [weight] = update(grad, [weight], &|views| kernel.step(views));
            return (weight, velocity);
        }
        let velocity = velocity.unwrap_or_else(|| grad.zeros_like());
        let [weight, velocity] = update(grad, [weight, velocity], &|views| kernel.step(views));
        (weight, Some(velocity))
    }

    fn unfused<B: Backend, const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<B, D>,
        grad: Tensor<B, D>,
        velocity: Option<Tensor<B, D>>,
    ) -> (Tensor<B, D>, Option<Tensor<B, D>>) {
        let grad = self.weight_decay.iter().fold(grad, |grad, decay| weight.clone() * decay.penalty + grad);
        let Some(MomentumConfig { momentum, dampening, nesterov }) = self.momentum else {
            return (weight - grad * lr, velocity);
        };
        let velocity = velocity.map_or_else(|| grad.clone(), |old| grad.clone() * (1.0 - dampening) + old * momentum);
        let step = if nesterov { velocity.clone() * momentum + grad } else { velocity.clone() };
        (weight - step * lr, Some(velocity))
    }
}

/// The fields of Burn's configurations are private, but their stored form is not.
fn options<T: DeserializeOwned>(config: &impl Serialize) -> T {
    serde_json::to_value(config)
        .and_then(serde_json::from_value)
        .expect("each option of an optimizer is a finite number")
}

fn adaptor<O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: AutodiffBackend>(
    clipping: Option<GradientClippingConfig>,
    optimizer: O,
) -> OptimizerAdaptor<O, M, A> {
    clipping
        .iter()
        .fold(optimizer.into(), |adaptor: OptimizerAdaptor<O, M, A>, config| adaptor.with_grad_clipping(config.init()))
}

fn has_kernel<'a, B: Backend, const D: usize>(
    grad: &'a Tensor<B, D>,
    others: impl Iterator<Item = &'a Tensor<B, D>>,
) -> bool {
    let fits = |tensor: &Tensor<B, D>| tensor.dtype() == DType::F32 && tensor.shape() == grad.shape();
    Burn::<B>::can(Capability::CpuKernels) && !grad.dims().contains(&0) && others.chain([grad]).all(fits)
}

/// What `kernel` makes of `changed`, for tensors that have a kernel.
fn update<B: Backend, const D: usize, const N: usize>(
    grad: Tensor<B, D>,
    changed: [Tensor<B, D>; N],
    kernel: &dyn Fn(&mut [View]) -> Option<()>,
) -> [Tensor<B, D>; N] {
    let mut values: Vec<_> = [grad].into_iter().chain(changed).map(|own| Value::<B>::float(primitive(own))).collect();
    assert!(cpu::update(&mut values, kernel), "the kernel covers floats of one shape");
    let mut values = values.into_iter().skip(1);
    core::array::from_fn(|_| tensor(values.next().expect("one for each").float()))
}
