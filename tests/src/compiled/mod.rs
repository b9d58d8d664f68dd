//! Compiled steps. The corpus and the random graphs check them op by op; here they meet whole models.

/// Compares the compiled step of a model with its eager step, with all rewrites on and with each off. Gives the calls
/// of the plan with all.
macro_rules! assert_agrees {
    ($make:ident, $loss:ident, $batch:ident) => {{
        let (model, batch) = (repeatable($make::<A>()), $batch::<Flex>());
        let want = eager(&model, $loss(&model, $batch::<A>()));
        let compiled = || compile($make::<T>(), |twin, batch| $loss(twin, batch), &batch).unwrap();
        for &off in Rewrite::ALL {
            println!("without {off:?}");
            assert_same(&outcome(&model, compiled().without(off).run(&model, &batch).unwrap()), &want);
        }
        let mut step = compiled();
        println!("under a budget of zero");
        assert_same(&outcome(&model, with_budget(0, || step.run(&model, &batch)).0.unwrap()), &want);
        // The second run finds what the first has left in the arena.
        (0..2).for_each(|_| assert_same(&outcome(&model, step.run(&model, &batch).unwrap()), &want));
        Vec::from_iter(step.plan(&model, &batch).unwrap().calls())
    }};
}

mod budgets;
mod models;
mod refusals;
mod state;

use crate::support::{OnFlex as A, assert_close, assert_says, constant, count, filled, ints, values, varied};
use crate::training::{repeatable, weights};
use backburn::prelude::*;
use backburn::program::Rewrite;
use backburn::{Autodiff, Error, Gradients, Trace, compile, with_budget};
use backburn_testkit::alloc::measure;
use burn::module::{Module, ModuleVisitor, Param};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor, TensorData};
use burn_flex::Flex;

type T = Autodiff<Trace<Flex>>;
type Labelled<B, const D: usize> = (Tensor<B, D>, Tensor<B, 1, Int>);

/// The loss, and then the gradient of each float of a model, which is empty if it has none.
type Outcome = Vec<Vec<f64>>;

fn outcome<B: Backend>(model: &impl Module<A>, (loss, grads): (Tensor<B, 1>, Gradients)) -> Outcome {
    struct Read(Outcome, Gradients);

    impl ModuleVisitor<A> for Read {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
            let own = Some(param.val()).filter(|own| own.is_require_grad());
            self.0.push(own.and_then(|own| own.grad(&self.1)).map_or(Vec::new(), values));
        }
    }

    let mut read = Read(vec![values(loss)], grads);
    model.visit(&mut read);
    read.0
}

fn eager(model: &impl Module<A>, loss: Tensor<A, 1>) -> Outcome {
    outcome(model, (loss.clone(), loss.backward()))
}

/// Sums are taken in another order, so the tolerance follows the largest gradient, and not each entry.
#[track_caller]
fn assert_same(got: &Outcome, want: &Outcome) {
    let largest = |entries: &[f64]| entries.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
    let floor = 2e-6 * largest(&want[1..].concat());
    assert_eq!(Vec::from_iter(got.iter().map(Vec::len)), Vec::from_iter(want.iter().map(Vec::len)));
    for (place, (got, want)) in got.iter().zip(want).enumerate() {
        let tolerance = floor + 2e-4 * largest(want);
        let wrong = (0..got.len()).find(|&at| !(0.0..=tolerance).contains(&(got[at] - want[at]).abs()));
        assert!(wrong.is_none(), "tensor {place}: {:?}", wrong.map(|at| (at, got[at], want[at])));
    }
}

fn labels<B: Backend>(count: usize, classes: usize) -> Tensor<B, 1, Int> {
    ints(TensorData::new((0..count).map(|place| (place * place % classes) as i64).collect(), [count]))
}

fn linear<B: Backend>(inputs: usize, outputs: usize) -> Linear<B> {
    LinearConfig::new(inputs, outputs).init(&Default::default())
}

fn cross_entropy<B: Backend>(logits: Tensor<B, 2>, labels: Tensor<B, 1, Int>) -> Tensor<B, 1> {
    CrossEntropyLossConfig::new().init(&logits.device()).forward(logits, labels)
}

fn mlp<B: Backend>() -> Vec<Linear<B>> {
    vec![linear(16, 32), linear(32, 32), linear(32, 4)]
}

fn mlp_logits<B: Backend>(layers: &[Linear<B>], x: Tensor<B, 2>) -> Tensor<B, 2> {
    layers[2].forward(relu(layers[1].forward(relu(layers[0].forward(x)))))
}

fn mlp_loss<B: Backend>(layers: &[Linear<B>], (x, y): Labelled<B, 2>) -> Tensor<B, 1> {
    cross_entropy(mlp_logits(layers, x), y)
}

fn rows<B: Backend>(count: usize) -> Labelled<B, 2> {
    (varied([count, 16]), labels(count, 4))
}

fn eight_rows<B: Backend>() -> Labelled<B, 2> {
    rows(8)
}
