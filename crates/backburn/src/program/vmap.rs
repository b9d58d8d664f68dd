//! A function of one sample, applied to a batch.

use backburn_core::transform::Samples;

use super::groups::{Group, Grouping, Parts};
use super::{Trace, Tracer};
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
    let (Parts { tensors, layout }, mut results) = (Parts::of(&inputs), Grouping::default());
    let batch = Samples::of(tensors)?;
    let program = Tracer::capture(&batch.device(), |tracer| {
        let sample = layout.fill::<X, _>(tracer.sample(&batch));
        results = tracer.group("output", &f(sample));
    })?;
    Ok(results.fill::<Y, _>(batch.map(&program.0)?))
}
