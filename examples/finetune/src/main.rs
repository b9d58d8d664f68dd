//! Fine-tunes a GPT-2 or a Llama within a memory limit: `cargo run --release -p finetune -- --budget 256MiB`.
//!
//! The models are plain Burn, but for the loss in `layers.rs`. `training.rs` sets the budget that `fit.rs` finds.

mod budget;
mod config;
mod corpus;
mod fit;
mod gpt2;
mod hub;
mod layers;
mod llama;
mod loader;
mod lora;
mod model;
mod options;
#[cfg(feature = "mpi")]
mod ranks;
mod sampling;
mod saving;
mod storage;
#[cfg(test)]
mod tests;
mod text;
mod training;
mod weights;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use backburn::{Autodiff, MemoryReport, Parameters};
use burn::tensor::backend::Backend;
use burn_flex::Flex;
use bytesize::ByteSize;
use clap::Parser;

use budget::Budget;
use corpus::Corpus;
use model::Model;
use options::Options;
use storage::ModelFolder;
use training::Step;

type Training = Autodiff<Flex>;

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut options: Options) -> Result<()> {
    #[cfg(feature = "mpi")]
    let job = backburn_mpi::Job::start()?;
    // Only the first rank tells, scores and saves.
    let is_first = cfg_select! { feature = "mpi" => job.rank() == 0, _ => true };
    let tell = |line: &dyn Fn() -> String| is_first.then(line).into_iter().for_each(|line| println!("{line}"));

    // Whatever can be refused is refused before the minutes of training.
    let text = text::load(options.text.as_deref())?;
    let folders = [Some(options.out.as_path()), options.report_svg.as_deref().and_then(Path::parent)];
    folders.into_iter().flatten().filter(|_| is_first).try_for_each(storage::prepare_folder)?;
    let source = ModelFolder::open(hub::locate(&options.model)?)?;
    source.config.check_sequence_length(options.sequence_length)?;
    options.lora.map_or(Ok(()), |rank| source.config.check_lora_rank(rank))?;
    let corpus = Corpus::split(source.tokenize(&text)?, options.sequence_length)?;
    tell(&|| format!("text: {corpus}"));
    options.fit = options.fit.filter(|&limit| limit != Budget::NONE);
    if let Some(limit) = options.fit {
        options.budget = fit::budget_within(limit.bytes, &source.config, &options)?;
    }

    let (options, dropout) = (&options, options.dropout.unwrap_or(source.config.dropout()));
    let model = trainable_model(&source, options)?;
    tell(&|| format!("{}\n{options}, dropout {dropout}", summary(&model, options)));
    tell(&|| format!("held-out loss before: {:.4}", training::held_out_loss(&model, &corpus, options)));

    let (model, mut started) = (model.with_dropout(dropout), Instant::now());
    let on_step = |step: &Step| {
        tell(&|| format!("{}  {:.1} s", progress_line(step, options.steps), started.elapsed().as_secs_f64()));
        started = Instant::now();
    };
    let (model, report) = match () {
        #[cfg(feature = "mpi")]
        () if job.ranks() > 1 => ranks::train(&job, model, &corpus, options, on_step)?,
        () => training::train(model, &corpus, options, on_step)?,
    };
    if !is_first {
        return Ok(());
    }
    let model = model.with_dropout(0.0);
    println!("held-out loss after: {:.4}", training::held_out_loss(&model, &corpus, options));
    Training::memory_cleanup(&model.device());
    source.save_with(&model, &options.out)?;
    println!("saved to {}", options.out.display());

    println!("\nmemory in the last step\n{report}");
    if let Some(path) = &options.report_svg {
        draw(&report, path)?;
    }
    let sample = sampling::continuation(&model, corpus.prompt(), options.seed);
    println!("\nsample, from the first words of the text\n{}", source.detokenize(&sample)?);
    if let Some(peak) = fit::peak_bytes() {
        println!("\npeak memory of the process: {}", ByteSize(peak as u64));
    }
    Ok(())
}

fn trainable_model(source: &ModelFolder, options: &Options) -> Result<Model<Training>> {
    let device = Default::default();
    Training::seed(&device, options.seed);
    let model = source.load(options.weights, options.lora)?;
    Training::memory_cleanup(&device);
    Ok(model)
}

fn summary(model: &Model<Training>, options: &Options) -> String {
    let pretrained: usize = model.origins.iter().map(|origin| origin.shape.iter().product::<usize>()).sum();
    let trained: usize = Parameters::of(model).iter().map(|(_, values)| values.dims()[0]).sum();
    match options.lora {
        None => format!("model: {pretrained} parameters, all trained"),
        Some(_) => format!("model: {pretrained} frozen parameters, and {trained} in adapters"),
    }
}

fn progress_line(Step { number, loss, report }: &Step, steps: usize) -> String {
    let size = |bytes| ByteSize(bytes as u64);
    let overshoot = match report.overshoot_bytes() {
        0 => String::new(),
        bytes => format!(" ({} over the budget)", size(bytes)),
    };
    let (peak, recomputed) = (size(report.peak_bytes()), report.recomputed_ops());
    format!("step {number}/{steps}  loss {loss:.6}  peak {peak}{overshoot}  {recomputed} ops recomputed")
}

fn draw(report: &MemoryReport, path: &Path) -> Result<()> {
    fs::write(path, report.svg().to_string()).with_context(|| format!("cannot write {}", path.display()))
}
