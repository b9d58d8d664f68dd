//! The throughput of data-parallel ranks on the transformer, each on one thread of burn-flex, beside that of one
//! process and of as many independent ones. `cargo xtask mpi --bench` runs it on two.
//!
//! Exits with 1 unless the ranks reach 0.85 of a perfect speed-up, or 0.9 of the independent processes, and sharded
//! ones 0.9 of those.

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use backburn::prelude::*;
use backburn_mpi::{DataParallel, Error, Job, Sharded};
use backburn_workloads::models::{Spec, Workload, transformer};
use backburn_workloads::parts::Task;
use burn::optim::{GradientsParams, Optimizer, SgdConfig};

type Training = backburn::Autodiff<burn_flex::Flex>;

const ROUNDS: usize = 15;
const STEPS: usize = 3;

fn main() -> Result<ExitCode, Error> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no kernel has run yet");
    let Some(Spec::Transformer { batch, seq, width, layers, vocab }) = Workload::named("transformer").map(|it| it.spec)
    else {
        unreachable!("the transformer is a workload")
    };
    let job = Job::start()?;
    let Task { module, loss, .. } = transformer::task::<Training>(batch, seq, width, layers, vocab);
    let (start, mut parallel) = (job.broadcast(module)?, DataParallel::new(&job));

    // This rank's steps in a second.
    let mut rate = |together: bool| -> Result<f64, Error> {
        let (mut model, mut optimizer, clock) = (start.clone(), SgdConfig::new().init(), Instant::now());
        for _ in 0..STEPS {
            let loss = loss(&model);
            let gradients = if together { parallel.backward(&model, loss.pass(), batch)? } else { loss.backward() };
            let gradients = GradientsParams::from_grads(gradients, &model);
            model = optimizer.step(0.01, model, gradients);
        }
        Ok(STEPS as f64 / clock.elapsed().as_secs_f64())
    };

    let sharded_rate = || -> Result<f64, Error> {
        let (mut model, clock) = (start.clone(), Instant::now());
        let mut sharded = Sharded::new(&job, &model, SgdConfig::new().init());
        for _ in 0..STEPS {
            let gradients = sharded.backward(&model, loss(&model).pass(), batch)?;
            sharded.step(0.01, &mut model, gradients)?;
        }
        Ok(STEPS as f64 / clock.elapsed().as_secs_f64())
    };

    // They take turns, so that the machine's moods reach them alike. Each sum also starts the ranks together.
    let (ranks, mut rounds) = (job.ranks() as f64, Vec::new());
    job.sum([rate(true)?])?;
    for _ in 0..ROUNDS {
        let [together] = job.sum([rate(true)?])?;
        let [sharded] = job.sum([sharded_rate()?])?;
        let [independent] = job.sum([rate(false)?])?;
        if job.rank() > 0 {
            // Waiting in MPI would keep a core busy.
            thread::sleep(Duration::from_secs_f64(1.1 * STEPS as f64 * ranks / independent));
        }
        let [alone] = job.sum([if job.rank() == 0 { rate(false)? } else { 0.0 }])?;
        rounds.push([alone, independent / alone, together / alone, together / independent, sharded / together]);
    }

    let [alone, independent, speed_up, efficiency, sharded] = [0, 1, 2, 3, 4].map(|column| {
        let mut figures = Vec::from_iter(rounds.iter().map(|round| round[column]));
        figures.sort_by(f64::total_cmp);
        figures[ROUNDS / 2]
    });
    if job.rank() == 0 {
        println!("one process: {:.0} tokens/s (medians of {ROUNDS} rounds)", alone * (batch * seq) as f64);
        println!("{ranks} independent processes: {independent:.2} times that");
        println!("{ranks} ranks: {speed_up:.2} times that, and {efficiency:.2} of the independent processes");
        println!("{ranks} sharded ranks: {sharded:.2} of those ranks");
        println!("the last step: {:?}", parallel.traffic());
    }
    Ok(ExitCode::from(u8::from(speed_up < 0.85 * ranks && efficiency < 0.9 || sharded < 0.9)))
}
