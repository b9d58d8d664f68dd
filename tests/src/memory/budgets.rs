//! `with_budget` and `with_strict_budget`.

use super::{LEN, LINK, assert_chain_gradient, chain, chain_step, start};
use crate::support::*;
use backburn::prelude::*;
use backburn::{Error, OpKind, with_budget, with_strict_budget};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Mode;
use std::thread;

#[test]
fn the_allocator_sees_no_more_than_the_budget() {
    let x = start::<OnFlex>();
    for links_allowed in [50, 25, 12] {
        let (((), report), usage) = measure(|| with_budget(links_allowed * LINK, || chain_step(&x, 100)));
        assert_eq!(report.overshoot_bytes(), 0);
        // One more for the parameter's gradient, and three for the bookkeeping.
        assert!(usage.peak as usize <= (links_allowed + 4) * LINK, "{usage:?} under {links_allowed} links");
    }
}

#[test]
fn a_budget_holds_for_a_recurrence_whose_state_no_step_reads() {
    const STEPS: usize = 300;
    let rate = leaf::<OnFlex, 1>([0.01]);
    let decay = || (0..STEPS).fold(filled([LEN], 1.0), |u, _| u.clone() + u * -0.5 * rate.clone()).mean().backward();
    let ((grads, report), usage) = measure(|| with_budget(STEPS / 4 * LINK, decay));
    assert_grad(&rate, &grads, &[-0.5 * STEPS as f64 * 0.995_f64.powi(STEPS as i32 - 1)]);
    assert!(report.overshoot_bytes() == 0 && report.recompute_ratio() < 1.0, "{report}");
    assert!(usage.peak as usize <= (STEPS / 4 + 4) * LINK, "{usage:?}");
}

