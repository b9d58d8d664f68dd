//! SGD and AdamW in one pass over each parameter, with the options and the records of Burn's own.

use backburn_backend::engine::Concrete;
use backburn_core::training::optimizers::{self, has_kernel};
use burn_core::tensor::{Device, Tensor};
use burn_optim::grad_clipping::GradientClippingConfig;
use burn_optim::{
    AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, LearningRate, ModuleOptimizer, Optimizer, RecordState,
    SgdConfig, StateSink, StateSource,
};

use super::options;
use crate::backends::{On, Place, Variant, or_panic};
use crate::tensors::tensor;

/// A method of the configurations of SGD and AdamW, in place of `init`.
///
/// The optimizer takes the same steps, up to rounding, and reads and writes the same records. On burn-flex it updates
/// each `f32` parameter and its state in one pass, in place. Elsewhere it runs Burn's formula.
pub trait InitFused {
    /// What updates one parameter.
    type Fused: Optimizer;

    /// Like `build`: what `ModuleOptimizer::with_group` takes.
    fn build_fused(&self) -> Self::Fused;

    /// The optimizer that this configuration describes.
    fn init_fused(&self) -> ModuleOptimizer;
}

/// AdamW, as [`InitFused`] makes it. With AMSGrad or cautious weight decay, it is Burn's own.
#[derive(Clone)]
pub struct FusedAdamW {
    unfused: AdamW,
    fused: Option<optimizers::AdamW>,
}

impl InitFused for AdamWConfig {
    type Fused = FusedAdamW;

    fn build_fused(&self) -> FusedAdamW {
        FusedAdamW { unfused: self.build(), fused: options::of_adam_w(self).0 }
    }

    #[inline]
    fn init_fused(&self) -> ModuleOptimizer {
        clipped(self.build_fused(), options::of_adam_w(self).1)
    }
}

impl Optimizer for FusedAdamW {
    type State<const D: usize> = AdamWState<D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<D>,
        grad: Tensor<D>,
        state: Option<AdamWState<D>>,
    ) -> (Tensor<D>, Option<AdamWState<D>>) {
        or_panic(on_backend!(place(&grad), |on| {
            let moments = state.iter().flat_map(|state| [&state.momentum.moment_1, &state.momentum.moment_2]);
            let fits = |other: &Tensor<D>| has_kernel(&value(on, grad.clone()), [&value(on, other.clone())]);
            let Some(fused) = self.fused.filter(|_| moments.chain([&weight]).all(fits)) else {
                return self.unfused.step(lr, weight, grad, state);
            };
            let (time, moments, max_moment_2) = state.map_or((1, None, None), |AdamWState { momentum: old }| {
                (old.time + 1, Some([old.moment_1, old.moment_2].map(|own| value(on, own))), old.max_moment_2)
            });
            let new = fused.step(lr, time, value(on, weight), value(on, grad), moments);
            let [weight, moment_1, moment_2] = new.map(|own| tensor(on.plain(own)));
            Ok((weight, Some(AdamWState::new(AdaptiveMomentumState { time, moment_1, moment_2, max_moment_2 }))))
        }))
    }

    fn to_device<const D: usize>(state: AdamWState<D>, device: &Device) -> AdamWState<D> {
        AdamW::to_device(state, device)
    }
}

/// SGD, as [`InitFused`] makes it.
#[derive(Clone)]
pub struct FusedSgd(optimizers::Sgd);

/// What [`FusedSgd`] keeps for a parameter. It is recorded as Burn's `SgdState` is, whose velocity is private.
#[derive(Clone)]
pub struct FusedSgdState<const D: usize>(Option<Tensor<D>>);

const VELOCITY: &str = "momentum.velocity";

impl<const D: usize> RecordState for FusedSgdState<D> {
    fn state_flatten(&self, prefix: &str, out: &mut StateSink) {
        self.0.iter().for_each(|velocity| out.push_tensor(prefix, VELOCITY, velocity.to_data()));
    }

    fn state_unflatten(prefix: &str, source: &mut StateSource, device: &Device) -> Option<Self> {
        Some(Self(
            source.take_tensor(prefix, VELOCITY).map(|data| Tensor::from_data(data.clone(), (device, data.dtype()))),
        ))
    }
}

impl InitFused for SgdConfig {
    type Fused = FusedSgd;

    fn build_fused(&self) -> FusedSgd {
        FusedSgd(options::of_sgd(self).0)
    }

    #[inline]
    fn init_fused(&self) -> ModuleOptimizer {
        clipped(self.build_fused(), options::of_sgd(self).1)
    }
}

impl Optimizer for FusedSgd {
    type State<const D: usize> = FusedSgdState<D>;

    fn step<const D: usize>(
        &self,
        lr: LearningRate,
        weight: Tensor<D>,
        grad: Tensor<D>,
        state: Option<FusedSgdState<D>>,
    ) -> (Tensor<D>, Option<FusedSgdState<D>>) {
        or_panic(on_backend!(place(&grad), |on| {
            let velocity = state.and_then(|state| Some(value(on, state.0?)));
            let (weight, velocity) = self.0.step(lr, (value(on, weight), velocity), value(on, grad));
            Ok((tensor(on.plain(weight)), Some(FusedSgdState(velocity.map(|own| tensor(on.plain(own)))))))
        }))
    }

    fn to_device<const D: usize>(state: FusedSgdState<D>, device: &Device) -> FusedSgdState<D> {
        FusedSgdState(state.0.map(|velocity| velocity.to_device(device)))
    }
}

fn clipped(optimizer: impl Optimizer, clipping: Option<GradientClippingConfig>) -> ModuleOptimizer {
    clipping
        .iter()
        .fold(optimizer.into(), |optimizer: ModuleOptimizer, config| optimizer.with_grad_clipping(config.init()))
}

fn place<const D: usize>(grad: &Tensor<D>) -> Place {
    Place::of([&grad.clone().into_dispatch()])
}

fn value<B: Variant, const D: usize>(on: On<B>, tensor: Tensor<D>) -> Concrete<B> {
    or_panic(on.float("an optimizer: a tensor", tensor.into_dispatch())).value
}
