//! burn-dispatch, which calls the methods of burn-autodiff's tensor.

use burn::tensor::Tensor;
use burn::{Dispatch, DispatchDevice};

use crate::values;

#[test]
fn an_autodiff_device_gives_replaces_and_removes_a_gradient() {
    let device = DispatchDevice::autodiff(DispatchDevice::Flex(Default::default()));
    let x = Tensor::<Dispatch, 1>::from_floats([3.0, -2.0], &device).require_grad();
    let mut grads = (x.clone() * x.clone()).sum().backward();
    assert_eq!(values(x.grad(&grads)), [6.0, -4.0]);

    let raised = x.grad(&grads).unwrap() + 1.0;
    x.grad_replace(&mut grads, raised);
    assert_eq!(values(x.grad_remove(&mut grads)), [7.0, -3.0]);
    assert!(x.grad(&grads).is_none());
}