#[test]
#[cfg(not(burn_0_22))]
fn a_budget_that_is_large_enough_recomputes_nothing_under_any_strategy() {
    let x = start::<Counted>();
    let everything = with_budget(usize::MAX, || chain_step(&x, 20)).1.peak_bytes();
    for (mode, budget) in [(Mode::Keep, everything), (Mode::Balanced, usize::MAX), (Mode::RecomputeAll, usize::MAX)] {
        let (((), report), names) = kernels(|| mode.run(|| with_budget(budget, || chain_step(&x, 20))));
        assert_eq!((count(&names, "float_sin"), report.recompute_ratio()), (20, 0.0), "{mode:?}");
        assert_eq!((report.peak_bytes(), report.overshoot_bytes()), (everything, 0));
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn half_the_memory_recomputes_half_of_a_chain_once() {
    let x = start::<Counted>();
    let (((), report), names) = kernels(|| with_budget(50 * LINK, || chain_step(&x, 100)));
    assert_eq!(count(&names, "float_sin"), 100 + report.recomputed_ops());
    assert!((50..=54).contains(&report.recomputed_ops()), "{report}");
}

#[test]
fn tuning_never_makes_a_repeated_step_recompute_more() {
    let x = start::<OnFlex>();
    let counts = [0; 4].map(|_| with_budget(19 * LINK, || chain_step(&x, 300)).1.recomputed_ops());
    assert!(counts[2] < counts[0] && counts[3] == counts[2], "{counts:?}");
}

#[test]
fn a_step_that_changes_every_time_stays_within_the_budget() {
    let x = start::<OnFlex>();
    for links in [40, 40, 40, 75, 12, 61] {
        assert_eq!(with_budget(16 * LINK, || chain_step(&x, links)).1.overshoot_bytes(), 0);
    }
}

#[test]
fn a_budget_of_zero_finishes_in_bounded_work_and_names_the_op() {
    let x = start::<OnFlex>();
    let ((), report) = with_budget(0, || chain_step(&x, 1000));
    assert_eq!((report.overshoot_bytes(), report.peak_op()), (report.peak_bytes(), Some(OpKind::Sin)));
    assert!(report.peak_bytes() < 100 * LINK && report.recomputed_ops() < 12_000, "{report}");
}

#[test]
#[cfg(not(burn_0_22))]
fn a_strict_budget_stops_before_the_op_that_does_not_fit() {
    let x = start::<Counted>();
    let step = || x.clone().sin().reshape([1, LEN]).repeat_dim(0, 8).sum().backward();
    let ((result, names), usage) = measure(|| kernels(|| with_strict_budget(4 * LINK, step).map(drop)));
    let error = result.unwrap_err();
    assert!(matches!(error, Error::OverBudget { op: OpKind::RepeatDim, budget, .. } if budget == 4 * LINK), "{error}");
    for part in ["`repeat_dim`", "[1, 16384]", "256.0 KiB", "Raise the budget"] {
        assert!(error.to_string().contains(part), "{error}");
    }
    assert!(count(&names, "repeat_dim") == 0 && usage.live < LINK as isize, "{names:?} {usage:?}");
    assert!(with_strict_budget(8 * LINK, || chain_step(&x, 12)).is_ok());
}

#[test]
fn a_strict_budget_that_fails_in_the_backward_pass_frees_everything() {
    let x = start::<OnFlex>();
    let (result, usage) = measure(|| with_strict_budget(3 * LINK, || chain_step(&x, 40)).map(drop));
    assert!(result.is_err() && usage.live < LINK as isize, "{usage:?}");
}

#[test]
#[cfg(not(burn_0_22))]
fn other_panics_pass_through_and_end_the_budget() {
    let x = start::<Counted>();
    assert_eq!(panic_of(|| with_strict_budget(LINK, || panic!("the user's own"))), "the user's own");
    assert_eq!(count(&kernels(|| chain_step(&x, 20)).1, "float_sin"), 20);
}

#[test]
fn the_budget_holds_in_a_backward_pass_on_another_thread() {
    let x = start::<OnFlex>();
    let (grads, report) = with_budget(12 * LINK, || {
        let loss = chain(x.clone(), 50).sum();
        thread::spawn(move || loss.backward()).join().unwrap()
    });
    assert!(report.overshoot_bytes() == 0 && report.recomputed_ops() > 30, "{report}");
    assert_chain_gradient(&x, &grads, 50);
}

#[test]
fn threads_can_run_backward_on_one_ledger_while_it_records() {
    let x = start::<OnFlex>();
    with_budget(40 * LINK, || {
        thread::scope(|scope| {
            for _ in 0..6 {
                let (x, loss) = (&x, chain(x.clone(), 30).sum());
                scope.spawn(move || assert_chain_gradient(x, &loss.backward(), 30));
            }
        });
    });
}

#[test]
fn a_graph_may_begin_and_end_outside_the_budget() {
    let x = start::<OnFlex>();
    let before = chain(x.clone(), 5);
    let (within, _) = with_budget(6 * LINK, || chain(before, 15));
    assert_chain_gradient(&x, &chain(within, 5).sum().backward(), 25);
}

#[test]
fn a_strict_refusal_leaves_a_retained_graph_whole() {
    let x = start::<OnFlex>();
    for links_allowed in 2..8 {
        let mut kept = None;
        drop(with_strict_budget(links_allowed * LINK, || {
            kept.insert(chain(x.clone(), 40).sum()).pass().retain().run()
        }));
        kept.into_iter().for_each(|loss| assert_chain_gradient(&x, &loss.backward(), 40));
    }
}

#[test]
fn a_budget_holds_for_a_pass_over_a_graph_from_before_it() {
    let loss = chain(start::<OnFlex>(), 8).sum();
    assert!(matches!(with_strict_budget(LINK / 2, || loss.backward()), Err(Error::OverBudget { .. })));
}

#[test]
fn a_long_graph_of_small_values_takes_little_more_under_a_budget() {
    let x = filled::<OnFlex, 1>([32], 0.5).require_grad();
    let plain = measure(|| chain_step(&x, 6000)).1.peak as usize;
    let (((), report), usage) = measure(|| with_budget(LINK, || chain_step(&x, 6000)));
    let peak = usage.peak as usize;
    assert!(peak < plain * 115 / 100 && peak.abs_diff(report.peak_bytes()) < plain / 4, "{peak} of {plain}: {report}");
}

#[test]
fn a_cpu_has_nowhere_to_offload_to() {
    let x = start::<OnFlex>();
    let step = || (0..8).fold(x.clone(), |x, _| x * varied([LEN])).sum().backward();
    assert_eq!(backburn::offloading(|| with_budget(0, step).1).offloaded_bytes(), 0);
}
