//! Trains a CNN on Fashion-MNIST with burn-train, within a memory budget: `cargo run --release -p learner`.
//!
//! Only this file names backburn. Run it again with more `--epochs`, and it resumes from its last checkpoint.

mod logs;
mod model;
mod progress;
mod training;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use backburn_examples::fashion::{self, Dataset};
use clap::Parser;

/// The trainer runs the steps, so the budget is part of the type. `set_budget` replaces its size.
type Training = backburn::Autodiff<burn_flex::Flex, backburn::Budget<2>>;

/// Trains a small convolutional network on Fashion-MNIST with burn-train, and prints its test accuracy.
#[derive(Debug, Parser)]
#[command(name = "learner")]
struct Options {
    /// Where checkpoints and logs go. Training resumes from the last checkpoint there
    #[arg(long, value_name = "DIR", default_value = "target/learner")]
    dir: PathBuf,

    /// The epoch to stop after
    #[arg(long, value_name = "N", default_value = "3")]
    epochs: NonZeroUsize,

    /// The memory for the activations of a step [default: 2048]
    #[arg(long, value_name = "KIB")]
    budget: Option<usize>,

    /// A directory with the four IDX files, gzipped or not [default: the subset in the repository]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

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
    let Dataset { train, test } = Dataset::load(options.data.as_deref().unwrap_or(fashion::subset_dir()))?;
    backburn::set_budget(options.budget.map(|kib| kib.saturating_mul(1 << 10)));

    let model = training::train::<Training>(train, &options.dir, options.epochs.get())?;

    if let Some(report) = backburn::last_report() {
        println!("The last step:\n{report}");
    }
    println!("test accuracy: {:.3}", model.accuracy(&test));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use tempfile::TempDir;

    use super::*;

    /// The logits of the images that were learnt from. They make one batch, so their order does not matter.
    fn train(dir: &Path, epochs: usize) -> Vec<f32> {
        let images = || Dataset::load(fashion::subset_dir()).unwrap().train.first(8);
        let model = training::train::<Training>(images(), dir, epochs).unwrap();
        let batch = images().batch(&[0, 1, 2, 3], &Default::default());
        model.classify(batch).output.into_data().into_vec().unwrap()
    }

    fn agree(left: &[f32], right: &[f32]) -> bool {
        left.iter().zip(right).all(|(left, right)| (left - right).abs() < 1e-2)
    }

    /// One test, since the seed and the size of the budget belong to the process.
    #[test]
    fn a_run_that_is_resumed_under_a_tight_budget_ends_like_one_without_either() {
        let [straight, resumed] = [(); 2].map(|()| TempDir::new().unwrap());
        let want = train(straight.path(), 4);
        assert_eq!(backburn::last_report().unwrap().recomputed_ops(), 0);

        backburn::set_budget(Some(400 << 10));
        assert!(!agree(&train(resumed.path(), 3), &want));
        assert!(backburn::last_report().unwrap().recomputed_ops() > 0);

        // A run that was killed may leave half a file, and then the checkpoint before it serves.
        let checkpoints = resumed.path().join("checkpoint");
        fs::write(checkpoints.join("optim-3.mpk"), b"half").unwrap();
        fs::remove_dir_all(resumed.path().join("train/epoch-1")).unwrap();
        assert!(agree(&train(resumed.path(), 4), &want));
        assert!(!resumed.path().join("train/epoch-1").exists(), "it started over");
        assert!(resumed.path().join("valid/epoch-4/Accuracy.log").exists());
    }
}
