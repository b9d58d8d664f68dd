//! What changes between runs: shapes, frozen and loaded weights, statistics, hooks, scopes and optimizers.

use super::*;
use crate::support::{loaded, resumed};
use backburn::program::Tracer;
use backburn::{Program, StepCache, autocast};
use burn::nn::{BatchNorm, BatchNormConfig};
use burn::optim::momentum::MomentumConfig;
use burn::optim::*;
use burn::tensor::FloatDType;
use std::cell::Cell;

#[test]
fn each_new_shape_is_traced_once_and_the_oldest_plan_goes_first() {
    let (model, traces) = (repeatable(mlp::<A>()), Cell::new(0));
    let counted = |twin: &Vec<Linear<T>>, batch| {
        traces.set(traces.get() + 1);
        mlp_loss(twin, batch)
    };
    let mut step = compile(mlp::<T>(), counted, &rows::<Flex>(8)).unwrap().keeping(2);
    traces.set(0);
    for (size, traced) in [(8, 1), (3, 2), (8, 2), (3, 2), (1, 3), (3, 3), (8, 4)] {
        assert_same(
            &outcome(&model, step.run(&model, &rows::<Flex>(size)).unwrap()),
            &eager(&model, mlp_loss(&model, rows(size))),
        );
        assert_eq!(traces.get(), traced);
    }
}

#[test]
fn the_model_says_in_each_run_what_is_frozen_tied_or_transposed() {
    let mut twin = mlp::<T>();
    twin[0] = twin[0].clone().no_grad();
    let mut step = compile(twin, |twin, batch| mlp_loss(twin, batch), &rows::<Flex>(8)).unwrap();
    let mut check = |model: &Vec<Linear<A>>| {
        let got = outcome(model, step.run(model, &rows::<Flex>(8)).unwrap());
        assert_same(&got, &eager(model, mlp_loss(model, rows(8))));
        got.iter().filter(|gradient| gradient.is_empty()).count()
    };
    let mut model = repeatable(mlp::<A>());
    assert_eq!(check(&model), 0);
    model[1].weight =
        model[1].weight.clone().map(|own| own.detach().set_require_grad(false).transpose().require_grad());
    assert_eq!(check(&model), 0);
    model[1].bias = model[0].bias.clone();
    assert_eq!(check(&model), 0);
    model[2] = model[2].clone().no_grad();
    assert_eq!(check(&model), 2);
    check(&loaded(mlp::<A>(), repeatable(mlp::<A>())));
}

#[test]
fn further_results_come_with_the_loss_and_an_unused_layer_gets_no_gradient() {
    let (model, batch) = (repeatable(mlp::<A>()), rows::<Flex>(8));
    let early = |twin: &Vec<Linear<T>>, (x, y): Labelled<T, 2>| {
        let hidden = twin[0].forward(x);
        (hidden.clone().mean(), vec![hidden.clone().transpose(), twin[1].forward(hidden)], y)
    };
    let ((loss, hidden, same), grads) = compile(mlp::<T>(), early, &batch).unwrap().run(&model, &batch).unwrap();
    let want = model[0].forward(rows::<A>(8).0);
    assert_close(hidden[0].clone(), &values(want.clone().transpose()));
    assert_eq!((hidden[1].dims(), same.into_data()), ([8, 32], batch.1.into_data()));
    assert_same(&outcome(&model, (loss, grads)), &eager(&model, want.mean()));
}

type Normed<B> = (Linear<B>, BatchNorm<B>);

fn normed<B: Backend>() -> Normed<B> {
    (linear(16, 4), BatchNormConfig::new(4).init(&Default::default()))
}

fn normed_loss<B: Backend>((layer, norm): &Normed<B>, (x, y): Labelled<B, 2>) -> Tensor<B, 1> {
    cross_entropy(norm.forward(layer.forward(x).sin()), y)
}

/// The weights and the statistics, with any update of those that is pending.
fn settled(model: &Normed<A>) -> Outcome {
    weights(&loaded(normed::<A>(), model.clone()))
}

