//! The role of each tensor of a module.

use std::collections::BTreeSet;

use backburn_collective::{Census, Numbers, Role};
use backburn_tensor::{DifferentiableTensor, Gradients, running_statistics};
use burn_core::module::{Module, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Bool, DType, Int, Tensor, TensorData};

/// A float of any rank.
pub trait Float {
    fn is_double(&self) -> bool;

    fn read(&self) -> TensorData;

    /// Makes `numbers` its gradient.
    fn set_gradient(&self, gradients: &mut Gradients, numbers: Numbers);
}

impl<const D: usize> Float for Tensor<D> {
    fn is_double(&self) -> bool {
        self.dtype() == DType::F64
    }

    fn read(&self) -> TensorData {
        self.to_data()
    }

    fn set_gradient(&self, gradients: &mut Gradients, numbers: Numbers) {
        self.grad_replace(gradients, shaped_like(self, numbers).without_autodiff());
    }
}

/// `numbers` with the shape, type and device of `like`.
pub fn shaped_like<const D: usize>(like: &Tensor<D>, numbers: Numbers) -> Tensor<D> {
    let data = match numbers {
        Numbers::Single(numbers) => TensorData::new(numbers, like.dims()),
        Numbers::Double(numbers) => TensorData::new(numbers, like.dims()),
    };
    Tensor::from_data(data, (&like.device(), like.dtype()))
}

pub fn census(module: &impl Module) -> Census<ParamId, Box<dyn Float>> {
    let mut visit = Visit { census: Census::default(), statistics: running_statistics(module) };
    module.visit(&mut visit);
    visit.census
}

struct Visit {
    census: Census<ParamId, Box<dyn Float>>,
    statistics: BTreeSet<ParamId>,
}

impl ModuleVisitor for Visit {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.census.enter(name);
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.census.exit();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let (float, dtype, shape) = (param.val(), param.dtype(), param.dims());
        if !dtype.is_float() {
            return self.census.constant(dtype, &shape);
        }
        let role = match (self.statistics.contains(&param.id), float.is_require_grad() && float.op().is_none()) {
            (true, _) => Role::Statistic,
            (_, true) => Role::Trained,
            _ => Role::Frozen,
        };
        self.census.float(param.id, role, Box::new(float), dtype, &shape);
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.census.constant(param.dtype(), &param.dims());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.census.constant(param.dtype(), &param.dims());
    }
}
