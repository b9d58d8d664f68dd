//! What is recorded: `no_grad`, `stop_gradient`, borrowed histories, and the op that a tensor tells.

use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, filled, in_every_mode, leaf, panic_of, values,
};
use backburn::prelude::*;
use backburn::{Autodiff, Error, OpKind, no_grad};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Switched;
use burn::nn::{DropoutConfig, LinearConfig};
use burn::tensor::{Tensor, activation};
use std::thread;

#[test]
fn results_of_no_grad_are_constants() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let square = no_grad(|| activation::relu(x.clone().square()).reshape([1]));
        assert_eq!(square.try_backward().unwrap_err(), Error::Untracked);
        assert_grad(&x, &(square * x.clone()).backward(), &[9.0]);
    });
}

#[test]
fn no_grad_keeps_no_value() {
    let x = filled::<A, 1>([4096], 0.5).require_grad();
    let (_y, usage) = measure(|| no_grad(|| (0..50).fold(x.clone(), |y, _| y.sin())));
    assert!(usage.peak < 3 * 4 * 4096, "{usage:?}");
}

#[test]
fn no_grad_stays_in_training_mode() {
    let dropped = no_grad(|| DropoutConfig::new(0.5).init().forward(filled::<A, 1>([256], 1.0)));
    let entries = values(dropped);
    assert!(entries.contains(&0.0) && entries.contains(&2.0));
}

#[test]
fn a_parameter_that_is_initialised_inside_no_grad_still_trains() {
    let (model, x) = (LinearConfig::new(1, 1).init::<A>(&Default::default()), constant::<A, 2>([[5.0]]));
    no_grad(|| model.forward(x.clone()));
    assert_grad(&model.weight.val(), &model.forward(x).backward(), &[5.0]);
}

#[test]
fn no_grad_nests_and_ends_with_its_closure_even_by_a_panic() {
    let x = leaf::<A, 1>([3.0]);
    let records = || x.clone().exp().op().is_some();
    assert!(!no_grad(|| no_grad(records) || records()));
    panic_of(|| no_grad(|| panic!("inside")));
    assert!(records());
}

#[test]
fn no_grad_leaves_other_threads_recording() {
    let x = leaf::<A, 1>([3.0]);
    let y = no_grad(|| thread::scope(|scope| scope.spawn(|| x.clone().square()).join().unwrap()));
    assert_grad(&x, &y.backward(), &[6.0]);
}

#[test]
fn a_graph_from_outside_is_differentiated_inside_no_grad() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let y = x.clone().square().square();
        assert_grad(&x, &no_grad(|| y.backward()), &[108.0]);
    });
}

#[test]
fn stop_gradient_makes_a_constant_even_of_a_leaf() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let (of_leaf, of_result) = (x.clone().stop_gradient(), x.clone().square().stop_gradient());
        assert!(!of_leaf.is_require_grad());
        let grads = (x.clone() * of_leaf.clone() * of_result).backward();
        assert_grad(&x, &grads, &[27.0]);
        assert!(of_leaf.grad(&grads).is_none());
    });
}

#[test]
#[cfg(not(burn_0_22))]
fn stop_gradient_and_no_grad_reach_every_level_of_nested_decorators() {
    let x = Tensor::<Autodiff<A, Switched>, 1>::from_inner(leaf([3.0])).require_grad();
    for constant in [x.clone().stop_gradient(), no_grad(|| x.square())] {
        assert_eq!(constant.inner().try_backward().unwrap_err(), Error::Untracked);
    }
}

#[test]
fn a_borrowed_history_gives_the_exact_value_and_the_carriers_derivatives() {
    in_every_mode(|| {
        let (x, code) = (leaf::<A, 1>([1e4, 3.0]), leaf::<A, 1>([1e-3, 2.0]));
        let y = code.clone().with_history_of(x.clone().square());
        assert_eq!(values(y.clone()), values(code.clone()));

        let slope = backburn::grad(&y.square(), &x).unwrap();
        assert_close(slope.clone(), &[40.0, 24.0]);
        let grads = slope.narrow(0, 1, 1).backward();
        assert_grad(&x, &grads, &[0.0, 4.0 * 2.0 + 8.0 * 9.0]);
        assert!(code.grad(&grads).is_none());
    });
}

#[test]
#[cfg(not(burn_0_22))]
fn a_history_is_borrowed_at_every_level_of_nesting() {
    let inner = leaf::<A, 1>([3.0]);
    let x = Tensor::<backburn::Autodiff<A, Switched>, 1>::from_inner(inner.clone()).require_grad();
    let y = (x.clone() - 1.0).with_history_of(x.clone().square());
    let slope = x.grad(&y.square().backward()).unwrap();
    assert_close(slope.clone(), &[2.0 * 2.0 * 6.0]);
    assert_grad(&inner, &slope.backward(), &[4.0 * 2.0 + 8.0 * 9.0]);
}

#[test]
fn a_history_of_another_shape_is_refused() {
    let message = panic_of(|| constant::<A, 1>([1.0]).with_history_of(leaf([1.0, 2.0])));
    assert_says(message, &["with_history_of", "[1]", "[2]"]);
}

#[test]
fn a_tensor_tells_the_op_that_made_it() {
    let x = leaf::<A, 1>([3.0]);
    let y = x.clone().exp().tanh();
    assert_eq!([y.op(), x.op(), constant::<A, 1>([1.0]).exp().op()], [Some(OpKind::Tanh), None, None]);
    assert_says(format!("{x:?}"), &["leaf #"]);
    let shown = format!("{y:?}");
    assert!(shown.contains("tanh #") && !shown.contains("exp #"), "{shown}");
}