/// Compiled steps with the optimizer inside, compiled steps, and eager steps take turns on one model.
fn assert_trains_as_eager_mode<O: Optimizer<Normed<A>, A>>(
    mut optimizer: O,
    update: impl Fn(&mut O, f64, &mut Normed<A>, usize),
) {
    let start = || loaded(normed::<A>(), repeatable(normed::<A>()));
    let (mut got, mut want, mut reference) = (start(), start(), optimizer.clone());
    let eagerly = |optimizer: &mut O, rate: f64, model: Normed<A>, size: usize| {
        let grads = GradientsParams::from_grads(normed_loss(&model, rows(size)).backward(), &model);
        optimizer.step(rate, model, grads)
    };
    for turn in 0..9 {
        let (rate, size) = (0.05 / (1 + turn) as f64, 6 + turn % 2);
        want = eagerly(&mut reference, rate, want, size);
        match turn % 3 {
            2 => got = eagerly(&mut optimizer, rate, got, size),
            _ => update(&mut optimizer, rate, &mut got, size),
        }
    }
    assert_same(&settled(&got), &settled(&want));
    assert_ne!(settled(&got)[4], [0.0; 4]);
}

#[test]
fn training_with_the_optimizer_inside_or_outside_ends_where_eager_training_does() {
    let cache = StepCache::default();
    let compiled = || compile(normed::<T>(), normed_loss, &rows::<Flex>(6));
    let sgd = || SgdConfig::new().with_momentum(Some(MomentumConfig::new()));
    assert_trains_as_eager_mode(sgd().init_fused(), |optimizer, rate, model, size| {
        cache.with(compiled, |step| step.update(optimizer, rate, model, &rows::<Flex>(size))).unwrap();
    });
    assert_trains_as_eager_mode(AdamWConfig::new().init_fused(), |optimizer, rate, model, size| {
        cache.with(compiled, |step| step.update(optimizer, rate, model, &rows::<Flex>(size))).unwrap();
    });
    assert_trains_as_eager_mode(sgd().init(), |optimizer, rate, model, size| {
        let (_, grads) = cache.with(compiled, |step| step.run(model, &rows::<Flex>(size))).unwrap();
        *model = optimizer.step(rate, model.clone(), GradientsParams::from_grads(grads, model));
    });
}

#[test]
fn the_optimizer_inside_holds_one_gradient_at_a_time_and_shares_burns_records() {
    const LAYER: isize = 4 * 128 * 128;
    let deep =
        |layers: &Vec<Linear<T>>, x| layers.iter().fold(x, |x: Tensor<T, 2>, layer| layer.forward(x).tanh()).mean();
    let (mut model, batch) =
        (repeatable::<A, _>(Vec::from_iter((0..12).map(|_| linear(128, 128)))), varied::<Flex, 2>([2, 128]));
    let mut step = compile(Vec::from_iter((0..12).map(|_| linear::<T>(128, 128))), deep, &batch).unwrap();
    let mut optimizer = AdamWConfig::new().init_fused();
    step.update(&mut optimizer, 0.01, &mut model, &batch).unwrap();
    let (_, usage) = measure(|| step.update(&mut optimizer, 0.01, &mut model, &batch).unwrap());
    assert!(usage.peak < 2 * LAYER, "{usage:?}");

    let (mut burns, mut same) = (resumed(AdamWConfig::new().init(), &optimizer), model.clone());
    step.update(&mut optimizer, 0.01, &mut model, &batch).unwrap();
    step.update(&mut burns, 0.01, &mut same, &batch).unwrap();
    assert_same(&weights(&model), &weights(&same));
}

#[test]
fn a_tied_parameter_is_updated_once_and_stays_tied() {
    let pair = |pair: &Vec<Param<Tensor<T, 1>>>, x: Tensor<T, 1>| pair[0].val() * pair[1].val() * x;
    let (shared, one) = (Param::from_tensor(constant::<A, 1>([3.0])), constant::<Flex, 1>([1.0]));
    let mut step = compile(vec![Param::from_tensor(constant::<T, 1>([0.0])); 2], pair, &one).unwrap();
    // After a record the two places are two tensors.
    for mut model in [vec![shared.clone(); 2], loaded(vec![shared.clone(); 2], vec![shared; 2])] {
        step.update(&mut SgdConfig::new().init(), 0.25, &mut model, &one).unwrap();
        model.iter().for_each(|param| assert_close(param.val(), &[1.5]));
    }
}

