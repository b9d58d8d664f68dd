//! Fine-tunes distilgpt2 within a memory budget: `cargo run --release -p finetune -- --budget 256MiB`.
//!
//! The model is plain Burn. Only the type `Training` here and `training.rs` know of backburn.

mod budget;
mod config;
mod corpus;
mod hub;
mod lora;
mod model;
mod options;
mod sampling;
mod storage;
#[cfg(test)]
mod tests;
mod text;
mod training;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use backburn::{Autodiff, MemoryReport};
use burn::module::{AutodiffModule, Module};
use burn::tensor::backend::Backend;
use burn_flex::Flex;
use bytesize::ByteSize;
use clap::Parser;

use corpus::Corpus;
use model::Gpt2;
use options::Options;
use storage::ModelFolder;
use training::Step;

type Training = Autodiff<Flex>;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    // Whatever can be refused is refused before the minutes of training.
    let text = text::load(options.text.as_deref())?;
    storage::prepare_folder(&options.out)?;
    if let Some(folder) = options.report_svg.as_deref().and_then(Path::parent) {
        storage::prepare_folder(folder)?;
    }
    let source = ModelFolder::open(options.model.clone().map_or_else(hub::download, Ok)?)?;
    source.config.check_sequence_length(options.sequence_length)?;
    let corpus = Corpus::split(source.tokenize(&text)?, options.sequence_length)?;
    println!("text: {corpus}");

    let model = trainable_model(&source, options)?;
    println!("{options}");
    println!("held-out loss before: {:.4}", training::held_out_loss(&model.valid(), &corpus, options));

    let mut started = Instant::now();
    let (model, report) = training::train(model, &corpus, options, |step| {
        println!("{}  {:.1} s", progress_line(step, options.steps), started.elapsed().as_secs_f64());
        started = Instant::now();
    })?;
    let model = model.valid().merge_adapters();
    println!("held-out loss after: {:.4}", training::held_out_loss(&model, &corpus, options));
    source.save_with(&model, &options.out)?;
    println!("saved to {}", options.out.display());

    println!("\nmemory in the last step\n{report}");
    if let Some(path) = &options.report_svg {
        draw(&report, path)?;
    }
    let sample = sampling::continuation(&model, corpus.prompt(), options.seed);
    println!("\nsample, from the first words of the text\n{}", source.detokenize(&sample)?);
    Ok(())
}

fn trainable_model(source: &ModelFolder, options: &Options) -> Result<Gpt2<Training>> {
    let device = Default::default();
    Training::seed(&device, options.seed);
    let model = source.load(options.dropout, &device)?;
    let pretrained = model.num_params();
    let Some(rank) = options.lora else {
        println!("model: {pretrained} parameters, all trained");
        return Ok(model);
    };
    source.config.check_lora_rank(rank)?;
    let model = model.with_adapters(rank);
    println!("model: {pretrained} frozen parameters, and {} in adapters", model.num_params() - pretrained);
    Ok(model)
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
