//! The features of backburn-tensor on a `Tensor` of wgpu, checked by arithmetic.

use backburn_tensor::prelude::*;
use backburn_tensor::{LossScaler, grad, hessian, jvp, per_sample_grad, vmap, with_budget};
use burn_core::module::Param;
use burn_core::tensor::{Device, DeviceKind, Tensor};

fn vector(values: [f32; 2]) -> Tensor<1> {
    Tensor::from_floats(values, &Device::wgpu(DeviceKind::DefaultDevice).autodiff())
}

#[track_caller]
fn assert_near<const D: usize>(got: Tensor<D>, want: &[f32]) {
    let got: Vec<f32> = got.into_data().iter().collect();
    assert!(got.len() == want.len() && got.iter().zip(want).all(|(a, b)| (a - b).abs() < 1e-4), "{got:?} for {want:?}");
}

#[test]
fn derivatives_of_any_order_and_in_forward_mode() {
    let (x, cube) = (vector([1.0, 2.0]).require_grad(), |x: Tensor<1>| x.powi_scalar(3));
    assert_near(grad(&grad(&cube(x.clone()), &x).unwrap(), &x).unwrap(), &[6.0, 12.0]);
    assert_near(jvp(cube, x.clone(), vector([1.0, 0.5])).unwrap().1, &[3.0, 6.0]);
    assert_near(hessian(|x| cube(x).sum(), x).unwrap(), &[6.0, 0.0, 0.0, 12.0]);
}

#[test]
fn a_hook_and_the_loss_scaler_within_a_budget() {
    let (x, mut scaler) = (vector([1.0, 2.0]).require_grad(), LossScaler::new());
    let loss = || x.clone().square().hook(|grad| grad * 10.0).sum();
    let (grads, _) = with_budget(0, || scaler.scale(loss()).pass().run().unwrap());
    assert_near(x.grad(&scaler.unscale(grads).unwrap()).unwrap(), &[20.0, 40.0]);
}

#[test]
fn a_traced_function_runs_on_each_sample() {
    let (weight, samples) = (Param::from_tensor(vector([3.0, 4.0])), vector([1.0, -2.0]));
    assert_near(
        vmap(|x: Tensor<1>| x.clone().mask_fill(x.lower_elem(0.0), 7.0), samples.clone()).unwrap(),
        &[1.0, 7.0],
    );

    let mut per_sample =
        per_sample_grad(weight.clone(), |weight, x| (weight.val().square() * x).sum(), &samples).unwrap();
    assert_near(per_sample.of(&weight, &samples).unwrap().norms(), &[10.0, 20.0]);
}
