//! The bytes of a module's parameters.

use burn_backend::quantization::{QuantStore, params_shape};
use burn_backend::{Backend, DType};
use burn_core::module::{Module, ModuleVisitor, Param, ParamId};
use burn_tensor::{BasicOps, Bool, Int, Tensor};

use super::plan::{MemoryPlan, Size, Sizes};

impl MemoryPlan {
    /// For training `model`, with an optimizer that keeps so many `states` for each trained parameter: none for plain
    /// SGD, one with momentum, and two for Adam. Lazy parameters are initialised.
    ///
    /// # Example
    ///
    /// ```
    /// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
    /// let model = burn_core::module::Param::from_tensor(Vector::ones([1000], &Default::default()));
    /// let plan = backburn::MemoryPlan::of(&model, 2);
    /// assert_eq!((plan.weights, plan.gradients, plan.optimizer), (4000, 8000, 8000));
    ///
    /// let least = plan.least_limit(3000);
    /// assert_eq!((plan.budget(least), plan.budget(19_999)), (Some(3000), None));
    /// ```
    pub fn of<B: Backend>(model: &impl Module<B>, states: usize) -> Self {
        let mut census = Census::default();
        model.visit(&mut census);
        Self::of_sizes(&census.0, states)
    }
}

#[derive(Default)]
struct Census(Sizes);

impl Census {
    fn count<B: Backend, const D: usize, K: BasicOps<B>>(
        &mut self,
        id: ParamId,
        value: Tensor<B, D, K>,
        is_trained: bool,
    ) {
        let (shape, count) = (value.shape(), value.shape().num_elements());
        let bytes = match value.dtype() {
            DType::QFloat(scheme) => {
                let bits = if scheme.store == QuantStore::Native { 8 } else { scheme.size_bits_value() };
                count.div_ceil(8 / bits) + params_shape(&shape, scheme.level).num_elements() * size_of::<f32>()
            }
            dtype => count * dtype.size(),
        };
        self.0.entry(id).or_insert(Size { bytes, is_trained });
    }
}

impl<B: Backend> ModuleVisitor<B> for Census {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
        self.count(param.id, param.val(), param.is_require_grad());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<B, D, Int>>) {
        self.count(param.id, param.val(), false);
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<B, D, Bool>>) {
        self.count(param.id, param.val(), false);
    }
}
