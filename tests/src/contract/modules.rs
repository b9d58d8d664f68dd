//! Parameters, and the layers that behave differently in training.

use crate::support::{
    OnFlex as A, assert_close, assert_grad, constant, filled, in_every_mode, leaf, under_every_strategy, values, varied,
};
use backburn_testkit::alloc::measure;
use burn::module::{AutodiffModule, Module, Param};
use burn::nn::{BatchNormConfig, DropoutConfig, GaussianNoiseConfig, Initializer, Linear, LinearConfig};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;

/// Maps two inputs to one output. Its weights and bias are 0.5, and are made on first use.
fn lazy_linear() -> Linear<A> {
    LinearConfig::new(2, 1).with_initializer(Initializer::Constant { value: 0.5 }).init(&Default::default())
}

#[test]
fn every_read_of_a_parameter_shares_its_gradient() {
    let w = Param::from_tensor(constant::<A, 1>([3.0]));
    assert_grad(&w.val(), &(w.val() * w.val()).backward(), &[6.0]);
}

#[test]
fn a_parameter_mapped_to_a_result_passes_its_gradient_on() {
    let slow = Param::from_tensor(constant::<A, 1>([3.0]));
    let mapped = slow.clone().map(|w| w * 2.0);
    let (id, fast, mapper) = mapped.consume();
    let fast = Param::from_mapped_value(id, fast - 1.0, mapper);
    assert_grad(&slow.val(), &fast.val().square().backward(), &[20.0]);
}

#[test]
fn a_parameter_made_in_the_middle_of_a_forward_pass_gets_a_gradient() {
    in_every_mode(|| {
        let (layer, x) = (lazy_linear(), leaf::<A, 2>([[1.0, 2.0]]));
        let hidden = x.clone().square();
        assert!(!layer.weight.is_initialized());

        let grads = layer.forward(hidden).backward();
        assert_grad(&layer.weight.val(), &grads, &[1.0, 4.0]);
        assert_grad(&x, &grads, &[1.0, 2.0]);
    });
}

#[test]
fn a_module_cloned_before_its_first_use_has_its_own_gradients() {
    let layer = lazy_linear();
    let twin = layer.clone();
    let grads = layer.forward(constant::<A, 2>([[1.0, 2.0]])).backward();
    assert_grad(&layer.weight.val(), &grads, &[1.0, 2.0]);
    assert!(twin.weight.val().grad(&grads).is_none());
}

#[test]
fn a_moved_module_sends_its_gradients_to_the_source() {
    let layer = lazy_linear();
    let source = layer.weight.val();
    let moved = layer.to_device(&Default::default());
    assert!(!moved.weight.val().is_require_grad());
    assert_grad(&source, &moved.forward(constant::<A, 2>([[1.0, 2.0]])).backward(), &[1.0, 2.0]);
}

#[test]
fn a_forked_module_has_leaves_of_its_own() {
    let layer = lazy_linear();
    let source = layer.weight.val();
    let forked = layer.fork(&Default::default());
    let grads = forked.forward(constant::<A, 2>([[1.0, 2.0]])).backward();
    assert_grad(&forked.weight.val(), &grads, &[1.0, 2.0]);
    assert!(source.grad(&grads).is_none());
}

#[test]
fn valid_gives_the_same_module_on_the_inner_backend() {
    let layer: Linear<Flex> = lazy_linear().valid();
    assert_close(layer.forward(constant::<Flex, 2>([[1.0, 2.0]])), &[2.0]);
}

#[test]
fn a_tensor_from_the_inner_backend_is_untracked() {
    let x = leaf::<A, 1>([3.0]);
    let returned = Tensor::<A, 1>::from_inner(x.clone().inner());
    assert!(!returned.is_require_grad());
    assert_grad(&x, &(returned * x.clone()).backward(), &[3.0]);
}

#[test]
fn training_mode_is_on_even_for_untracked_tensors() {
    assert!(A::ad_enabled(&Default::default()));
    let noisy = GaussianNoiseConfig::new(1.0).init().forward(filled::<A, 1>([64], 0.0));
    assert!(values(noisy).iter().any(|&value| value != 0.0));
}

#[test]
fn dropout_drops_in_training_and_its_gradient_has_the_same_mask() {
    in_every_mode(|| {
        let x = filled::<A, 1>([256], 1.0).require_grad();
        let y = DropoutConfig::new(0.5).init().forward(x.clone());
        let kept = values(y.clone());
        assert!(kept.contains(&0.0) && kept.contains(&2.0));

        // The square needs `y` again, so a strategy may recompute it. Its slope is 2 * y * y / x.
        let want: Vec<_> = kept.iter().map(|y| 2.0 * y * y).collect();
        assert_grad(&x, &y.square().backward(), &want);
    });
}

#[test]
fn dropout_keeps_everything_in_validation() {
    let dropout = DropoutConfig::new(0.5).init();
    assert_close(dropout.forward(filled::<A, 1>([256], 1.0).inner()), &[1.0; 256]);
}

#[test]
fn batch_norm_uses_the_batch_in_training_and_its_running_statistics_in_validation() {
    in_every_mode(|| {
        let norm = BatchNormConfig::new(1).with_epsilon(0.0).init::<A>(&Default::default());
        // The mean is 10 and the variance 1.
        let x = leaf::<A, 3>([[[9.0, 9.0]], [[11.0, 11.0]]]);
        let y = norm.forward(x.clone());
        assert_close(y.clone(), &[-1.0, -1.0, 1.0, 1.0]);

        let grads = (y * constant([[[1.0, 0.0]], [[0.0, 0.0]]])).backward();
        assert_grad(&x, &grads, &[0.5, -0.5, 0.0, 0.0]);
        assert_grad(&norm.gamma.val(), &grads, &[-1.0]);
        assert_grad(&norm.beta.val(), &grads, &[1.0]);

        // One update at momentum 0.1 gives a mean of 1, however much was recomputed. The variance stays 1.
        assert_close(norm.running_mean.value_sync(), &[1.0]);
        assert_close(norm.valid().forward(x.inner()), &[8.0, 8.0, 10.0, 10.0]);
    });
}

#[test]
fn running_statistics_keep_no_history() {
    under_every_strategy(|| {
        let norm = BatchNormConfig::new(256).init::<A>(&Default::default());
        let x = varied::<A, 3>([2, 256, 2]).require_grad();
        let train = |steps| (0..steps).for_each(|_| drop(norm.forward(x.clone()).square().sum().backward()));
        train(3);
        assert_eq!(measure(|| train(20)).1.live, 0);
    });
}

#[test]
fn a_detached_tensor_keeps_only_its_own_value() {
    under_every_strategy(|| {
        const BYTES: isize = 4 * 4096;
        let chain = || (0..8).fold(varied::<A, 1>([4096]).require_grad(), |h, _| h.sin()).detach();
        let (_detached, usage) = measure(chain);
        assert!((BYTES..BYTES + 1024).contains(&usage.live), "{usage:?}");
    });
}
