//! What workloads are built from.

use burn::module::{Module, ModuleMapper, Param};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Distribution, Int, Tensor, backend::Backend};

/// A module with its data, the types erased.
pub trait Model<B: Backend> {
    /// Makes every parameter a fresh leaf, as an optimizer step does; returns the trainable ones.
    fn renew(&mut self) -> Vec<FloatTensor<B>>;
    /// One forward pass.
    fn loss(&self) -> Tensor<B, 1>;
}

struct Bound<M, F>(Option<M>, F);

impl<B: Backend, M: Module<B>, F: Fn(&M) -> Tensor<B, 1>> Model<B> for Bound<M, F> {
    fn renew(&mut self) -> Vec<FloatTensor<B>> {
        let mut renew = Renew::<B>(Vec::new());
        self.0 = self.0.take().map(|module| module.map(&mut renew));
        renew.0
    }

    fn loss(&self) -> Tensor<B, 1> {
        (self.1)(self.0.as_ref().expect("put back by renew"))
    }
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

/// Binds a module to its loss.
pub fn model<B: Backend, M: Module<B> + 'static>(
    module: M,
    loss: impl Fn(&M) -> Tensor<B, 1> + 'static,
) -> Box<dyn Model<B>> {
    let mut model = Box::new(Bound(Some(module), loss));
    model.renew(); // Initialises the lazy parameters, in a fixed order.
    model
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

/// burn-nn's cross-entropy.
pub fn cross_entropy<B: Backend>(logits: Tensor<B, 2>, y: &Tensor<B, 1, Int>) -> Tensor<B, 1> {
    let loss = CrossEntropyLossConfig::new().init(&logits.device());
    loss.forward(logits, y.clone())
}
