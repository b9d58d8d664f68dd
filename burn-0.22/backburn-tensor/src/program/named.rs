//! The tensors of a module, under the paths of their fields.

use alloc::string::String;

use backburn_backend::engine::meta;
use backburn_core::meta::Meta;
use burn_core::backend::{Dispatch, DispatchTensor};
use burn_core::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId, ParameterValue};
use burn_core::tensor::kind::Basic;
use burn_core::tensor::{Bool, Int, Tensor};

/// What is done with a tensor, given its path and the id of its parameter.
type Visitor<'a, Result> = &'a mut dyn FnMut(&str, ParamId, DispatchTensor) -> Result;

/// Shows each tensor of `module` to `see`, with its path from `root`, as in `model.layers.0.weight`.
pub(super) fn visit(module: &impl Module, root: &str, see: Visitor<'_, ()>) {
    module.visit(&mut Walk { path: root.into(), action: see });
}

/// Like [`visit`], for the metas of the tracked floats.
pub(super) fn visit_tracked(module: &impl Module, root: &str, see: &mut dyn FnMut(&str, ParamId, Meta)) {
    visit(module, root, &mut |path, id, tensor| {
        if meta(&tensor).dtype.is_float() && Dispatch::is_tracked(&tensor) {
            see(path, id, meta(&tensor));
        }
    });
}

/// `module` with each tensor replaced by what `replace` makes of it, which must have its kind and rank.
pub(super) fn map<M: Module>(module: M, root: &str, replace: Visitor<'_, DispatchTensor>) -> M {
    module.map(&mut Walk { path: root.into(), action: replace })
}

/// Makes the running statistics of `module` show their latest update.
pub(super) fn settle(module: &impl Module) {
    drop(module.valid());
}

struct Walk<F> {
    path: String,
    action: F,
}

macro_rules! paths {
    () => {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.extend([".", name]);
        }

        fn exit_module(&mut self, name: &str, _: &str) {
            self.path.truncate(self.path.len() - name.len() - 1);
        }
    };
}

impl ModuleVisitor for Walk<Visitor<'_, ()>> {
    paths!();

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        (self.action)(&self.path, param.id, param.val().into_dispatch());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        (self.action)(&self.path, param.id, param.val().into_dispatch());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        (self.action)(&self.path, param.id, param.val().into_dispatch());
    }
}

impl Walk<Visitor<'_, DispatchTensor>> {
    fn replace<const D: usize, K: Basic>(&mut self, param: Param<Tensor<D, K>>) -> Param<Tensor<D, K>>
    where
        Tensor<D, K>: ParameterValue,
    {
        let id = param.id;
        param.map(|old| Tensor::from_dispatch((self.action)(&self.path, id, old.into_dispatch())))
    }
}

impl ModuleMapper for Walk<Visitor<'_, DispatchTensor>> {
    paths!();

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        self.replace(param)
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<D, Int>>) -> Param<Tensor<D, Int>> {
        self.replace(param)
    }

    fn map_bool<const D: usize>(&mut self, param: Param<Tensor<D, Bool>>) -> Param<Tensor<D, Bool>> {
        self.replace(param)
    }
}