#[test]
fn hooks_in_the_loss_and_on_the_models_parameters_act_once() {
    let (mut model, batch) = (Param::from_tensor(constant::<A, 1>([1.0, 2.0])), constant::<Flex, 1>([3.0, -4.0]));
    let twin = || Param::from_tensor(constant::<T, 1>([0.0, 0.0]));
    let clipped = |twin: &Param<Tensor<T, 1>>, x: Tensor<T, 1>| {
        (twin.val().square().hook(|grad| grad.clamp(-1.0, 1.0)) * x).sum()
    };
    let mut step = compile(twin(), clipped, &batch).unwrap();
    assert_eq!(outcome(&model, step.run(&model, &batch).unwrap()), [vec![-13.0], vec![2.0, -4.0]]);

    model = model.map(|own| own.hook(|grad| grad * 10.0));
    assert_eq!(outcome(&model, step.run(&model, &batch).unwrap())[1], [20.0, -40.0]);
}

#[test]
fn a_loss_may_cut_its_history_or_take_a_derivative_itself() {
    let (model, batch) = (Param::from_tensor(constant::<A, 1>([2.0])), constant::<Flex, 1>([3.0]));
    let gradient = |loss: fn(Tensor<T, 1>, Tensor<T, 1>) -> Tensor<T, 1>| {
        let mut step =
            compile(Param::from_tensor(constant::<T, 1>([0.0])), |twin, x| loss(twin.val(), x), &batch).unwrap();
        outcome(&model, step.run(&model, &batch).unwrap())[1][0]
    };
    assert_eq!(gradient(|w, x| (w.clone() * x).detach() * w), 6.0);
    assert_eq!(gradient(|w, x| backburn::no_grad(|| w.clone() * x) * w), 6.0);
    assert_eq!(gradient(|w, x| backburn::checkpoint(|| w.clone() * x) * w), 12.0);
    #[cfg(not(burn_0_22))]
    assert_eq!(gradient(|w, x| Tensor::from_inner((w.clone() * x).inner()) * w), 6.0);
    // The slope of `w x²` is `2 w x`, and its square has the gradient `8 w x²`.
    let penalty = |w: Tensor<T, 1>, x: Tensor<T, 1>| {
        let x = x.require_grad();
        backburn::grad(&(w * x.clone().square()), &x).unwrap().square()
    };
    assert_eq!(gradient(penalty), 144.0);
}

#[test]
fn autocast_around_a_run_gets_a_plan_of_its_own() {
    let (model, batch) = (repeatable(mlp::<A>()), rows::<Flex>(8));
    let mut step = compile(mlp::<T>(), |twin, batch| mlp_loss(twin, batch), &batch).unwrap();
    let full = outcome(&model, step.run(&model, &batch).unwrap());
    let half = outcome(&model, autocast(FloatDType::BF16, || step.run(&model, &batch)).unwrap());
    let error = full.concat().iter().zip(half.concat()).fold(0.0, |most: f64, (a, b)| most.max((a - b).abs()));
    assert!((1e-5..2e-2).contains(&error), "{error}");
    assert_eq!(outcome(&model, step.run(&model, &batch).unwrap()), full);
}

#[test]
fn a_stored_program_is_compiled_without_its_twin() {
    let (model, batch) = (repeatable(normed::<A>()), rows::<Flex>(6));
    let traced = compile(normed::<T>(), normed_loss, &batch).unwrap().program();
    let mut step = Program::from_json(traced.to_json().unwrap()).unwrap().compile().unwrap();
    let got = outcome(&model, step.run(&model, &batch).unwrap());
    assert_ne!(settled(&model)[4], [0.0; 4]);
    assert_same(&got, &eager(&model, normed_loss(&model, rows(6))));
    assert_says(step.run(&model, &rows::<Flex>(7)).unwrap_err(), &["\"input.0\" is F32 [7, 16]", "trace again"]);
}

#[test]
fn the_gradients_that_a_stored_program_brings_are_the_ones_that_count() {
    let program = Tracer::<T>::capture(&Default::default(), |tracer| {
        let twin = tracer.module("model", Param::from_tensor(constant::<T, 1>([0.0])));
        let x = tracer.input("x", &constant::<Flex, 1>([0.0]));
        tracer.output("loss", twin.val() * x.clone());
        tracer.output("grad.model", x * 100.0);
    });
    let (model, batch) = (Param::from_tensor(constant::<A, 1>([2.0])), constant::<Flex, 1>([3.0]));
    assert_eq!(outcome(&model, program.unwrap().compile().unwrap().run(&model, &batch).unwrap()), [[6.0], [300.0]]);
}
