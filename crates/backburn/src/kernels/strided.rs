//! Keeping large tensors out of scalar loops.
//!
//! Flex has vector code for dense operands, for one row shared by all rows, and for one number per row. It copies a
//! view quickly if that has two axes at most. All else goes element by element, at a tenth of the speed. The functions
//! here bring operands into the fast forms, and call the plain kernel on any backend without [`Profile::scalar_loops`].

use backburn_core::meta::Shape;
use burn_backend::tensor::BoolTensor;

use super::prelude::*;

/// Below so many elements, a cure costs more than it saves.
const LARGE: usize = 2048;

/// Shorter rows are not worth copying one by one.
const LONG_ROW: usize = 8;

fn needs_cure<B: Backend>(shape: &Shape) -> bool {
    Profile::of::<B>().scalar_loops && shape.count() >= LARGE
}

/// Whether an element-wise kernel can take `x`, and any operand of its rank, as they are.
#[inline]
pub fn is_plain<B: Backend>(x: &FloatTensor<B>) -> bool {
    !Profile::of::<B>().scalar_loops || x.rank() <= 2
}

/// Adjacent axes along which a broadcast operand repeats, or along which it does not.
#[derive(Clone, Copy)]
pub struct Run {
    pub len: usize,
    pub repeats: bool,
}

/// The runs of a broadcast from `small` to `full`. Axes of length one belong to none.
pub fn runs(small: &Shape, full: &Shape) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (&from, &len) in small.padded_to(full.len()).iter().zip(full.iter()).filter(|(_, len)| **len != 1) {
        match runs.last_mut() {
            Some(run) if run.repeats == (from == 1) => run.len *= len,
            _ => runs.push(Run { len, repeats: from == 1 }),
        }
    }
    runs
}

/// Writes out a broadcast from the inside, so that each step copies whole blocks. The result has one axis per run.
fn repeat<T>(x: T, runs: &[Run], reshape: fn(T, burn_backend::Shape) -> T, repeat_dim: fn(T, usize, usize) -> T) -> T {
    let x = reshape(x, runs.iter().map(|run| if run.repeats { 1 } else { run.len }).into());
    runs.iter().enumerate().rev().filter(|(_, run)| run.repeats).fold(x, |x, (dim, run)| repeat_dim(x, dim, run.len))
}

/// `x` broadcast to `shape`.
pub fn expand<B: Backend>(mut x: FloatTensor<B>, shape: &Shape) -> FloatTensor<B> {
    if !needs_cure::<B>(shape) {
        return B::float_expand(x, convert::shape(shape));
    }
    let mut runs = runs(&convert::shape_of(&x), shape);
    // Repeating single elements is slower than copying a view of two axes.
    if let Some(last) = runs.last_mut().filter(|last| last.repeats) {
        let rows = x.shape().num_elements();
        x = B::float_expand(B::float_reshape(x, [rows, 1].into()), [rows, last.len].into());
        last.repeats = false;
    }
    B::float_reshape(repeat(x, &runs, B::float_reshape, B::float_repeat_dim), convert::shape(shape))
}

/// `mask` in the shape of `x`, if that is faster than leaving the broadcast to the kernel.
pub fn full_mask<B: Backend>(mask: BoolTensor<B>, x: &FloatTensor<B>) -> BoolTensor<B> {
    if is_plain::<B>(x) {
        return mask;
    }
    let (small, full) = (convert::shape_of(&mask), convert::shape_of(x));
    let runs = runs(&small, &full);
    if !needs_cure::<B>(&full) || runs.len() < 2 || runs[runs.len() - 1].repeats || small.broadcast(&full) != Ok(full) {
        return mask;
    }
    B::bool_reshape(repeat(mask, &runs, B::bool_reshape, B::bool_repeat_dim), x.shape())
}

/// An element-wise kernel of two operands.
pub struct Binary<B: Backend> {
    pub kernel: fn(FloatTensor<B>, FloatTensor<B>) -> FloatTensor<B>,
    pub commutes: bool,
}

impl<B: Backend> Binary<B> {
    /// The kernel's result on operands that broadcast together.
    pub fn run(&self, mut args: [FloatTensor<B>; 2]) -> FloatTensor<B> {
        let mut shapes = args.each_ref().map(convert::shape_of);
        // Backends work in place on the left operand, if it has the size of the result.
        if self.commutes && shapes[0].count() < shapes[1].count() {
            args.swap(0, 1);
            shapes.swap(0, 1);
        }
        let ([a, b], [left, right]) = (args, shapes);
        let Some(full) = left.broadcast(&right).ok().filter(needs_cure::<B>) else { return (self.kernel)(a, b) };

        let a = if left == full { a } else { expand::<B>(a, &full) };
        let (count, runs) = (full.count(), runs(&right, &full));
        let (rows, b) = match runs[..] {
            [Run { len: rows, repeats: true }, Run { len, .. }] => (rows, B::float_reshape(b, [1, len].into())),
            [ref outer @ .., Run { len, repeats: true }] if len >= LONG_ROW => {
                let b = if outer.len() > 1 { repeat(b, outer, B::float_reshape, B::float_repeat_dim) } else { b };
                (count / len, B::float_reshape(b, [count / len, 1].into()))
            }
            [_] => (1, B::float_reshape(b, [1, count].into())),
            _ => (1, B::float_reshape(expand::<B>(b, &full), [1, count].into())),
        };
        B::float_reshape((self.kernel)(B::float_reshape(a, [rows, count / rows].into()), b), convert::shape(&full))
    }
}

/// The permutation that swaps two axes.
pub fn swapped(rank: usize, &SwapDims(a, b): &SwapDims) -> Shape {
    Shape::from_fn(rank, |dim| {
        if dim == a {
            b
        } else if dim == b {
            a
        } else {
            dim
        }
    })
}

/// The number of leading axes that a permutation touches.
fn touched(axes: &Shape) -> usize {
    (0..axes.len()).rfind(|&dim| axes[dim] != dim).map_or(0, |dim| dim + 1)
}

/// Whether permuting is done at once, by [`move_rows`]. The view would be slow to read, and to copy later.
pub fn moves_rows<B: Backend>(shape: &Shape, axes: &Shape) -> bool {
    needs_cure::<B>(shape)
        && shape.split_counts(touched(axes)).1 >= LONG_ROW
        && !axes.iter().filter(|&&dim| shape[dim] > 1).is_sorted()
}

/// Permutes the axes by copying whole rows, whose numbers are permuted instead.
pub fn move_rows<B: Backend>(x: FloatTensor<B>, axes: &Shape) -> FloatTensor<B> {
    let (shape, leading) = (convert::shape_of(&x), touched(axes));
    let (rows, row_len) = shape.split_counts(leading);
    let numbers = B::int_arange(0..rows as i64, &B::float_device(&x), convert::int_dtype::<B>(&x));
    let numbers = B::int_permute(B::int_reshape(numbers, convert::shape(&shape[..leading])), &axes[..leading]);
    let moved = B::float_select(B::float_reshape(x, [rows, row_len].into()), 0, B::int_reshape(numbers, [rows].into()));
    B::float_reshape(moved, axes.iter().map(|&dim| shape[dim]).into())
}
