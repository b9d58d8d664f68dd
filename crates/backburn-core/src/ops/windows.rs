//! Sliding windows: their geometry, and the ops that lay them out side by side.

use alloc::sync::Arc;

use super::structure::WRONG_RANK;
use crate::meta::{Inferred, Meta, Shape, ShapeError, product, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Linear;
use crate::ops::rule::{Gradient, Saved};
use crate::ops::{Permute, Select, SelectAdd, SliceAssign, Span};

/// How a window slides over the spatial axes of `[batch, channels, ..]`. Each field has one entry per such axis.
#[derive(Clone, Debug)]
pub struct Sliding {
    pub stride: Shape,
    pub padding: Shape,
    pub dilation: Shape,
}

attributes!(Sliding { stride, padding, dilation });

impl Sliding {
    /// The number of spatial axes.
    pub fn rank(&self) -> usize {
        self.stride.len()
    }

    /// The distance from the first to the last entry of a window of `size` entries along `axis`.
    pub fn reach(&self, axis: usize, size: usize) -> usize {
        self.dilation[axis] * size.saturating_sub(1)
    }

    /// The shape `[batch, channels, ..]` with one entry for each place at which the window fits.
    pub fn places(&self, input: &Shape, kernel: &[usize]) -> Inferred<Shape> {
        self.count_places(input, kernel, |room, stride| room / stride)
    }

    /// Like [`places`](Self::places), and a last window that sticks out counts too.
    pub fn places_with_overhang(&self, input: &Shape, kernel: &[usize]) -> Inferred<Shape> {
        self.count_places(input, kernel, usize::div_ceil)
    }

    /// Fails unless a kernel of this size can slide over `input` without an overflow.
    pub(super) fn check(&self, input: &Shape, kernel: &[usize]) -> Inferred<()> {
        let (Self { stride, padding, dilation }, rank) = (self, self.rank());
        require((1..=3).contains(&rank) && input.len() == rank + 2, WRONG_RANK)?;
        let is_complete = [padding.len(), dilation.len(), kernel.len()] == [rank; 3];
        require(is_complete, "each spatial axis must have one of each option")?;
        for axis in 0..rank {
            require(
                stride[axis].min(dilation[axis]).min(kernel[axis]) > 0,
                "no stride, dilation or kernel may be zero",
            )?;
            product([stride[axis], input[axis + 2]])?;
            product([dilation[axis], kernel[axis]])?;
        }
        Ok(())
    }

    fn count_places(&self, input: &Shape, kernel: &[usize], divide: fn(usize, usize) -> usize) -> Inferred<Shape> {
        require(input.len() == self.rank() + 2 && kernel.len() == self.rank(), WRONG_RANK)?;
        let mut output = input.clone();
        for (axis, len) in output[2..].iter_mut().enumerate() {
            let room = (*len + 2 * self.padding[axis]).checked_sub(self.reach(axis, kernel[axis]) + 1);
            let room = room.ok_or(ShapeError("the kernel must fit into the padded input"))?;
            *len = 1 + divide(room, self.stride[axis]);
        }
        Ok(output)
    }

    /// For each entry of a 2-D kernel at each place, entries outermost: its row in the padded image times
    /// `weights[0]`, plus its column times `weights[1]`. These integers lie `beside` a float.
    pub(super) fn taps<M: Machine>(
        &self,
        [kh, kw]: [usize; 2],
        [rows, columns]: [usize; 2],
        [down, across]: [usize; 2],
        beside: &Val<M>,
    ) -> Val<M> {
        let Self { stride, dilation, .. } = self;
        let entries = [(kh, dilation[0] * down), (kw, dilation[1] * across)];
        beside.lattice(&[entries, [(rows, stride[0] * down), (columns, stride[1] * across)]].concat())
    }
}

/// Windows of `size` entries, one every `step` along an axis. Their entries form a new last axis.
#[derive(Clone, Debug)]
pub struct Unfold {
    pub dim: usize,
    pub size: usize,
    pub step: usize,
}

op! {
    Unfold { dim, size, step } "unfold": [Any] -> 1, AsLinear along dim, aliasing: Strided, lengths: Count;
    |op, _| require(op.step > 0, "the step must not be zero")
}

impl Linear for Unfold {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let windows = (args[0].shape.axis(self.dim)? + self.step).saturating_sub(self.size) / self.step;
        Ok(args[0].reshaped(Shape::join(&args[0].shape.with(self.dim, windows), &[self.size])))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        let Self { dim, size, step } = *self;
        let (input, windows) = (at.shape(0), grad.shape()[dim]);
        let indices = grad.lattice(&[(windows, step), (size, 1)]);
        let entries_after_windows = (0..=dim).chain([input.len()]).chain(dim + 1..input.len()).collect();
        let grad = Permute(entries_after_windows).of([grad]).reshape(input.with(dim, windows * size));
        Gradient::layers(dim, indices, grad)
    }
}

