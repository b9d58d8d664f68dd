//! Trains a small convolutional network on Fashion-MNIST: `cargo run --release --example fashion`.
//!
//! Only this file and `compiled.rs` know which decorator is in use. The model and the training loop are plain Burn.

mod compiled;
mod memory;
mod options;
mod progress;
mod training;

use std::process::ExitCode;

use anyhow::Result;
use backburn::{Autodiff, BalancedCheckpointing, NoCheckpointing};
use backburn_examples::fashion::Dataset;
use burn::tensor::backend::Backend;
use clap::Parser;

use options::{InnerBackend, Options, Strategy};
use training::eager;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(accuracy) => {
            println!("test accuracy: {accuracy:.3}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<f64> {
    match options.backend {
        InnerBackend::Flex => run_on::<burn_flex::Flex>(options),
        #[cfg(feature = "ndarray")]
        InnerBackend::Ndarray => run_on::<burn_ndarray::NdArray>(options),
        #[cfg(feature = "wgpu")]
        InnerBackend::Wgpu => run_on::<burn_wgpu::Wgpu>(options),
        #[cfg(not(all(feature = "ndarray", feature = "wgpu")))]
        missing => {
            let name = format!("{missing:?}").to_lowercase();
            anyhow::bail!(
                "this build has no {name} backend; run \
                 `cargo run --release --example fashion --features {name} -- --backend {name}`"
            )
        }
    }
}

/// Trains on `B` and returns the test accuracy.
fn run_on<B: Backend>(options: &Options) -> Result<f64> {
    let Dataset { train, test } = Dataset::load(options.data_dir())?;
    println!("Fashion-MNIST: {} training and {} test images", train.len(), test.len());
    println!("{options}");

    let device = B::Device::default();
    let model = match options.strategy {
        _ if options.compile => compiled::train::<B>(&train, options, &device),
        Strategy::None => training::train::<Autodiff<B, NoCheckpointing>>(&train, options, &device, eager),
        Strategy::Balanced => training::train::<Autodiff<B, BalancedCheckpointing>>(&train, options, &device, eager),
    };
    Ok(training::accuracy(&model?, &test, options.batch_size, &device))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn training_learns_a_few_images_by_heart() {
        let options = Options::parse_from(["fashion", "--epochs", "30"]);
        let images = Dataset::load(options.data_dir()).unwrap().train.first(6);
        let device = Default::default();

        let eager =
            training::train::<Autodiff<burn_flex::Flex, BalancedCheckpointing>>(&images, &options, &device, eager);
        for model in [eager, compiled::train(&images, &options, &device)] {
            // Batches of five leave a last batch of one image.
            assert_eq!(training::accuracy(&model.unwrap(), &images, 5, &device), 1.0);
        }
    }
}
