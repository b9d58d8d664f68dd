//! What backburn offers beyond Burn's `AutodiffBackend`.

use alloc::sync::Arc;

use backburn_core::engine::graph::{Hook, Recording, Tracked};
use backburn_core::ops::machine::Val;
use backburn_core::transform;
use burn_backend::{AutodiffBackend, Backend};
use burn_tensor::Tensor;

use crate::control::{observing, replacing};
use crate::runtime::Eager;
use crate::tensors::{primitive, tensor};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Error, Gradients, HookHandle, OpKind, Pass};

mod sealed {
    pub trait Sealed {}
}

/// The one bound that generic training code needs. Every [`Autodiff`] has it, and no other type can.
pub trait Differentiable:
    AutodiffBackend<
        Gradients = Gradients,
        FloatTensorPrimitive = AutodiffTensor<<Self as AutodiffBackend>::InnerBackend>,
    > + sealed::Sealed
{
    /// The decorator's strategy.
    type Strategy: CheckpointStrategy;
}

impl<B: Backend, S: CheckpointStrategy> sealed::Sealed for Autodiff<B, S> {}

impl<B: Backend, S: CheckpointStrategy> Differentiable for Autodiff<B, S> {
    type Strategy = S;
}

pub(crate) type Inner<A> = <A as AutodiffBackend>::InnerBackend;
/// The machine under `A`, and a value on the one that records for it.
pub(crate) type Machine<A> = Eager<Inner<A>>;
pub(crate) type Live<A> = Val<Recording<Machine<A>, <A as Differentiable>::Strategy>>;

pub(crate) fn tracked<A: Differentiable, const D: usize>(tensor: &Tensor<A, D>) -> Tracked<Machine<A>> {
    primitive(tensor.clone()).into_tracked()
}

fn attached<A: Differentiable, const D: usize>(hook: Arc<Hook>, to: &Tensor<A, D>) -> HookHandle {
    hook.attach(&tracked(to));
    hook.handle()
}

/// Methods of the float tensors of a [`Differentiable`] backend.
///
/// Hooks belong to a tensor's identity, so they hold for all its clones and all its uses, earlier ones too. They see
/// the sum of the gradients from those uses, and run in the order in which they were added. An untracked tensor has
/// no gradient, so a hook on it does nothing.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// use backburn::prelude::*;
///
/// let x = Vector::from([3.0]).require_grad();
/// let clipped = (x.clone() * 2.0).hook(|grad| grad.clamp(-1.0, 1.0));
/// assert_eq!(x.grad(&clipped.square().backward()).unwrap().into_scalar(), 2.0);
/// ```
pub trait DifferentiableTensor<A: Differentiable, const D: usize>: Sized + sealed::Sealed {
    /// Like `backward`, but gives the error with which that would panic.
    ///
    /// # Errors
    ///
    /// If this tensor is not tracked, or an earlier pass consumed part of its graph. Nothing is changed then.
    fn try_backward(&self) -> Result<Gradients, Error>;

    /// A backward pass from this tensor, to be configured and run.
    fn pass(&self) -> Pass<A>;

    /// Replaces this tensor's gradient by what `replace` makes of it.
    fn hook(self, replace: impl Fn(Tensor<Inner<A>, D>) -> Tensor<Inner<A>, D> + Send + Sync + 'static) -> Self;

    /// Shows this tensor's gradient to `observe`. Unlike a hook that replaces, it allows higher derivatives.
    fn observe(self, observe: impl Fn(Tensor<Inner<A>, D>) + Send + Sync + 'static) -> Self;

    /// Like [`hook`](Self::hook), for a hook that is to be removed.
    fn add_hook(
        &self,
        replace: impl Fn(Tensor<Inner<A>, D>) -> Tensor<Inner<A>, D> + Send + Sync + 'static,
    ) -> HookHandle;

    /// Like [`observe`](Self::observe), for a hook that is to be removed.
    fn add_observer(&self, observe: impl Fn(Tensor<Inner<A>, D>) + Send + Sync + 'static) -> HookHandle;

    /// Makes `grad` answer for this tensor, though it is no leaf.
    fn retain_grad(self) -> Self;

    /// This value as a constant, even if it is a leaf, and at every level of nested decorators (two without `std`).
    fn stop_gradient(self) -> Self;

    /// Exactly this value, with the history of `carrier`: the straight-through estimator.
    ///
    /// # Panics
    ///
    /// If the two differ in shape or type.
    fn with_history_of(self, carrier: Self) -> Self;

    /// The op that made this tensor; `None` for a leaf or a constant.
    fn op(&self) -> Option<OpKind>;
}

impl<A: Differentiable, const D: usize> sealed::Sealed for Tensor<A, D> {}

impl<A: Differentiable, const D: usize> DifferentiableTensor<A, D> for Tensor<A, D> {
    fn try_backward(&self) -> Result<Gradients, Error> {
        self.pass().run()
    }

    fn pass(&self) -> Pass<A> {
        Pass::new(self)
    }

    fn hook(self, replace: impl Fn(Tensor<Inner<A>, D>) -> Tensor<Inner<A>, D> + Send + Sync + 'static) -> Self {
        self.add_hook(replace);
        self
    }

    fn observe(self, observe: impl Fn(Tensor<Inner<A>, D>) + Send + Sync + 'static) -> Self {
        self.add_observer(observe);
        self
    }

    fn add_hook(
        &self,
        replace: impl Fn(Tensor<Inner<A>, D>) -> Tensor<Inner<A>, D> + Send + Sync + 'static,
    ) -> HookHandle {
        attached(replacing(replace), self)
    }

    fn add_observer(&self, observe: impl Fn(Tensor<Inner<A>, D>) + Send + Sync + 'static) -> HookHandle {
        attached(observing(observe), self)
    }

    fn retain_grad(self) -> Self {
        tracked(&self).node.retain_gradient();
        self
    }

    fn stop_gradient(self) -> Self {
        #[cfg(feature = "std")]
        return crate::no_grad(|| self.set_require_grad(false));
        #[cfg(not(feature = "std"))]
        return Tensor::from_inner(self.inner().set_require_grad(false));
    }

    fn with_history_of(self, carrier: Self) -> Self {
        let joined = transform::straight_through::<_, A::Strategy>(tracked(&self).value, tracked(&carrier));
        tensor(AutodiffTensor::from_tracked(joined))
    }

    fn op(&self) -> Option<OpKind> {
        primitive(self.clone()).node.op()
    }
}
