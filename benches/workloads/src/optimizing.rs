//! A step of the transformer that ends with an optimizer's.

use backburn_harness::arrays::Array;
use backburn_harness::serve::Subject;
use burn::module::{Module, ModuleVisitor, Param};
use burn::optim::adaptor::OptimizerAdaptor;
use burn::optim::{GradientsParams, Optimizer, SimpleOptimizer};
use burn::tensor::Tensor;
use burn::tensor::backend::AutodiffBackend;

use crate::batch::Input;
use crate::models::Spec;
use crate::models::transformer::{self, Transformer};
use crate::parts::{self, Loss, Task};
use crate::trainer::result;

/// All the arithmetic is done, and the weights stay so close that the sides can be compared after any number of steps.
pub const LEARNING_RATE: f64 = 1e-9;

struct Optimizing<A: AutodiffBackend, O: SimpleOptimizer<A::InnerBackend>> {
    inputs: Vec<Input<A>>,
    module: Option<Transformer<A>>,
    loss: Loss<A, Transformer<A>>,
    optimizer: OptimizerAdaptor<O, Transformer<A>, A>,
}

pub fn subject<A: AutodiffBackend, O: SimpleOptimizer<A::InnerBackend> + 'static>(
    spec: Spec,
    optimizer: O,
) -> Box<dyn Subject> {
    let Spec::Transformer { batch, seq, width, layers, vocab } = spec else {
        unreachable!("only the transformer is measured with an optimizer")
    };
    A::seed(&Default::default(), 1);
    let Task { inputs, module, loss, .. } = transformer::task::<A>(batch, seq, width, layers, vocab);
    // It initialises the lazy parameters, in a fixed order.
    parts::tensors(&inputs, &module);
    Box::new(Optimizing { inputs, module: Some(module), loss, optimizer: optimizer.into() })
}

impl<A: AutodiffBackend, O: SimpleOptimizer<A::InnerBackend>> Subject for Optimizing<A, O> {
    fn step(&mut self, read: bool) -> Vec<Array> {
        let module = self.module.take().expect("put back by each step");
        let loss = (self.loss)(&module);
        let gradients = GradientsParams::from_grads(loss.backward(), &module);
        let mut results = Results(vec![result::<A>(loss.into_primitive().tensor())], &gradients);
        if read {
            module.visit(&mut results);
        }
        let Results(results, _) = results;
        self.module = Some(self.optimizer.step(LEARNING_RATE, module, gradients));
        results
    }

    fn tensors(&self) -> Vec<Array> {
        parts::tensors(&self.inputs, self.module.as_ref().expect("put back by each step"))
    }
}

struct Results<'a>(Vec<Array>, &'a GradientsParams);

impl<A: AutodiffBackend> ModuleVisitor<A> for Results<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
        let gradient = self.1.get::<A::InnerBackend, D>(param.id);
        self.0.extend(gradient.map(|gradient| result::<A::InnerBackend>(gradient.into_primitive().tensor())));
    }
}
