//! The graph holds no buffer that it does not need, since a kernel works in place only on an unshared one.

use crate::support::{OnFlex as A, varied};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Mode;
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::ops::{ConvOptions, InterpolateMode, InterpolateOptions};
use burn::tensor::{Tensor, module};
use burn_flex::Flex;

const LEN: usize = 1 << 14;
const BYTES: isize = 4 * LEN as isize;

fn is_unshared<const D: usize>(tensor: Tensor<Flex, D>) -> bool {
    tensor.into_primitive().tensor().is_unique()
}

fn keeps_its_input(op: impl FnOnce(Tensor<A, 4>) -> Tensor<A, 4>) -> bool {
    let x = varied::<A, 4>([1, 2, 4, 4]).require_grad();
    let _graph = op(x.clone());
    !is_unshared(x.inner())
}

#[test]
fn an_input_whose_values_the_gradient_needs_is_kept() {
    assert!(keeps_its_input(Tensor::sin));
}

#[test]
fn an_input_that_is_needed_only_for_its_shape_is_not_kept() {
    let conv = ConvOptions::new([1, 1], [0, 0], [1, 1], 1);
    assert!(!keeps_its_input(|x| module::conv2d(x, varied([3, 2, 2, 2]), None, conv)));
    assert!(!keeps_its_input(|x| module::linear(x, varied([4, 3]), None)));
    assert!(!keeps_its_input(|x| module::avg_pool2d(x, [2, 2], [2, 2], [0, 0], true, false)));
    assert!(!keeps_its_input(|x| module::adaptive_avg_pool2d(x, [3, 3])));
    assert!(!keeps_its_input(|x| module::max_pool2d(x, [2, 2], [2, 2], [0, 0], [1, 1], false)));
    assert!(!keeps_its_input(|x| module::interpolate(x, [6, 6], InterpolateOptions::new(InterpolateMode::Bilinear))));
}

#[test]
fn an_op_whose_output_serves_its_gradient_does_not_keep_its_input() {
    for op in [relu, sigmoid, Tensor::exp, Tensor::tanh] {
        assert!(!keeps_its_input(op));
    }
}

#[test]
fn an_operand_is_kept_only_if_the_other_side_is_tracked() {
    assert!(!keeps_its_input(|x| x * varied([1, 2, 4, 4])));
    assert!(keeps_its_input(|x| x * varied([1, 2, 4, 4]).require_grad()));
}

#[test]
fn tracked_ops_that_save_nothing_work_in_place() {
    let x = varied::<A, 1>([LEN]).require_grad();
    let (_result, usage) = measure(|| (x * 2.0 + 1.0).neg());
    assert!(usage.peak < BYTES / 4, "{usage:?}");
}

#[test]
fn a_parameter_is_unshared_after_backward_so_that_a_step_can_update_it_in_place() {
    for mode in [Mode::Keep, Mode::Balanced] {
        let w = varied::<A, 1>([LEN]).require_grad();
        let loss = mode.run(|| (w.clone().sin() * w.clone()).sum());
        let _grads = loss.backward();
        assert!(is_unshared(w.inner()), "{mode:?}");
    }
}

#[test]
fn a_loss_that_outlives_its_backward_keeps_no_activations() {
    for mode in [Mode::Keep, Mode::Balanced] {
        let w = varied::<A, 1>([LEN]).require_grad();
        let (_loss, usage) = measure(|| {
            let loss = mode.run(|| (0..20).fold(w.clone(), |h, _| h.sin()).sum());
            loss.backward();
            loss
        });
        assert!(usage.live < BYTES / 4, "{mode:?}: {usage:?}");
    }
}
