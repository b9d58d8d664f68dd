//! The training loop, which holds each step's forward and backward pass to the budget.

use anyhow::{Result, ensure};
use backburn::prelude::*;
use backburn::{FusedAdamW, MemoryReport, Parameters};
use burn::optim::adaptor::OptimizerAdaptor;
use burn::optim::{AdamWConfig, GradientsParams, Optimizer};
use burn::prelude::*;
use fastrand::Rng;

use crate::budget::Budget;
use crate::corpus::{Batch, Corpus};
use crate::model::Model;
use crate::options::Options;

pub struct Step {
    /// Counted from 1.
    pub number: usize,
    pub loss: f64,
    pub report: MemoryReport,
}

/// Without decay AdamW is Adam. Fused, it works in place.
pub fn adam<B: Differentiable>() -> OptimizerAdaptor<FusedAdamW, Model<B>, B> {
    AdamWConfig::new().with_weight_decay(0.0).with_epsilon(1e-8).init_fused()
}

/// Returns the trained model and the last step's report.
pub fn train<B: Differentiable>(
    mut model: Model<B>,
    corpus: &Corpus,
    options: &Options,
    mut on_step: impl FnMut(&Step),
) -> Result<(Model<B>, MemoryReport)> {
    let mut optimizer = adam();
    let mut rng = Rng::with_seed(options.seed);
    let mut last_report = None;
    for number in 1..=options.steps {
        let windows: Vec<_> = (0..options.batch_size).map(|_| corpus.random_window(&mut rng)).collect();
        let batch = Batch::new(&windows, &model.device());
        let (loss, report) = if options.update_in_backward {
            update_in_backward(&mut model, &mut optimizer, batch, options)?
        } else {
            let (loss, gradients, report) = differentiate(&model, batch, options.loss_chunk, options.budget);
            model = optimizer.step(options.learning_rate(), model, gradients);
            (loss, report)
        };
        ensure!(loss.is_finite(), "the loss is {loss} at step {number}; lower --learning-rate");
        ensure!(
            options.fit.is_none() || report.overshoot_bytes() == 0,
            "step {number} went over its budget; raise --fit\n{report}"
        );

        let step = Step { number, loss, report };
        on_step(&step);
        last_report = Some(step.report);
    }
    Ok((model, last_report.expect("there is at least one step")))
}

/// One batch's loss and gradients, and the memory that they took.
pub fn differentiate<B: Differentiable>(
    model: &Model<B>,
    batch: Batch<B>,
    loss_chunk: usize,
    budget: Budget,
) -> (f64, GradientsParams, MemoryReport) {
    let ((mut gradients, loss), report) = backburn::with_budget(budget.bytes, || {
        let loss = model.loss(batch, loss_chunk);
        (loss.backward(), loss)
    });
    // `from_grads` would convert each quantized weight to floats, only to find that it has no gradient.
    let trained: Vec<_> = Parameters::of(model).iter().map(|(id, _)| id).collect();
    (loss.into_scalar().elem(), GradientsParams::from_params(&mut gradients, model, &trained), report)
}

/// A whole step, in which each gradient is used and freed as soon as it is final.
pub fn update_in_backward<B: Differentiable>(
    model: &mut Model<B>,
    optimizer: &mut impl StepInBackward<Model<B>, B>,
    batch: Batch<B>,
    options: &Options,
) -> Result<(f64, MemoryReport)> {
    let (loss, report) = backburn::with_budget(options.budget.bytes, || {
        let loss = model.loss(batch, options.loss_chunk);
        optimizer.step_in_backward(options.learning_rate(), model, loss.pass()).map(|_| loss)
    });
    Ok((loss?.into_scalar().elem(), report))
}

/// Takes one window at a time, so that scoring needs less memory than training.
pub fn held_out_loss<B: Backend>(model: &Model<B>, corpus: &Corpus, options: &Options) -> f64 {
    let loss = |window| backburn::no_grad(|| model.loss(Batch::new(&[window], &model.device()), options.loss_chunk));
    let windows = corpus.held_out_windows();
    let count = windows.len() as f64;
    windows.map(|window| loss(window).into_scalar().elem::<f64>()).sum::<f64>() / count
}
