//! The role of each tensor of a module.

use std::collections::BTreeSet;

use backburn_collective::{Block, Census, Numbers, Role};
use backburn_tensor::{DifferentiableTensor, Gradients, running_statistics, step_alone};
use burn_core::module::{Module, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Bool, DType, Int, Shape, Tensor, TensorData};
use burn_optim::ModuleOptimizer;
use burn_optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;

/// A float of any rank.
pub trait Float {
    fn is_double(&self) -> bool;

    fn id(&self) -> ParamId;

    /// Its value as a vector, without a history.
    fn flat(&self) -> Tensor<1>;

    /// Makes `numbers` its gradient.
    fn set_gradient(&self, gradients: &mut Gradients, numbers: Numbers);

    /// The step of `optimizer` on some of its rows, which stand under its path and have this `id`.
    fn step(&self, optimizer: &mut ModuleOptimizer, lr: ModuleLearningRate, id: ParamId, block: Block) -> Numbers;
}

struct Placed<const D: usize> {
    id: ParamId,
    path: String,
    value: Tensor<D>,
}

impl<const D: usize> Float for Placed<D> {
    fn is_double(&self) -> bool {
        self.value.dtype() == DType::F64
    }

    fn id(&self) -> ParamId {
        self.id
    }

    fn flat(&self) -> Tensor<1> {
        self.value.clone().without_autodiff().reshape([self.value.shape().num_elements()])
    }

    fn set_gradient(&self, gradients: &mut Gradients, numbers: Numbers) {
        self.value.grad_replace(gradients, shaped_like(&self.value, numbers).without_autodiff());
    }

    fn step(&self, optimizer: &mut ModuleOptimizer, lr: ModuleLearningRate, id: ParamId, block: Block) -> Numbers {
        let (device, dtype) = (self.value.device(), block.trial.map_or(self.value.dtype(), |_| DType::F32));
        let tensor = |own| Tensor::<D>::from_data(data(own, block.shape.clone().into()), (&device, dtype));
        let [weights, gradient] = [block.weights, block.gradient].map(tensor);
        numbers(step_alone(optimizer, lr, (id, &self.path), weights, gradient.without_autodiff()).into_data())
    }
}

/// `numbers` with the shape, type and device of `like`.
pub fn shaped_like<const D: usize>(like: &Tensor<D>, numbers: Numbers) -> Tensor<D> {
    Tensor::from_data(data(numbers, like.shape()), (&like.device(), like.dtype()))
}

pub fn data(numbers: Numbers, shape: Shape) -> TensorData {
    match numbers {
        Numbers::Single(numbers) => TensorData::new(numbers, shape),
        Numbers::Double(numbers) => TensorData::new(numbers, shape),
    }
}

pub fn numbers(data: TensorData) -> Numbers {
    const CONVERTS: &str = "floats convert to each other";
    match data.dtype() {
        DType::F64 => Numbers::Double(data.try_into_vec_as().expect(CONVERTS)),
        _ => Numbers::Single(data.try_into_vec_as().expect(CONVERTS)),
    }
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
        self.census.float(
            param.id,
            role,
            Box::new(Placed { id: param.id, path: self.census.path(), value: float }),
            dtype,
            &shape,
        );
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.census.constant(param.dtype(), &param.dims());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.census.constant(param.dtype(), &param.dims());
    }
}
