//! The role of each tensor of a module.

use std::collections::HashSet;

use backburn::{Differentiable, NodeId};
use backburn_collective::{Census, Role};
use burn_core::module::{AutodiffModule, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_tensor::ops::FloatTensor;
use burn_tensor::{Bool, Int, Tensor, TensorPrimitive};

pub fn census<A: Differentiable>(module: &impl AutodiffModule<A>) -> Census<ParamId, FloatTensor<A>> {
    // A visit shows running statistics as they were before the latest forward pass. This brings them up to date, and
    // initialises lazy parameters.
    drop(module.valid());
    // Burn shows them as parameters, from which they differ in being shared with the module's clones. They become
    // constants here, since `load_record` leaves them tracked.
    let mut renewed = HashSet::new();
    replace_in_clone(module, |_, old| {
        let new = A::from_inner(old.primitive);
        renewed.insert(new.node.id);
        Some(new)
    });
    let mut visit = Visit::<A> { census: Census::default(), renewed };
    module.visit(&mut visit);
    visit.census
}

/// Replaces floats in a clone of `module`. Of `module` itself, that changes the running statistics and nothing else.
pub fn replace_in_clone<A: Differentiable>(
    module: &impl AutodiffModule<A>,
    replacement: impl FnMut(ParamId, FloatTensor<A>) -> Option<FloatTensor<A>>,
) {
    struct Replace<F>(F);

    impl<A: Differentiable, F: FnMut(ParamId, FloatTensor<A>) -> Option<FloatTensor<A>>> ModuleMapper<A> for Replace<F> {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<A, D>>) -> Param<Tensor<A, D>> {
            match plain(&param).and_then(|old| self.0(param.id, old)) {
                Some(new) => param.map(|_| Tensor::from_primitive(TensorPrimitive::Float(new))),
                None => param,
            }
        }
    }

    drop(module.clone().map(&mut Replace(replacement)));
}

/// The primitive of a parameter that is not quantized.
fn plain<A: Differentiable, const D: usize>(param: &Param<Tensor<A, D>>) -> Option<FloatTensor<A>> {
    match param.val().into_primitive() {
        TensorPrimitive::Float(float) => Some(float),
        TensorPrimitive::QFloat(_) => None,
    }
}

struct Visit<A: Differentiable> {
    census: Census<ParamId, FloatTensor<A>>,
    renewed: HashSet<NodeId>,
}

impl<A: Differentiable> ModuleVisitor<A> for Visit<A> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.census.enter(name);
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.census.exit();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
        let Some(float) = plain(param) else { return self.census.constant(param.dtype(), &param.dims()) };
        let role = match (float.node.is_leaf(), self.renewed.contains(&float.node.id)) {
            (true, _) => Role::Trained,
            (_, true) => Role::Statistic,
            _ => Role::Frozen,
        };
        self.census.float(param.id, role, float, param.dtype(), &param.dims());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<A, D, Int>>) {
        self.census.constant(param.dtype(), &param.dims());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<A, D, Bool>>) {
        self.census.constant(param.dtype(), &param.dims());
    }
}
