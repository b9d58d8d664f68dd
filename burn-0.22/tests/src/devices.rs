//! What follows from the device deciding, where Burn 0.21 has types: autodiff, the strategy, and optimizers' groups.

use backburn::custom::{Custom, Needs};
use backburn::prelude::*;
use backburn::program::Feeds;
use backburn::{Error, LinearCrossEntropy, Parameters, grad, hessian, jvp, trace};
use backburn_testkit::alloc::measure;
use burn::module::{Lora, Module, ParamGroup};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams, SgdConfig};
use burn::tensor::{Device, Tensor};

use crate::support::{assert_close, assert_grad, constant, device, ints, leaf, line, values, varied};

fn plain<const N: usize>(entries: [f32; N]) -> Tensor<1> {
    Tensor::from_floats(entries, &Device::flex())
}

#[test]
fn the_device_chooses_whether_cheap_results_are_kept() {
    const LEN: usize = 1 << 14;
    let kept = |device: Device| {
        let x = Tensor::<1>::ones([LEN], &device).require_grad();
        measure(|| (0..16).fold(x.clone(), |x, _| (x * 0.9).sin())).1.live as usize / (4 * LEN)
    };
    assert!(kept(device()) >= 16 && kept(device().gradient_checkpointing()) <= 9);
}

#[test]
fn derivatives_stay_on_the_device_of_their_tensors() {
    for device in [device(), device().gradient_checkpointing()] {
        let x = Tensor::<1>::from_data([2.0, 3.0], &device).require_grad();
        let slope = grad(&x.clone().powi_scalar(4), &x).unwrap();
        assert_eq!(slope.gradient_checkpointing_strategy(), x.gradient_checkpointing_strategy());
        assert_grad(&x, &(slope * x.clone()).backward(), &[128.0, 432.0]);
    }
}

#[test]
fn a_transform_gives_autodiff_to_arguments_that_have_none() {
    let (y, tangent) = jvp(|x: Tensor<1>| x.powi_scalar(3), plain([2.0]), plain([0.5])).unwrap();
    assert_eq!((values(y), values(tangent)), (vec![8.0], vec![6.0]));
    assert_close(hessian(|x: Tensor<1>| x.powi_scalar(3), plain([2.0])).unwrap(), &[12.0]);
}

#[test]
fn what_stands_in_a_model_also_runs_without_autodiff() {
    let double = Custom::from_fns("double", Needs::NOTHING, |mut x| x.take::<1>(0) * 2.0, |_, mut g| g.take::<1>(0));
    let y = double.apply(plain([3.0])).take::<1>(0).hook(|grad| -grad).retain_grad().stop_gradient();
    let y = y.with_history_of(plain([0.0]));
    assert!(!y.is_autodiff() && matches!(y.try_backward(), Err(Error::Untracked)));
    assert_close(y, &[6.0]);

    let [hidden, weight] = [varied::<2>([2, 3]), varied([4, 3]).zeros_like()].map(Tensor::without_autodiff);
    let loss = LinearCrossEntropy::new().with_block(3).forward(hidden, weight, ints::<1>([0, 3]).without_autodiff());
    assert!(!loss.is_autodiff());
    assert_close(loss, &[4f64.ln()]);
}

#[test]
fn the_outputs_of_a_program_have_autodiff_if_a_feed_has() {
    let program = trace(|(a, b): (Tensor<1>, Tensor<1>)| a * b, (constant::<1>([0.0]), plain([0.0]))).unwrap();
    let product =
        |a| program.eval_all(Feeds::new().group("input", &(plain([3.0]), a))).unwrap().float::<1>("output.0").unwrap();
    assert!(!product(plain([2.0])).is_autodiff());
    let x = leaf::<1>([2.0]);
    assert_grad(&x, &product(x.clone()).backward(), &[3.0]);
}

#[test]
fn the_gradients_of_a_pass_are_burns_own() {
    let (layer, x) = (line(2.0, 1.0), leaf::<2>([[3.0]]));
    let mut grads: burn::tensor::Gradients = layer.forward(x.clone()).pass().run().unwrap();
    assert_eq!(grads.take_params(&layer).len(), 2);
    assert!(layer.weight.grad(&grads).is_none());
    assert_close(grads.get(&x).unwrap(), &[2.0]);
    assert_close(grads.remove(&x).unwrap(), &[2.0]);
    assert!(x.grad(&grads).is_none());
}

#[test]
fn an_added_op_has_second_derivatives() {
    let (a, b) = (leaf::<1>([3.0]), leaf::<1>([4.0]));
    let slope = grad(&a.clone().hypot(b.clone()), &a).unwrap();
    assert_close(grad(&slope, &a).unwrap(), &[16.0 / 125.0]);
    assert_close(grad(&slope, &b).unwrap(), &[-12.0 / 125.0]);
}

#[derive(Module, Debug)]
struct Pair {
    body: Linear,
    head: Linear,
}

impl Pair {
    fn loss(&self) -> Tensor<1> {
        self.head.forward(self.body.forward(varied([3, 2])).sin()).square().sum()
    }

    fn weights(&self) -> Vec<Vec<f64>> {
        Parameters::of(self).iter().map(|(_, weight)| values(weight)).collect()
    }
}

#[test]
fn an_update_during_backward_heeds_groups_and_trains_only_the_adapters_of_lora() {
    let [body, head] = [(); 2].map(|()| LinearConfig::new(2, 2).init(&device()));
    let whole = Pair { body, head };
    drop(whole.weights());
    let grouped =
        || SgdConfig::new().init().with_group(ParamGroup::from_predicate("head"), AdamConfig::new().build(), None);
    for start in [whole.clone(), whole.apply_lora(Lora::new(1, 1.0))] {
        let (mut early, mut late, mut optimizers) = (start.clone(), start.clone(), [grouped(), grouped()]);
        for _ in 0..3 {
            let pass = early.loss().pass();
            optimizers[0].step_in_backward(0.1, &mut early, pass).unwrap();
            let grads = GradientsParams::from_grads(late.loss().backward(), &late);
            late = optimizers[1].step(0.1, late, grads);
        }
        assert!(early.weights() == late.weights() && early.weights() != start.weights());
        assert_eq!(values(early.loss()), values(late.loss()));
    }
}
