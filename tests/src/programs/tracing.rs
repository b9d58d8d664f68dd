//! A replay is never stale: what depends on the inputs is done again, or tracing is refused.

use super::*;
use crate::support::{assert_close, assert_says, constant, int8, ints, panic_of, values, varied};
use backburn::prelude::*;
use backburn::program::{ProgramError, Traceable};
use backburn::{Autodiff, Error, Parameters, no_grad, trace};
use backburn_testkit::alloc::measure;
use burn::module::{AutodiffModule, Module};
use burn::nn::{BatchNorm, BatchNormConfig, DropoutConfig};
use burn::tensor::{Distribution, Int};

type Training = Autodiff<Flex>;

fn refusal<B: Traceable>(f: impl FnOnce(&mut Tracer<B>)) -> ProgramError {
    match Tracer::capture(&Default::default(), f) {
        Err(Error::Program(error)) => error,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn masks_and_indices_are_computed_again() {
    let f = |(x, picks): (Vector, Tensor<T, 1, Int>)| {
        (x.clone().mask_fill(x.clone().lower_elem(0.0), 9.0).select(0, picks), x.argmax(0))
    };
    let program = trace(f, (constant::<Flex, 1>([1.0, 2.0, 3.0]), ints::<Flex, 1>([0, 0]))).unwrap();

    let inputs = (constant::<Flex, 1>([7.0, -1.0, 4.0]), ints::<Flex, 1>([1, 2]));
    let outputs = program.eval_all(Feeds::new().group("input", &inputs)).unwrap();
    assert_close(outputs.float::<1>("output.0").unwrap(), &[9.0, 4.0]);
    assert_close(outputs.get::<1, Int>("output.1").unwrap().float(), &[0.0]);
}

#[test]
fn dropout_draws_again_and_its_gradient_uses_the_same_draw() {
    let program = Tracer::<Trace<Training>>::capture(&Default::default(), |tracer| {
        let x = tracer.placeholder::<1, Float>("x", [256]);
        tracer.output("y", DropoutConfig::new(0.5).init().forward(x));
    });
    let program = program.unwrap().gradient(&["y"], &["x"]).unwrap();
    let [first, second] = [(); 2].map(|()| {
        let outputs = program.eval_all(x_is([1.0; 256])).unwrap();
        let y = values(outputs.float::<1>("y").unwrap());
        assert_close(outputs.float::<1>("grad.x").unwrap(), &y);
        y
    });
    assert!(first != second && first.contains(&0.0) && first.contains(&2.0));
}

#[test]
fn a_host_read_is_an_error() {
    let reads: [fn(Vector); 4] = [
        |x| assert!(x.sum().into_scalar() > 0.0),
        |x| drop(x.greater_elem(0.0).argwhere()),
        |x| drop(x.argmax(0).into_data()),
        |x| drop(x.random_like(Distribution::Default).into_data()),
    ];
    for read in reads {
        let error = refusal::<T>(|tracer| read(tracer.placeholder("x", [3])));
        assert_says(&error, &["was read on the host", "Make the tensor an output"]);
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn a_constant_can_be_read_while_tracing() {
    let program = function(1, |x| x * (constant::<T, 1>([2.0, 3.0]) * 2.0).sum().into_scalar());
    assert_close(vector(&program, x_is([0.5]), "y"), &[5.0]);
}

#[test]
fn a_panic_of_the_function_passes_through_and_ends_the_trace() {
    assert_says(panic_of(|| function(1, |_| panic!("of its own"))), &["of its own"]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_draw_outside_a_trace_cannot_be_read() {
    let drawn = Vector::<T>::random([2], Distribution::Default, &Default::default());
    assert_says(panic_of(|| drawn.into_data()), &["was read on the host"]);
}

#[test]
fn a_parameter_that_is_no_feed_is_refused_whenever_it_was_initialised() {
    for is_initialised in [false, true] {
        let layers = mlp::<T>();
        layers.iter().filter(|_| is_initialised).for_each(|layer| drop(layer.weight.val()));
        let error = refusal(|tracer| {
            let x = tracer.placeholder("x", [4, 3]);
            tracer.output("loss", mlp_loss(&layers, x));
        });
        assert_says(
            error,
            &[
                #[cfg(not(burn_0_22))]
                "F32 [3, 5]",
                "is no feed",
                "Tracer::module",
            ],
        );
    }
}

fn norm<B: Backend>() -> BatchNorm<B> {
    BatchNormConfig::new(2).with_momentum(0.5).init(&Default::default())
}

#[test]
fn running_statistics_are_feeds_and_outputs() {
    let twin = norm::<Trace<Training>>();
    let traced = || {
        Tracer::capture(&Default::default(), |tracer| {
            let (norm, x) = (tracer.module("norm", twin.clone()), tracer.placeholder::<3, Float>("x", [2, 2, 1]));
            tracer.output("y", norm.forward(x));
        })
    };
    // The twin is as it was afterwards.
    let (program, _) = (traced().unwrap(), traced().unwrap());
    assert_eq!(program.outputs(), ["y", "next.norm.running_mean", "next.norm.running_var"]);

    let model = norm::<Training>();
    for (x, mean, variance) in
        [([1.0, 0.0, 3.0, 4.0], [1.0, 1.0], [1.0, 2.5]), ([5.0, 1.0, 5.0, 1.0], [3.0, 1.0], [0.5, 1.25])]
    {
        let x = constant::<Flex, 1>(x).reshape([2, 2, 1]);
        let outputs = program.eval_all(Feeds::new().module("norm", &model.valid()).with("x", x)).unwrap();
        outputs.update("norm", &model).unwrap();
        assert_close(model.running_mean.value(), &mean);
        assert_close(model.running_var.value(), &variance);
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn running_statistics_that_are_no_feeds_are_refused() {
    let norm = norm::<Trace<Training>>();
    let error = refusal(|tracer| {
        let x = tracer.placeholder::<3, Float>("x", [2, 2, 1]);
        tracer.output("y", norm.forward(x));
    });
    assert_says(error, &["\"x\"", "kept beyond the trace", "running statistics"]);
}

#[test]
fn a_traced_step_gives_the_gradients_of_the_eager_one() {
    let step = Tracer::<Autodiff<T>>::capture(&Default::default(), |tracer| {
        let (layers, x) = (tracer.module("model", mlp()), tracer.placeholder("x", [4, 3]));
        let loss = mlp_loss(&layers, x);
        tracer.gradients("model", &layers, &loss.try_backward().unwrap());
    });
    let (model, x) = (mlp::<Training>(), varied::<Flex, 2>([4, 3]));
    let eager = mlp_loss(&model, Tensor::from_inner(x.clone())).backward();
    for program in [step.unwrap(), mlp_program(4).gradient(&["loss"], &["model"]).unwrap()] {
        let outputs = program.eval_all(Feeds::new().module("model", &model.valid()).with("x", x.clone())).unwrap();
        let replayed = outputs.gradients("model", &model).unwrap();
        for layer in &model {
            assert_close(layer.weight.grad(&replayed).unwrap(), &values(layer.weight.grad(&eager).unwrap()));
        }
        assert_says(outputs.gradients("modell", &model).unwrap_err(), &["no output \"grad.modell\""]);
    }
}

#[test]
fn a_tied_parameter_gets_the_sum_and_a_frozen_one_nothing() {
    let program = capture(|tracer| {
        let layers = tracer.module("model", vec![crate::support::line::<T>(0.0, 0.0); 3]);
        let x = tracer.placeholder::<2, Float>("x", [1, 1]);
        tracer.output("y", layers.iter().fold(x, |x, layer| layer.forward(x)));
    });
    let tied = crate::support::line::<Training>(3.0, 0.0);
    let model = vec![tied.clone(), tied, crate::support::line(2.0, 0.0).no_grad()];
    let feeds = Feeds::new().module("model", &model.valid()).with("x", constant::<Flex, 2>([[5.0]]));
    let gradients =
        program.gradient(&["y"], &["model"]).unwrap().eval_all(feeds).unwrap().gradients("model", &model).unwrap();
    assert_close(model[0].weight.grad(&gradients).unwrap(), &[2.0 * 2.0 * 3.0 * 5.0]);
    assert!(model[2].weight.grad(&gradients).is_none() && Parameters::of(&model).iter().count() == 2);
}

#[test]
fn every_way_to_stop_a_gradient_is_kept_in_the_program() {
    type A = Autodiff<T>;
    type Stop = fn(Vector<A>) -> Vector<A>;
    let stops: [Stop; 4] =
        [Tensor::detach, Tensor::stop_gradient, |x| x.set_require_grad(false), |x| no_grad(|| x + 0.0)];
    for stop in stops {
        let program = Tracer::<A>::capture(&Default::default(), |tracer| {
            let x = tracer.placeholder::<1, Float>("x", [1]);
            tracer.output("y", stop(x.clone()) * x);
        });
        assert_close(vector(&program.unwrap().gradient(&["y"], &["x"]).unwrap(), x_is([3.0]), "grad.x"), &[3.0]);
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn placeholders_and_parameters_take_no_memory() {
    let (program, usage) = measure(|| {
        capture(|tracer| {
            let layer = tracer.module("layer", LinearConfig::new(100_000, 100_000).init(&Default::default()));
            let x = tracer.placeholder::<2, Float>("x", [1_000, 100_000]);
            tracer.output("y", layer.forward(x));
        })
    });
    assert!(usage.peak < 1 << 20, "{}", usage.peak);
    assert_eq!(program.infer(&[]).unwrap().flops(), 2 * 1_000 * 100_000 * 100_000);
}

#[test]
fn a_name_is_given_once() {
    let twice = refusal::<T>(|tracer| drop([(); 2].map(|()| tracer.placeholder::<1, Float>("x", [1]))));
    assert_says(twice, &["two feeds are named \"x\""]);
}

#[test]
fn quantizing_is_refused() {
    let error = refusal::<T>(|tracer| drop(tracer.placeholder::<1, Float>("x", [4]).quantize_dynamic(&int8(None))));
    assert_says(error, &["`quantize` cannot be part of a program"]);
}
