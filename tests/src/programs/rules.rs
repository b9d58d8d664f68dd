//! A transform honours custom rules, hooks and `no_grad`, or is refused. It never drops a term.

use super::*;
use crate::support::{assert_close, assert_says, constant, filled, leaf, values};
use backburn::custom::{Custom, Needs};
use backburn::prelude::*;
use backburn::{Autodiff, Error, Forward, grad, jvp, no_grad, per_sample_grad, vmap};
use backburn_testkit::alloc::measure;
use burn::module::Param;
use burn::nn::DropoutConfig;

type A = Autodiff<Flex>;
type Twin = Autodiff<T>;
type Matrix = Tensor<Twin, 2>;

fn reversing_op(x: Matrix) -> Matrix {
    let op = Custom::<T>::from_fns("reverse", Needs::NOTHING, |mut x| x.take::<2>(0), |_, mut grad| -grad.take::<2>(0));
    op.apply(x).take(0)
}

type Layer = fn(Matrix) -> Matrix;

/// Each is the identity with the derivative -1, and the words by which a refusal names it.
const REVERSALS: [(Layer, &str); 2] = [(reversing_op, "a custom op"), (|x| x.hook(|grad| -grad), "a hook")];

/// The gradients of the weight 0.5 for samples that it multiplies.
fn per_sample(after: impl FnOnce(Matrix) -> Matrix, samples: Tensor<Flex, 2>) -> Vec<f64> {
    let loss = |twin: &Param<Matrix>, x: Matrix| after(x.matmul(twin.val())).sum();
    let mut traced =
        per_sample_grad(Param::from_tensor(filled([1, 1], 0.0)), loss, &filled::<Flex, 2>([1, 1], 0.0)).unwrap();
    let model = Param::from_tensor(filled::<A, 2>([1, 1], 0.5));
    let gradients = traced.of(&model, &samples).unwrap();
    let sum = gradients.weighted_sum(gradients.losses().ones_like()).get::<2>(model.id).unwrap();
    let each = gradients.get(model.id).unwrap();
    [if samples.dims()[0] == 0 { Vec::new() } else { values(each) }, values(sum)].concat()
}

#[test]
fn per_sample_gradients_follow_custom_rules_and_hooks() {
    for (reverse, _) in REVERSALS {
        assert_eq!(per_sample(reverse, constant([[2.0], [3.0]])), [-2.0, -3.0, -5.0]);
    }
    assert_eq!(per_sample(|x| x.clone().round().with_history_of(x), constant([[2.0], [3.0]])), [2.0, 3.0, 5.0]);
}

#[test]
fn per_sample_gradients_of_an_empty_batch_sum_to_zero() {
    assert_eq!(per_sample(|x| x.exp(), filled([0, 1], 0.0)), [0.0]);
}

#[test]
fn each_sample_gets_a_dropout_mask_of_its_own() {
    let gradients = per_sample(|x| DropoutConfig::new(0.5).init().forward(x), filled([200, 1], 1.0));
    let kept = gradients[..200].iter().filter(|&&gradient| gradient == 2.0).count();
    assert!((50..150).contains(&kept) && gradients[200] == 2.0 * kept as f64, "{gradients:?}");
}

#[test]
fn a_program_refuses_a_derivative_that_it_does_not_hold() {
    for (reverse, name) in REVERSALS {
        let program = Tracer::<Twin>::capture(&Default::default(), |tracer| {
            let x = tracer.placeholder::<2, Float>("x", [1, 1]);
            tracer.output("y", reverse(x.clone() * 2.0));
            tracer.output("other", x * 3.0);
        });
        let program = program.unwrap();
        assert_says(program.gradient(&["y"], &["x"]).unwrap_err(), &[name, "backward"]);
        assert_says(program.batched(2, &["x"]).unwrap().gradient(&["y"], &["x"]).unwrap_err(), &[name]);
        assert_says(program.eval(Feeds::new().with("x", leaf::<A, 2>([[1.0]])), &["y"]).unwrap_err(), &[name]);

        let slope = program.gradient(&["other"], &["x"]).unwrap();
        let outputs = slope.eval_all(Feeds::new().with("x", constant::<Flex, 2>([[1.0]]))).unwrap();
        assert_close(outputs.float::<2>("y").unwrap(), &[2.0]);
        assert_close(outputs.float::<2>("grad.x").unwrap(), &[3.0]);
    }
}

fn partly_constant<B: Backend>(x: Vector<B>) -> Vector<B> {
    no_grad(|| x.clone().square()) + x * 5.0
}

#[test]
fn no_grad_means_the_same_in_every_mode() {
    let x = leaf::<A, 1>([3.0]);
    assert_close(grad(&partly_constant(x.clone()), &x).unwrap(), &[5.0]);
    assert_close(jvp(partly_constant, x.clone(), filled([1], 1.0)).unwrap().1, &[5.0]);
    assert_close(grad(&vmap(partly_constant, x.clone()).unwrap(), &x).unwrap(), &[5.0]);
    #[cfg(not(burn_0_22))]
    assert_close(Forward::split(partly_constant(Forward::<Flex>::dual(constant([3.0]), filled([1], 1.0)))).1, &[5.0]);
    let program = function(1, partly_constant).gradient(&["y"], &["x"]).unwrap();
    assert_close(vector(&program, x_is([3.0]), "grad.x"), &[5.0]);
}

#[test]
fn a_derivative_inside_no_grad_is_right_or_refused() {
    let x = leaf::<A, 1>([3.0]);
    assert_eq!(no_grad(|| grad(&x.clone().square(), &x)).unwrap_err(), Error::NotRecorded);
    let y = x.clone().square();
    assert_close(no_grad(|| grad(&y, &x)).unwrap(), &[6.0]);
    assert_close(no_grad(|| jvp(Tensor::square, x.clone(), filled([1], 1.0))).unwrap().1, &[6.0]);
    let program = no_grad(|| function(1, Tensor::square)).gradient(&["y"], &["x"]).unwrap();
    assert_close(vector(&program, x_is([3.0]), "grad.x"), &[6.0]);
}

#[test]
fn the_gradient_of_a_program_writes_out_no_indices() {
    let program = function(4096, |x| x.unfold::<2, _>(0, 2048, 1).sum());
    let usage = measure(|| program.gradient(&["y"], &["x"]).unwrap()).1;
    assert!(usage.peak < 1 << 20, "{usage:?}");
}
