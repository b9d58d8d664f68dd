//! A graph belongs to its tensors, and to no thread.

use crate::support::{OnFlex as A, assert_grad, filled, leaf};
use backburn::Error;
use backburn::prelude::*;
use backburn_testkit::strategy::Mode;
use burn::tensor::Tensor;
use std::sync::Barrier;
use std::thread;

/// Starts the threads together, each in `mode` and with its index, and returns their results.
fn side_by_side<T: Send>(threads: usize, mode: Mode, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let barrier = Barrier::new(threads);
    let start = |index| {
        barrier.wait();
        mode.run(|| work(index))
    };
    thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|index| scope.spawn(move || start(index))).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).collect()
    })
}

#[test]
fn threads_that_share_a_leaf_get_their_own_gradients() {
    for mode in Mode::ALL {
        let w = leaf::<A, 1>([3.0]);
        side_by_side(2, mode, |index| {
            let scale = (index + 1) as f64;
            (0..3000).for_each(|_| assert_grad(&w, &(w.clone() * w.clone() * scale).backward(), &[6.0 * scale]));
        });
    }
}

#[test]
fn a_backward_on_one_thread_frees_nothing_that_another_is_recording() {
    side_by_side(8, Mode::Keep, |index| {
        for _ in 0..1000 {
            let x = leaf::<A, 1>([1.0, 2.0]);
            assert_grad(&x, &(x.clone() * x.clone()).backward(), &[2.0, 4.0]);
            if index % 2 == 0 {
                let tripled = x.clone() * 3.0;
                assert_grad(&x, &Tensor::cat(vec![tripled.clone(), tripled], 0).sum().backward(), &[6.0, 6.0]);
            }
        }
    });
}

#[test]
fn threads_train_independent_models() {
    side_by_side(4, Mode::Keep, |_| {
        let x = leaf::<A, 1>([1.0]);
        assert_grad(&x, &(0..10_000).fold(x.clone(), |h, _| h + 1.0).backward(), &[1.0]);
    });
}

#[test]
fn a_graph_recorded_on_two_threads_is_differentiated_on_a_third() {
    for mode in Mode::ALL {
        let x = filled::<A, 1>([256], 2.0).require_grad();
        let squared = |h: &Tensor<A, 1>| side_by_side(1, mode, |_| h.clone() * h.clone()).remove(0);
        let loss = squared(&squared(&x));
        assert_grad(&x, &thread::spawn(move || loss.backward()).join().unwrap(), &[32.0; 256]);
    }
}

#[test]
fn each_of_two_threads_racing_through_one_trunk_gets_its_gradient_or_a_refusal() {
    for mode in Mode::ALL {
        let mut finished = 0;
        for _ in 0..100 {
            let x = filled::<A, 1>([128], 1.0).require_grad();
            let trunk = mode.run(|| (0..20).fold(x.clone(), |h, _| h * x.clone()));
            let outcomes = side_by_side(2, mode, |index| (trunk.clone() * (index + 1) as f64).try_backward());
            for (outcome, scale) in outcomes.into_iter().zip([1.0, 2.0]) {
                match outcome {
                    Ok(grads) => {
                        assert_grad(&x, &grads, &[21.0 * scale; 128]);
                        finished += 1;
                    }
                    Err(error) => assert!(matches!(error, Error::Consumed { .. }), "{error}"),
                }
            }
        }
        assert!(finished > 0, "every backward was refused in mode {mode:?}");
    }
}
