//! The backward pass of a graph that has run.

use super::*;
use crate::support::{OnFlex, assert_close, assert_grad, assert_says, constant, in_every_mode, leaf};
use backburn::prelude::*;
use backburn::{Error, capture_backward};

#[test]
fn its_feeds_are_the_seed_and_the_saved_values() {
    in_every_mode(|| {
        let (x, w) = (leaf::<OnFlex, 1>([0.0, 1.0]), leaf::<OnFlex, 1>([2.0, 3.0]));
        let h = x.clone().exp();
        let y = h.clone() * w.clone();
        let (program, feeds) = capture_backward(&y, &(x.clone(), w, h)).unwrap();
        assert_eq!(program.feeds(), ["seed.0", "saved.0.mul", "saved.1.mul"]);

        let e = 1f64.exp();
        let outputs = program.eval_all(feeds.with("seed.0", constant::<Flex, 1>([1.0, 10.0]))).unwrap();
        for (name, want) in [("grad.0", [2.0, 30.0 * e]), ("grad.1", [1.0, 10.0 * e]), ("grad.2", [2.0, 30.0])] {
            assert_close(outputs.float::<1>(name).unwrap(), &want);
        }
        assert_grad(&x, &y.backward(), &[2.0, 3.0 * e]);
    });
}

#[test]
fn what_a_program_cannot_do_is_refused() {
    let x = leaf::<OnFlex, 1>([1.0]);
    let error = |y: &Vector<OnFlex>, x: &Vector<OnFlex>| capture_backward(y, x).unwrap_err();
    assert_eq!(error(&constant([1.0]), &x), Error::Untracked);
    assert_says(error(&x.clone().exp(), &constant([1.0])), &["not tracked"]);
    assert_says(error(&x.clone().exp().hook(|grad| grad * 2.0).sin(), &x), &["a hook replaces", "`exp`"]);
    let consumed = x.clone().exp();
    consumed.backward();
    assert_says(error(&consumed, &x), &["already consumed"]);
}
