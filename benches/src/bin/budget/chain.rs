//! The `chain` command: the planner on a uniform chain, where the optimum is known.

use backburn::{Autodiff, MemoryReport, with_budget};
use backburn_harness::meter;
use backburn_harness::units::seconds;
use burn::tensor::Tensor;
use burn_flex::Flex;

use crate::measure::median;

/// Large enough that the graph takes a negligible part of each budget.
const LEN: usize = 1 << 16;
const LINK: usize = LEN * size_of::<f32>();

/// Each link saves its input, of `len` floats.
fn step(links: usize, len: usize, budget: usize) -> MemoryReport {
    let x = Tensor::<Autodiff<Flex>, 1>::full([len], 0.5, &Default::default()).require_grad();
    with_budget(budget, || (0..links).fold(x, |x, _| x.sin()).sum().backward()).1
}

/// The fewest ops that any schedule recomputes on a chain of `steps` with `slots` checkpoints, by Griewank's formula
/// for Revolve: `r·n − C(c + r, c + 1)` forward steps in all, for the least `r` with `C(c + r, c) ≥ n`.
fn revolve(steps: usize, slots: usize) -> usize {
    let choose = |extra: usize, from: usize| (1..=extra).fold(1, |ways, pick| ways * (from - extra + pick) / pick);
    let repeats = (1..).find(|&repeats| choose(repeats, slots + repeats) >= steps).expect("it grows without bound");
    repeats * steps - choose(repeats - 1, slots + repeats) - (steps - 1)
}

fn is_near_optimum() -> bool {
    const LINKS: usize = 1024;
    println!("| budget | recomputed, first step | tuned | Revolve | ratio |\n|---|---|---|---|---|");
    let everything = step(LINKS, LEN, usize::MAX).peak_bytes();
    let verdicts = [50, 25, 10].map(|percent| {
        let budget = everything * percent / 100;
        let [first, _, tuned] = [0; 3].map(|_| step(LINKS, LEN, budget));
        // Two gradients and one working value take room beside the checkpoints. The leaf is a free checkpoint.
        let optimum = revolve(LINKS, budget / LINK - 3 + 1);
        let ratio = first.recomputed_ops().max(tuned.recomputed_ops()) as f64 / optimum as f64;
        println!("| {percent} % | {} | {} | {optimum} | {ratio:.3} |", first.recomputed_ops(), tuned.recomputed_ops());
        ratio <= 1.02 && first.overshoot_bytes() + tuned.overshoot_bytes() == 0
    });
    verdicts == [true; 3]
}

fn plans_in_linear_time() -> bool {
    const SHORT: usize = 2000;
    // Small enough that the time is mostly the planner's.
    const SMALL: usize = 1024;
    // Each run has a length of its own, so that none is spent on tuning.
    let time = |links: usize| meter::cpu_seconds(|| drop(step(links, SMALL, links * SMALL * size_of::<f32>() / 2)));
    let [short, long] = [SHORT, 10 * SHORT].map(|links| median((0..9).map(|extra| time(links + extra)).collect()));
    println!(
        "\nAt 50 %, {SHORT} ops take {}, and ten times as many {:.1} times as long.",
        seconds(short),
        long / short
    );
    long / short <= 15.0
}

pub fn report() -> bool {
    is_near_optimum() & plans_in_linear_time()
}
