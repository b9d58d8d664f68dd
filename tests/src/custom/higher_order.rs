//! Custom ops in forward mode and at higher order.

use super::ops::{Exp, ProductAndSum, cube};
use super::{Vector, call};
use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, in_every_mode, leaf, panic_of, under_every_strategy,
};
use backburn::custom::Custom;
use backburn::{Error, Forward, grad, hessian, hvp, jacobian, jvp};
use backburn_testkit::alloc::measure;
use burn_flex::Flex;
use std::f64::consts::E;

#[test]
fn an_op_that_saves_its_result_is_differentiated_to_any_order_twice_over() {
    in_every_mode(|| {
        let x = leaf([1.0]);
        let y = call(&Custom::to_any_order(Exp), x.clone());
        for _ in 0..2 {
            (0..4).fold(y.clone(), |y, _| {
                let slope = grad(&y, &x).unwrap();
                assert_close(slope.clone(), &[E]);
                slope
            });
        }
    });
}

#[test]
fn an_op_that_saves_its_result_leaks_nothing() {
    under_every_strategy(|| {
        let (op, x) = (Custom::to_any_order(Exp), leaf([1.0]));
        let step = || assert_close(grad(&grad(&call(&op, x.clone()), &x).unwrap(), &x).unwrap(), &[E]);
        step();
        assert_eq!(measure(|| (0..100).for_each(|_| step())).1.live, 0);
    });
}

/// `ab (a + b)`, from both results of the op.
fn through_both_results(op: &Custom<Flex>, x: [Vector; 2]) -> Vector {
    let mut results = op.apply(x);
    results.take::<1>(0) * results.take::<2>(1).reshape([1])
}

#[test]
fn several_inputs_and_results_have_their_hessian_backward_and_forward() {
    in_every_mode(|| {
        let op = Custom::to_any_order(ProductAndSum);
        let (f, x) = (|x| through_both_results(&op, x), [constant([2.0]), constant([5.0])]);
        assert_close(hessian(f, x.clone()).unwrap(), &[10.0, 14.0, 14.0, 4.0]);
        let slope = |x| jvp(f, x, [constant([1.0]), constant([10.0])]).unwrap().1;
        assert_close(jacobian(slope, x).unwrap(), &[150.0, 54.0]);
    });
}

#[test]
fn an_op_without_a_second_order_rule_is_an_error_on_the_path_and_none_beside_it() {
    let (x, w) = (leaf::<A, 1>([2.0]), leaf([3.0]));
    let y = call(&cube(), w.clone()) * x.clone().square();
    let error = grad(&y, &w).unwrap_err();
    assert!(matches!(error, Error::MissingRule { forward: false, .. }));
    assert_says(error, &["`cube`", "second-order", "to_any_order"]);
    assert!(matches!(hvp(|x| call(&cube(), x), constant([2.0]), constant([1.0])), Err(Error::MissingRule { .. })));
    assert_grad(&w, &grad(&y, &x).unwrap().backward(), &[108.0]);
}

#[test]
fn a_jacobian_of_constants_needs_no_second_order_rule() {
    assert_close(jacobian(|x| call(&cube(), x), constant([1.0, 2.0])).unwrap(), &[3.0, 0.0, 0.0, 12.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_forward_rule_serves_jvp_and_the_forward_backend() {
    let op = Custom::new(ProductAndSum);
    in_every_mode(|| {
        let (x, v) = ([constant([2.0]), constant([5.0])], [constant([1.0]), constant([10.0])]);
        assert_close(jvp(|x| through_both_results(&op, x), x, v).unwrap().1, &[45.0 + 240.0]);
    });

    let (a, b) = (Forward::dual(constant::<_, 1>([2.0]), constant([10.0])), Forward::constant(constant::<_, 1>([5.0])));
    let mut results = op.apply_dual((a, b));
    assert_close(Forward::split(results.take::<1>(0)).1, &[50.0]);
    assert_close(Forward::split(results.take::<2>(1)).1, &[10.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn an_op_without_a_forward_rule_is_refused_unless_its_inputs_stand_still() {
    let error = jvp(|x| call(&cube(), x), constant([2.0]), constant([1.0])).unwrap_err();
    assert!(matches!(error, Error::MissingRule { forward: true, .. }));
    assert_says(error, &["`cube`", "CustomOp::jvp"]);

    let (op, x) = (cube::<Flex>(), constant::<Flex, 1>([2.0]));
    assert_says(panic_of(|| op.apply_dual(Forward::dual(x.clone(), x.clone()))), &["`cube`", "CustomOp::jvp"]);
    assert_close(op.apply_dual(Forward::constant(x)).take::<1>(0), &[8.0]);
}

#[test]
fn a_forward_rule_that_cannot_be_recorded_is_an_error_where_a_term_would_be_lost() {
    let x = leaf([1.0]);
    let slope = |op| jvp(|x| call(&op, x), x.clone(), constant([2.0])).map(|(_, slope)| slope);
    assert_says(slope(Custom::new(Exp)).unwrap_err(), &["`my_exp`", "to_any_order"]);
    assert_grad(&x, &slope(Custom::to_any_order(Exp)).unwrap().backward(), &[2.0 * E]);
}
