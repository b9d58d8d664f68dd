//! The bytes of a module's parameters.

use burn_core::module::{Module, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Bool, DType, Int, Shape, Tensor};
use burn_std::quantization::quantized_data_len;

use super::plan::{MemoryPlan, Size, Sizes};

impl MemoryPlan {
    /// For training `model`, with an optimizer that keeps so many `states` for each trained parameter: none for plain
    /// SGD, one with momentum, and two for Adam. Lazy parameters are initialised.
    pub fn of(model: &impl Module, states: usize) -> Self {
        let mut census = Census::default();
        model.visit(&mut census);
        Self::of_sizes(&census.0, states)
    }
}

#[derive(Default)]
struct Census(Sizes);

impl Census {
    fn count(&mut self, id: ParamId, shape: Shape, dtype: DType, is_trained: bool) {
        let bytes = match dtype {
            DType::QFloat(scheme) => quantized_data_len(&scheme, &shape),
            dtype => shape.num_elements() * dtype.size(),
        };
        self.0.entry(id).or_insert(Size { bytes, is_trained });
    }
}

impl ModuleVisitor for Census {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.count(param.id, param.shape(), param.dtype(), param.is_require_grad());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.count(param.id, param.shape(), param.dtype(), false);
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.count(param.id, param.shape(), param.dtype(), false);
    }
}
