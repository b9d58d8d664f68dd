//! `checkpoint`.

use super::{LEN, LINK, assert_chain_gradient, chain, start};
use crate::support::*;
use backburn::{checkpoint, with_budget};
use backburn_testkit::alloc::measure;
use burn::nn::{BatchNormConfig, DropoutConfig};
use burn::tensor::Tensor;
use burn_flex::Flex;

/// How many whole links the bytes make.
fn links(bytes: isize) -> isize {
    bytes / LINK as isize
}

#[test]
fn a_region_keeps_only_what_crosses_its_edge() {
    let x = start::<OnFlex>();
    let (y, usage) = measure(|| checkpoint(|| chain(x.clone(), 10)));
    assert_eq!(links(usage.live), 1, "the result alone");
    assert_chain_gradient(&x, &y.sum().backward(), 10);
}

#[test]
#[cfg(not(burn_0_22))]
fn each_op_of_a_region_is_replayed_once_at_most() {
    let x = start::<Counted>();
    let loss = (0..4).fold(x.clone(), |x, _| checkpoint(|| chain(x, 5))).sum();
    let (grads, names) = kernels(|| loss.backward());
    assert_eq!(count(&names, "float_sin"), 4 * 4, "no step reads the last result of a region from inside it");
    assert_chain_gradient(&x, &grads, 20);
}

#[test]
fn inner_regions_lower_the_peak_of_an_outer_one() {
    let x = start::<OnFlex>();
    let flat = || checkpoint(|| chain(x.clone(), 64)).sum().backward();
    let nested = || checkpoint(|| (0..8).fold(x.clone(), |x, _| checkpoint(|| chain(x, 8)))).sum().backward();
    assert!(links(measure(flat).1.peak) >= 63);
    for (grads, usage) in [measure(nested), measure(|| with_budget(usize::MAX, nested).0)] {
        assert!(links(usage.peak) <= 8 + 8 + 3, "{usage:?}");
        assert_chain_gradient(&x, &grads, 64);
    }
}

#[test]
fn a_live_loss_keeps_nothing_of_its_region() {
    let x = start::<OnFlex>();
    let (_loss, usage) = measure(|| {
        let loss = checkpoint(|| chain(x.clone() * filled([LEN], 1.0), 3).sum());
        drop(loss.backward());
        loss
    });
    assert_eq!(links(usage.live), 0);
}

#[test]
fn dropout_in_a_region_keeps_its_draw() {
    everywhere!(|A| {
        let x = filled::<A, 1>([64], 1.0).require_grad();
        let y = checkpoint(|| DropoutConfig::new(0.5).init().forward(x.clone()).square());
        let doubled: Vec<f64> = values(y.clone()).iter().map(|y| 2.0 * y).collect();
        assert_grad(&x, &y.sum().backward(), &doubled);
    });
}

#[test]
#[cfg(not(burn_0_22))]
fn replaying_a_region_draws_no_random_number() {
    let x = start::<Counted>();
    let loss = checkpoint(|| DropoutConfig::new(0.5).init().forward(x).sin()).sum();
    assert_eq!(count(&kernels(|| loss.backward()).1, "random"), 0);
}

#[test]
fn batch_norm_in_a_region_updates_once() {
    let norm = BatchNormConfig::new(1).with_momentum(0.1).init::<OnFlex>(&Default::default());
    let x = leaf::<OnFlex, 3>([[[9.0]], [[11.0]]]);
    drop(checkpoint(|| norm.forward(x).square()).sum().backward());
    assert_close(norm.running_mean.value_sync(), &[1.0]);
}

#[test]
fn a_captured_parameter_gets_its_gradient_when_the_input_is_untracked() {
    everywhere!(|A| {
        let (x, w) = (constant::<A, 1>([3.0]), leaf::<A, 1>([2.0]));
        assert_grad(&w, &checkpoint(|| (x * w.clone()).square()).backward(), &[36.0]);
    });
}

#[test]
fn a_region_gives_any_result_and_does_nothing_on_a_plain_backend() {
    let (y, label): (Tensor<Flex, 1>, _) = checkpoint(|| (constant([1.0, 2.0]) * 2.0, "kept"));
    assert_eq!((values(y), label), (vec![2.0, 4.0], "kept"));
}

#[test]
#[cfg(not(burn_0_22))]
fn a_panic_ends_the_regions_that_it_leaves() {
    let x = start::<Counted>();
    assert_eq!(
        panic_of(|| checkpoint(|| checkpoint(|| panic!("inside {}", chain(x.clone(), 2).dims()[0])))),
        "inside 16384"
    );
    let loss = chain(x.clone(), 3).sum();
    let (grads, names) = kernels(|| loss.backward());
    assert_eq!(count(&names, "float_sin"), 0);
    assert_chain_gradient(&x, &grads, 3);
}
