//! Keeping large tensors out of scalar loops.
//!
//! Flex has vector code for dense operands, for one row shared by all rows, and for one number per row. It copies a
//! view quickly if that has two axes at most. All else goes element by element, at a tenth of the speed. The functions
//! here bring operands into the fast forms, and call the plain kernel on any backend that is not [slow at
//! views](Slow::Views).

use super::Runtime;
use super::prelude::*;
use super::views::plain_reshape;

/// Below so many elements, a cure costs more than it saves.
const LARGE: usize = 2048;

/// Shorter rows are not worth copying one by one.
const LONG_ROW: usize = 8;

fn needs_cure<K: Runtime>(shape: &Shape) -> bool {
    K::is_slow_at(Slow::Views) && shape.count() >= LARGE
}

/// Whether an element-wise kernel can take `x`, and any operand of its rank, as they are.
#[inline]
pub fn is_plain<K: Kernels>(x: &Concrete<K>) -> bool {
    !K::is_slow_at(Slow::Views) || x.rank() <= 2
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
fn repeat<K: Kernels>(x: Concrete<K>, runs: &[Run]) -> Concrete<K> {
    let x = plain_reshape(x, Shape::from_iter(runs.iter().map(|run| if run.repeats { 1 } else { run.len })));
    let repeated = runs.iter().enumerate().rev().filter(|(_, run)| run.repeats);
    repeated.fold(x, |x, (dim, run)| RepeatDim { dim, times: run.len }.call([x]))
}

/// `x` broadcast to `shape`.
pub fn expand<K: Kernels>(mut x: Concrete<K>, shape: &Shape) -> Concrete<K> {
    if !needs_cure::<K>(shape) {
        return Spread(shape.clone()).call([x]);
    }
    let mut runs = runs(&x.shape(), shape);
    // Repeating single elements is slower than copying a view of two axes.
    if let Some(last) = runs.last_mut().filter(|last| last.repeats) {
        let rows = x.shape().count();
        x = Spread([rows, last.len].into()).call([plain_reshape(x, [rows, 1])]);
        last.repeats = false;
    }
    plain_reshape(repeat(x, &runs), shape)
}

/// `mask` in the shape of `x`, if that is faster than leaving the broadcast to the kernel.
pub fn full_mask<K: Kernels>(mask: Concrete<K>, x: &Concrete<K>) -> Concrete<K> {
    if is_plain(x) {
        return mask;
    }
    let (small, full) = (mask.shape(), x.shape());
    let runs = runs(&small, &full);
    let is_worth = needs_cure::<K>(&full) && runs.len() > 1 && !runs[runs.len() - 1].repeats;
    if is_worth && small.padded_to(full.len()).broadcasts_to(&full) {
        plain_reshape(repeat(mask, &runs), full)
    } else {
        mask
    }
}

/// An element-wise kernel of two operands.
pub struct Binary<K: Kernels> {
    pub kernel: fn([Concrete<K>; 2]) -> Concrete<K>,
    commutes: bool,
}

impl<K: Kernels> Binary<K> {
    pub fn commuting(kernel: fn([Concrete<K>; 2]) -> Concrete<K>) -> Self {
        Self { kernel, commutes: true }
    }

    pub fn ordered(kernel: fn([Concrete<K>; 2]) -> Concrete<K>) -> Self {
        Self { kernel, commutes: false }
    }

    /// The kernel's result on operands that broadcast together.
    pub fn run(&self, mut args: [Concrete<K>; 2]) -> Concrete<K> {
        let mut shapes = args.each_ref().map(Val::shape);
        // Backends work in place on the left operand, if it has the size of the result.
        if self.commutes && shapes[0].count() < shapes[1].count() {
            args.swap(0, 1);
            shapes.swap(0, 1);
        }
        let ([a, b], [left, right]) = (args, shapes);
        let Some(full) = left.broadcast(&right).ok().filter(needs_cure::<K>) else { return (self.kernel)([a, b]) };

        let a = if left == full { a } else { expand(a, &full) };
        let (count, runs) = (full.count(), runs(&right, &full));
        let (rows, b) = match runs[..] {
            [Run { len: rows, repeats: true }, Run { len, .. }] => (rows, plain_reshape(b, [1, len])),
            [ref outer @ .., Run { len, repeats: true }] if len >= LONG_ROW => {
                let b = if outer.len() > 1 { repeat(b, outer) } else { b };
                (count / len, plain_reshape(b, [count / len, 1]))
            }
            [_] => (1, plain_reshape(b, [1, count])),
            _ => (1, plain_reshape(expand(b, &full), [1, count])),
        };
        plain_reshape((self.kernel)([plain_reshape(a, [rows, count / rows]), b]), full)
    }
}

/// The number of leading axes that a permutation touches.
fn touched(axes: &Shape) -> usize {
    (0..axes.len()).rfind(|&dim| axes[dim] != dim).map_or(0, |dim| dim + 1)
}

/// Whether permuting is done at once, by [`move_rows`]. The view would be slow to read, and to copy later.
pub fn moves_rows<K: Runtime>(shape: &Shape, axes: &Shape) -> bool {
    needs_cure::<K>(shape)
        && shape.split_counts(touched(axes)).1 >= LONG_ROW
        && !axes.iter().filter(|&&dim| shape[dim] > 1).is_sorted()
}

/// Permutes the axes by copying whole rows, whose numbers are permuted instead.
pub fn move_rows<K: Kernels>(x: Concrete<K>, axes: &Shape) -> Concrete<K> {
    let (shape, leading) = (x.shape(), touched(axes));
    let (rows, row_len) = shape.split_counts(leading);
    let numbers = Permute(axes[..leading].into()).call([x.arange(rows).reshape(&shape[..leading])]).reshape([rows]);
    plain_reshape(
        plain_reshape(x, [rows, row_len]).select(0, numbers),
        Shape::from_iter(axes.iter().map(|&dim| shape[dim])),
    )
}
