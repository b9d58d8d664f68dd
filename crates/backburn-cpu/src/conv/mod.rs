//! Convolutions in one to three dimensions, and their gradients, without a matrix of patches.
//!
//! In a padded image, the entry that a tap reads for a pixel lies at the sum of two offsets: one for the pixel, and one
//! for the channel and tap. So the tiles of a product read it in place, through two tables, with the channels of the
//! result in their lanes. The gradient of the weight swaps the two tables. The gradient of the input is a convolution
//! of its own for each remainder of a pixel's position by the stride.

mod dense;
mod depthwise;
mod windows;

use windows::Windows;

use crate::stream::rounded;
use crate::threads::Shared;
use crate::view::{common_element, count};
use crate::{Array, View};

/// The options of a convolution of `[batch, channels, ..]`. Each list has an entry for each spatial axis.
///
/// A transposed convolution is the gradient of the input of a plain one.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "these are the usual words")]
pub struct Convolution<'a> {
    pub stride: &'a [usize],
    pub padding: &'a [usize],
    pub dilation: &'a [usize],
    pub groups: usize,
}

impl Convolution<'_> {
    /// The result, of the shape `output`.
    pub fn forward(&self, x: &View, weight: &View, bias: Option<&View>, output: &[usize]) -> Option<Array> {
        let sizes = self.sizes(x.shape, weight.shape, output)?;
        let filter = sizes.inputs * sizes.taps();
        sizes.slide(
            [Windows::forward(&sizes)],
            [sizes.inputs, sizes.outputs],
            [sizes.taps(), filter],
            [x, weight],
            bias,
            output,
        )
    }

    /// The gradient of an operand of the shape `input`, plus a `bias` for each of its channels.
    pub fn input_grad(&self, grad: &View, weight: &View, bias: Option<&View>, input: &[usize]) -> Option<Array> {
        let sizes = self.sizes(input, weight.shape, grad.shape)?;
        let filter = sizes.inputs * sizes.taps();
        sizes.slide(
            Windows::backward(&sizes),
            [sizes.outputs, sizes.inputs],
            [filter, sizes.taps()],
            [grad, weight],
            bias,
            input,
        )
    }

    /// The gradient of a weight of the shape `weight`.
    pub fn weight_grad(&self, x: &View, grad: &View, weight: &[usize]) -> Option<Array> {
        let (element, sizes) = (common_element([x, grad])?, self.sizes(x.shape, weight, grad.shape)?);
        let (buffer, windows) = (x.result_floats(count(weight)?), Windows::forward(&sizes));
        let correlate = if sizes.is_depthwise() { depthwise::correlate } else { dense::correlate };
        // SAFETY: the sizes are those of the operands and the result, all of which is written.
        unsafe {
            correlate(&sizes, &windows, &x.floats(), &grad.floats(), Shared(buffer.ptr()));
            Some(rounded(buffer, weight, element))
        }
    }

    fn sizes(&self, input: &[usize], weight: &[usize], output: &[usize]) -> Option<Sizes> {
        let (rank, groups) = (self.stride.len(), self.groups);
        count(input).and(count(weight)).and(count(output))?;
        let fits = (1..=3).contains(&rank)
            && [self.padding.len(), self.dilation.len()] == [rank; 2]
            && [input.len(), weight.len(), output.len()] == [rank + 2; 3]
            && !self.stride.iter().chain(self.dilation).any(|&step| step == 0)
            && [input[0], input[1], output[1]] == [output[0], weight[1].checked_mul(groups)?, weight[0]]
            && weight[0].is_multiple_of(groups);
        let axis = |dim: usize| match (dim + rank).checked_sub(3) {
            None => Axis { input: 1, output: 1, kernel: 1, stride: 1, padding: 0, dilation: 1 },
            Some(axis) => Axis {
                input: input[axis + 2],
                output: output[axis + 2],
                kernel: weight[axis + 2],
                stride: self.stride[axis],
                padding: self.padding[axis],
                dilation: self.dilation[axis],
            },
        };
        let axes = fits.then(|| [0, 1, 2].map(axis))?;
        // No offset in a padded image may overflow.
        let padded = |axis: &Axis| axis.extent().filter(|&extent| extent <= i32::MAX as usize);
        axes.iter()
            .try_fold(input[1].max(output[1]).checked_mul(input[0])?, |count, axis| count.checked_mul(padded(axis)?))?;
        Some(Sizes { batch: input[0], groups, inputs: weight[1], outputs: weight[0] / groups, axes })
    }
}

#[derive(Clone, Copy)]
struct Axis {
    input: usize,
    output: usize,
    kernel: usize,
    stride: usize,
    padding: usize,
    dilation: usize,
}

impl Axis {
    /// More than any position along it.
    fn extent(&self) -> Option<usize> {
        let reach = self.output.checked_mul(self.stride)?.checked_add(self.kernel.checked_mul(self.dilation)?)?;
        reach.checked_add(self.input)?.checked_add(self.padding)
    }
}

/// A convolution whose shapes fit, as if it had three spatial axes.
#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    groups: usize,
    /// The channels in each group.
    inputs: usize,
    outputs: usize,
    axes: [Axis; 3],
}

impl Sizes {
    fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    fn is_depthwise(&self) -> bool {
        [self.inputs, self.outputs] == [1; 2]
    }

    /// Runs a pass for each of `windows`, which together reach every pixel of the result.
    fn slide(
        &self,
        windows: impl IntoIterator<Item = Windows>,
        [sources, targets]: [usize; 2],
        [source_stride, target_stride]: [usize; 2],
        [source, weight]: [&View; 2],
        bias: Option<&View>,
        shape: &[usize],
    ) -> Option<Array> {
        let element = common_element([source, weight].into_iter().chain(bias))?;
        if bias.is_some_and(|bias| bias.shape != [shape[1]]) {
            return None;
        }
        let (buffer, source, weight, bias) =
            (source.result_floats(count(shape)?), source.floats(), weight.floats(), bias.map(View::floats));
        let (source, weight, bias, result) = (&*source, &*weight, bias.as_deref(), Shared(buffer.ptr()));
        let pass = Pass { sizes: self, sources, targets, source_stride, target_stride, source, weight, bias, result };
        let slide = if self.is_depthwise() { depthwise::slide } else { dense::slide };
        // SAFETY: the sizes are those of the operands and the result, all of which is written.
        unsafe {
            windows.into_iter().for_each(|windows| slide(&pass, &windows));
            Some(rounded(buffer, shape, element))
        }
    }
}

/// Filters that slide over source images and give target images: forward from the input, or backward to it.
struct Pass<'a> {
    sizes: &'a Sizes,
    /// The channels in each group.
    sources: usize,
    targets: usize,
    /// The distance in the weight between such channels.
    source_stride: usize,
    target_stride: usize,
    source: &'a [f32],
    weight: &'a [f32],
    bias: Option<&'a [f32]>,
    result: Shared<f32>,
}
