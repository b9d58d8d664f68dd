//! A backward that cannot be right is refused with its cause and remedy, and changes nothing.

use crate::support::{
    Counted, OnFlex as A, assert_close, assert_grad, constant, in_every_mode, kernels, leaf, panic_of,
};
use backburn::prelude::*;
use backburn::{Differentiable, Error};
use burn::tensor::Tensor;

#[track_caller]
fn refusal<B: Differentiable, const D: usize>(root: &Tensor<B, D>) -> Error {
    root.try_backward().expect_err("the backward was not refused")
}

#[test]
fn try_backward_returns_the_gradients() {
    let x = leaf::<A, 1>([3.0]);
    assert_grad(&x, &x.clone().square().try_backward().unwrap(), &[6.0]);
}

#[test]
fn an_untracked_root_is_refused_with_the_remedy() {
    let fresh = constant::<A, 1>([3.0]);
    for root in [fresh.clone(), fresh.exp(), leaf::<A, 1>([3.0]).exp().detach()] {
        let error = refusal(&root);
        assert!(matches!(error, Error::Untracked));
        assert!(error.to_string().contains("require_grad"), "{error}");
    }
}

#[test]
fn a_second_backward_is_refused_with_the_op_and_the_remedy() {
    in_every_mode(|| {
        let x = leaf::<A, 2>([[3.0]]);
        let loss = x.clone().matmul(x.clone()).sum();
        assert_grad(&x, &loss.backward(), &[6.0]);

        let error = refusal(&loss);
        assert!(matches!(&error, Error::Consumed { op, .. } if op.to_string() == "matmul"), "{error}");
        for part in ["matmul", "already consumed", "detach"] {
            assert!(error.to_string().contains(part), "{error}");
        }
    });
}

#[test]
fn backward_panics_with_the_text_of_the_error() {
    let x = leaf::<A, 1>([3.0]);
    let consumed = x.clone() * x;
    consumed.backward();

    for root in [consumed, constant([3.0])] {
        let message = panic_of(|| root.backward());
        assert!(message.contains(&refusal(&root).to_string()), "{message}");
    }
}

#[test]
fn a_second_head_on_a_consumed_trunk_is_refused_whether_or_not_the_trunk_is_held() {
    in_every_mode(|| {
        for held in [false, true] {
            let x = leaf::<A, 1>([3.0]);
            let trunk = x.clone() * x.clone();
            let (first, second) = (trunk.clone() * 2.0, trunk.clone() * 5.0 + x.clone());
            let _trunk = held.then_some(trunk);

            assert_grad(&x, &first.backward(), &[12.0]);
            assert!(matches!(refusal(&second), Error::Consumed { .. }));
        }
    });
}

#[test]
fn a_head_built_after_its_trunk_was_consumed_is_refused() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let trunk = x.clone() * x.clone();
        assert_grad(&x, &(trunk.clone() * 2.0).backward(), &[12.0]);
        assert!(matches!(refusal(&(trunk * 5.0 + x)), Error::Consumed { .. }));
    });
}

#[test]
fn a_refusal_leaves_the_other_branches_usable() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        // One branch is older than the consumed one and one is newer, so no order of visits spares both by luck.
        let older = x.clone() * x.clone();
        let consumed = x.clone() * x.clone();
        let newer = x.clone() * x.clone() * x.clone();
        consumed.backward();

        refusal(&(older.clone() + consumed + newer.clone()));
        assert_grad(&x, &older.backward(), &[6.0]);
        assert_grad(&x, &newer.backward(), &[27.0]);
    });
}

#[test]
fn a_refusal_runs_no_kernel() {
    let x = leaf::<Counted, 1>([3.0]);
    let trunk = x.clone() * x;
    trunk.backward();

    let head = trunk.sin();
    assert_eq!(kernels(|| refusal(&head)).1, [""; 0]);
}

#[test]
fn detaching_recurrent_state_lets_the_next_step_run() {
    in_every_mode(|| {
        let w = leaf::<A, 1>([3.0]);
        let state = w.clone() * w.clone();
        state.backward();

        refusal(&(state.clone() * w.clone()));
        assert_grad(&w, &(state.detach() * w.clone()).backward(), &[9.0]);
    });
}

#[test]
fn a_graph_that_saved_nothing_can_run_again() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0, 4.0]);
        let loss = (x.clone() * 2.0 + x.clone()).sum();
        assert_grad(&x, &loss.backward(), &[3.0, 3.0]);
        assert_grad(&x, &loss.backward(), &[3.0, 3.0]);
    });
}

#[test]
fn the_root_keeps_its_value_through_backward() {
    in_every_mode(|| {
        // `exp` saves its output, which is the root itself.
        let root = leaf::<A, 1>([0.0, 1.0]).exp();
        root.backward();
        assert_close(root, &[1.0, std::f64::consts::E]);
    });
}

#[test]
fn generic_code_passes_the_error_up() {
    type Failure = Box<dyn std::error::Error + Send + Sync>;
    fn slope<B: Differentiable>(x: Tensor<B, 1>) -> Result<Tensor<B::InnerBackend, 1>, Failure> {
        let grads = x.clone().square().try_backward()?;
        Ok(x.grad(&grads).ok_or("no gradient")?)
    }

    assert_close(slope(leaf::<A, 1>([3.0])).unwrap(), &[6.0]);
    assert!(matches!(slope(constant::<A, 1>([3.0])).unwrap_err().downcast_ref(), Some(Error::Untracked)));
}
