//! Broadcasts that are put off.
//!
//! The gradient of a sum or a mean is the same along the reduced axes. It stays small through scaling, reshaping and
//! swapping, and mostly ends in an element-wise op that broadcasts by itself, so the full size is never written.

use alloc::boxed::Box;

use backburn_core::meta::Shape;

use super::prelude::*;
use super::strided;

/// Stands for `values` broadcast to `shape`.
#[derive(Clone)]
pub struct Compact<B: Backend> {
    pub values: FloatTensor<B>,
    pub shape: Shape,
}

impl<B: Backend> Runs<Spread> for Eager<B> {
    fn run(Spread(shape): &Spread, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        [Compact::<B> { values: x.sample(), shape: shape.clone() }.into_value()]
    }
}

impl<B: Backend> Compact<B> {
    /// Any float value.
    pub fn of(value: Val<Eager<B>>) -> Self {
        match value.0 {
            Value::Spread(compact) => *compact,
            Value::Float(values) => Self { shape: convert::shape_of(&values), values },
            _ => unreachable!("this operand is a float"),
        }
    }

    pub fn into_value(self) -> Val<Eager<B>> {
        if self.is_whole() { Value::float(self.values) } else { Val(Value::Spread(Box::new(self))) }
    }

    pub fn is_whole(&self) -> bool {
        convert::shape_of(&self.values) == self.shape
    }

    /// The tensor that this stands for, as the backend's kernels read it best.
    #[inline(never)]
    pub fn expanded(self) -> FloatTensor<B> {
        strided::expand::<B>(self.values, &self.shape)
    }

    /// A block of the whole, which is cut only along the axes that the values really have.
    pub fn slice(self, spans: &[Span]) -> Val<Eager<B>> {
        let real =
            |((&len, &whole), &span): ((&usize, &usize), &Span)| if len == whole { span } else { Span::whole(1) };
        let cuts: Vec<Span> = self.values.shape().iter().zip(self.shape.iter()).zip(spans).map(real).collect();
        let values = B::float_slice(self.values, &convert::slices(&cuts));
        Self { values, shape: spans.iter().map(|span| span.len).collect() }.into_value()
    }

    /// Applies a function of each element alone.
    pub fn map(self, function: &dyn Fn(FloatTensor<B>) -> FloatTensor<B>) -> Val<Eager<B>> {
        Self { values: function(self.values), ..self }.into_value()
    }

    /// The shape that the values take when the whole is reshaped to `target`. There is none if an axis of `target`
    /// would join a broadcast axis with a real one.
    pub fn regrouped(&self, target: &Shape) -> Option<Shape> {
        let mut runs = strided::runs(&convert::shape_of(&self.values), &self.shape).into_iter();
        let (mut left, mut repeats) = (1, false);
        let regroup = |&len: &usize| {
            if left == 1 && len > 1 {
                strided::Run { len: left, repeats } = runs.next()?;
            }
            left = left.checked_div(len).filter(|rest| rest * len == left)?;
            Some(if repeats { 1 } else { len })
        };
        target.iter().map(regroup).collect()
    }
}
