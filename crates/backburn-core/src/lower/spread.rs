//! Broadcasts that are put off.
//!
//! The gradient of a sum or a mean is the same along the reduced axes. It stays small through scaling, reshaping and
//! swapping, and mostly ends in an element-wise op that broadcasts by itself, so the full size is never written.

use alloc::boxed::Box;

use super::Runtime;
use super::prelude::*;

/// Stands for `values` broadcast to `shape`.
pub struct Compact<K: Runtime> {
    pub(super) values: K::Float,
    pub(super) shape: Shape,
}

cures! {
    Spread => |op, x| Compact::spreading(Compact::sample(x), op.0.clone());
}

impl<K: Kernels> Compact<K> {
    /// The value that stands for the floats `values` broadcast to `shape`.
    pub(super) fn spreading(values: Concrete<K>, shape: Shape) -> Concrete<K> {
        if values.shape() == shape {
            values
        } else {
            Val(Value::Spread(Box::new(Self { values: values.float(), shape })))
        }
    }

    /// The values that `x` really has.
    pub(super) fn sample(x: Concrete<K>) -> Concrete<K> {
        if let Value::Spread(compact) = x.0 { Value::float(compact.values) } else { x }
    }

    /// The shape of the values.
    fn small(&self) -> Shape {
        K::with_shape(&self.values, |shape| shape.into())
    }

    /// The tensor that this stands for.
    #[inline(never)]
    #[expect(clippy::boxed_local, reason = "the callers are inlined, and should not unpack the box")]
    pub(super) fn expanded(self: Box<Self>) -> K::Float {
        Spread(self.shape).call([Value::<K>::float(self.values)]).float()
    }

    /// A block of the whole, which is cut only along the axes that the values really have.
    pub(super) fn slice(self, spans: &[Span]) -> Concrete<K> {
        let real =
            |((&len, &whole), &span): ((&usize, &usize), &Span)| if len == whole { span } else { Span::whole(1) };
        let cut = Slice(self.small().iter().zip(self.shape.iter()).zip(spans).map(real).collect());
        Self::spreading(cut.call([Value::float(self.values)]), Span::lens(spans))
    }

    /// The whole with its axes in the order `axes`, into which `view` brings a tensor.
    pub(super) fn permute(self, axes: &Shape, view: &dyn Fn(Concrete<K>) -> Concrete<K>) -> Concrete<K> {
        Self::spreading(view(Value::float(self.values)), axes.iter().map(|&dim| self.shape[dim]).collect())
    }

    /// Applies a function of each element alone.
    pub(super) fn map(self, function: &dyn Fn(Concrete<K>) -> Concrete<K>) -> Concrete<K> {
        Self::spreading(function(Value::float(self.values)), self.shape)
    }

    /// The shape that the values take when the whole is reshaped to `target`. There is none if an axis of `target`
    /// would join a broadcast axis with a real one.
    pub(super) fn regrouped(&self, target: &Shape) -> Option<Shape> {
        let mut runs = runs(&self.small(), &self.shape).into_iter();
        let (mut left, mut repeats) = (1, false);
        let regroup = |&len: &usize| {
            if left == 1 && len > 1 {
                Run { len: left, repeats } = runs.next()?;
            }
            left = left.checked_div(len).filter(|rest| rest * len == left)?;
            Some(if repeats { 1 } else { len })
        };
        target.iter().map(regroup).collect()
    }
}

/// Adjacent axes along which a broadcast operand repeats, or along which it does not.
struct Run {
    len: usize,
    repeats: bool,
}

/// The runs of a broadcast from `small` to `full`. Axes of length one belong to none.
fn runs(small: &Shape, full: &Shape) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (&from, &len) in small.padded_to(full.len()).iter().zip(full.iter()).filter(|(_, len)| **len != 1) {
        match runs.last_mut() {
            Some(run) if run.repeats == (from == 1) => run.len *= len,
            _ => runs.push(Run { len, repeats: from == 1 }),
        }
    }
    runs
}
