//! Work in proportion to the job: a late step of a loop costs what the first did, and a long input its own length.

use crate::support::{OnFlex as A, assert_close, assert_grad, filled, leaf, under_every_strategy, varied};
use backburn::prelude::*;
use backburn::{Error, grad, vjp};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Mode;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions, UnfoldOptions};
use burn::tensor::{Tensor, module};

type Vector = Tensor<A, 1>;

fn sines(x: Vector, count: usize) -> Vector {
    (0..count).fold(x, |x, _| x.sin())
}

/// A walk over the history would have to list it.
#[test]
fn a_derivative_inside_a_time_loop_does_not_look_at_the_earlier_steps() {
    let weight = leaf::<A, 1>([0.5]);
    let energy = |q: Vector| (q * weight.clone()).tanh();
    let slopes: [&dyn Fn(Vector) -> Vector; 2] =
        [&|q| grad(&energy(q.clone()), &q).unwrap(), &|q| vjp(energy, q, filled([1], 1.0)).unwrap().1];
    for slope in slopes {
        let peak_after = |steps| {
            let q = (0..steps).fold(leaf([1.0]), |q: Vector, _| q.clone() - slope(q) * 1e-3);
            measure(|| slope(q.clone())).1.peak
        };
        assert!(peak_after(400) <= peak_after(4) + 256);
    }
}

/// The bytes that each of many steps leaves behind.
fn growth(mut step: impl FnMut()) -> isize {
    (0..4).for_each(|_| step());
    measure(|| (0..32).for_each(|_| step())).1.live as isize / 32
}

/// A strategy that recomputes every op asks for its recipes to be kept, so that one is left out.
#[test]
fn a_spent_loss_that_is_kept_holds_no_history() {
    for mode in [Mode::Keep, Mode::Balanced, Mode::Region, Mode::NoRoom] {
        let (x, mut total) = (varied::<A, 1>([256]).require_grad(), filled::<A, 1>([1], 0.0));
        let mut losses = Vec::with_capacity(64);
        let bytes = growth(|| {
            let loss = mode.run(|| {
                let loss = sines(x.clone(), 200).sum();
                loss.backward();
                loss
            });
            total = total.clone() + loss.clone();
            losses.push(loss);
        });
        assert!(bytes < 4096, "{bytes} bytes a step in mode {mode:?}");
        assert!(matches!(total.try_backward(), Err(Error::Consumed { .. })));
    }
}

#[test]
fn a_summed_metric_off_a_consumed_graph_holds_no_activation() {
    under_every_strategy(|| {
        let (x, mut total) = (varied::<A, 1>([16_384]).require_grad(), filled::<A, 1>([1], 0.0));
        let bytes = growth(|| {
            let y = sines(x.clone(), 3);
            total = total.clone() + (y.clone() * 2.0).abs().mean();
            y.square().sum().backward();
        });
        assert!(bytes < 4096, "{bytes} bytes a step");
    });
}

#[test]
fn a_branch_off_a_consumed_tensor_that_is_still_held_can_be_differentiated_in_it() {
    under_every_strategy(|| {
        let y = filled::<A, 1>([512], 0.0).require_grad().exp();
        let metric = (y.clone() * y.clone()).sum();
        y.clone().sum().backward();
        assert_grad(&y, &metric.pass().wrt(&y).run().unwrap(), &[2.0; 512]);
    });
}

#[test]
fn gradients_of_pools_and_resizes_take_memory_in_proportion_to_a_long_signal() {
    const LEN: usize = 4001;
    let x = filled::<A, 3>([1, 1, LEN], 1.0).require_grad();
    let (grads, usage) = measure(|| module::avg_pool1d(x.clone(), 2, 2, 0, true, true).sum().backward());
    assert_close(x.grad(&grads).unwrap().narrow(2, LEN - 3, 3), &[0.5, 0.5, 1.0]);
    assert!(usage.peak < 200 * LEN as isize, "{usage:?}");

    let lanczos = InterpolateOptions::new(InterpolateMode::Lanczos3);
    let resized = || module::interpolate(x.clone().reshape([1, 1, 1, LEN]), [1, 2 * LEN], lanczos);
    let (grads, usage) = measure(|| resized().mean().backward());
    assert!((x.grad(&grads).unwrap().sum().into_scalar() - 1.0).abs() < 1e-3);
    assert!(usage.peak < 1000 * LEN as isize, "{usage:?}");
}

#[test]
fn filling_a_tensor_slice_by_slice_does_not_copy_it() {
    const STEPS: usize = 64;
    let (x, empty) = (filled::<A, 3>([2, 1, 256], 1.0).require_grad(), filled::<A, 3>([2, STEPS, 256], 0.0));
    let assign = |all: Tensor<A, 3>, step: usize| all.slice_assign([0..2, step..step + 1], x.clone() * step as f32);
    let (whole, usage) = measure(|| (0..STEPS).fold(empty, assign));
    assert!(usage.peak < 2 * STEPS as isize * 256 * 4, "{usage:?}");

    // A tensor that is still held is left as it is.
    let changed = whole.clone().slice_assign([1..2, 2..4, 254..256], filled([1, 2, 2], -1.0));
    assert_close(changed.slice([1..2, 1..5, 255..256]), &[1.0, -1.0, -1.0, 4.0]);
    assert_close(whole.clone().slice([1..2, 1..5, 255..256]), &[1.0, 2.0, 3.0, 4.0]);
    assert_close(x.grad(&whole.sum().backward()).unwrap().mean(), &[(STEPS * (STEPS - 1) / 2) as f64]);
}

#[test]
fn patches_take_memory_in_proportion_to_the_channels() {
    let x = filled::<A, 4>([1, 512, 2, 2], 1.0);
    let (patches, usage) = measure(|| module::unfold4d(x, [3, 3], UnfoldOptions::new([1; 2], [1; 2], [1; 2])));
    assert!(usage.peak < 1 << 20, "{usage:?}");
    // Each of the four patches of a channel holds all four of its pixels.
    assert_close(patches.sum(), &[512.0 * 16.0]);
}
