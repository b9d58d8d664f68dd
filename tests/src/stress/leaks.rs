//! A graph goes with its last tensor, and an untracked op has no graph at all.

use crate::support::{OnFlex as A, under_every_strategy, varied};
use backburn::{Autodiff, BalancedCheckpointing};
use backburn_testkit::alloc::{Usage, measure};
use burn::tensor::backend::Backend;
use burn::tensor::{activation, module};
use burn_flex::Flex;

/// The first pass may set up the backend. Each later one must give back all that it took.
#[track_caller]
fn assert_level<T>(pass: impl Fn() -> T) {
    pass();
    for _ in 0..300 {
        assert_eq!(measure(|| drop(pass())).1.live, 0);
    }
}

#[test]
fn statistics_of_a_parameter_leak_nothing() {
    under_every_strategy(|| {
        let w = varied::<A, 1>([1000]).require_grad();
        assert_level(|| w.clone().abs().max());
    });
}

/// `tanh` and `exp` save their own outputs, which would be a cycle if they were saved as handles.
#[test]
fn forward_passes_without_a_backward_leak_nothing() {
    under_every_strategy(|| {
        let w = varied::<A, 1>([256]).require_grad();
        assert_level(|| (varied([256]) * w.clone()).tanh().exp().sum());
    });
}

#[test]
fn training_steps_leak_nothing() {
    under_every_strategy(|| {
        let w = varied::<A, 1>([256]).require_grad();
        assert_level(|| (w.clone().sin() * w.clone()).exp().sum().backward());
    });
}

#[test]
fn a_branch_that_backward_does_not_reach_is_freed_with_its_tensor() {
    under_every_strategy(|| {
        let w = varied::<A, 1>([256]).require_grad();
        assert_level(|| {
            let trunk = w.clone().sin();
            (trunk.clone().exp(), trunk.square().backward())
        });
    });
}

/// `cat` is left out: its operands come in a vector, which any decorator must rebuild for the inner backend.
fn untracked_usage<B: Backend>() -> Usage {
    let (x, w) = (varied::<B, 2>([16, 16]), varied::<B, 2>([16, 16]));
    let forward = || {
        let h = activation::gelu(module::linear(x.clone(), w.clone(), None) * 0.5 + x.clone());
        let h = (h.clone().transpose() - h.clamp(-0.5, 0.5)).repeat_dim(0, 2).narrow(0, 4, 16);
        activation::softmax(h.matmul(w.clone()), 1).permute([1, 0]).reshape([8, 32]).sum_dim(1).exp().mean()
    };
    forward();
    measure(forward).1
}

#[test]
fn untracked_ops_hold_no_more_bytes_than_the_inner_backend_does() {
    let plain = untracked_usage::<Flex>();
    for usage in [untracked_usage::<Autodiff<Flex>>(), untracked_usage::<Autodiff<Flex, BalancedCheckpointing>>()] {
        // The result is one float, and our smallest buffer holds four.
        assert!(usage.live <= plain.live + 12 && usage.peak <= plain.peak, "{usage:?} beside {plain:?}");
        // The arguments of a slice or a permutation are written anew for the inner call.
        assert!(usage.allocations <= plain.allocations + 3, "{usage:?} beside {plain:?}");
    }
}
