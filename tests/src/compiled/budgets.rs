//! Budgets that are planned ahead, judged by the allocator.

use super::*;
use backburn::with_strict_budget;
use burn::nn::{Dropout, DropoutConfig};
use burn::tensor::activation::gelu;

const ROWS: usize = 4096;
const WIDTH: usize = 48;
/// The bytes of one activation.
const LAYER: usize = 4 * ROWS * WIDTH;

fn tower<B: Backend>() -> Vec<Linear<B>> {
    (0..16).map(|_| linear(WIDTH, WIDTH)).collect()
}

fn tower_loss<B: Backend>(layers: &[Linear<B>], x: Tensor<B, 2>) -> Tensor<B, 1> {
    layers.iter().fold(x, |x, layer| gelu(layer.forward(x.clone())) * 0.2 + x).square().mean()
}

/// The allocator counts each thread by itself.
fn on_one_thread(test: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(test);
}

#[test]
fn the_allocator_agrees_with_the_promise_at_every_budget() {
    on_one_thread(|| {
        let (model, batch) = (repeatable(tower::<A>()), varied::<Flex, 2>([ROWS, WIDTH]));
        let want = eager(&model, tower_loss(&model, varied([ROWS, WIDTH])));
        let compiled = || compile(tower::<T>(), |twin, x| tower_loss(twin, x), &batch).unwrap();
        let all = compiled().plan(&model, &batch).unwrap().peak_bytes();
        assert!((30 * LAYER..36 * LAYER).contains(&all), "{all}");
        for budget in [all, all / 2, all / 4] {
            let mut step = compiled().budget(budget);
            let ((promise, extra), planning) =
                measure(|| step.plan(&model, &batch).map(|plan| (plan.peak_bytes(), plan.recompute_ratio())).unwrap());
            let (results, usage) = measure(|| step.run(&model, &batch).unwrap());
            let taken = usage.peak as usize - 16 * 4 * WIDTH * (WIDTH + 1);
            assert!(promise <= budget && taken.abs_diff(promise) <= promise / 20, "{taken}, {promise}, {budget}");
            assert!(
                (planning.peak as usize) < 2 * LAYER && extra < 0.8 && (extra > 0.0) == (budget < all),
                "{planning:?}, {extra}"
            );
            assert_same(&outcome(&model, results), &want);
        }
    });
}

#[test]
fn a_budget_that_is_too_small_is_refused_with_the_least_that_does() {
    let (model, batch) = (repeatable(tower::<A>()), varied::<Flex, 2>([ROWS, WIDTH]));
    let within =
        |bytes| compile(tower::<T>(), |twin, x| tower_loss(twin, x), &batch).unwrap().budget(bytes).run(&model, &batch);
    let (refusal, usage) = measure(|| within(LAYER));
    let Err(Error::OverBudget { needed, budget: LAYER, .. }) = refusal else { panic!("it ran") };
    assert!(needed < 8 * LAYER && usage.peak < 2 * LAYER as isize, "{needed}, {usage:?}");
    assert!(within(needed).is_ok() && within(needed - 1).is_err());
}

#[test]
fn a_budget_around_a_step_holds_for_it_and_reports_it() {
    let (model, batch) = (repeatable(tower::<A>()), varied::<Flex, 2>([ROWS, WIDTH]));
    let mut step = compile(tower::<T>(), |twin, x| tower_loss(twin, x), &batch).unwrap();
    let [roomy, tight, none] =
        [usize::MAX, 12 * LAYER, 0].map(|bytes| with_budget(bytes, || step.run(&model, &batch).unwrap()).1);
    assert!(roomy.peak_bytes() > 30 * LAYER && roomy.recomputed_ops() == 0);
    assert!((8 * LAYER..=12 * LAYER).contains(&tight.peak_bytes()) && tight.recompute_ratio() > 0.0);
    assert!(none.overshoot_bytes() > LAYER && none.peak_bytes() < tight.peak_bytes());
    assert!(matches!(with_strict_budget(LAYER, || step.run(&model, &batch)), Err(Error::OverBudget { .. })));
}

#[test]
#[cfg(not(burn_0_22))]
fn the_budget_of_a_strategy_holds_too() {
    let (model, batch) = (tower::<Autodiff<Flex, backburn::Budget<9>>>(), varied::<Flex, 2>([ROWS, WIDTH]));
    compile(tower::<T>(), |twin, x| tower_loss(twin, x), &batch).unwrap().run(&model, &batch).unwrap();
    assert!((6 << 20..=9 << 20).contains(&backburn::last_report().unwrap().peak_bytes()));
}

fn dropped<B: Backend>() -> (Param<Tensor<B, 1>>, Dropout) {
    (Param::from_tensor(filled([ROWS], 1.0)), DropoutConfig::new(0.5).init())
}

#[test]
fn a_draw_is_new_in_each_run_and_is_never_repeated_for_a_budget() {
    let (model, batch) = (dropped::<A>(), filled::<Flex, 1>([ROWS], 1.0));
    // The result is the weight times a factor, which is so its gradient too.
    let scaled = |(weight, dropout): &(Param<Tensor<T, 1>>, Dropout), x| {
        (0..3).fold(weight.val() * x, |x, _| dropout.forward(x).exp().log())
    };
    let mut step = compile(dropped::<T>(), scaled, &batch).unwrap();
    let [first, second] = [(); 2].map(|()| outcome(&model, with_budget(0, || step.run(&model, &batch)).0.unwrap()));
    assert_ne!(first[0], second[0]);
    assert!((ROWS / 16..ROWS / 4).contains(&first[0].iter().filter(|&&kept| kept > 7.9).count()));
    assert_same(&vec![first[1].clone(); 2], &vec![first[0].clone(); 2]);
}
