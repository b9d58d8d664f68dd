//! The tensors of a module, under the paths of their fields.

use alloc::string::String;

use backburn_core::meta::Meta;
use burn_backend::Backend;
use burn_core::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_tensor::{Bool, Int, Tensor};

use super::groups::{Kind, erase, restore};
use crate::Differentiable;
use crate::runtime::{Concrete, Value};

/// What is done with a tensor, given its path and the id of its parameter.
type Visitor<'a, B, Result> = &'a mut dyn FnMut(&str, ParamId, Concrete<B>) -> Result;

/// Shows each tensor of `module` to `see`, with its path from `root`, as in `model.layers.0.weight`.
pub(super) fn visit<B: Backend>(module: &impl Module<B>, root: &str, see: Visitor<'_, B, ()>) {
    module.visit(&mut Walk::from(root, see));
}

/// Like [`visit`], for the metas of the tracked floats.
pub(super) fn visit_tracked<A: Differentiable>(
    module: &impl Module<A>,
    root: &str,
    see: &mut dyn FnMut(&str, ParamId, Meta),
) {
    visit(module, root, &mut |path, id, tensor| {
        if matches!(&tensor.0, Value::Float(float) if float.is_tracked()) {
            see(path, id, tensor.meta());
        }
    });
}

/// `module` with each tensor replaced by what `replace` makes of it, which must have its kind and rank.
pub(super) fn map<B: Backend, M: Module<B>>(module: M, root: &str, replace: Visitor<'_, B, Concrete<B>>) -> M {
    module.map(&mut Walk::from(root, replace))
}

/// Makes the running statistics of `module` show their latest update. Burn does that only for a record.
pub(super) fn settle<B: Backend>(module: &impl Module<B>) {
    drop(module.clone().into_record());
}

struct Walk<F> {
    path: String,
    action: F,
}

impl<F> Walk<F> {
    fn from(root: &str, action: F) -> Self {
        let mut path = String::with_capacity(root.len() + 64);
        path.push_str(root);
        Self { path, action }
    }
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

impl<B: Backend> ModuleVisitor<B> for Walk<Visitor<'_, B, ()>> {
    paths!();

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
        (self.action)(&self.path, param.id, erase(param.val()));
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<B, D, Int>>) {
        (self.action)(&self.path, param.id, erase(param.val()));
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<B, D, Bool>>) {
        (self.action)(&self.path, param.id, erase(param.val()));
    }
}

impl<B: Backend> Walk<Visitor<'_, B, Concrete<B>>> {
    fn replace<const D: usize, K: Kind<B>>(&mut self, id: ParamId, old: Tensor<B, D, K>) -> Tensor<B, D, K> {
        restore((self.action)(&self.path, id, erase(old))).expect("a replacement is like what it replaces")
    }
}

impl<B: Backend> ModuleMapper<B> for Walk<Visitor<'_, B, Concrete<B>>> {
    paths!();

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
        let id = param.id;
        param.map(|old| self.replace(id, old))
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<B, D, Int>>) -> Param<Tensor<B, D, Int>> {
        let id = param.id;
        param.map(|old| self.replace(id, old))
    }

    fn map_bool<const D: usize>(&mut self, param: Param<Tensor<B, D, Bool>>) -> Param<Tensor<B, D, Bool>> {
        let id = param.id;
        param.map(|old| self.replace(id, old))
    }
}
