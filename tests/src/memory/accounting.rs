//! What a budget counts, and what it lets go.

use super::{LEN, LINK, chain, start};
use crate::support::*;
use backburn::{MemoryReport, checkpoint, with_budget};
use backburn_testkit::alloc::measure;
use burn::module::Module;
use burn::nn::{DropoutConfig, LinearConfig};
use burn::tensor::{DType, Distribution, Tensor};

fn measured<T>(step: impl FnOnce() -> T) -> MemoryReport {
    with_budget(usize::MAX, step).1
}

#[test]
fn views_are_charged_to_their_base() {
    let x = start::<OnFlex>();
    let report = measured(|| {
        let base = x.clone().sin().reshape([128, 128]);
        [base.clone().transpose(), base.clone().reshape([64, 256]), base]
    });
    assert_eq!(report.peak_bytes(), LINK);
}

#[test]
fn parameters_are_not_counted_whether_frozen_transposed_or_trained() {
    let layer = || LinearConfig::new(256, 256).init::<OnFlex>(&Default::default());
    let (frozen, trained, head) = (layer().no_grad(), layer(), layer());
    let report = measured(|| {
        let hidden = frozen.forward(trained.forward(varied([1, 256])));
        hidden.matmul(frozen.weight.val().transpose()).matmul(head.weight.val().transpose()).sum().backward()
    });
    assert!(report.peak_bytes() <= 8 * 1024, "{report}");
    let (weight, bias) = (4 * 256 * 256, 4 * 256);
    // Burn 0.22 does not tell of a weight that is frozen before it is initialised.
    let frozen = if cfg!(burn_0_22) { 0 } else { weight + bias };
    assert_eq!((report.parameter_bytes(), report.gradient_bytes()), (2 * weight + bias + frozen, 2 * weight + bias));
}

#[test]
fn a_constant_that_many_ops_save_counts_once() {
    let x = start::<OnFlex>();
    let report = measured(|| {
        let scale = varied([LEN]);
        (0..10).fold(x.clone(), |x, _| x * scale.clone())
    });
    assert_eq!(report.peak_bytes(), 2 * LINK, "the constant, and each result in its operand's place");
}

#[test]
fn values_that_the_user_holds_count_and_stay() {
    let x = start::<OnFlex>();
    let (held, report) = with_budget(4 * LINK, || (0..10).map(|_| x.clone().sin()).collect::<Vec<_>>());
    assert_eq!((held.len(), report.peak_bytes(), report.overshoot_bytes()), (10, 10 * LINK, 6 * LINK));
}

#[test]
fn constants_that_no_step_reads_are_not_kept_for_recomputation_at_the_budgets_cost() {
    let x = start::<OnFlex>();
    let noisy = || (0..40).fold(x.clone(), |x, _| x + filled([LEN], 0.25));
    let (grads, report) = with_budget(6 * LINK, || noisy().square().sum().backward());
    assert_eq!(report.overshoot_bytes(), 0, "{report}");
    assert_grad(&x, &grads, &[21.0; LEN]);
}

#[test]
fn masks_are_packed_only_when_the_budget_needs_it() {
    let (x, dropout) = (start::<OnFlex>(), DropoutConfig::new(0.01).init());
    let step = || {
        let y = (0..30).fold(x.clone(), |x, _| dropout.forward(x));
        assert_close(x.grad(&y.clone().sum().backward()).unwrap() * 0.5, &values(y));
    };
    assert_eq!(with_budget(40 * LINK, step).1.packed_masks(), 0);
    let ((), report) = with_budget(8 * LINK, step);
    assert!(report.overshoot_bytes() == 0 && report.packed_masks() >= 24, "{report}");
}

#[test]
fn packing_loses_nothing_at_any_length_or_precision() {
    for dtype in [DType::F64, DType::F32, DType::F16, DType::BF16] {
        for len in [7, 8, 23, 24, 25, 47, 1000] {
            let place = (&Default::default(), dtype);
            let x = Tensor::<OnFlex, 1>::ones([len], place).require_grad();
            let ((grads, mask), report) = with_budget(0, || {
                let masked = x.clone() * Tensor::random([len], Distribution::Bernoulli(0.7), place);
                (masked.clone().repeat_dim(0, 9).sum().backward(), masked.inner())
            });
            assert_eq!(report.packed_masks(), 1, "{dtype:?} {len}");
            assert_eq!(values(x.grad(&grads).unwrap()), values(mask * 9.0), "{dtype:?} {len}");
        }
    }
}

#[test]
fn a_graph_that_is_dropped_leaves_the_ledger() {
    let x = start::<OnFlex>();
    let (_, report) = with_budget(12 * LINK, || (0..50).for_each(|_| drop(chain(x.clone(), 10))));
    assert_eq!((report.peak_bytes(), report.recomputed_ops()), (10 * LINK, 0));
}

#[test]
fn a_live_loss_keeps_no_input_or_mask() {
    let (x, dropout) = (start::<OnFlex>(), DropoutConfig::new(0.5).init());
    let step = || {
        let loss = chain(dropout.forward(x.clone() * filled([LEN], 2.0)), 4).sum();
        drop(loss.backward());
        loss
    };
    let (_loss, usage) = measure(|| with_budget(100 * LINK, step).0);
    assert!(usage.live < LINK as isize / 2, "{usage:?}");
}

#[test]
fn steps_under_budgets_and_regions_leak_nothing() {
    let x = start::<OnFlex>();
    let steps = |count| {
        for _ in 0..count {
            with_budget(6 * LINK, || chain(checkpoint(|| chain(x.clone(), 4)), 8).sum().backward());
            drop(checkpoint(|| chain(x.clone(), 4)));
        }
    };
    steps(3);
    assert_eq!(measure(|| steps(10)).1.live, 0);
}
