//! Families of ops whose structure gives most of their [`Rule`].
//!
//! A family states a fact about the Jacobian (diagonal, constant, a permutation), so its one formula describes the
//! derivative in either direction.

use smallvec::smallvec;

use super::{Gradient, Needs, Rule, Saved, Slope, Slots, keep_zeros};
use crate::meta::{DType, Inferred, Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val, Values};
use crate::ops::{Facts, Lengths, OnEmpty, Precision, Work};

/// The marker of a family.
pub trait Family {
    /// What holds for its ops, unless they say otherwise.
    const FACTS: Facts;
}

macro_rules! families {
    ($($(#[$doc:meta])+ $marker:ident $({ $($fact:ident: $value:expr),+ })?;)+) => {$(
        $(#[$doc])+
        pub struct $marker;

        impl Family for $marker {
            const FACTS: Facts = Facts { $($($fact: $value,)+)? ..Facts::PLAIN };
        }
    )+};
}

families! {
    /// Marks a [`Pointwise`] op.
    AsPointwise;
    /// Marks a [`Broadcasting`] op.
    AsBroadcasting;
    /// Marks a [`Linear`] op.
    AsLinear { on_empty: OnEmpty::Zeros };
    /// Marks a [`Bilinear`] op.
    AsBilinear { work: Work::Heavy, on_empty: OnEmpty::Zeros };
    /// Marks a [`Selection`] op.
    AsSelection { on_empty: OnEmpty::Zeros };
    /// Marks a [`General`] op.
    AsGeneral;
    /// Marks an op whose [`Rule`] is written out in full.
    Own;
    /// Marks a [`Composite`](super::Composite) op.
    AsComposite;
    /// Marks a [`Discrete`](super::Discrete) op.
    AsDiscrete;
    /// Marks a discrete op that makes a constant or a draw.
    AsSource { work: Work::Copy, precision: Precision::Given, lengths: Lengths::Shape };
}

/// The first gradient or tangent, where no other can exist.
pub fn only<M: Values>(slots: &mut [Option<Val<M>>]) -> Val<M> {
    slots[0].take().expect("a rule runs only once a gradient or tangent has reached it")
}

/// The tangents of an op of which only the first result has one.
pub fn one<M: Values>(tangent: Option<Val<M>>) -> Option<Slots<M>> {
    Some(smallvec![tangent])
}

/// The sum of the terms that are there.
pub fn sum<M: Machine>(terms: impl IntoIterator<Item = Option<Val<M>>>) -> Option<Val<M>> {
    terms.into_iter().flatten().reduce(|sum, term| sum + term)
}

/// The tangent of an op that is linear in all its operands together: the op itself, on their tangents.
pub fn jointly_linear<M: Machine>(
    op: &impl Signature,
    at: &Saved<M>,
    tangents: &mut [Option<Val<M>>],
) -> Option<Val<M>> {
    let beside = tangents.iter().flatten().next()?.clone();
    let filled = tangents
        .iter_mut()
        .zip(at.metas())
        .map(|(tangent, meta)| tangent.take().unwrap_or_else(|| beside.zeros(&meta.shape)));
    op.apply(filled).into_iter().next()
}

/// A function of one operand, element by element.
pub trait Pointwise {
    /// What `scale` reads.
    const NEEDS: Needs;

    /// Where the derivative is not finite.
    fn slope(&self) -> Slope {
        Slope::Regular
    }

    /// `delta` times the derivative.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M>;
}

impl<O: Pointwise> Rule<AsPointwise> for O {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![args[0].clone()])
    }

    fn needs(&self, _: usize) -> Needs {
        O::NEEDS
    }

    #[inline]
    fn is_unbounded(&self, operand_is: bool) -> bool {
        operand_is || self.slope().is_unbounded()
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        at.give(0, |at| {
            let grad = only(grads);
            let zeros = self.slope().zeros_at_risk(at, &grad);
            keep_zeros(self.scale(at, grad), zeros)
        });
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        one(Some(self.slope().push_forward(at, only(tangents), |at, tangent| self.scale(at, tangent))))
    }
}

/// A function of several operands, element by element after broadcasting.
pub trait Broadcasting {
    /// What `scale` reads for operand `arg`.
    fn needs(&self, arg: usize) -> Needs;

