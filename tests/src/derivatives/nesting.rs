//! Derivatives of functions that take derivatives themselves.

use super::{Vector, number};
use crate::support::{OnFlex as A, assert_close, assert_grad, constant, in_every_mode, leaf, power};
use backburn::{Autodiff, Forward, grad, hessian, hvp, jacobian, jvp, no_grad, vjp};
use backburn_testkit::strategy::Switched;
use burn::tensor::Tensor;
use burn_flex::Flex;

/// A way to differentiate a function of one number.
type Derivative = fn(&dyn Fn(Vector) -> Vector, Vector) -> Vector;

const FIRST: [(&str, Derivative); 3] = [
    ("jvp", |f, x| jvp(f, x, number(1.0)).unwrap().1),
    ("vjp", |f, x| vjp(f, x, number(1.0)).unwrap().1),
    ("jacobian", |f, x| jacobian(f, x).unwrap().sum()),
];

const SECOND: [(&str, Derivative); 2] =
    [("hvp", |f, x| hvp(f, x, number(1.0)).unwrap()), ("hessian", |f, x| hessian(f, x).unwrap().sum())];

/// Runs `test` on each way of the first list around each of the second, in every mode.
fn for_each_pair(outers: &[(&str, Derivative)], inners: &[(&str, Derivative)], test: impl Fn(Derivative, Derivative)) {
    for (outer_name, outer) in outers {
        for (inner_name, inner) in inners {
            println!("{outer_name} of {inner_name}");
            in_every_mode(|| test(*outer, *inner));
        }
    }
}

#[test]
fn first_derivatives_nest_three_deep_in_any_order() {
    for_each_pair(&FIRST, &FIRST, |outer, middle| {
        for (_, inner) in FIRST {
            assert_close(outer(&|x| middle(&|x| inner(&|x| power(x, 5), x), x), number(2.0)), &[240.0]);
        }
    });
}

#[test]
fn second_derivatives_nest_with_first_ones_and_with_each_other() {
    let nested = |outer: Derivative, inner: Derivative| outer(&|x| inner(&|x| power(x, 5), x), number(3.0));
    for_each_pair(&FIRST, &SECOND, |outer, inner| assert_close(nested(outer, inner), &[540.0]));
    for_each_pair(&SECOND, &FIRST, |outer, inner| assert_close(nested(outer, inner), &[540.0]));
    for_each_pair(&SECOND, &SECOND, |outer, inner| assert_close(nested(outer, inner), &[360.0]));
}

/// `d/dx (x · d/dy (x + y))` is 1. Confusing the two perturbations gives 2.
#[test]
fn an_inner_derivative_ignores_the_perturbation_of_a_captured_argument() {
    for_each_pair(&FIRST, &FIRST, |outer, inner| {
        let at_a_constant = |x: Vector| x.clone() * inner(&|y| x.clone() + y, number(1.0));
        let at_the_same_tensor = |x: Vector| x.clone() * inner(&|y| x.clone() + y, x.clone());
        assert_close(outer(&at_a_constant, number(1.0)), &[1.0]);
        assert_close(outer(&at_the_same_tensor, number(1.0)), &[1.0]);
    });
}

/// `d/dy (x y²)` at `y = x` is `2x²`, whose slope at 3 is 12.
#[test]
fn an_outer_derivative_sees_both_the_captured_argument_and_the_point() {
    for_each_pair(&FIRST, &FIRST, |outer, inner| {
        let f = |x: Vector| inner(&|y| x.clone() * y.square(), x.clone());
        assert_close(outer(&f, number(3.0)), &[12.0]);
        assert_close(outer(&f, leaf([3.0])), &[12.0]);
        assert_close(no_grad(|| outer(&f, leaf([3.0]))), &[12.0]);
    });
}

#[test]
fn grad_nests_with_each_transform_either_way() {
    for (_, transform) in FIRST {
        let x = leaf::<A, 1>([2.0]);
        assert_close(transform(&|x| grad(&power(x.clone(), 4), &x).unwrap(), number(2.0)), &[48.0]);
        assert_close(grad(&transform(&|y| power(y, 3) * x.clone(), x.clone()), &x).unwrap(), &[36.0]);
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn the_forward_backend_nests_in_itself() {
    let inner = |value: f64, tangent: f64| Forward::<Flex>::dual(constant([value]), constant::<_, 1>([tangent]));
    let x = Forward::dual(inner(2.0, 10.0), inner(3.0, 0.0));
    let (slope, curvature) = Forward::split(Forward::split(power(x, 4)).1);
    assert_close(slope, &[32.0 * 3.0]);
    assert_close(curvature, &[48.0 * 30.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_backward_pass_on_the_forward_backend_gives_a_hessian_vector_product() {
    in_every_mode(|| {
        let dual = Forward::<Flex>::dual(constant([1.0, 2.0]), constant([1.0, 10.0]));
        let x = Tensor::<Autodiff<Forward<Flex>, Switched>, 1>::from_inner(dual).require_grad();
        let (slope, product) = Forward::split(x.grad(&x.clone().square().sum().square().backward()).unwrap());
        assert_close(slope, &[20.0, 40.0]);
        assert_close(product, &[28.0 + 160.0, 16.0 + 520.0]);
    });
}

#[test]
#[cfg(not(burn_0_22))]
fn a_tangent_of_tracked_tensors_can_be_differentiated_backward() {
    in_every_mode(|| {
        let (x, v) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([10.0]));
        let grads = Forward::split(power(Forward::dual(x.clone(), v.clone()), 4)).1.backward();
        assert_grad(&x, &grads, &[480.0]);
        assert_grad(&v, &grads, &[32.0]);
    });
}
