//! The arithmetic from a limit on a process to a budget.

use crate::support::{OnFlex as A, int8, varied};
use backburn::prelude::*;
use backburn::{MemoryPlan, with_budget};
use backburn_testkit::alloc::measure;
use burn::module::{Module, Param, ParamId};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamWConfig, GradientsParams, Optimizer};
use burn::tensor::{DType, Tensor};

#[test]
fn weights_count_as_they_are_stored_and_only_trained_ones_have_gradients_and_states() {
    let frozen = |weight| Param::initialized(ParamId::new(), weight);
    let (tied, small) = (Param::from_tensor(varied::<A, 1>([1000])), Param::from_tensor(varied([10])));
    let (half, quantized) = (varied([300]).cast(DType::BF16), varied([50]).quantize_dynamic(&int8(Some(10))));
    let model = vec![tied.clone(), small, frozen(half), frozen(quantized), tied];

    let weights = 4000 + 40 + 600 + (50 + 5 * 4);
    assert_eq!(MemoryPlan::of(&model, 2), MemoryPlan { weights, gradients: 4040 + 4000, optimizer: 8080, other: 0 });
    let frozen = MemoryPlan::of(&<_ as Module<A>>::no_grad(model), 2);
    assert_eq!(frozen, MemoryPlan { weights, ..MemoryPlan::default() });
}

#[test]
fn the_least_limit_is_the_first_that_gives_the_budget() {
    let plan = MemoryPlan { weights: 100, gradients: 20, optimizer: 3, other: 4000 };
    for budget in 0..50 {
        let least = plan.least_limit(budget);
        assert!(plan.budget(least) == Some(budget) && plan.budget(least - 1) < Some(budget), "{budget}");
    }
    assert_eq!((plan.least_limit(0), plan.least_limit(usize::MAX)), (4123, usize::MAX));
}

#[test]
fn training_within_the_budget_stays_within_the_limit() {
    const LIMIT: usize = 8 << 20;
    let peak = |budget_for: fn(MemoryPlan) -> usize| {
        let train = || {
            let mut model: Vec<Linear<A>> =
                (0..16).map(|_| LinearConfig::new(64, 64).init(&Default::default())).collect();
            let (budget, mut optimizer) = (budget_for(MemoryPlan::of(&model, 2)), AdamWConfig::new().init_fused());
            for _ in 0..2 {
                let forward = |x: Tensor<A, 2>| model.iter().fold(x, |x, layer| layer.forward(x).sin().tanh());
                let (grads, _) = with_budget(budget, || forward(varied([2048, 64])).mean().backward());
                let grads = GradientsParams::from_grads(grads, &model);
                model = optimizer.step(1e-3, model, grads);
            }
        };
        measure(train).1.peak as usize
    };
    let (held, free) = (peak(|plan| plan.budget(LIMIT).unwrap()), peak(|_| usize::MAX));
    assert!(held <= LIMIT && free > 2 * LIMIT, "{held} and {free}");
}
