//! Hooks that can be removed, and hooks that outlive an optimizer step.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use backburn_core::engine::graph::{Callbacks, Hook, HookHandle};
use burn_backend::Backend;
use burn_core::module::{Module, ParamId};
use burn_tensor::Tensor;

use crate::differentiable::Inner;
use crate::runtime::{Concrete, Value};
use crate::tensors::{primitive, tensor};
use crate::{Differentiable, modules};

pub(crate) fn replacing<B: Backend, const D: usize>(
    replace: impl Fn(Tensor<B, D>) -> Tensor<B, D> + Send + Sync + 'static,
) -> Arc<Hook> {
    let callback = move |grad: Concrete<B>| Some(Value::float(primitive(replace(tensor(grad.for_users())))));
    Hook::replacing(Callbacks::default().with(callback))
}

pub(crate) fn observing<B: Backend, const D: usize>(
    observe: impl Fn(Tensor<B, D>) + Send + Sync + 'static,
) -> Arc<Hook> {
    Hook::observing(Callbacks::default().with(move |grad: Concrete<B>| {
        observe(tensor(grad.for_users()));
        None
    }))
}

/// Hooks on parameters, by id.
///
/// An optimizer step makes each parameter a new tensor, so a hook on the tensor lasts for one step. These are
/// [`attach`](Self::attach)ed to the new tensors, at any time before the backward pass.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// # use burn_core::module::Param;
/// let (weight, mut hooks) = (Param::from_tensor(Vector::from([3.0])), backburn::ParamHooks::new());
/// hooks.add_hook::<1>(weight.id, |grad| grad.clamp(-1.0, 1.0));
/// hooks.attach(&weight);
/// assert_eq!(weight.grad(&weight.val().square().backward()).unwrap().into_scalar(), 1.0);
/// ```
#[derive(Clone, Default)]
pub struct ParamHooks<A: Differentiable> {
    hooks: BTreeMap<ParamId, Vec<Arc<Hook>>>,
    backend: PhantomData<A>,
}

impl<A: Differentiable> ParamHooks<A> {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the gradient of the parameter `id`, which has the rank `D`.
    pub fn add_hook<const D: usize>(
        &mut self,
        id: ParamId,
        replace: impl Fn(Tensor<Inner<A>, D>) -> Tensor<Inner<A>, D> + Send + Sync + 'static,
    ) -> HookHandle {
        self.add(id, replacing(replace))
    }

    /// Observes the gradient of the parameter `id`, which has the rank `D`.
    pub fn add_observer<const D: usize>(
        &mut self,
        id: ParamId,
        observe: impl Fn(Tensor<Inner<A>, D>) + Send + Sync + 'static,
    ) -> HookHandle {
        self.add(id, observing(observe))
    }

    /// Puts the hooks on the present tensors of `module`. Doing so twice changes nothing.
    pub fn attach(&self, module: &impl Module<A>) {
        for (id, value) in modules::floats(module) {
            let value = value.into_tracked();
            self.hooks.get(&id).into_iter().flatten().for_each(|hook| hook.attach(&value));
        }
    }

    fn add(&mut self, id: ParamId, hook: Arc<Hook>) -> HookHandle {
        self.hooks.entry(id).or_default().push(hook.clone());
        hook.handle()
    }
}

impl<A: Differentiable> fmt::Debug for ParamHooks<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParamHooks").field("parameters", &self.hooks.keys()).finish()
    }
}
