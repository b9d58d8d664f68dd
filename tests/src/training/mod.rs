//! Updates during the backward pass, and mixed precision.

mod autocast;
mod cross_entropy;
mod fused;
mod in_backward;
#[allow(clippy::unnecessary_mut_passed, reason = "`grad_norm` needs it on Burn 0.22")]
mod norm;
mod parameters;
mod plan;
mod precision;
mod scaler;
mod tied_head;

use crate::support::{values, varied};
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

/// `module` with the same small, unequal weights on every call, since tests share the backend's generator.
pub fn repeatable<B: Backend, M: Module<B>>(module: M) -> M {
    struct Fill(f64);

    impl<B: Backend> ModuleMapper<B> for Fill {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
            self.0 += 1.0;
            let fill = |old: Tensor<B, D>| ((varied(old.dims()) * 50.0 + self.0).sin() * 0.3).require_grad();
            param.map(|old| if old.is_require_grad() { fill(old) } else { old })
        }
    }

    module.map(&mut Fill(0.0))
}

/// The entries of each float of `module`.
pub fn weights<B: Backend>(module: &impl Module<B>) -> Vec<Vec<f64>> {
    struct Read(Vec<Vec<f64>>);

    impl<B: Backend> ModuleVisitor<B> for Read {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
            self.0.push(values(param.val()));
        }
    }

    let mut read = Read(Vec::new());
    module.visit(&mut read);
    read.0
}
