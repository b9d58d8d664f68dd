//! The command line.

use std::fmt;
use std::path::PathBuf;

use clap::Parser;

use crate::budget::Budget;
use crate::hub;
use crate::loader::Precision;

const FULL_LEARNING_RATE: f64 = 1e-4;

/// Adapters start from zero and are few, so they take longer strides.
const LORA_LEARNING_RATE: f64 = 2e-3;

/// Fine-tunes a GPT-2 or a Llama on a text, within a limit on its memory.
#[derive(Debug, Parser)]
#[command(name = "finetune", allow_negative_numbers = true)]
pub struct Options {
    /// Memory for activations, or `none` to measure only. KiB, MiB and GiB are powers of 1024; kB, MB, GB, K, M and G
    /// are powers of 1000; case does not matter
    #[arg(long, value_name = "SIZE", default_value = "none", allow_hyphen_values = true)]
    pub budget: Budget,

    /// Memory for the whole process, from which the budget is worked out. If it is too little, tells the least
    #[arg(long, value_name = "SIZE", conflicts_with = "budget", allow_hyphen_values = true)]
    pub fit: Option<Budget>,

    /// The type that the frozen matrices are kept in. All but f32 need --lora
    #[arg(long, value_name = "TYPE", default_value = "f32", ignore_case = true)]
    #[arg(requires_ifs = [("bf16", "lora"), ("int8", "lora")])]
    pub weights: Precision,

    /// The text to learn, in UTF-8, or in UTF-16 with a byte-order mark [default: Genesis 37 to 50]
    #[arg(long, value_name = "FILE")]
    pub text: Option<PathBuf>,

    /// A folder with config.json, tokenizer.json and model.safetensors, or OWNER/NAME to download from Hugging Face
    #[arg(long, value_name = "DIR", default_value = hub::DISTILGPT2)]
    pub model: PathBuf,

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

    /// Computes as many logits at once as so many tokens have; fewer allow a smaller budget, and take longer
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = positive)]
    pub loss_chunk: usize,

    /// Updates each weight as soon as its gradient is final, so that the gradients never all exist at once
    #[arg(long)]
    pub update_in_backward: bool,

    /// Adam's learning rate [default: 1e-4, or 2e-3 with --lora]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    learning_rate: Option<f64>,

    /// The probability of dropping an activation [default: 0.1 for a GPT-2, and 0 for a Llama]
    #[arg(long, value_name = "P", value_parser = probability)]
    pub dropout: Option<f64>,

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
        let Self { budget, batch_size, sequence_length, seed, .. } = self;
        write!(f, "budget {budget}, batches of {batch_size} x {sequence_length} tokens, ")?;
        write!(f, "learning rate {:e}, seed {seed}", self.learning_rate())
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

    #[test]
    fn narrow_weights_cannot_be_trained_and_a_limit_leaves_no_budget_to_choose() {
        let parse = |flags: &str| Options::try_parse_from(["finetune"].into_iter().chain(flags.split(' ')));
        assert!(parse("--weights INT8 --lora 8 --fit 1G").is_ok() && parse("--weights f32").is_ok());
        for (flags, named) in
            [("--weights BF16", "--lora"), ("--weights int8", "--lora"), ("--fit 1G --budget 1M", "--fit")]
        {
            assert!(parse(flags).unwrap_err().to_string().contains(named), "{flags}");
        }
    }
}
