//! The command line.

use std::fmt;
use std::path::PathBuf;

use clap::Parser;

use crate::budget::Budget;

const FULL_LEARNING_RATE: f64 = 1e-4;

/// Adapters start from zero and are few, so they take longer strides.
const LORA_LEARNING_RATE: f64 = 2e-3;

/// Fine-tunes distilgpt2 on a text, within a budget for activation memory.
#[derive(Debug, Parser)]
#[command(name = "finetune", allow_negative_numbers = true)]
pub struct Options {
    /// Memory for activations, or `none` to measure only. KiB, MiB and GiB are powers of 1024; kB, MB, GB, K, M and G
    /// are powers of 1000; case does not matter
    #[arg(long, value_name = "SIZE", default_value = "none", allow_hyphen_values = true)]
    pub budget: Budget,

    /// The text to learn, in UTF-8, or in UTF-16 with a byte-order mark [default: Genesis 37 to 50]
    #[arg(long, value_name = "FILE")]
    pub text: Option<PathBuf>,

    /// A GPT-2 folder with config.json, tokenizer.json and model.safetensors [default: download distilgpt2]
    #[arg(long, value_name = "DIR")]
    pub model: Option<PathBuf>,

    /// Where to save the result, as a folder that --model reads
    #[arg(long, value_name = "DIR", default_value = "target/finetuned")]
    pub out: PathBuf,

    /// Freezes the model and trains adapters of this rank, which are merged into the saved weights
    #[arg(long, value_name = "RANK", value_parser = positive)]
    pub lora: Option<usize>,

    /// Optimizer steps
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = positive)]
    pub steps: usize,

    /// Sequences in one step
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = positive)]
    pub batch_size: usize,

    /// Tokens in one sequence
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = positive)]
    pub sequence_length: usize,

    /// Tokens whose logits are computed at once; fewer allow a smaller budget, and take longer
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = positive)]
    pub loss_chunk: usize,

    /// Updates each weight as soon as its gradient is final, so that the gradients never all exist at once
    #[arg(long)]
    pub update_in_backward: bool,

    /// Adam's learning rate [default: 1e-4, or 2e-3 with --lora]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    learning_rate: Option<f64>,

    /// The probability of dropping an activation
    #[arg(long, value_name = "P", default_value_t = 0.1, value_parser = probability)]
    pub dropout: f64,

    /// Seeds the batches, dropout, the adapters and the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Draws the last step's memory report in this file
    #[arg(long, value_name = "FILE")]
    pub report_svg: Option<PathBuf>,
}

impl Options {
    pub fn learning_rate(&self) -> f64 {
        self.learning_rate.unwrap_or(if self.lora.is_some() { LORA_LEARNING_RATE } else { FULL_LEARNING_RATE })
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { budget, batch_size, sequence_length, dropout, seed, .. } = self;
        write!(f, "budget {budget}, batches of {batch_size} x {sequence_length} tokens, ")?;
        write!(f, "learning rate {:e}, dropout {dropout}, seed {seed}", self.learning_rate())
    }
}

fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of at least 1")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&rate: &f64| rate > 0.0 && rate.is_finite()).ok_or("give a number above 0, such as 1e-4")
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|p| (0.0..1.0).contains(p)).ok_or("give a number of at least 0 and below 1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_out_of_range_is_refused_with_a_remedy() {
        let cases =
            [["--steps", "0"], ["--lora", "-1"], ["--dropout", "1"], ["--learning-rate", "nan"], ["--budget", "-1G"]];
        for [flag, value] in cases {
            let message = Options::try_parse_from(["finetune", flag, value]).unwrap_err().to_string();
            assert!(message.contains(flag) && message.contains("give a"), "{message}");
        }
    }
}
