//! What workloads are built from.

use std::rc::Rc;

use backburn_harness::arrays::{Array, Role};
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Distribution, Int, Tensor, TensorData, backend::Backend};

use crate::batch::{Batch, Input};

/// A module with its data, the types erased.
pub trait Model<B: Backend> {
    /// Makes every parameter a fresh leaf, as an optimizer step does; returns the trainable ones.
    fn renew(&mut self) -> Vec<FloatTensor<B>>;
    /// One forward pass.
    fn loss(&self) -> Tensor<B, 1>;
    /// As [`tensors`] gives them.
    fn tensors(&self) -> Vec<Array>;
}

/// A loss as a function of a module.
pub type Loss<B, M> = Box<dyn Fn(&M) -> Tensor<B, 1>>;

/// The same, as a function of the inputs too.
pub type LossOf<B, M> = Rc<dyn Fn(&M, &[Input<B>]) -> Tensor<B, 1>>;

/// A module with its data and its loss.
pub struct Task<B: Backend, M> {
    /// The data.
    pub inputs: Vec<Input<B>>,
    /// What is trained.
    pub module: M,
    /// One forward pass on that data.
    pub loss: Loss<B, M>,
    /// One forward pass on any data like it.
    pub loss_of: LossOf<B, M>,
}

impl<B: Backend, M: Module<B> + 'static> Task<B, M> {
    /// The task of `loss` on `batch`.
    pub fn new<X: Batch<B>>(batch: X, module: M, loss: impl Fn(&M, X) -> Tensor<B, 1> + 'static) -> Self {
        let (inputs, loss) = (batch.clone().inputs(), Rc::new(loss));
        let any = loss.clone();
        let loss_of = Rc::new(move |module: &M, inputs: &[Input<B>]| any(module, X::of(&mut inputs.iter().cloned())));
        Self { inputs, module, loss: Box::new(move |module| loss(module, batch.clone())), loss_of }
    }

    /// The same with its type erased.
    pub fn erased(self) -> Box<dyn Model<B>> {
        let mut model = Box::new(Bound { inputs: self.inputs, module: Some(self.module), loss: self.loss });
        model.renew(); // Initialises the lazy parameters, in a fixed order.
        model
    }
}

struct Bound<B: Backend, M> {
    inputs: Vec<Input<B>>,
    module: Option<M>,
    loss: Loss<B, M>,
}

impl<B: Backend, M> Bound<B, M> {
    fn module(&self) -> &M {
        self.module.as_ref().expect("put back by renew")
    }
}

impl<B: Backend, M: Module<B>> Model<B> for Bound<B, M> {
    fn renew(&mut self) -> Vec<FloatTensor<B>> {
        renew(&mut self.module)
    }

    fn loss(&self) -> Tensor<B, 1> {
        (self.loss)(self.module())
    }

    fn tensors(&self) -> Vec<Array> {
        tensors::<B>(&self.inputs, self.module())
    }
}

/// What a peer builds the same model from: the inputs, and then the module's tensors in the order of its fields.
pub fn tensors<B: Backend>(inputs: &[Input<B>], module: &impl Module<B>) -> Vec<Array> {
    let mut read = Read(inputs.iter().map(|input| array(input.data(), false)).collect());
    module.visit(&mut read);
    read.0
}

fn array(data: TensorData, is_trained: bool) -> Array {
    let role = match (data.dtype.is_float(), is_trained) {
        (false, _) => Role::Indices,
        (true, false) => Role::Constant,
        (true, true) => Role::Trained,
    };
    Array { shape: data.shape.to_vec(), role, values: data.iter().collect() }
}

struct Read(Vec<Array>);

impl<B: Backend> ModuleVisitor<B> for Read {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
        self.0.push(array(param.val().into_data(), param.val().is_require_grad()));
    }
}

/// Does to `module` what [`Model::renew`] does.
pub fn renew<B: Backend>(module: &mut Option<impl Module<B>>) -> Vec<FloatTensor<B>> {
    let mut renew = Renew::<B>(Vec::new());
    *module = module.take().map(|module| module.map(&mut renew));
    renew.0
}

struct Renew<B: Backend>(Vec<FloatTensor<B>>);

impl<B: Backend> ModuleMapper<B> for Renew<B> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
        param.map(|tensor| {
            if !tensor.is_require_grad() {
                return tensor;
            }
            let leaf = tensor.detach().require_grad();
            self.0.push(leaf.clone().into_primitive().tensor());
            leaf
        })
    }
}

/// Binds a module to a loss that holds its own data.
pub fn model<B: Backend, M: Module<B> + 'static>(
    module: M,
    loss: impl Fn(&M) -> Tensor<B, 1> + 'static,
) -> Box<dyn Model<B>> {
    Task::new((), module, move |module, ()| loss(module)).erased()
}

/// Normal noise from the backend's generator.
pub fn noise<B: Backend, const D: usize>(shape: [usize; D]) -> Tensor<B, D> {
    Tensor::random(shape, Distribution::Normal(0.0, 1.0), &Default::default())
}

/// Fixed classes in no simple order.
pub fn labels<B: Backend>(count: usize, classes: usize) -> Tensor<B, 1, Int> {
    let values: Vec<i32> = (0..count).map(|i| ((i * 7919 + i * i * 31) % classes) as i32).collect();
    Tensor::from_ints(values.as_slice(), &Default::default())
}

/// A linear layer with a bias.
pub fn linear<B: Backend>(input: usize, output: usize) -> Linear<B> {
    LinearConfig::new(input, output).init(&Default::default())
}

/// A linear layer without one.
pub fn projection<B: Backend>(input: usize, output: usize) -> Linear<B> {
    LinearConfig::new(input, output).with_bias(false).init(&Default::default())
}

/// burn-nn's cross-entropy.
pub fn cross_entropy<B: Backend>(logits: Tensor<B, 2>, y: &Tensor<B, 1, Int>) -> Tensor<B, 1> {
    let loss = CrossEntropyLossConfig::new().init(&logits.device());
    loss.forward(logits, y.clone())
}
