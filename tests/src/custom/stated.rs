//! `custom_vjp`, in code that knows only `Backend`.

use super::Vector;
use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, in_every_mode, leaf, panic_of, values, varied,
};
use backburn::{Autodiff, Trace, compile, custom_vjp, grad, hvp, jacobian, jvp, no_grad, with_budget};
use backburn_testkit::alloc::measure;
use burn::module::Param;
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;

type T = Autodiff<Trace<Flex>>;

fn rounded<B: Backend>(x: Tensor<B, 1>) -> Tensor<B, 1> {
    custom_vjp(x, |x| x.round(), |_x, _y, grad| grad)
}

/// `exp(x)` with twice its slope, so that the rule cannot be taken for the function's own.
fn steep<B: Backend>(x: Tensor<B, 1>) -> Tensor<B, 1> {
    custom_vjp(x, |x| x.exp(), |_, y, grad| grad * y * 2.0)
}

#[test]
fn the_straight_through_estimator_trains_and_infers() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([0.7, 1.1]);
        let y = rounded(x.clone() * 2.0).square();
        assert_close(y.clone(), &[1.0, 4.0]);
        assert_grad(&x, &y.sum().backward(), &[4.0, 8.0]);
        assert_close(no_grad(|| rounded(x.clone())), &[1.0, 1.0]);
        assert_close(rounded(x.inner()), &[1.0, 1.0]);
    });
}

#[test]
fn a_rule_serves_for_higher_orders_and_forward() {
    in_every_mode(|| {
        let (x, one) = (leaf::<A, 1>([0.0]), || constant::<A, 1>([1.0]));
        let second = grad(&grad(&steep(x.clone()), &x).unwrap(), &x).unwrap();
        assert_close(grad(&second, &x).unwrap(), &[8.0]);
        assert_close(hvp(steep, x.clone(), one()).unwrap(), &[4.0]);
        assert_close(jvp(steep, constant([0.0]), one()).unwrap().1, &[2.0]);
        assert_grad(&x, &jvp(steep, x.clone(), one()).unwrap().1.backward(), &[4.0]);
    });
}

#[test]
fn several_inputs_and_results_may_be_untracked_or_unused() {
    type Pair = (Vector, Tensor<A, 2>);
    let both = |pair: Pair| {
        let rule = |(a, b): Pair, _, (first, second): Pair| {
            (first * b.reshape([2]) * 10.0, second * a.reshape([1, 2]) * 100.0)
        };
        custom_vjp(pair, |(a, b)| (a + 1.0, b + 1.0), rule)
    };
    let (a, b) = (leaf::<A, 1>([1.0, 2.0]), leaf::<A, 2>([[3.0, 4.0]]));
    let grads = both((a.clone(), b.clone())).1.sum().backward();
    assert_grad(&a, &grads, &[0.0, 0.0]);
    assert_grad(&b, &grads, &[100.0, 200.0]);
    assert_close(jacobian(|a| both((a, constant([[3.0, 4.0]]))).0, a).unwrap(), &[30.0, 0.0, 0.0, 40.0]);
}

#[test]
fn a_budget_drops_what_the_rule_reads() {
    const LAYER: usize = 4 * 50_000;
    let x = varied::<A, 1>([50_000]).require_grad();
    let sine = |x: Vector| custom_vjp(x, |x| x.sin(), |x, _, grad| grad * x.cos());
    let gradient =
        |f: &dyn Fn(Vector) -> Vector| x.grad(&(0..32).fold(x.clone(), |x, _| f(x) * 1.1).sum().backward()).unwrap();
    let ((got, _), usage) = measure(|| with_budget(16 * LAYER, || gradient(&sine)));
    assert_close(got, &values(gradient(&|x| x.sin())));
    assert!((usage.peak as usize) < 19 * LAYER, "{} layers", usage.peak as usize / LAYER);
}

#[test]
fn a_captured_tracked_tensor_and_a_wrong_gradient_are_refused() {
    let (x, scale) = (leaf::<A, 1>([1.0, 2.0]), leaf::<A, 1>([2.0]));
    assert_says(
        panic_of(|| custom_vjp(x.clone(), |x| x * scale.clone(), |_, _, grad| grad)),
        &["custom_vjp", "as an input"],
    );
    let summed = custom_vjp(x.clone(), |x| x, |_, _, grad: Vector| grad.sum());
    assert_says(panic_of(|| summed.backward()), &["custom_vjp", "[1]", "[2]"]);
}

#[test]
fn a_compiled_step_follows_the_rule() {
    let (model, batch) = (Param::from_tensor(constant::<A, 1>([1.4])), constant::<Flex, 1>([2.0]));
    let mut step =
        compile(Param::from_tensor(constant::<T, 1>([0.0])), |twin, x| rounded(twin.val() * x).square(), &batch)
            .unwrap();
    let (loss, grads) = step.run(&model, &batch).unwrap();
    assert_close(loss, &[9.0]);
    assert_grad(&model.val(), &grads, &[12.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn other_decorators_follow_the_rule_or_refuse() {
    type Nested = Autodiff<A, backburn_testkit::strategy::Switched>;
    let inner = leaf::<A, 1>([0.0]);
    let x = Tensor::<Nested, 1>::from_inner(inner.clone()).require_grad();
    assert_grad(&inner, &x.grad(&steep(x.clone()).backward()).unwrap().backward(), &[4.0]);

    let program = backburn::trace(|x: Tensor<Trace<Flex>, 1>| rounded(x), constant::<Flex, 1>([1.0])).unwrap();
    assert_says(program.gradient(&["output"], &["input"]).unwrap_err(), &["custom"]);

    let dual = backburn::Forward::<Flex>::dual(constant::<Flex, 1>([1.0]), constant([1.0]));
    assert_says(panic_of(|| rounded(dual)), &["custom_vjp", "Use `jvp`"]);
}

#[test]
fn a_rule_that_is_not_linear_has_rows_and_no_forward_derivative() {
    let rules: [fn(Vector) -> Vector; 3] =
        [|g| g.clamp(-0.5, 0.5), |g| g.sign() * 0.5, |g| constant(g.into_data()) * 0.5];
    for rule in rules {
        let tall = |x: Vector| custom_vjp(x, |x| x, move |_, _, grad| rule(grad)).repeat_dim(0, 4);
        assert_close(jacobian(tall, constant([1.0])).unwrap(), &[0.5; 4]);
        assert_says(jvp(tall, constant([1.0]), constant([1.0])).unwrap_err(), &["custom_vjp", "linear"]);
    }
}

#[test]
fn a_rule_may_mix_the_types_that_autocast_gives() {
    let x = leaf::<A, 2>([[0.0]]);
    let y =
        backburn::autocast(burn::tensor::FloatDType::F16, || steep(x.clone().matmul(constant([[3.0]])).reshape([1])));
    assert_grad(&x, &y.backward(), &[6.0]);
}
