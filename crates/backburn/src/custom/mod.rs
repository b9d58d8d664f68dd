//! Ops with rules of your own.

mod bodies;
mod list;
#[cfg(feature = "std")]
mod stated;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use backburn_core::dual::Tangents;
use backburn_core::ops::machine::{Signature, Val};
pub use backburn_core::ops::rule::Needs;
use backburn_core::ops::{self, Definition};
use backburn_core::transform::{self, Converted, complete};
use bodies::{FromClosures, Typed};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, Shape};
pub use list::TensorList;
#[cfg(feature = "std")]
pub use stated::custom_vjp;

use crate::differentiable::Live;
use crate::runtime::{Eager, Value};
use crate::{Autodiff, AutodiffTensor, Differentiable, DualTensor, Forward};

/// An op on float tensors of the backend `B`, with its derivatives.
///
/// A region or a budget may call `forward` again, so it must give the same results each time.
pub trait CustomOp<B: Backend>: Send + Sync + 'static {
    /// The name in errors and reports.
    fn name(&self) -> &'static str;

    /// The results.
    fn forward(&self, inputs: TensorList<B>) -> TensorList<B>;

    /// The inputs and results that the derivative in input `input` reads. Only those are saved, and only for tracked
    /// inputs; they are recomputed like any other saved value.
    fn needs(&self, input: usize) -> Needs;

    /// One gradient for each input, from those of the results. An absent one stands for zeros, in both lists.
    fn vjp(&self, at: Saved<B>, grads: TensorList<B>) -> TensorList<B>;

    /// One tangent for each result, from those of the inputs, for [`jvp`](crate::jvp) and [`Forward`]. `None` says
    /// that there is no such rule.
    fn jvp(&self, _at: Saved<B>, _tangents: TensorList<B>) -> Option<TensorList<B>> {
        None
    }

    /// The shapes of the results, which have the type of the first input. A budget or a strategy can drop and
    /// recompute the results only of an op that tells them.
    fn shapes(&self, _inputs: &[Shape]) -> Option<Vec<Shape>> {
        None
    }
}

/// The point at which a custom op is differentiated.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved<B: Backend> {
    /// The inputs that were saved, each in its place.
    pub inputs: TensorList<B>,
    /// The results that were saved, each in its place.
    pub outputs: TensorList<B>,
    /// The shapes of all inputs.
    pub shapes: Vec<Shape>,
    /// For each input, whether it is to get a gradient, or has a tangent. Only what these need was saved.
    pub wanted: Vec<bool>,
}

/// A custom op that is ready to be applied, any number of times.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// use backburn::custom::{Custom, Needs};
///
/// let exp = Custom::<burn_flex::Flex>::from_fns(
///     "exp",
///     Needs::OUTPUT,
///     |mut inputs| inputs.take::<1>(0).exp(),
///     |mut at, mut grads| grads.take::<1>(0) * at.outputs.take(0),
/// );
/// backburn::gradcheck(|x: Vector| exp.apply(x).take::<1>(0), &Vector::from([-1.0, 2.0]))?;
/// # Ok::<(), backburn::Error>(())
/// ```
#[derive(Clone)]
pub struct Custom<B> {
    definition: Arc<Definition>,
    backend: PhantomData<B>,
}

impl<B: Backend> Custom<B> {
    /// An op that can be differentiated once.
    pub fn new(op: impl CustomOp<B>) -> Self {
        let op: Arc<dyn CustomOp<B>> = Arc::new(op);
        Self::of(transform::first_order::<Eager<B>>(op.name(), Typed(op.clone()), on_values(op)))
    }

    /// An op that can be differentiated to any order, because its rules also run on tracked tensors. Implement
    /// [`CustomOp`] for every backend to get that.
    pub fn to_any_order(op: impl CustomOp<B> + CustomOp<Autodiff<B>>) -> Self {
        let op = Arc::new(op);
        let (plain, name): (Arc<dyn CustomOp<B>>, _) = (op.clone(), CustomOp::<B>::name(&*op));
        let (give, take) = (Arc::new(AutodiffTensor::for_users), Arc::new(AutodiffTensor::into_tracked));
        let tracked = Converted { body: Arc::new(Typed::<Autodiff<B>>(op)), give, take };
        Self::of(transform::any_order(name, Typed(plain.clone()), on_values(plain), tracked))
    }

    /// An op from two closures, which stand for [`CustomOp::forward`] and [`CustomOp::vjp`]. It saves `needs`.
    pub fn from_fns<Outputs: Into<TensorList<B>>, Gradients: Into<TensorList<B>>>(
        name: &'static str,
        needs: Needs,
        forward: impl Fn(TensorList<B>) -> Outputs + Send + Sync + 'static,
        vjp: impl Fn(Saved<B>, TensorList<B>) -> Gradients + Send + Sync + 'static,
    ) -> Self {
        let (forward, vjp) =
            (Box::new(move |inputs| forward(inputs).into()), Box::new(move |at, grads| vjp(at, grads).into()));
        Self::new(FromClosures { name, needs, forward, vjp })
    }

    fn of(definition: Definition) -> Self {
        Self { definition: Arc::new(definition), backend: PhantomData }
    }

    fn application(&self) -> ops::Custom {
        ops::Custom::new(self.definition.clone())
    }

    /// Runs the op on tensors of an [`Autodiff`] over `B`, and records it.
    ///
    /// # Panics
    ///
    /// If there is no input, or one is absent.
    pub fn apply<A: Differentiable<InnerBackend = B>>(&self, inputs: impl Into<TensorList<A>>) -> TensorList<A> {
        let inputs = complete(self.definition.name, inputs.into().into_primitives());
        let outputs: Vec<Live<A>> =
            self.application().all_of(inputs.into_iter().map(|input| Val(input.into_tracked())).collect());
        TensorList::from_primitives(outputs.into_iter().map(|output| Some(AutodiffTensor::from_tracked(output.0))))
    }

    /// Runs the op and its forward rule on tensors of [`Forward<B>`].
    ///
    /// # Panics
    ///
    /// As [`apply`](Self::apply), and if an input has a tangent but the op has no forward rule.
    pub fn apply_dual(&self, inputs: impl Into<TensorList<Forward<B>>>) -> TensorList<Forward<B>> {
        let inputs = complete(self.definition.name, inputs.into().into_primitives());
        let outputs: Vec<Val<Tangents<Eager<B>>>> =
            self.application().all_of(inputs.into_iter().map(|input| Val(input.into_dual())).collect());
        TensorList::from_primitives(
            outputs.into_iter().map(|Val(dual): Val<Tangents<_>>| Some(DualTensor::from_dual(dual))),
        )
    }
}

fn on_values<B: Backend>(op: Arc<dyn CustomOp<B>>) -> Converted<FloatTensor<B>, Value<B>> {
    let give = Arc::new(|value| Val::<Eager<B>>(value).for_users());
    Converted { body: Arc::new(Typed(op)), give, take: Arc::new(Value::Float) }
}

impl<B> fmt::Debug for Custom<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.definition.name).finish()
    }
}
