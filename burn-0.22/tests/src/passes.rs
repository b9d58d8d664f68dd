//! `pass()` and `grad` on Burn 0.22's `Tensor`.

use backburn_tensor::prelude::*;
use backburn_tensor::{Error, grad};
use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::optim::SgdConfig;
use burn::tensor::{Device, Tensor};

use crate::support::{assert_close, device, leaf, values};

#[test]
fn a_retained_graph_runs_again_and_a_consumed_one_is_refused() {
    let x = leaf::<1>([2.0, 3.0]);
    let y = x.clone() * x.clone();

    for pass in [y.pass().retain(), y.pass()] {
        assert_close(&values(pass.run().unwrap().get(&x).unwrap()), &[4.0, 6.0]);
    }
    assert!(matches!(y.pass().run(), Err(Error::Consumed { .. })));
}

#[test]
fn each_root_has_its_own_seed() {
    let x = leaf::<1>([2.0, 3.0]);
    let seed = Tensor::<1>::from_data([10.0, 100.0], &Device::flex());
    let gradients = (x.clone() * 2.0).pass().seed(seed).and(&x.clone().square().sum()).run().unwrap();

    assert_close(&values(gradients.get(&x).unwrap()), &[24.0, 206.0]);
}

#[test]
fn a_target_need_not_be_a_leaf_and_others_get_nothing() {
    let x = leaf::<1>([2.0, 3.0]);
    let hidden = x.clone() * 2.0;
    let gradients = hidden.clone().square().pass().wrt(&hidden).run().unwrap();

    assert_close(&values(gradients.get(&hidden).unwrap()), &[8.0, 12.0]);
    assert!(gradients.get(&x).is_none());
}

#[test]
fn mistakes_are_errors() {
    let (x, plain) = (leaf::<1>([2.0, 3.0]), Tensor::<1>::ones([3], &Device::flex()));

    assert_eq!(plain.pass().run().unwrap_err(), Error::Untracked);
    assert!(matches!(x.pass().wrt(&plain).run(), Err(Error::UntrackedInput { .. })));
    assert!(matches!(x.pass().seed(plain.clone()).run(), Err(Error::Mismatch { .. })));
    assert!(x.pass().run().unwrap().get(&plain).is_none());
}

#[test]
fn an_anomaly_names_its_op() {
    let error = (leaf::<1>([-1.0]).log() * 2.0).pass().detect_anomalies().run().unwrap_err();

    assert!(matches!(error, Error::Anomaly { op, .. } if op.to_string() == "log"), "{error}");
}

#[test]
fn an_optimizer_takes_the_gradients_of_a_pass() {
    let bias = Param::from_data([1.0], &device()).set_require_grad(false);
    let layer = Linear { weight: Param::from_data([[1.0], [2.0]], &device()), bias: Some(bias) };
    let x = leaf::<2>([[3.0, 4.0]]);
    let mut gradients = layer.forward(x.clone()).pass().wrt_module(&layer).run().unwrap();
    let params = gradients.take_params(&layer);
    assert!(params.len() == 1 && gradients.get(&x).is_none());

    let layer = SgdConfig::new().init().step(0.5, layer, params);
    assert_close(&values(layer.valid().weight.val()), &[-0.5, 0.0]);
}

#[test]
fn a_gradient_is_differentiated_again_on_its_device() {
    for device in [device(), device().gradient_checkpointing()] {
        let x = Tensor::<1>::from_data([2.0, 3.0], &device).require_grad();
        let first = grad(&x.clone().powi_scalar(4), &x).unwrap();
        let second = grad(&first, &x).unwrap();

        assert_eq!(second.gradient_checkpointing_strategy(), x.gradient_checkpointing_strategy());
        assert_close(&values(first), &[32.0, 108.0]);
        assert_close(&values(second.clone()), &[48.0, 108.0]);
        assert_close(&values(x.grad(&second.backward()).unwrap()), &[48.0, 72.0]);
    }
}

#[test]
fn an_added_op_has_second_derivatives() {
    let (a, b) = (leaf::<1>([3.0]), leaf::<1>([4.0]));
    let slope = grad(&a.clone().hypot(b.clone()), &a).unwrap();

    assert_close(&values(grad(&slope, &a).unwrap()), &[16.0 / 125.0]);
    assert_close(&values(grad(&slope, &b).unwrap()), &[-12.0 / 125.0]);
}

#[test]
fn the_gradient_of_what_does_not_depend_on_x_is_zero() {
    assert_close(&values(grad(&leaf::<1>([1.0]).exp(), &leaf::<1>([2.0, 3.0])).unwrap()), &[0.0; 2]);
}

#[test]
fn a_second_derivative_of_an_fft_is_refused() {
    let x = leaf::<1>([1.0, 2.0, 3.0, 4.0]);
    let (real, _) = burn::signal::rfft(x.clone(), 0, None);

    assert!(matches!(grad(&real, &x), Err(Error::MissingRule { .. })));
}