    /// Where the derivative is not finite.
    fn slope(&self) -> Slope {
        Slope::Regular
    }

    /// Whether the op can turn numbers into infinities.
    fn makes_infinities(&self) -> bool {
        self.slope().is_unbounded()
    }

    /// `delta` times the partial derivative in operand `arg`, in the shape of the result.
    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M>;

    /// The gradient of operand `arg`, which may have been broadcast. A rule can do better where a factor is the same
    /// for all terms of the sum.
    fn scale_and_sum<M: Machine>(&self, arg: usize, at: &mut Saved<M>, grad: Val<M>) -> Val<M> {
        self.scale(arg, at, grad).sum_to(at.shape(arg))
    }
}

impl<O: Broadcasting> Rule<AsBroadcasting> for O {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let shape = args[1..].iter().try_fold(args[0].shape.clone(), |shape, arg| shape.broadcast(&arg.shape))?;
        Ok(smallvec![args[0].reshaped(shape)])
    }

    fn needs(&self, arg: usize) -> Needs {
        Broadcasting::needs(self, arg)
    }

    #[inline]
    fn is_unbounded(&self, operand_is: bool) -> bool {
        operand_is || self.makes_infinities()
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let (grad, alike) = (only(grads), at.metas().iter().all(|meta| meta.shape == *at.shape(0)));
        let zeros = self.slope().zeros_at_risk(at, &grad);
        at.give_each(
            grad,
            |arg| Broadcasting::needs(self, arg),
            |arg, at, grad| match &zeros {
                None if alike => self.scale(arg, at, grad),
                None => self.scale_and_sum(arg, at, grad),
                Some(_) => keep_zeros(self.scale(arg, at, grad), zeros.clone()).sum_to(at.shape(arg)),
            },
        );
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let shape = Rule::<AsBroadcasting>::infer(self, at.metas()).ok()?.remove(0).shape;
        let moving = tangents.iter_mut().enumerate().filter_map(|(arg, tangent)| Some((arg, tangent.take()?)));
        one(sum(moving.map(|(arg, tangent)| {
            Some(self.slope().push_forward(at, tangent.expand(&shape), |at, tangent| self.scale(arg, at, tangent)))
        })))
    }
}

/// Linear in its first operand; any other is an index.
pub trait Linear: Signature {
    /// The indices that `transpose` reads.
    const NEEDS: Needs = Needs::NOTHING;

    /// The meta of the result.
    fn infer(&self, args: &[Meta]) -> Inferred;

    /// The transposed map, applied to `grad`.
    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M>;
}

impl<O: Linear> Rule<AsLinear> for O {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![Linear::infer(self, args)?])
    }

    fn needs(&self, _: usize) -> Needs {
        O::NEEDS
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        at.give(0, |at| self.transpose(at, only(grads)));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let indices = (1..at.arity()).map(|arg| at.arg(arg));
        one(self.apply([only(tangents)].into_iter().chain(indices)).into_iter().next())
    }
}

/// Linear in each of its first two operands while the other is fixed. A third operand is a bias that is added.
pub trait Bilinear: Signature {
    /// The axis of a result of this rank along which the bias lies.
    fn bias_dim(&self, rank: usize) -> usize {
        rank - 1
    }

    /// The meta of the result.
    fn infer(&self, args: &[Meta]) -> Inferred;

    /// The number of products that are added up, over the whole result.
    fn products(&self, args: &[Meta], output: &Meta) -> u64;

    /// See [`Rule::scratch`].
    fn scratch(&self, _args: &[Meta]) -> usize {
        0
    }

    /// The gradient of the left operand, which is like `left`.
    fn transpose_left<M: Machine>(&self, left: &Meta, right: Val<M>, grad: Val<M>) -> Val<M>;

    /// The gradient of the right operand, which is like `right`.
    fn transpose_right<M: Machine>(&self, left: Val<M>, right: &Meta, grad: Val<M>) -> Gradient<M>;
}

/// The gradient of a bias vector that lies along `dim` of the result.
pub fn bias_gradient<M: Machine>(grad: Val<M>, dim: usize) -> Val<M> {
    let shape = grad.shape();
    let summed = if dim == 1 && shape.len() == 2 { grad.sum_dim(0) } else { grad.sum_to(&shape.only(dim)) };
    summed.reshape([shape[dim]])
}

