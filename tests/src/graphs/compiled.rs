//! Random graphs as compiled steps in `f32`, beside eager mode in `f64`.

use super::evaluate::{Extras, Value, gradients, loss, tensors};
use super::generate::Graph;
use crate::support::{OnFlex, values};
use backburn::program::Rewrite;
use backburn::{Autodiff, Error, Trace, compile, with_budget};
use burn::module::Param;
use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor};
use burn_flex::Flex;

type T = Autodiff<Trace<Flex>>;

fn parameters<B: Backend>(graph: &Graph) -> Vec<Param<Value<B>>> {
    let single = |(leaf, own): (Value<B>, &super::generate::Leaf)| {
        Param::from_tensor(leaf.set_require_grad(false).cast(DType::F32)).set_require_grad(own.tracked)
    };
    tensors(&graph.leaves).into_iter().zip(&graph.leaves).map(single).collect()
}

#[test]
fn compiled_gradients_agree_with_each_rewrite_on_and_off_and_under_budgets() {
    let (no_batch, mut recomputing) = (Vec::<Tensor<Flex, 1>>::new(), 0);
    for seed in 0..80 {
        let graph = Graph::of_length(seed, 10..90);
        let (model, want) = (parameters::<OnFlex>(&graph), gradients::<OnFlex>(&graph));
        let of_twin = |twin: &Vec<Param<Value<T>>>, _| {
            loss(&graph, &Vec::from_iter(twin.iter().map(Param::val)), &Extras::default())
        };
        let program = compile(parameters::<T>(&graph), of_twin, &no_batch).unwrap().program();
        let each_off = Rewrite::ALL.iter().map(|&off| (Some(off), usize::MAX));
        for (off, budget) in each_off.chain([(None, usize::MAX), (None, 0), (Some(Rewrite::Arena), 0)]) {
            let mut step = off.into_iter().fold(program.compile().unwrap(), |step, off| step.without(off));
            let (outcome, report) = with_budget(budget, || step.run(&model, &no_batch));
            recomputing += usize::from(report.recomputed_ops() > 0);
            let Ok((_, grads)) = outcome else {
                assert!(matches!(outcome, Err(Error::Untracked)) && want.iter().all(Option::is_none), "seed {seed}");
                continue;
            };
            for (index, (param, want)) in model.iter().zip(&want).enumerate() {
                let (got, want) = (param.grad(&grads).map_or(Vec::new(), values), want.as_deref().unwrap_or_default());
                let tolerance = 2e-4 * want.iter().fold(1.0, |most: f64, entry| most.max(entry.abs()));
                let is_close = |at: usize| (got.get(at).unwrap_or(&0.0) - want[at]).abs() <= tolerance;
                assert!(
                    got.len() <= want.len() && (0..want.len()).all(is_close),
                    "seed {seed}, without {off:?}, within {budget}, leaf {index}\n{graph}"
                );
            }
        }
    }
    assert!(recomputing >= 40, "only {recomputing} plans recompute");
}
