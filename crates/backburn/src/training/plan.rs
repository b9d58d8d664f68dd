//! From a limit on a whole process to a budget for its activations.

use alloc::collections::BTreeSet;

use burn_backend::quantization::{QuantStore, params_shape};
use burn_backend::{Backend, DType};
use burn_core::module::{Module, ModuleVisitor, Param, ParamId};
use burn_tensor::{BasicOps, Bool, Int, Tensor};

/// One part in so many of the room for activations stays out of their budget: an allocator leaves holes between its
/// blocks, and kernels have workspaces.
const SPARE: usize = 4;

/// The bytes that training holds outside [a budget](crate::with_budget). Change a field where you know better.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryPlan {
    /// All parameters, as they are stored. A tied one counts once.
    pub weights: usize,
    /// Those of the trained parameters, and the largest again, since a gradient is added up from its parts.
    pub gradients: usize,
    /// The optimizer's state.
    pub optimizer: usize,
    /// Whatever else counts against the limit, such as what the process held before it loaded the model.
    pub other: usize,
}

impl MemoryPlan {
    /// For training `model`, with an optimizer that keeps so many `states` for each trained parameter: none for plain
    /// SGD, one with momentum, and two for Adam. Lazy parameters are initialised.
    pub fn of<B: Backend>(model: &impl Module<B>, states: usize) -> Self {
        let mut census = Census::default();
        model.visit(&mut census);
        let Census { all, trained, largest_trained, .. } = census;
        Self { weights: all, gradients: trained + largest_trained, optimizer: states * trained, other: 0 }
    }

    /// The sum of the fields.
    pub fn total(&self) -> usize {
        [self.weights, self.gradients, self.optimizer, self.other].into_iter().fold(0, usize::saturating_add)
    }

    /// The budget with which all stays within `limit`, or `None` if the total alone exceeds that. It is three quarters
    /// of what is left, and the rest is for the allocator and the kernels.
    pub fn budget(&self, limit: usize) -> Option<usize> {
        limit.checked_sub(self.total()).map(|room| room - room.div_ceil(SPARE))
    }

    /// The lowest limit that gives this `budget`.
    pub fn least_limit(&self, budget: usize) -> usize {
        self.total().saturating_add(budget).saturating_add(budget.div_ceil(SPARE - 1))
    }
}

/// Adds up the bytes of a module's parameters.
#[derive(Default)]
struct Census {
    seen: BTreeSet<ParamId>,
    all: usize,
    trained: usize,
    largest_trained: usize,
}

impl Census {
    /// The bytes that it adds, which are none for a parameter that was seen before.
    fn count<B: Backend, const D: usize, K: BasicOps<B>>(&mut self, id: ParamId, value: &Tensor<B, D, K>) -> usize {
        let (shape, count) = (value.shape(), value.shape().num_elements());
        let bytes = match value.dtype() {
            _ if !self.seen.insert(id) => 0,
            DType::QFloat(scheme) => {
                let bits = if scheme.store == QuantStore::Native { 8 } else { scheme.size_bits_value() };
                count.div_ceil(8 / bits) + params_shape(&shape, scheme.level).num_elements() * size_of::<f32>()
            }
            dtype => count * dtype.size(),
        };
        self.all += bytes;
        bytes
    }
}

impl<B: Backend> ModuleVisitor<B> for Census {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
        let value = param.val();
        let bytes = self.count(param.id, &value);
        if value.is_require_grad() {
            self.trained += bytes;
            self.largest_trained = self.largest_trained.max(bytes);
        }
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<B, D, Int>>) {
        self.count(param.id, &param.val());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<B, D, Bool>>) {
        self.count(param.id, &param.val());
    }
}
