//! Finding the op that made a NaN or an infinity.

use crate::support::{OnFlex as A, assert_grad, assert_says, constant, in_every_mode, leaf, mask, values};
use backburn::prelude::*;
use backburn::{Error, OpKind, Phase, watch_anomalies};
use backburn_testkit::located::logarithm;
use burn::tensor::{Tensor, activation};

/// The op that is blamed, when it ran, and whether it made a NaN.
#[track_caller]
fn culprit<const D: usize>(loss: &Tensor<A, D>) -> (OpKind, Phase, bool) {
    match loss.pass().detect_anomalies().run() {
        Err(Error::Anomaly { op, phase, nan, .. }) => (op, phase, nan),
        other => panic!("no anomaly: {:?}", other.err()),
    }
}

/// Runs `test` in every mode, with and without `watch_anomalies`.
fn watched_or_not(test: impl Fn()) {
    in_every_mode(&test);
    println!("watched");
    in_every_mode(|| watch_anomalies(&test));
}

#[test]
fn a_sound_graph_gives_its_gradients_and_is_consumed_unless_retained() {
    watched_or_not(|| {
        let x = leaf::<A, 1>([3.0]);
        let y = x.clone().square().square();
        assert_grad(&x, &y.pass().detect_anomalies().retain().run().unwrap(), &[108.0]);
        assert_grad(&x, &y.pass().detect_anomalies().run().unwrap(), &[108.0]);
        assert!(matches!(y.pass().detect_anomalies().run(), Err(Error::Consumed { .. })));
    });
}

#[test]
fn the_first_op_to_make_a_nan_is_named_and_not_those_that_pass_it_on() {
    watched_or_not(|| {
        let x = leaf::<A, 2>([[1.0, -1.0, 2.0]]);
        let loss = ((x * 2.0).log() + 1.0).sqrt().sin().sum();
        assert_eq!(culprit(&loss), (OpKind::Log, Phase::Forward, true));
        assert_says(loss.pass().detect_anomalies().run().unwrap_err(), &["forward", "`log`", "[[1, 3]]", "a NaN"]);
    });
}

#[test]
fn an_overflow_is_named_before_the_nan_that_follows_from_it() {
    watched_or_not(|| {
        let huge = leaf::<A, 1>([200.0]).exp();
        assert_eq!(culprit(&(huge.clone() - huge)), (OpKind::Exp, Phase::Forward, false));
    });
}

#[test]
fn an_infinite_slope_is_blamed_on_the_backward_step_of_its_op() {
    watched_or_not(|| {
        let loss = (leaf::<A, 1>([0.0, 4.0]) * 2.0).sqrt().sum();
        assert_eq!(culprit(&loss), (OpKind::Sqrt, Phase::Backward, false));
        assert_says(loss.pass().detect_anomalies().create_graph().unwrap_err(), &["backward step of `sqrt`", "[[2]]"]);
    });
}

#[test]
fn a_division_by_zero_is_named_unless_its_branch_is_rejected() {
    watched_or_not(|| {
        let w = leaf::<A, 1>([2.0]);
        let chosen = (w.clone() / constant([0.0])).mask_where(mask([true]), w.clone());
        assert_eq!(culprit(&(w.clone() / constant([0.0])).sin()).0, OpKind::Div);
        assert_grad(&w, &chosen.backward(), &[1.0]);
    });
}

#[test]
fn the_infinities_of_an_attention_mask_are_no_anomaly() {
    watched_or_not(|| {
        let x = leaf::<A, 1>([0.0, 0.0, 0.0]);
        let filled = x.clone().mask_fill(mask([false, false, true]), f32::NEG_INFINITY);
        let added = x.clone() + constant([0.0, 0.0, f32::NEG_INFINITY]);
        for scores in [filled, added] {
            let first = activation::softmax(scores, 0).narrow(0, 0, 1);
            assert_grad(&x, &first.pass().detect_anomalies().run().unwrap(), &[0.25, -0.25, 0.0]);
        }
    });
}

#[test]
fn a_nan_among_the_inputs_is_blamed_on_its_first_reader() {
    watched_or_not(|| {
        let loss = (leaf::<A, 1>([1.0]) * constant([f32::NAN])).sin().exp();
        assert_eq!(culprit(&loss), (OpKind::Mul, Phase::Forward, true));
    });
}

#[test]
fn an_anomaly_leaves_the_graph_and_the_given_gradients_as_they_were() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([0.0, 4.0]);
        let (mut grads, loss) = (x.backward(), x.clone().sqrt().exp().log());
        assert!(loss.pass().detect_anomalies().run_into(&mut grads).is_err());
        assert_grad(&x, &grads, &[1.0, 1.0]);
        assert_eq!(values(x.grad(&loss.backward()).unwrap())[0], f64::INFINITY);
    });
}

#[test]
fn watching_finds_an_op_whose_values_no_rule_saved() {
    let overflow = || (leaf::<A, 1>([1e30]) * 1e30 + 1.0).sum();
    assert_eq!(culprit(&watch_anomalies(overflow)), (OpKind::MulScalar, Phase::Forward, false));
    assert_says(overflow().pass().detect_anomalies().run().unwrap_err(), &["or passed one on", "watch_anomalies"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only the dev profile has line tables")]
#[cfg(not(burn_0_22))]
fn a_watched_op_is_named_with_the_users_line_in_either_phase() {
    // The logarithm of a negative number is a NaN, and the slope at a tiny one overflows.
    for (at, phase) in [(-1.0, "forward pass"), (1e-44, "backward step")] {
        let (y, place) = watch_anomalies(|| logarithm(leaf([at])));
        assert_says(y.pass().detect_anomalies().run().unwrap_err(), &[phase, &format!("{place}:")]);
    }
}
