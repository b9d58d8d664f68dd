//! One graph on two devices. The second is the software adapter, which wgpu opens apart from the default device.

use super::{Fused, Unfused};
use crate::support::{assert_close, assert_grad, constant, in_every_mode, ints, leaf, mask};
use backburn::Autodiff;
use backburn::prelude::*;
use backburn_testkit::strategy::Switched;
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn::tensor::quantization::{QuantScheme, QuantValue};
use burn_wgpu::WgpuDevice;

const FIRST: WgpuDevice = WgpuDevice::DefaultDevice;
const SECOND: WgpuDevice = WgpuDevice::Cpu;

fn assert_gradients_lie_beside_their_tensors<B: Backend<Device = WgpuDevice>>() {
    in_every_mode(|| {
        let x = leaf::<Autodiff<B, Switched>, 1>([1.0, 2.0]);
        let w = Tensor::from_floats([3.0, 4.0], &SECOND).require_grad();
        // `x² w` on the second device, and `x` at the indices 1 and 1 on the first.
        let far = x.clone().square().to_device(&SECOND) * w.clone();
        let loss = (far.to_device(&FIRST) * x.clone().select(0, ints([1, 1]))).to_device(&SECOND).sum();

        let grads = loss.backward();
        assert_grad(&x, &grads, &[12.0, 32.0 + 19.0]);
        assert_grad(&w, &grads, &[2.0, 8.0]);
        assert_eq!([x, w].map(|tensor| tensor.grad(&grads).unwrap().device()), [FIRST, SECOND]);
    });
}

#[test]
fn gradients_lie_on_the_devices_of_their_tensors() {
    assert_gradients_lie_beside_their_tensors::<Unfused>();
}

#[test]
fn gradients_lie_on_the_devices_of_their_tensors_with_fusion() {
    assert_gradients_lie_beside_their_tensors::<Fused>();
}

fn assert_constants_keep_their_values_when_they_move<B: Backend<Device = WgpuDevice>>() {
    let x = Tensor::<Autodiff<B, Switched>, 1>::from_floats([1.0, 2.0, 3.0], &SECOND).require_grad();
    let picked = x.clone().select(0, ints([2, 2, 1, 0]).to_device(&SECOND));
    let kept = picked.mask_fill(mask([false, false, false, true]).to_device(&SECOND), 0.0);
    // With 127 among them, these have a scale of one and are stored exactly.
    let weights =
        constant([127.0, 3.0, 5.0, 7.0]).quantize_dynamic(&QuantScheme::default().with_value(QuantValue::Q8S));
    assert_grad(&x, &(kept * weights.to_device(&SECOND).dequantize()).backward(), &[0.0, 5.0, 130.0]);
}

#[test]
fn indices_masks_and_quantized_weights_cross_devices() {
    assert_constants_keep_their_values_when_they_move::<Unfused>();
}

#[test]
fn indices_masks_and_quantized_weights_cross_devices_with_fusion() {
    assert_constants_keep_their_values_when_they_move::<Fused>();
}

#[test]
fn a_gradient_of_a_gradient_crosses_devices_too() {
    let x = leaf::<Autodiff<Unfused, Switched>, 1>([2.0]);
    let cube = x.clone().to_device(&SECOND).square() * x.clone().to_device(&SECOND);
    let slope = cube.pass().create_graph().unwrap().get(&x).unwrap();
    let curvature = x.grad(&slope.backward()).unwrap();
    assert_eq!([slope.device(), curvature.device()], [FIRST, FIRST]);
    assert_close(curvature, &[12.0]);
}
