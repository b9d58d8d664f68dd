//! Shapes, work and memory are known before anything runs.

use super::*;
use crate::support::{assert_close, assert_says, filled, values, varied};
use backburn::Autodiff;
use backburn::program::ElementType;
use backburn_testkit::alloc::measure;
use burn::module::AutodiffModule;
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::tensor::{Distribution, s};

#[test]
#[cfg(not(burn_0_22))]
fn a_new_batch_size_goes_through_a_network() {
    let program = mlp_program(4);
    let inferred = program.infer(&[("x", &[100, 3])]).unwrap();
    assert_eq!(inferred.of("loss"), Some((&[1][..], ElementType::F32)));
    assert!(inferred.values().any(|(shape, _)| shape == [100, 5]));
    // Two products, and then the ReLU, the square and the mean.
    assert_eq!(inferred.flops(), 2 * 100 * (3 * 5 + 5 * 2) + 100 * (5 + 2 + 2));

    let (model, x) = (mlp::<Autodiff<Flex>>(), varied::<Flex, 2>([7, 3]));
    let feeds = || Feeds::new().module("model", &model.valid()).with("x", x.clone());
    let loss = mlp_loss(&model, Tensor::from_inner(x.clone()));
    assert_close(vector(&program, feeds(), "loss"), &values(loss.clone()));

    let step = program.resized(&[("x", &[7, 3])]).unwrap().gradient(&["loss"], &["model"]).unwrap();
    let gradient = step.eval_all(feeds()).unwrap().float::<2>("grad.model.0.weight").unwrap();
    assert_close(gradient, &values(model[0].weight.grad(&loss.backward()).unwrap()));
}

#[test]
#[cfg(not(burn_0_22))]
fn the_op_that_fixed_a_shape_is_named() {
    type Function = fn(Vector) -> Vector;
    let fixers: [(&str, Function); 5] = [
        ("reshape", |x| x.exp().reshape([1, -1]).sum()),
        ("slice", |x| x.slice(s![..1])),
        ("full", |x| x.ones_like().exp() + x),
        ("random", |x| x.random_like(Distribution::Default) * x),
        ("floats", |x| x * crate::support::constant([1.0, 2.0])),
    ];
    for (op, f) in fixers {
        let error = function(2, f).infer(&[("x", &[4])]).unwrap_err();
        assert_says(error, &["\"x\" is F32 [4]", &format!("`{op}` fixed that shape")]);
    }
}

#[test]
fn a_draw_for_one_sample_does_not_serve_many() {
    let program = function(1, |x| x.random_like(Distribution::Default) * x);
    assert_says(program.eval_all(x_is([1.0, 1.0])).unwrap_err(), &["`random` fixed that shape"]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_backward_pass_keeps_its_shapes() {
    let derived = function(2, Tensor::mean).gradient(&["y"], &["x"]).unwrap();
    let traced = function(2, |x| {
        let x = Tensor::<Autodiff<T>, 1>::from_inner(x).require_grad();
        x.grad(&x.clone().mean().backward()).unwrap()
    });
    for (program, output) in [(derived, "grad.x"), (traced, "y")] {
        assert_says(program.infer(&[("x", &[4])]).unwrap_err(), &["`backward` fixed that shape"]);
        assert_says(program.eval(x_is([1.0; 4]), &[output]).unwrap_err(), &["`backward` fixed that shape"]);
    }
}

#[test]
fn absurd_shapes_are_refused() {
    let program = mlp_program(4);
    assert_says(program.infer(&[("x", &[usize::MAX, 3])]).unwrap_err(), &["the feed \"x\""]);
    assert_says(program.infer(&[("x", &[4, 4])]).unwrap_err(), &["`linear` cannot take (F32 [4, 4], F32 [3, 5]"]);
}

fn encoder<B: Backend>() -> TransformerEncoder<B> {
    TransformerEncoderConfig::new(32, 128, 4, 2).with_dropout(0.0).init(&Default::default())
}

#[test]
fn the_predicted_peak_of_a_transformer_step_is_close_to_the_allocators() {
    // The peak is in the feed-forward layer if the sequences are short, and in the attention if they are long.
    for shape in [[8, 32, 32], [1, 128, 32]] {
        let program = capture(|tracer| {
            let (model, x) = (tracer.module("model", encoder()), tracer.placeholder("x", shape));
            tracer.output("loss", model.forward(TransformerEncoderInput::new(x)).square().mean());
        });
        let step = program.gradient(&["loss"], &["model"]).unwrap();
        let feeds = Feeds::new().module("model", &encoder::<Flex>()).with("x", filled::<Flex, 3>(shape, 0.5));
        // The first product makes buffers that the thread keeps.
        step.eval_all(feeds.clone()).unwrap();

        let (inferred, (_, usage)) = (step.infer(&[]).unwrap(), measure(|| step.eval_all(feeds.clone())));
        let ratio = (inferred.peak_bytes() - inferred.feed_bytes()) as f64 / usage.peak as f64;
        assert!((0.85..=1.15).contains(&ratio), "{shape:?}: {ratio}");
    }
}
