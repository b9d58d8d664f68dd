//! The `networks` command: does the allocator agree that the budget holds, and what does it cost?

use std::cell::RefCell;

use backburn::{Autodiff, with_budget};
use backburn_harness::units::{bytes, seconds};
use backburn_workloads::parts::Model;
use burn_flex::Flex;

use crate::measure::{Variant, compare, peak, step};
use crate::models;

type Plain = Autodiff<Flex>;
type Build = fn() -> Box<dyn Model<Plain>>;

const NETWORKS: [(&str, Build); 6] = [
    ("transformer", || models::transformer(false)),
    ("residual-mlp", models::residual_mlp),
    ("resnet", models::resnet),
    ("unet", models::unet),
    ("recurrent-cell", models::recurrent_cell),
    ("burn-lstm", models::burn_lstm),
];

/// The budget in percent of the keep-everything peak, and the most that the step may be slowed at it. No limit applies
/// below the floor.
const SHARES: [(usize, Option<f64>); 3] = [(50, Some(1.25)), (25, Some(1.45)), (10, None)];
const PEAK_LIMIT: f64 = 1.10;

pub fn report(names: &[String]) -> Result<bool, String> {
    let selected = |name: &str| names.is_empty() || names.iter().any(|part| name.contains(part));
    let networks: Vec<_> = NETWORKS.into_iter().filter(|(name, ..)| selected(name)).collect();
    if networks.is_empty() {
        return Err("no network has that name".into());
    }
    println!("| network | keeps | step | floor | budget | counted / budget | allocator / budget | time | modelled |");
    println!("|---|---|---|---|---|---|---|---|---|");
    let verdicts: Vec<bool> = networks.into_iter().map(|(name, build)| rows(name, build)).collect();
    Ok(verdicts.into_iter().all(|holds| holds))
}

fn rows(name: &str, build: Build) -> bool {
    let model = RefCell::new(build());
    let run = || step(&mut **model.borrow_mut());
    // The first step also makes the backend's own lasting buffers.
    let (_, everything) = (run(), peak(run));
    let floor = with_budget(0, run).1.peak_bytes();
    let budgets = SHARES.map(|(percent, _)| everything * percent / 100);
    let reports = budgets.map(|_| RefCell::new(None));
    let mut variants: Vec<Variant> = vec![Box::new(run)];
    for (budget, latest) in budgets.into_iter().zip(&reports) {
        variants.push(Box::new(move || {
            let (gradients, report) = with_budget(budget, run);
            latest.replace(Some(report));
            gradients
        }));
    }
    let measured = compare(&mut variants);

    let mut all_hold = true;
    for (index, (percent, time_limit)) in SHARES.into_iter().enumerate() {
        let (own, report) = (&measured[index + 1], reports[index].take().expect("it ran"));
        let [counted, seen] = [report.peak_bytes(), own.peak].map(|peak| peak as f64 / budgets[index] as f64);
        let holds = time_limit
            .filter(|_| floor <= budgets[index])
            .is_none_or(|limit| own.slowdown <= limit && seen <= PEAK_LIMIT);
        all_hold &= holds;
        println!(
            "| {name} | {} | {} | {:.0} % | {percent} % | {counted:.2} | {seen:.2} | {:.2} | {:.2} |{}",
            bytes(everything as isize),
            seconds(measured[0].seconds),
            100.0 * floor as f64 / everything as f64,
            own.slowdown,
            1.0 + report.recompute_ratio(),
            if holds { "" } else { " misses a limit" },
        );
    }
    all_hold
}
