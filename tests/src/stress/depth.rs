//! Nothing recurses over a graph: neither backward, nor recomputation, nor dropping.

use crate::support::{OnFlex as A, assert_grad, filled, leaf};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Mode;
use burn::tensor::Tensor;
use std::thread;

/// A recursion would overflow this stack, and abort the test binary, within a few thousand ops.
fn on_a_small_stack(mode: Mode, test: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(256 << 10).spawn(move || mode.run(test)).unwrap().join().unwrap();
}

/// A chain of slope 1, in which every other op saves its input.
fn chain(x: &Tensor<A, 1>, ops: usize) -> Tensor<A, 1> {
    (0..ops / 2).fold(x.clone(), |h, _| (h + 1.0).abs())
}

#[test]
fn a_million_ops_are_differentiated_on_a_small_stack() {
    on_a_small_stack(Mode::Keep, || {
        let x = leaf::<A, 1>([1.0]);
        assert_grad(&x, &(0..1_000_000).fold(x.clone(), |h, _| h + 1.0).backward(), &[1.0]);
    });
}

#[test]
fn a_million_ops_are_dropped_on_a_small_stack_with_all_their_memory() {
    on_a_small_stack(Mode::Keep, || {
        let w = leaf::<A, 1>([1.0]);
        let products = |ops| drop((0..ops).fold(w.clone(), |h, _| h * 1.0));
        products(1);
        assert_eq!(measure(|| products(1_000_000)).1.live, 0);
    });
}

#[test]
fn a_long_chain_is_recomputed_on_a_small_stack() {
    on_a_small_stack(Mode::RecomputeAll, || {
        let x = leaf::<A, 1>([1.0]);
        assert_grad(&x, &chain(&x, 100_000).backward(), &[1.0]);
    });
}

#[test]
fn a_long_chain_of_recipes_is_dropped_on_a_small_stack_with_all_its_memory() {
    on_a_small_stack(Mode::RecomputeAll, || {
        let x = leaf::<A, 1>([1.0]);
        chain(&x, 2);
        assert_eq!(measure(|| drop(chain(&x, 100_000))).1.live, 0);
    });
}

#[test]
fn a_deep_branch_that_stays_alive_does_not_disturb_another() {
    for mode in Mode::ALL {
        on_a_small_stack(mode, || {
            // Large enough for the balanced strategy to recompute.
            let x = filled::<A, 1>([128], 1.0).require_grad();
            let (first, second) = (chain(&x, 10_000), chain(&x, 10_000));
            assert_grad(&x, &first.backward(), &[1.0; 128]);
            assert_grad(&x, &second.backward(), &[1.0; 128]);
        });
    }
}

#[test]
fn one_result_feeds_very_many_ops() {
    on_a_small_stack(Mode::Keep, || {
        let x = leaf::<A, 1>([1.0]);
        let trunk = x.clone() * 2.0;
        let branches: Vec<_> = (0..50_000).map(|_| trunk.clone() + 1.0).collect();
        assert_grad(&x, &branches.into_iter().reduce(Tensor::add).unwrap().backward(), &[100_000.0]);
    });
}
