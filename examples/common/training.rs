//! The training loop, and the flags that set it.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow, ensure};
use backburn::prelude::*;
use burn::module::AutodiffModule;
use burn::optim::lr_scheduler::{LrScheduler, linear::LinearLrSchedulerConfig};
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::prelude::Tensor;

use crate::Training;

/// How many times the loss is printed.
const REPORTS: usize = 5;

/// The flags of a training run.
#[derive(Debug, clap::Args)]
pub struct Settings {
    /// Optimizer steps
    #[arg(long, value_name = "N", default_value = "3000")]
    pub steps: NonZeroUsize,

    /// Adam's first learning rate, which falls linearly to zero
    #[arg(long, value_name = "RATE", default_value_t = 0.01)]
    pub learning_rate: f64,

    /// Seeds the initial weights and the data
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl Settings {
    /// Trains `model` to minimise `loss`, which is called once for each step.
    pub fn minimise<M: AutodiffModule<Training>>(
        &self,
        mut model: M,
        mut loss: impl FnMut(&M) -> Result<Tensor<Training, 1>, backburn::Error>,
    ) -> Result<M> {
        let steps = self.steps.get();
        let schedule = LinearLrSchedulerConfig::new(self.learning_rate, 0.0, steps);
        let mut learning_rate = schedule.init().map_err(|reason| anyhow!("--learning-rate: {reason}"))?;
        let mut optimizer = AdamConfig::new().with_epsilon(1e-8).init();

        for step in 1..=steps {
            let loss = loss(&model)?;
            // Naming the model spares the gradients of inputs that are tracked only for the loss's own derivatives.
            let gradients = GradientsParams::from_grads(loss.pass().wrt_module(&model).run()?, &model);
            model = optimizer.step(learning_rate.step(), model, gradients);

            let loss = loss.into_scalar();
            ensure!(loss.is_finite(), "the loss is {loss} at step {step}; try a lower --learning-rate");
            if step % steps.div_ceil(REPORTS) == 0 {
                println!("step {step}/{steps}  loss {loss:.2e}");
            }
        }
        Ok(model)
    }
}
