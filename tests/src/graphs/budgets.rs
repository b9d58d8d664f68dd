//! Random graphs with dropout, under random budgets and regions.

use super::evaluate::{Extras, gradients_with};
use super::generate::Graph;
use crate::support::{OnFlex, OnNdArray};
use backburn::with_budget;
use backburn_testkit::strategy::Mode;
use burn::tensor::backend::AutodiffBackend;
use fastrand::Rng;

fn assert_same_bits_as_keeping_everything<A: AutodiffBackend>() {
    let (mut recomputed, mut packed, mut held) = (0, 0, 0);
    for seed in 0..80 {
        let (graph, mut rng) = (Graph::of_length(seed, 20..90), Rng::with_seed(seed));
        let mut extras = Extras::<A>::with_dropout(&graph, &mut rng);
        let bits = |extras: &Extras<A>| -> Vec<u64> {
            gradients_with(&graph, extras).into_iter().flatten().flatten().map(f64::to_bits).collect()
        };
        let want = bits(&extras);
        let everything = with_budget(usize::MAX, || bits(&extras)).1.peak_bytes();

        for round in 0..4 {
            (extras.regions, extras.backward_elsewhere) = ((round % 2 == 1).then(|| rng.u64(..)), rng.bool());
            let mode = if rng.bool() { Mode::Keep } else { Mode::Balanced };
            assert!(mode.run(|| bits(&extras)) == want, "seed {seed}, round {round}: regions\n{graph}");

            // The third time, the planner has been tuned.
            let budget = rng.usize(..everything);
            for _ in 0..if round == 0 { 3 } else { 1 } {
                let (got, report) = with_budget(budget, || bits(&extras));
                assert!(got == want, "seed {seed}, round {round}: a budget of {budget}\n{graph}");
                recomputed += usize::from(report.recomputed_ops() > 0);
                packed += usize::from(report.packed_masks() > 0);
                held += usize::from(report.overshoot_bytes() == 0 && report.recomputed_ops() > 0);
            }
        }
    }
    assert!(recomputed > 300 && packed > 100 && held > 30, "too little was tried: {recomputed}, {packed}, {held}");
}

#[test]
fn budgets_and_regions_change_no_bit_on_flex() {
    assert_same_bits_as_keeping_everything::<OnFlex>();
}

#[test]
fn budgets_and_regions_change_no_bit_on_ndarray() {
    assert_same_bits_as_keeping_everything::<OnNdArray>();
}
