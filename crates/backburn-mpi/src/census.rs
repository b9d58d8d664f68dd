//! The tensors of a module, in the order of its visit, which is all that ranks have in common: ids are random.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use backburn::{Differentiable, NodeId};
use burn_core::module::{AutodiffModule, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_tensor::ops::FloatTensor;
use burn_tensor::{Bool, DType, Int, Tensor, TensorPrimitive};

pub struct Census<A: Differentiable> {
    /// A line for each tensor. Ranks can work together if they have the same lines.
    pub description: String,
    /// Each of these once, however often it is tied.
    pub trained: Vec<(ParamId, FloatTensor<A>)>,
    pub statistics: Vec<(ParamId, FloatTensor<A>)>,
}

impl<A: Differentiable> Census<A> {
    pub fn of(module: &impl AutodiffModule<A>) -> Self {
        // A visit shows running statistics as they were before the latest forward pass. This brings them up to date,
        // and initialises lazy parameters.
        drop(module.valid());
        // Burn shows them as parameters, from which they differ in being shared with the module's clones. They become
        // constants here, since `load_record` leaves them tracked.
        let mut renewed = HashSet::new();
        replace_in_clone(module, |_, old| {
            let new = A::from_inner(old.primitive);
            renewed.insert(new.node.id);
            Some(new)
        });
        let census = Self { description: String::new(), trained: Vec::new(), statistics: Vec::new() };
        let mut visit = Visit { census, renewed, path: Vec::new(), names: HashMap::new() };
        module.visit(&mut visit);
        visit.census
    }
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
    census: Census<A>,
    renewed: HashSet<NodeId>,
    path: Vec<String>,
    /// The name under which each parameter first appeared in a role.
    names: HashMap<(ParamId, &'static str), String>,
}

impl<A: Differentiable> Visit<A> {
    fn describe(&mut self, role: &str, dtype: DType, shape: &[usize]) {
        let name = self.path.join(".");
        write!(self.census.description, "\nhas `{name}` ({dtype:?} {shape:?}, {role})").expect("a string has room");
    }
}

impl<A: Differentiable> ModuleVisitor<A> for Visit<A> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.into());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
        let Some(float) = plain(param) else { return self.describe("frozen", param.dtype(), &param.dims()) };
        let (role, list) = if float.node.is_leaf() {
            ("trained", Some(&mut self.census.trained))
        } else if self.renewed.contains(&float.node.id) {
            ("a running statistic", Some(&mut self.census.statistics))
        } else {
            ("frozen", None)
        };
        if let Some(name) = self.names.get(&(param.id, role)) {
            return self.describe(&format!("tied to `{name}`"), param.dtype(), &param.dims());
        }
        self.names.insert((param.id, role), self.path.join("."));
        if let Some(list) = list {
            list.push((param.id, float));
        }
        self.describe(role, param.dtype(), &param.dims());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<A, D, Int>>) {
        self.describe("frozen", param.dtype(), &param.dims());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<A, D, Bool>>) {
        self.describe("frozen", param.dtype(), &param.dims());
    }
}
