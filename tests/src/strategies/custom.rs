//! A strategy written outside backburn.

use crate::support::{Counted, count, kernels, values, varied};
use backburn::Autodiff;
use backburn::checkpoint::strategy::{Candidate, CheckpointStrategy, Cost};
use backburn_testkit::counting::Counting;
use burn::tensor::backend::AutodiffBackend;
use burn_flex::Flex;
use std::cell::RefCell;

thread_local! {
    /// The name and output size of each op that [`LargeProducts`] was asked about.
    static ASKED: RefCell<Vec<(String, usize)>> = const { RefCell::new(Vec::new()) };
}

/// Recomputes the costly ops and keeps the cheap ones, which no built-in strategy does.
#[derive(Clone, Copy, Debug, Default)]
struct LargeProducts;

impl CheckpointStrategy for LargeProducts {
    fn recomputes(op: &Candidate) -> bool {
        ASKED.with_borrow_mut(|asked| asked.push((op.kind().to_string(), op.output_bytes())));
        matches!(op.cost(), Cost::Heavy)
    }

    fn min_bytes() -> usize {
        1024
    }
}

type Custom = Autodiff<Counting<Flex>, LargeProducts>;

/// The gradient of `x` in `sin(sin(x * w))`, and the inner calls of the backward.
fn step<A: AutodiffBackend>(side: usize) -> (Vec<f64>, Vec<&'static str>) {
    let x = varied::<A, 2>([side, side]).require_grad();
    let untracked = varied([side, side]).tanh();
    let loss = x.clone().matmul(untracked).sin().sin().sum();
    let (grads, names) = kernels(|| loss.backward());
    (values(x.grad(&grads).unwrap()), names)
}

#[test]
fn a_strategy_decides_what_is_recomputed_and_not_the_gradient() {
    let (grad, names) = step::<Custom>(16);
    assert_eq!((count(&names, "float_matmul"), count(&names, "float_sin")), (2, 0), "{names:?}");
    assert_eq!(grad, step::<Counted>(16).0);
}

#[test]
fn a_strategy_is_asked_once_about_each_tracked_op_that_reaches_its_minimum_size() {
    step::<Custom>(16);
    assert_eq!(ASKED.take(), ["matmul", "sin", "sin"].map(|op| (op.to_string(), 1024)));
}

#[test]
fn a_result_below_the_minimum_size_is_kept() {
    let (_, names) = step::<Custom>(15);
    assert_eq!(count(&names, "float_matmul"), 1, "{names:?}");
    assert_eq!(ASKED.take(), []);
}
