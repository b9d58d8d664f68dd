//! The options of Burn's SGD and AdamW. The adapter for Burn 0.22 compiles this file too.
//!
//! The fields of Burn's configurations are private, but their stored form is not.

use backburn_core::training::optimizers::{AdamW, Momentum, Sgd};
use burn_optim::decay::WeightDecayConfig;
use burn_optim::grad_clipping::GradientClippingConfig;
use burn_optim::momentum::MomentumConfig;
use burn_optim::{AdamWConfig, SgdConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The options for the kernel, unless it lacks one, and the clipping.
pub fn of_adam_w(config: &AdamWConfig) -> (Option<AdamW>, Option<GradientClippingConfig>) {
    #[derive(Deserialize)]
    struct Stored {
        beta_1: f32,
        beta_2: f32,
        epsilon: f32,
        weight_decay: f32,
        cautious_weight_decay: bool,
        amsgrad: bool,
        grad_clipping: Option<GradientClippingConfig>,
    }

    let Stored { beta_1, beta_2, epsilon, weight_decay, cautious_weight_decay, amsgrad, grad_clipping } = read(config);
    let options = AdamW { betas: [beta_1, beta_2], epsilon, weight_decay };
    ((!cautious_weight_decay && !amsgrad).then_some(options), grad_clipping)
}

/// The options, and the clipping.
pub fn of_sgd(config: &SgdConfig) -> (Sgd, Option<GradientClippingConfig>) {
    #[derive(Deserialize)]
    struct Stored {
        weight_decay: Option<WeightDecayConfig>,
        momentum: Option<MomentumConfig>,
        gradient_clipping: Option<GradientClippingConfig>,
    }

    let Stored { weight_decay, momentum, gradient_clipping } = read(config);
    let momentum =
        momentum.map(|MomentumConfig { momentum, dampening, nesterov }| Momentum { momentum, dampening, nesterov });
    (Sgd { penalty: weight_decay.map(|decay| decay.penalty), momentum }, gradient_clipping)
}

fn read<T: DeserializeOwned>(config: &impl Serialize) -> T {
    serde_json::to_value(config)
        .and_then(serde_json::from_value)
        .expect("each option of an optimizer is a finite number")
}
