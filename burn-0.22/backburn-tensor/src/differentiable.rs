//! What backburn adds to Burn's float tensors.

use alloc::sync::Arc;

use backburn_core::engine::graph::Hook;
use backburn_core::{scope, transform};
use burn_core::tensor::{Gradients, Tensor};

use crate::backends::{Place, node, or_panic};
use crate::control::{attach, observing, replacing};
use crate::tensors::tensor;
use crate::{Error, HookHandle, OpKind, Pass};

mod sealed {
    pub trait Sealed {}

    impl<const D: usize> Sealed for super::Tensor<D> {}
}

/// Methods of Burn's float tensors.
///
/// Hooks belong to a tensor's identity, so they hold for all its clones and uses. They run in the order in which they
/// were added, and get gradients without autodiff. A hook on an untracked tensor does nothing.
pub trait DifferentiableTensor<const D: usize>: Sized + sealed::Sealed {
    /// Like `backward`, but gives the error with which that would panic.
    ///
    /// # Errors
    ///
    /// As [`Pass::run`].
    fn try_backward(&self) -> Result<Gradients, Error>;

    /// A backward pass from this tensor, to be configured and run.
    fn pass(&self) -> Pass;

    /// Replaces this tensor's gradient by what `replace` makes of it.
    fn hook(self, replace: impl Fn(Tensor<D>) -> Tensor<D> + Send + Sync + 'static) -> Self {
        self.add_hook(replace);
        self
    }

    /// Shows this tensor's gradient to `observe`. Unlike a hook that replaces, it allows higher derivatives.
    fn observe(self, observe: impl Fn(Tensor<D>) + Send + Sync + 'static) -> Self {
        self.add_observer(observe);
        self
    }

    /// Like [`hook`](Self::hook), for a hook that is to be removed.
    fn add_hook(&self, replace: impl Fn(Tensor<D>) -> Tensor<D> + Send + Sync + 'static) -> HookHandle;

    /// Like [`observe`](Self::observe), for a hook that is to be removed.
    fn add_observer(&self, observe: impl Fn(Tensor<D>) + Send + Sync + 'static) -> HookHandle;

    /// Makes `grad` answer for this tensor, though it is no leaf.
    fn retain_grad(self) -> Self;

    /// This value as a constant, even if it is a leaf.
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

impl<const D: usize> DifferentiableTensor<D> for Tensor<D> {
    fn try_backward(&self) -> Result<Gradients, Error> {
        self.pass().run()
    }

    fn pass(&self) -> Pass {
        Pass::new(self)
    }

    fn add_hook(&self, replace: impl Fn(Tensor<D>) -> Tensor<D> + Send + Sync + 'static) -> HookHandle {
        attached(replacing(replace), self)
    }

    fn add_observer(&self, observe: impl Fn(Tensor<D>) + Send + Sync + 'static) -> HookHandle {
        attached(observing(observe), self)
    }

    fn retain_grad(self) -> Self {
        node(&self.clone().into_dispatch()).retain_gradient();
        self
    }

    fn stop_gradient(self) -> Self {
        scope::pausing(|| self.set_require_grad(false))
    }

    fn with_history_of(self, carrier: Self) -> Self {
        let [value, carrier] = [self, carrier].map(Tensor::into_dispatch);
        tensor(or_panic(on_backend!(Place::of([&value, &carrier]), |on, S| {
            let [value, carrier] = [value, carrier].map(|own| or_panic(on.float("with_history_of: a tensor", own)));
            Ok(on.give(transform::straight_through::<_, S>(value.value, carrier)))
        })))
    }

    fn op(&self) -> Option<OpKind> {
        node(&self.clone().into_dispatch()).op()
    }
}

fn attached<const D: usize>(hook: Arc<Hook>, to: &Tensor<D>) -> HookHandle {
    attach(&hook, &to.clone().into_dispatch());
    hook.handle()
}
