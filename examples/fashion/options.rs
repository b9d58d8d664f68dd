//! The command line.

use std::fmt;
use std::path::{Path, PathBuf};

use backburn_examples::fashion;
use clap::{Parser, ValueEnum};

/// Trains a small convolutional network on Fashion-MNIST and prints its test accuracy.
#[derive(Debug, Parser)]
#[command(name = "fashion")]
pub struct Options {
    /// The backend that runs the kernels (wgpu needs `--features wgpu`)
    #[arg(long, value_enum, default_value_t = InnerBackend::Flex)]
    pub backend: InnerBackend,

    /// Whether the backward pass recomputes cheap ops to save memory
    #[arg(long, value_enum, default_value_t = Strategy::None)]
    pub strategy: Strategy,

    /// Compile the training step, which then plans its own memory
    #[arg(long, conflicts_with = "strategy")]
    pub compile: bool,

    /// A directory with the four IDX files, gzipped or not [default: the subset in the repository]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// Passes over the training images
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive)]
    pub epochs: usize,

    /// Images in one step
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = positive)]
    pub batch_size: usize,

    /// Seeds the initial weights and the order of the images
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum InnerBackend {
    Flex,
    Ndarray,
    Wgpu,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Strategy {
    None,
    Balanced,
}

impl Options {
    pub fn data_dir(&self) -> &Path {
        self.data.as_deref().unwrap_or(fashion::subset_dir())
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { batch_size, seed, .. } = self;
        let (backend, strategy) = (spelling(self.backend), spelling(self.strategy));
        let step = if self.compile { "compiled".into() } else { format!("strategy {strategy}") };
        write!(f, "backend {backend}, {step}, batch size {batch_size}, seed {seed}")
    }
}

/// A choice as it is typed on the command line.
fn spelling(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("no choice is skipped").get_name().to_owned()
}

fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of at least 1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_zero_is_refused() {
        for flag in ["--epochs", "--batch-size"] {
            let message = Options::try_parse_from(["fashion", flag, "0"]).unwrap_err().to_string();
            assert!(message.contains(flag) && message.contains("at least 1"), "{message}");
        }
    }
}
