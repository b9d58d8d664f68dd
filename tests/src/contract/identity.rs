//! Which tensors are leaves, and which of them share a gradient.

use crate::support::{OnFlex as A, assert_grad, constant, leaf, panic_of};

#[test]
fn only_a_leaf_requires_grad() {
    let x = leaf::<A, 1>([2.0]);
    assert!(x.is_require_grad());
    assert!(!x.exp().is_require_grad());
    assert!(!constant::<A, 1>([2.0]).is_require_grad());
}

#[test]
fn a_detached_leaf_is_a_new_leaf() {
    let x = leaf::<A, 1>([2.0]);
    let detached = x.clone().detach();
    assert!(detached.is_require_grad());

    let grads = (x.clone() * 3.0 + detached.clone() * 5.0).backward();
    assert_grad(&x, &grads, &[3.0]);
    assert_grad(&detached, &grads, &[5.0]);
}

#[test]
fn a_detached_result_is_a_constant() {
    let x = leaf::<A, 1>([2.0]);
    let detached = (x.clone() * 3.0).detach();
    assert!(!detached.is_require_grad());

    let grads = (detached.clone() * x.clone()).backward();
    assert_grad(&x, &grads, &[6.0]);
    assert!(detached.grad(&grads).is_none());
}

#[test]
fn turning_require_grad_off_stops_the_gradient() {
    let x = leaf::<A, 1>([2.0]);
    let (stopped_leaf, stopped_result) = (x.clone().set_require_grad(false), (x.clone() * 3.0).set_require_grad(false));
    assert_grad(&x, &(stopped_leaf * stopped_result * x.clone()).backward(), &[12.0]);
}

#[test]
fn require_grad_keeps_the_identity() {
    let x = constant::<A, 1>([2.0]);
    let tracked = x.clone().require_grad();
    assert_grad(&x, &(tracked * 3.0).backward(), &[3.0]);
}

#[test]
fn require_grad_on_a_leaf_changes_nothing() {
    let x = leaf::<A, 1>([2.0]);
    assert_grad(&x, &(x.clone().require_grad() * x.clone()).backward(), &[4.0]);
}

#[test]
fn leaves_made_from_one_tensor_share_a_summed_gradient() {
    let x = constant::<A, 1>([2.0]);
    let (first, second) = (x.clone().require_grad(), x.clone().require_grad());
    assert_grad(&x, &(first * 3.0 + second * 5.0).backward(), &[8.0]);
}

#[test]
fn require_grad_on_a_tracked_result_panics_with_the_remedy() {
    let message = panic_of(|| leaf::<A, 1>([2.0]).exp().require_grad());
    assert!(message.contains("detach"), "{message}");
}

#[test]
fn a_leaf_survives_any_number_of_backward_passes() {
    let x = leaf::<A, 1>([2.0]);
    for scale in [1.0, 2.0, 3.0] {
        assert_grad(&x, &(x.clone() * x.clone() * scale).backward(), &[4.0 * scale]);
    }
}

#[test]
fn backward_seeds_ones_for_any_shape() {
    let x = leaf::<A, 2>([[1.0, 2.0], [3.0, 4.0]]);
    assert_grad(&x, &x.clone().square().backward(), &[2.0, 4.0, 6.0, 8.0]);
}

#[test]
fn the_gradient_of_a_leaf_with_respect_to_itself_is_ones() {
    let x = leaf::<A, 1>([2.0, 5.0]);
    assert_grad(&x, &x.backward(), &[1.0, 1.0]);
}

#[test]
fn a_gradient_can_be_replaced_and_removed() {
    let x = leaf::<A, 1>([2.0]);
    let mut grads = (x.clone() * 3.0).backward();
    x.grad_replace(&mut grads, constant([7.0]));
    assert_grad(&x, &grads, &[7.0]);

    assert!(x.grad_remove(&mut grads).is_some());
    assert!(x.grad(&grads).is_none());
}
