//! Training on the ranks of `mpirun`, each with its share of the batch, of the gradients and of Adam's state.

use anyhow::{Result, ensure};
use backburn::MemoryReport;
use backburn::prelude::*;
use backburn_mpi::{Job, Sharded};
use burn::prelude::*;
use fastrand::Rng;

use crate::corpus::{Batch, Corpus};
use crate::model::Model;
use crate::options::Options;
use crate::training::{Step, adam};

/// Like [`training::train`](crate::training::train). A report is that of this rank.
pub fn train<B: Differentiable>(
    job: &Job,
    model: Model<B>,
    corpus: &Corpus,
    options: &Options,
    mut on_step: impl FnMut(&Step),
) -> Result<(Model<B>, MemoryReport)> {
    let ranks = job.ranks();
    ensure!(options.batch_size >= ranks, "{ranks} ranks need a --batch-size of at least {ranks}");
    ensure!(options.fit.is_none(), "--fit plans for one process; give the ranks a --budget in its place");
    let mut model = job.broadcast(model)?;
    // All ranks draw the same batches, and other dropout.
    B::seed(&model.device(), options.seed.wrapping_add(job.rank() as u64));
    let (mut sharded, mut rng, mut last_report) =
        (Sharded::new(job, &model, adam()), Rng::with_seed(options.seed), None);
    for number in 1..=options.steps {
        let windows: Vec<_> = (0..options.batch_size).map(|_| corpus.random_window(&mut rng)).collect();
        let own = &windows[job.share(windows.len())];
        let batch = Batch::new(own, &model.device());
        let ((gradients, loss), report) = backburn::with_budget(options.budget.bytes, || {
            let loss = model.loss(batch, options.loss_chunk);
            (sharded.backward(&model, loss.pass(), own.len()), loss.into_scalar().elem::<f64>())
        });
        sharded.step(options.learning_rate(), &mut model, gradients?)?;
        let [loss] = job.sum([loss * own.len() as f64 / windows.len() as f64])?;
        ensure!(loss.is_finite(), "the loss is {loss} at step {number}; lower --learning-rate");

        let step = Step { number, loss, report };
        on_step(&step);
        last_report = Some(step.report);
    }
    Ok((model, last_report.expect("there is at least one step")))
}