impl<O: Bilinear> Rule<AsBilinear> for O {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![Bilinear::infer(self, args)?])
    }

    fn needs(&self, arg: usize) -> Needs {
        if arg < 2 { Needs::input(1 - arg) } else { Needs::NOTHING }
    }

    /// One infinite entry spoils a whole row or column, so nothing is gained by guarding the ops after a product.
    fn is_unbounded(&self, _: bool) -> bool {
        false
    }

    /// The right operand is usually a weight. Its gradient comes first, because that frees the saved activation
    /// before a gradient of the same size is made.
    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let grad = only(grads);
        at.give(2, |at| match at.shape(2).count() {
            // One number may serve as the bias of all columns.
            1 => grad.clone().sum_to(&[1].into()).reshape(at.shape(2)),
            _ => bias_gradient(grad.clone(), self.bias_dim(grad.rank())).reshape(at.shape(2)),
        });
        at.give(1, |at| self.transpose_right(at.arg(0), at.meta(1), grad.clone()));
        at.give(0, |at| self.transpose_left(at.meta(0), at.arg(1), grad));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let product = |left, right| self.apply([left, right].into_iter()).into_iter().next();
        let left = tangents[0].take().and_then(|tangent| product(tangent, at.arg(1)));
        let right = tangents[1].take().and_then(|tangent| product(at.arg(0), tangent));
        let products = sum([left, right]);
        let Some(bias) = tangents.get_mut(2).and_then(Option::take) else { return one(products) };
        let shape = Bilinear::infer(self, at.metas()).ok()?.shape;
        let dim = self.bias_dim(shape.len());
        let bias = bias.reshape(shape.only(dim).with(dim, at.shape(2).count()));
        one(Some(match products {
            Some(products) => products + bias,
            None => bias.expand(shape),
        }))
    }

    fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
        2 * self.products(args, output)
    }

    fn scratch(&self, args: &[Meta]) -> usize {
        Bilinear::scratch(self, args)
    }
}

/// Picks entries along an axis by their values, and gives them with their positions.
pub trait Selection {
    /// The axis.
    fn dim(&self) -> usize;

    /// How many of `len` entries are picked.
    fn picks(&self, len: usize) -> usize;
}

impl<O: Selection> Rule<AsSelection> for O {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let values = args[0].resized(self.dim(), self.picks(args[0].shape.axis(self.dim())?))?;
        let indices = values.retyped(DType::Int);
        Ok(smallvec![values, indices])
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::output(1)
    }

    /// Among equal entries, the gradient goes to the one whose position the kernel gave.
    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        at.give(0, |at| Gradient::elements(self.dim(), at.output_indices(), only(grads)));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        one(Some(only(tangents).gather(self.dim(), at.output_indices())))
    }
}

/// Any op with one result.
pub trait General {
    /// Whether the op can turn numbers into infinities.
    const MAKES_INFINITIES: bool = false;

    /// The meta of the result, which is usually that of the first operand.
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    /// What the gradient of operand `arg` reads.
    fn needs(&self, arg: usize) -> Needs;

    /// Gives each wanted operand its gradient.
    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>);

    /// The tangent of the result. `None` has it derived from `pull_back`, at about twice the cost; common ops state it.
    fn push_forward<M: Machine>(&self, _at: &mut Saved<M>, _tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        None
    }

    /// The floating-point operations of the op, if they and not its memory traffic decide its time.
    fn flops(&self, _args: &[Meta], _output: &Meta) -> u64 {
        0
    }

    /// The bytes of the temporaries that the rule holds at once, beyond one gradient for each operand.
    fn scratch(&self, _args: &[Meta]) -> usize {
        0
    }
}

impl<O: General> Rule<AsGeneral> for O {
    const TRANSPOSABLE: bool = true;

    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![General::infer(self, args)?])
    }

    fn needs(&self, arg: usize) -> Needs {
        General::needs(self, arg)
    }

    fn is_unbounded(&self, operand_is: bool) -> bool {
        operand_is || O::MAKES_INFINITIES
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        self.pull_back(at, only(grads));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        one(Some(self.push_forward(at, tangents)?))
    }

    fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
        General::flops(self, args, output)
    }

    fn scratch(&self, args: &[Meta]) -> usize {
        General::scratch(self, args)
    }
}
