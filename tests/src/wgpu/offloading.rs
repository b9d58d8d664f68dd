//! Moving values from a device to the host.

use super::Unfused;
use crate::support::{assert_close, filled, values};
use backburn::{offloading, with_budget};
use backburn_testkit::strategy::Switched;
use burn::tensor::{Distribution, Tensor};

type A = backburn::Autodiff<Unfused, Switched>;

const LEN: usize = 16_384;
const LINK: usize = 4 * LEN;

/// Draws cannot be made again, so only offloading lets them fit. The gradient is their product.
#[test]
fn what_cannot_be_computed_again_is_offloaded() {
    let x = filled::<A, 1>([LEN], 0.5).require_grad();
    let step = || {
        let draws = || Tensor::random([LEN], Distribution::Uniform(0.9, 1.1), &Default::default());
        let y = (0..24).fold(x.clone(), |x, _| x * draws());
        assert_close(x.grad(&y.clone().sum().backward()).unwrap() * 0.5, &values(y));
    };
    let (kept, moved) = (with_budget(8 * LINK, step).1, offloading(|| with_budget(8 * LINK, step).1));
    assert!(kept.overshoot_bytes() >= 16 * LINK && kept.offloaded_bytes() == 0, "{kept}");
    assert!(moved.overshoot_bytes() == 0 && moved.offloaded_bytes() >= 16 * LINK, "{moved}");
    assert_eq!(offloading(|| with_budget(40 * LINK, step).1).offloaded_bytes(), 0);
}

/// Each entry of a product is 4, a sum of 8,192 terms, and is saved by its square.
#[test]
fn a_dear_product_is_offloaded_and_not_computed_again() {
    let (x, weight) = (filled::<A, 2>([16, 8192], 0.5).require_grad(), filled::<A, 2>([8192, 16], 1.0 / 1024.0));
    let step = || (0..8).map(|_| x.clone().matmul(weight.clone()).square().sum()).reduce(|a, b| a + b).unwrap();
    let (loss, report) = offloading(|| with_budget(4096, step));
    assert!(report.offloaded_bytes() >= 5 * 1024, "{report}");
    assert_close(x.grad(&loss.backward()).unwrap(), &[8.0 * 16.0 * 2.0 * 4.0 / 1024.0; 16 * 8192]);
}
