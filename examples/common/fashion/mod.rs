//! Fashion-MNIST, and a small convolutional network for it.

mod dataset;
mod idx;
mod model;

pub use dataset::{Batch, CLASSES, Dataset, SIDE, Split, subset_dir};
pub use model::Classifier;
