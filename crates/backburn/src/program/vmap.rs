//! A function of one sample, applied to a batch.

use backburn_core::transform::{Grouping, Parts, Samples};
use burn_backend::Backend;

use super::groups::{Group, parts};
use super::{Program, Trace, Tracer};
use crate::Error;

/// `f` on each sample of `inputs`, with the results joined along their first axis. Most ops run once for all samples.
///
/// Samples lie along the first axis, and `f` sees each as a batch of one. It sees what is within a
/// [`Shared`](super::Shared) whole. Each sample draws its own random numbers. On an autodiff backend the results are
/// differentiable.
///
/// # Errors
///
/// If the inputs differ in their number of samples, or as [`Tracer::capture`].
///
/// # Example
///
/// ```
/// # use {backburn::Trace, burn_flex::Flex, burn_tensor::Tensor};
/// let samples = Tensor::<Flex, 2>::from([[1.0, 2.0], [3.0, 4.0]]);
/// let totals = backburn::vmap(|x: Tensor<Trace<Flex>, 2>| x.sum(), samples)?;
/// assert_eq!(totals.into_data(), [3.0f32, 7.0].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn vmap<X: Group, Y: Group<Backend = Trace<X::Backend>>>(
    f: impl FnOnce(X::On<Trace<X::Backend>>) -> Y,
    inputs: X,
) -> Result<Y::On<X::Backend>, Error> {
    let (Parts { tensors, layout }, mut results) = (parts(&inputs), Grouping::default());
    let batch = Samples::of(tensors)?;
    let device = batch.first().device();
    let Program(program) = Tracer::capture(&device, |tracer| {
        let sample = X::put_together(&mut layout.with(tracer.sample(&batch)));
        results = tracer.group("output", &f(sample));
    })?;
    if X::Backend::ad_enabled(&device) {
        program.expect_differentiable(&program.all_outputs())?;
    }
    Ok(Y::put_together(&mut results.with(batch.map(&program)?)))
}
