//! A small network for Fashion-MNIST, and its training with burn-train. No line here knows of backburn.

mod data;
mod model;
mod training;

pub use data::{Batch, loaders};
pub use model::Classifier;
pub use training::{print_accuracy, train};

/// An error for the user to read.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
