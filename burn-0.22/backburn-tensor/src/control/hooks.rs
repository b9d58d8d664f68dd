//! Hooks that can be removed, and hooks that outlive an optimizer step.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::engine::graph::{Callbacks, Hook, HookHandle};
use burn_core::backend::DispatchTensor;
use burn_core::module::{Module, ParamId};
use burn_core::tensor::Tensor;

use crate::backends::{On, Place, or_panic};
use crate::modules;
use crate::tensors::tensor;

pub(crate) fn replacing<const D: usize>(replace: impl Fn(Tensor<D>) -> Tensor<D> + Send + Sync + 'static) -> Arc<Hook> {
    Hook::replacing(callbacks(Arc::new(move |grad| Some(replace(tensor(grad)).into_dispatch()))))
}

pub(crate) fn observing<const D: usize>(observe: impl Fn(Tensor<D>) + Send + Sync + 'static) -> Arc<Hook> {
    Hook::observing(callbacks(Arc::new(move |grad| {
        observe(tensor(grad));
        None
    })))
}

/// For every backend, since a hook on a parameter may follow it to another, or into a trace.
fn callbacks(callback: Arc<dyn Fn(DispatchTensor) -> Option<DispatchTensor> + Send + Sync>) -> Callbacks {
    let mut all = Callbacks::default();
    each_backend!(|B| {
        let (on, callback) = (On::<B>::PLAIN, callback.clone());
        all = all.with(move |grad| Some(or_panic(on.float("the result of a hook", callback(on.plain(grad))?)).value))
    });
    all
}

pub(crate) fn attach(hook: &Arc<Hook>, float: &DispatchTensor) {
    or_panic(on_backend!(Place::of([float]), |on| on.take("a tensor", float.clone()).map(|float| hook.attach(&float))));
}

/// Hooks on parameters, by id.
///
/// An optimizer step makes each parameter a new tensor, so these are [`attach`](Self::attach)ed to the new ones, at any
/// time before the backward pass.
#[derive(Clone, Default)]
pub struct ParamHooks(BTreeMap<ParamId, Vec<Arc<Hook>>>);

impl ParamHooks {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the gradient of the parameter `id`, which has the rank `D`.
    pub fn add_hook<const D: usize>(
        &mut self,
        id: ParamId,
        replace: impl Fn(Tensor<D>) -> Tensor<D> + Send + Sync + 'static,
    ) -> HookHandle {
        self.0.entry(id).or_default().push_mut(replacing(replace)).clone().handle()
    }

    /// Observes the gradient of the parameter `id`, which has the rank `D`.
    pub fn add_observer<const D: usize>(
        &mut self,
        id: ParamId,
        observe: impl Fn(Tensor<D>) + Send + Sync + 'static,
    ) -> HookHandle {
        self.0.entry(id).or_default().push_mut(observing(observe)).clone().handle()
    }

    /// Puts the hooks on the present tensors of `module`. Doing so twice changes nothing.
    pub fn attach(&self, module: &impl Module) {
        for (id, float) in modules::floats(module) {
            self.0.get(&id).into_iter().flatten().for_each(|hook| attach(hook, &float));
        }
    }
}

impl fmt::Debug for ParamHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParamHooks").field("parameters", &self.0.keys()).finish()
    }
}
