//! A worker that runs training steps on Burn 0.22. It is built twice: with the patch, and in `peer/` without it.

mod models;

use std::env;
use std::hint::black_box;
use std::process::ExitCode;

use backburn_harness::arrays::Array;
use backburn_harness::serve::{self, Subject};
use burn::module::{ModuleMapper, ModuleVisitor, Param};
use burn::optim::GradientsParams;
use burn::prelude::{Device, Module, Tensor};

type Build = fn(&Device) -> Box<dyn Subject>;

const WORKLOADS: [(&str, Build); 3] =
    [("transformer", models::transformer), ("lstm", models::lstm), ("chain-tracked", models::chain)];

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((name, flags)) = arguments.split_first() else { return serve::list(WORKLOADS.map(|(name, _)| name)) };
    let device = Device::flex().autodiff();
    let (build, device) = match (WORKLOADS.iter().find(|(known, _)| known == name), flags) {
        (Some((_, build)), []) => (build, device),
        (Some((_, build)), [flag]) if flag == "--balanced" => (build, device.gradient_checkpointing()),
        _ => return serve::refuse("WORKLOAD [--balanced]"),
    };
    device.seed(1);
    serve::serve(&|| build(&device), None)
}

/// A module with its loss.
struct Trainer<M, F> {
    module: Option<M>,
    loss: F,
}

fn trainer<M: Module + 'static>(module: M, loss: impl Fn(&M) -> Tensor<1> + 'static) -> Box<dyn Subject> {
    Box::new(Trainer { module: Some(module), loss })
}

impl<M: Module, F: Fn(&M) -> Tensor<1>> Subject for Trainer<M, F> {
    fn step(&mut self, read: bool) -> Vec<Array> {
        let module = self.module.take().expect("put back by each step").map(&mut Renew);
        let module = self.module.insert(module);
        let loss = (self.loss)(module);
        let gradients = GradientsParams::from_grads(loss.backward(), module);
        let mut results = Results { arrays: vec![array(loss)], gradients };
        if read {
            module.visit(&mut results);
        }
        black_box(results).arrays
    }
}

/// Makes every parameter a fresh leaf, as an optimizer step does.
struct Renew;

impl ModuleMapper for Renew {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| tensor.detach().require_grad())
    }
}

/// The loss, and then the gradients in the order of the module's fields.
struct Results {
    arrays: Vec<Array>,
    gradients: GradientsParams,
}

impl ModuleVisitor for Results {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.arrays.extend(self.gradients.remove::<D>(param.id).map(array));
    }
}

fn array<const D: usize>(tensor: Tensor<D>) -> Array {
    Array::result(tensor.into_data().iter().collect())
}
