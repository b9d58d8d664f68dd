//! A panic poisons nothing: the tensors that outlive it go on working.

use crate::support::{OnFlex as A, assert_grad, assert_says, filled, in_every_mode, ints, leaf, panic_of};
use std::thread;

#[test]
fn a_graph_survives_a_misshapen_op_on_another_thread() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([2.0; 4]);
        let trunk = x.clone() * x.clone();
        let misshapen = || trunk.clone().sin() + filled([3], 1.0);
        assert!(thread::scope(|scope| scope.spawn(misshapen).join()).is_err());
        assert_grad(&x, &(trunk * 5.0).backward(), &[20.0; 4]);
    });
}

#[test]
fn a_graph_survives_a_panic_in_an_inner_kernel() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([2.0; 4]);
        let trunk = x.clone() * x.clone();
        assert_says(panic_of(|| trunk.clone().select(0, ints([9]))), &["index 9 out of bounds"]);
        assert_grad(&x, &trunk.backward(), &[4.0; 4]);
    });
}

#[test]
fn a_leaf_survives_a_backward_that_panics() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([2.0]);
        let loss = x.clone() * x.clone();
        loss.backward();
        assert_says(panic_of(|| loss.backward()), &["already consumed"]);
        assert_grad(&x, &(x.clone() * x.clone()).backward(), &[4.0]);
    });
}
