//! The peak memory of each sharded rank that trains all of distilgpt2 with AdamW, beside that of one process, by the
//! allocator. The batches are so small that weights, gradients and state are nearly all of it.
//!
//! Exits with 1 if a rank takes more than 0.65 of one process. `cargo xtask mpi --bench` runs it on four.

use std::process::ExitCode;

use backburn::prelude::*;
use backburn_harness::meter;
use backburn_mpi::{Error, Job, Sharded};
use backburn_workloads::models::{Spec, Workload, gpt2};
use backburn_workloads::parts::Task;
use burn::optim::{AdamWConfig, GradientsParams, Optimizer};

type Training = backburn::Autodiff<burn_flex::Flex>;

const TOKENS: usize = 8;
const STEPS: usize = 3;
const LIMIT: f64 = 0.65;

fn main() -> Result<ExitCode, Error> {
    let Some(Spec::Gpt2 { width, layers, vocab, .. }) = Workload::named("distilgpt2").map(|it| it.spec) else {
        unreachable!("distilgpt2 is a workload")
    };
    let (job, task) = (Job::start()?, || gpt2::task::<Training>(1, TOKENS, width, layers, vocab));
    meter::start_counting();
    let mebibytes = || meter::peak() as f64 / f64::from(1 << 20);
    if job.rank() == 0 {
        let (Task { mut module, loss, .. }, mut optimizer) = (task(), AdamWConfig::new().init_fused());
        for _ in 0..STEPS {
            let gradients = GradientsParams::from_grads(loss(&module).backward(), &module);
            module = optimizer.step(1e-4, module, gradients);
        }
    }
    let [alone] = job.sum([if job.rank() == 0 { mebibytes() } else { 0.0 }])?;

    meter::reset_peak();
    let Task { module, loss, .. } = task();
    let mut module = job.broadcast(module)?;
    let mut sharded = Sharded::new(&job, &module, AdamWConfig::new().init_fused());
    for _ in 0..STEPS {
        let mut gradients = sharded.backward(&module, loss(&module).pass(), 1)?;
        gradients.clip_norm(1.0);
        sharded.step(1e-4, &mut module, gradients)?;
    }
    let (own, rank) = (mebibytes(), job.rank());
    println!("rank {rank}: a peak of {own:.0} MiB, {:.2} of one process's {alone:.0} MiB", own / alone);
    Ok(ExitCode::from(u8::from(own > LIMIT * alone)))
}
