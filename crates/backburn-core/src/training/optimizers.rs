//! SGD and AdamW in one pass over each parameter.

use alloc::vec::Vec;

use crate::lower::cpu::kernels::{self, View};
use crate::lower::{Capability, Concrete, Kernels, cpu};
use crate::meta::DType;

/// The options of AdamW that its kernel has.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields have the names that every library gives them")]
pub struct AdamW {
    pub betas: [f32; 2],
    pub epsilon: f32,
    pub weight_decay: f32,
}

impl AdamW {
    /// The new weight and moments at step `time`, which counts from one. They must [have a kernel](has_kernel).
    pub fn step<K: Kernels>(
        self,
        rate: f64,
        time: usize,
        weight: Concrete<K>,
        grad: Concrete<K>,
        moments: Option<[Concrete<K>; 2]>,
    ) -> [Concrete<K>; 3] {
        let Self { betas, epsilon, weight_decay } = self;
        let [first, second] = moments.unwrap_or_else(|| [grad.zeros_like(), grad.zeros_like()]);
        let retention = (1.0 - rate * f64::from(weight_decay)) as f32;
        let corrections = betas.map(|beta| 1.0 - beta.powi(time.try_into().unwrap_or(i32::MAX)));
        let kernel = kernels::AdamW { rate: rate as f32, retention, betas, corrections, epsilon };
        update(grad, [weight, first, second], &|views| kernel.step(views))
    }
}

/// The options of SGD.
#[derive(Clone, Copy)]
pub struct Sgd {
    /// The weight decay.
    pub penalty: Option<f32>,
    /// The momentum.
    pub momentum: Option<Momentum>,
}

/// The options of momentum.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields have the names that every library gives them")]
pub struct Momentum {
    pub momentum: f64,
    pub dampening: f64,
    pub nesterov: bool,
}

/// A weight and its velocity.
type Moving<K> = (Concrete<K>, Option<Concrete<K>>);

impl Sgd {
    /// The new weight and velocity, on any backend. The first velocity is the gradient itself, without dampening.
    pub fn step<K: Kernels>(self, rate: f64, (weight, velocity): Moving<K>, grad: Concrete<K>) -> Moving<K> {
        let step = if has_kernel(&grad, velocity.iter().chain([&weight])) { Self::fused } else { Self::unfused };
        step(self, rate, (weight, velocity), grad)
    }

    fn fused<K: Kernels>(self, rate: f64, (weight, velocity): Moving<K>, grad: Concrete<K>) -> Moving<K> {
        let momentum = self.momentum.map(|config| kernels::Momentum {
            retention: config.momentum as f32,
            gain: if velocity.is_some() { 1.0 - config.dampening } else { 1.0 } as f32,
            nesterov: config.nesterov,
        });
        let kernel = kernels::Sgd { rate: rate as f32, penalty: self.penalty, momentum };
        if momentum.is_none() {
            let [weight] = update(grad, [weight], &|views| kernel.step(views));
            return (weight, velocity);
        }
        let velocity = velocity.unwrap_or_else(|| grad.zeros_like());
        let [weight, velocity] = update(grad, [weight, velocity], &|views| kernel.step(views));
        (weight, Some(velocity))
    }

    fn unfused<K: Kernels>(self, rate: f64, (weight, velocity): Moving<K>, grad: Concrete<K>) -> Moving<K> {
        let grad = self.penalty.into_iter().fold(grad, |grad, penalty| weight.clone() * f64::from(penalty) + grad);
        let Some(Momentum { momentum, dampening, nesterov }) = self.momentum else {
            return (weight - grad * rate, velocity);
        };
        let velocity = velocity.map_or_else(|| grad.clone(), |old| grad.clone() * (1.0 - dampening) + old * momentum);
        let step = if nesterov { velocity.clone() * momentum + grad } else { velocity.clone() };
        (weight - step * rate, Some(velocity))
    }
}

/// Whether our kernels can update `others` by `grad`.
pub fn has_kernel<'a, K: Kernels>(grad: &'a Concrete<K>, others: impl IntoIterator<Item = &'a Concrete<K>>) -> bool {
    let fits = |tensor: &Concrete<K>| tensor.dtype() == DType::F32 && tensor.shape() == grad.shape();
    K::can(Capability::CpuKernels) && !grad.is_empty() && others.into_iter().chain([grad]).all(fits)
}

/// What `kernel` makes of `changed`, for tensors that have a kernel.
fn update<K: Kernels, const N: usize>(
    grad: Concrete<K>,
    changed: [Concrete<K>; N],
    kernel: &dyn Fn(&mut [View]) -> Option<()>,
) -> [Concrete<K>; N] {
    let mut values: Vec<_> = [grad].into_iter().chain(changed).collect();
    assert!(cpu::update(&mut values, kernel), "the kernel covers floats of one shape");
    let mut values = values.into_iter().skip(1);
    core::array::from_fn(|_| values.next().expect("one for each"))
}
