//! Seeded random graphs, for the faults that lie between ops: in sharing, layout, ownership and recomputation.

mod budgets;
mod compiled;
mod evaluate;
mod generate;
mod higher_order;
mod modes;

use crate::support::{Counted, OnFlex, OnNdArray, kernels};
use backburn_testkit::strategy::Mode;
use burn::tensor::backend::AutodiffBackend;
use burn_flex::Flex;
use evaluate::{gradients, loss_at};
use fastrand::Rng;
use generate::Graph;

fn graphs() -> impl Iterator<Item = (u64, Graph)> {
    (0..150).map(|seed| (seed, Graph::random(seed)))
}

/// Compares each tracked leaf's gradient, along a random direction, with a central difference on plain flex.
fn assert_agree_with_finite_differences<A: AutodiffBackend>() {
    const STEP: f64 = 1e-6;
    for (seed, graph) in graphs() {
        let mut rng = Rng::with_seed(seed);
        for (index, (leaf, grad)) in graph.leaves.iter().zip(gradients::<A>(&graph)).enumerate() {
            if !leaf.tracked {
                assert!(grad.is_none(), "seed {seed}: the untracked leaf {index} has a gradient");
                continue;
            }
            let direction: Vec<_> = leaf.values.iter().map(|_| rng.f64() * 2.0 - 1.0).collect();
            let moved = |step: f64| {
                let mut leaves = graph.leaves.clone();
                leaves[index].values.iter_mut().zip(&direction).for_each(|(value, along)| *value += step * along);
                loss_at::<Flex>(&graph, &leaves)
            };
            let want = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
            let got: f64 = grad.iter().flatten().zip(&direction).map(|(grad, along)| grad * along).sum();
            let close = (got - want).abs() <= 1e-6 * (1.0 + want.abs());
            assert!(close, "seed {seed}, leaf {index}: got {got}, want {want}\n{graph}");
        }
    }
}

/// Runs in one mode must give the same bits, and those in different modes entries that are `alike`.
fn assert_repeatable<A: AutodiffBackend>(alike: fn(f64, f64) -> bool) {
    for (seed, graph) in graphs() {
        let entries = || -> Vec<f64> { gradients::<A>(&graph).into_iter().flatten().flatten().collect() };
        let first = entries();
        for mode in Mode::ALL {
            let (again, alike) = (mode.run(entries), if mode == Mode::Keep { same_bits } else { alike });
            let agree = again.len() == first.len() && again.iter().zip(&first).all(|(&one, &other)| alike(one, other));
            assert!(agree, "seed {seed}: the gradients differ in mode {mode:?}\n{graph}");
        }
    }
}

fn same_bits(one: f64, other: f64) -> bool {
    one.to_bits() == other.to_bits()
}

#[test]
fn gradients_agree_with_finite_differences_on_flex() {
    assert_agree_with_finite_differences::<OnFlex>();
}

#[test]
fn gradients_agree_with_finite_differences_on_ndarray() {
    assert_agree_with_finite_differences::<OnNdArray>();
}

#[test]
fn gradients_have_the_same_bits_in_every_mode_and_run_on_flex() {
    assert_repeatable::<OnFlex>(same_bits);
}

/// ndarray orders a sum by its operand's strides, and those depend on whether an earlier kernel worked in place.
#[test]
fn gradients_differ_between_modes_by_rounding_at_most_on_ndarray() {
    assert_repeatable::<OnNdArray>(|one, other| (one - other).abs() <= 1e-14 * (1.0 + one.abs()));
}

/// Otherwise the comparison of the modes would compare nothing.
#[test]
fn many_of_the_graphs_make_each_strategy_recompute() {
    for mode in [Mode::Balanced, Mode::RecomputeAll] {
        let work = |mode: Mode, graph: &Graph| mode.run(|| kernels(|| gradients::<Counted>(graph)).1.len());
        let recomputing = graphs().filter(|(_, graph)| work(mode, graph) > work(Mode::Keep, graph)).count();
        assert!(recomputing >= 30, "{recomputing} graphs recompute in mode {mode:?}");
    }
}
