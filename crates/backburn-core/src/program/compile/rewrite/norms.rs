//! Batch, group, instance and RMS norm, found by their algebra: `c / sqrt(f Σc² + ε)`, where `c` may be `x - mean(x)`.
//!
//! Their forward steps stay. The gradient takes a closed form, with two sums in one pass over the operand.

use smallvec::SmallVec;

use crate::meta::Shape;
use crate::ops::*;
use crate::program::Symbol;

/// The most steps that spell one sum.
const LONGEST: usize = 10;

/// A sum over some axes of a value, times a factor.
struct Summed {
    /// The shape of the value, with length one along those axes.
    kept: Shape,
    factor: f64,
}

/// `value` and the first operands behind it.
fn ancestors(value: &Symbol) -> impl Iterator<Item = &Symbol> {
    core::iter::successors(Some(value), |value| value.made_by()?.1.first()).take(LONGEST)
}

impl Summed {
    /// What `result` is of `x`, in whatever shape.
    fn of(result: &Symbol, x: &Symbol) -> Option<Self> {
        let steps: SmallVec<[_; LONGEST]> =
            ancestors(result).take(ancestors(result).position(|own| own.id() == x.id())?).collect();
        let (shape, mut factor) = (x.shape(), 1.0);
        // The axes of `x` that are left, in the order in which they now lie.
        let mut axes: SmallVec<[usize; 6]> = (0..shape.len()).collect();
        for (place, step) in steps.into_iter().rev().enumerate() {
            let (op, [operand]) = step.made_by()? else { return None };
            let (summed, inner) = match *op {
                Op::SumDim(SumDim(dim)) | Op::MeanDim(MeanDim(dim)) => {
                    (operand.shape()[dim], operand.shape().split_counts(dim + 1).1)
                }
                Op::Sum(_) | Op::Mean(_) => (operand.shape().count(), 1),
                _ => (1, 1),
            };
            match op {
                Op::Reshape(_) | Op::SumDim(_) | Op::Sum(_) => {}
                Op::MeanDim(_) | Op::Mean(_) => factor /= summed as f64,
                Op::MulScalar(op) => factor *= op.0,
                Op::DivScalar(op) => factor /= op.0,
                Op::SwapDims(op) if place == 0 => axes = op.axes(shape.len()).iter().copied().collect(),
                Op::Permute(op) if place == 0 => axes = op.0.iter().copied().collect(),
                _ => return None,
            }
            let with_tail = |count| {
                (0..=axes.len()).rfind(|&at| axes[at..].iter().map(|&dim| shape[dim]).product::<usize>() == count)
            };
            axes.drain(with_tail(summed * inner)?..with_tail(inner)?);
        }
        axes.retain(|dim| shape[*dim] > 1);
        let kept = Shape::from_fn(shape.len(), |dim| if axes.contains(&dim) { shape[dim] } else { 1 });
        axes.is_sorted().then_some(Self { kept, factor })
    }
}

/// In half precision a partial sum would be rounded.
fn is_precise(x: &Symbol) -> bool {
    x.dtype().is_float() && !x.dtype().is_half() && x.shape().count() > 0
}

/// The reduction `op` of `moved` without a copy, if that is a value with its axes moved and joined.
pub fn in_place(op: &Op, moved: &Symbol) -> Option<Symbol> {
    let (Op::Reshape(_), [permuted]) = moved.made_by()? else { return None };
    let (Op::SwapDims(_) | Op::Permute(_), [x]) = permuted.made_by().filter(|_| is_precise(moved))? else {
        return None;
    };
    let result = Symbol::from_op(op.clone(), [moved.clone()]);
    let Summed { kept, factor } = Summed::of(&result, x)?;
    let total = x.clone().sum_to(&kept);
    Some(if factor == 1.0 { total } else { total * factor }.reshape(result.shape()))
}

/// A value over the root of its own sum of squares.
pub struct Norm<'a> {
    /// What gets the gradient: that value, or what it is less its mean.
    pub operand: &'a Symbol,
    is_centred: bool,
    result: &'a Symbol,
    /// The root, or its inverse, and the op that applies it.
    scale: (&'a Op, &'a Symbol),
    squares: Summed,
}

impl<'a> Norm<'a> {
    pub fn of(result: &'a Symbol) -> Option<Self> {
        match result.made_by().filter(|_| is_precise(result))? {
            (op @ Op::Div(_), [value, root]) => Self::scaled(result, value, (op, root), under_root(root)?),
            (op @ Op::Mul(_), [a, b]) => [[a, b], [b, a]].into_iter().find_map(|[value, inverse]| {
                let variance = match inverse.made_by()? {
                    (Op::PowScalar(PowScalar(-0.5)), [variance]) => variance,
                    (Op::Recip(_), [root]) => under_root(root)?,
                    _ => return None,
                };
                Self::scaled(result, value, (op, inverse), variance)
            }),
            _ => None,
        }
    }

    fn scaled(result: &'a Symbol, value: &'a Symbol, scale: (&'a Op, &'a Symbol), variance: &Symbol) -> Option<Self> {
        // With an epsilon the derivative is finite, and no zero of the gradient is at risk.
        let (Op::AddScalar(AddScalar(1e-30..)), [total]) = variance.made_by()? else { return None };
        let is_square = |square: &&Symbol| match square.made_by() {
            Some((Op::PowScalar(PowScalar(2.0)) | Op::Mul(_), args)) => args.iter().all(|arg| arg.id() == value.id()),
            _ => false,
        };
        let squares = Summed::of(total, ancestors(total).find(is_square)?);
        let squares = squares.filter(|sum| sum.kept == scale.1.shape() && sum.factor > 0.0)?;
        let terms = (value.shape().count() / squares.kept.count()) as f64;
        let is_mean = |x: &Symbol, mean: &Symbol| {
            let is_alike = |sum: Summed| sum.kept == squares.kept && (sum.factor * terms - 1.0).abs() < 1e-12;
            x.shape() == value.shape() && mean.shape() == squares.kept && Summed::of(mean, x).is_some_and(is_alike)
        };
        let (operand, is_centred) = match value.made_by() {
            Some((Op::Sub(_), [x, mean])) if is_mean(x, mean) => (x, true),
            _ => (value, false),
        };
        Some(Self { operand, is_centred, result, scale, squares })
    }

    /// The gradient of its operand.
    pub fn pull_back(&self, grad: Symbol) -> Symbol {
        let (Summed { kept, factor }, result) = (&self.squares, self.result.clone());
        let terms = (result.shape().count() / kept.count()) as f64;
        let shift = self.is_centred.then(|| grad.clone().sum_to(kept) / terms);
        let stretch = (grad.clone() * result.clone()).sum_to(kept) * *factor;
        let rest = shift.into_iter().fold(grad - result * stretch, |rest, shift| rest - shift);
        Symbol::from_op(self.scale.0.clone(), [rest, self.scale.1.clone()])
    }
}

fn under_root(root: &Symbol) -> Option<&Symbol> {
    if let (Op::Sqrt(_) | Op::PowScalar(PowScalar(0.5)), [square]) = root.made_by()? { Some(square) } else { None }
}
