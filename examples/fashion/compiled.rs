//! Training with a compiled step.

use anyhow::Result;
use backburn::{Autodiff, Trace, compile};
use backburn_examples::fashion::{Batch, Classifier, Split};
use burn::tensor::backend::Backend;

use crate::options::Options;
use crate::training;

/// A last batch of another size gets a plan of its own.
pub fn train<B: Backend>(images: &Split, options: &Options, device: &B::Device) -> Result<Classifier<B>> {
    let Batch { images: example, labels } = images.batch::<B>(&[0], device);
    let mut step = compile(Classifier::<Autodiff<Trace<B>>>::new(device), training::loss, &(example, labels))?;
    training::train::<Autodiff<B>>(images, options, device, |model, batch| Ok(step.run(model, &batch)?))
}
