//! `MemoryReport`.

use super::{LINK, chain, chain_step, start};
use crate::support::{OnFlex, filled};
use backburn::{OpKind, Phase, with_budget};

#[test]
fn saved_values_are_listed_by_op_with_the_most_bytes_first() {
    let x = start::<OnFlex>();
    let (_, report) = with_budget(usize::MAX, || chain(x.clone() * 2.0, 3).exp().sum().backward());
    let rows: Vec<_> = report.saved().iter().map(|row| (row.op, row.count, row.bytes)).collect();
    assert_eq!(rows, [(OpKind::Sin, 3, 3 * LINK), (OpKind::Exp, 1, LINK)]);
}

#[test]
fn a_long_timeline_is_thinned_and_keeps_its_peak_and_phases() {
    let x = filled::<OnFlex, 1>([1024], 0.5).require_grad();
    let ((), report) = with_budget(3 << 20, || chain_step(&x, 1200));
    let timeline = report.timeline();
    assert!((512..=1024).contains(&timeline.len()));
    assert_eq!(timeline.iter().map(|sample| sample.bytes).max(), Some(report.peak_bytes()));
    for phase in [Phase::Forward, Phase::Backward, Phase::Recompute] {
        assert!(timeline.iter().any(|sample| sample.phase == phase), "{phase:?}");
    }
}

#[test]
fn the_text_gives_the_peak_the_overshoot_and_its_cause() {
    let x = start::<OnFlex>();
    let (_, report) = with_budget(LINK, || chain(x.clone(), 2));
    let want = format!(
        "\
activation memory: peak 128.0 KiB, 64.0 KiB over the budget of 64.0 KiB
  forced by the forward pass of sin on [16384]
  recomputed 0 ops, 0.0 % extra work
  graph                      {:>9} B
  kernel workspace                   0 B
  parameters                    64.0 KiB  not counted
  their gradients                    0 B  not counted
  saved by            values       bytes  largest
  sin                      1    64.0 KiB  [16384]",
        report.graph_bytes()
    );
    assert_eq!(report.to_string(), want);
}

#[test]
fn a_step_without_ops_has_an_empty_report() {
    let ((), report) = with_budget(0, || ());
    assert_eq!((report.peak_bytes(), report.recompute_ratio(), report.peak_op()), (0, 0.0, None));
    assert_eq!(report.to_string(), "activation memory: no op ran");
    assert!(!report.svg().to_string().contains("NaN"));
}

#[test]
fn the_picture_has_a_bar_for_each_sample_and_a_line_for_the_budget() {
    let x = start::<OnFlex>();
    let ((), report) = with_budget(8 * LINK, || chain_step(&x, 20));
    let svg = report.svg().to_string();
    assert!(svg.starts_with("<svg xmlns=") && svg.ends_with("</svg>\n") && svg.contains(">budget<"), "{svg}");
    assert_eq!(svg.matches("V260z").count(), report.timeline().len());
}