/// The patches of an image as columns: `[batch, channels * kernel entries, places]`.
#[derive(Clone, Debug)]
pub struct Unfold4d {
    pub kernel: [usize; 2],
    pub sliding: Arc<Sliding>,
}

op! {
    Unfold4d { kernel, sliding } "unfold4d": [Float] -> 1, AsLinear folded, work: BulkCopy;
    |Unfold4d { kernel, sliding }, args| {
        sliding.check(&args[0].shape, kernel)?;
        product(sliding.places(&args[0].shape, kernel)?.iter().chain(kernel).map(|&len| len.max(1))).map(drop)
    }
}

impl Unfold4d {
    /// The op as one lookup in the padded image. Burn's default convolves with an identity matrix, whose size is the
    /// square of that of a patch.
    pub fn formula<M: Machine>(&self, x: Val<M>) -> Val<M> {
        let ([batch, channels, height, width], [top, left]) = (x.shape().dims(), self.sliding.padding.dims());
        let places = self.sliding.places(&x.shape(), &self.kernel);
        let places = places.unwrap_or_else(|_| {
            panic!("unfold4d: the kernel {:?} does not fit the shape {:?}. Pad the input", self.kernel, x.shape())
        });
        let (padded_height, padded_width) = (height + 2 * top, width + 2 * left);
        let indices = self.sliding.taps(self.kernel, [places[2], places[3]], [padded_width, 1], &x);
        let middle = [(0, batch), (0, channels), (top, height), (left, width)];
        let middle = SliceAssign(middle.map(|(start, len)| Span { start, len, step: 1 }).into());
        let padded = middle.of([x.zeros([batch, channels, padded_height, padded_width]), x]);
        let patches = Select { dim: 1 }.of([padded.reshape([batch * channels, padded_height * padded_width]), indices]);
        patches.reshape([batch, channels * self.kernel[0] * self.kernel[1], places[2] * places[3]])
    }
}

impl Linear for Unfold4d {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let [batch, channels, rows, columns] = self.sliding.places(&args[0].shape, &self.kernel)?.try_dims()?;
        Ok(args[0].reshaped([batch, channels * self.kernel[0] * self.kernel[1], rows * columns]))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        let [batch, channels, height, width] = at.shape(0).dims();
        let places = self.sliding.places(at.shape(0), &self.kernel).expect("the forward pass ran");
        let [top, left] = self.sliding.padding.dims();
        let (padded_height, padded_width) = (height + 2 * top, width + 2 * left);
        let indices = self.sliding.taps(self.kernel, [places[2], places[3]], [padded_width, 1], &grad);
        let zeros = grad.zeros([batch * channels, padded_height * padded_width]);
        let grad = grad.reshape([batch * channels, indices.shape()[0]]);
        let padded = SelectAdd { dim: 1 }.of([zeros, indices, grad]);
        padded
            .reshape([batch, channels, padded_height, padded_width])
            .narrow(2, top, height)
            .narrow(3, left, width)
            .into()
    }
}
