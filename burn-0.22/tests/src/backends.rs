//! One graph on flex and ndarray, and what is refused.

#![expect(deprecated, reason = "ndarray is the only other backend that builds in a minute")]

use backburn_tensor::prelude::*;
use backburn_tensor::{LossScaler, with_budget};
use burn::backend::autodiff::checkpoint::strategy::BalancedCheckpointing;
use burn::backend::autodiff::ops::DifferentiableTransfer;
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, Backend, BackendTensor, DispatchTensorKind, Flex, read_sync};
use burn::tensor::Tensor;
use burn_ndarray::NdArray;

use crate::support::{assert_near, assert_says, leaf, panic_of, values};

type Here = Autodiff<Flex>;
type There = Autodiff<NdArray>;

#[derive(Debug)]
struct ByHost;

impl<Src: Backend, Dst: Backend> DifferentiableTransfer<Src, Dst> for ByHost {
    fn forward(tensor: FloatTensor<Src>, device: &Dst::Device) -> FloatTensor<Dst> {
        Dst::float_from_data(read_sync(Src::float_into_data(tensor)).unwrap(), device)
    }

    fn backward(tensor: FloatTensor<Dst>, device: &Src::Device) -> FloatTensor<Src> {
        <Self as DifferentiableTransfer<Dst, Src>>::forward(tensor, device)
    }
}

fn leaf_on<A: AutodiffBackend>(values: [f32; 2]) -> FloatTensor<A> {
    A::float_set_require_grad(A::float_from_data(values.into(), &Default::default()), true)
}

fn read<B: Backend>(tensor: Option<FloatTensor<B>>) -> Vec<f64> {
    read_sync(B::float_into_data(tensor.expect("a gradient"))).unwrap().iter().collect()
}

/// `x³ w`, of which the last two products are made on the other backend.
fn round_trip(x: Tensor<1>, w: FloatTensor<There>) -> Tensor<1> {
    let away = |x: Tensor<1>| {
        Here::to_backend::<NdArray, ByHost>(x.try_into_primitive::<Here>().unwrap(), &Default::default())
    };
    let product = There::float_mul(There::float_mul(away(x.clone() * x.clone()), away(x)), w);
    Tensor::from_primitive::<Here>(There::to_backend::<Flex, ByHost>(product, &Default::default()))
}

#[test]
fn each_leaf_gets_its_gradient_on_its_own_backend() {
    let (x, w) = (leaf_on::<Here>([2.0, 3.0]), leaf_on::<There>([5.0, 7.0]));
    let square = Here::float_mul(x.clone(), x.clone());
    let moved = Autodiff::<Flex, BalancedCheckpointing>::to_backend::<NdArray, ByHost>(square, &Default::default());
    let gradients = There::backward(There::float_mul(moved, w.clone()));

    assert_near(&read::<Flex>(x.grad(&gradients)), &[20.0, 42.0]);
    assert_near(&read::<NdArray>(w.grad(&gradients)), &[4.0, 9.0]);
}

#[test]
fn a_gradient_that_comes_back_is_added_to_those_that_stayed() {
    for budget in [0, usize::MAX] {
        let x = leaf([2.0, 3.0]);
        let step = || (round_trip(x.clone(), leaf_on::<There>([5.0, 7.0])) + x.clone()).backward();

        assert_near(&values(x.grad(&with_budget(budget, step).0).unwrap()), &[61.0, 190.0]);
    }
}

#[test]
fn a_constant_stays_one_when_it_moves() {
    let x = Here::float_from_data([1.0].into(), &Default::default());

    assert!(!Here::to_backend::<NdArray, ByHost>(x, &Default::default()).is_tracked());
}

#[test]
fn a_second_derivative_across_backends_is_refused() {
    let x = leaf([2.0, 3.0]);
    let error = backburn_tensor::grad(&round_trip(x.clone(), leaf_on::<There>([5.0, 7.0])), &x).unwrap_err();

    assert!(error.to_string().contains("`to_backend` has no second-order rule"), "{error}");
}

#[test]
fn gradients_on_a_backend_whose_feature_is_off_are_neither_left_out_of_a_sum_nor_left_scaled() {
    let mut loss = leaf::<1>([0.0]).into_dispatch();
    let moved = There::to_backend::<Flex, ByHost>(leaf_on::<There>([1.0, 2.0]), &Default::default());
    let sum = DispatchTensorKind::Flex(BackendTensor::Autodiff(Here::float_sum(moved)));
    loss.kind = DispatchTensorKind::Autodiff(Box::new(sum));
    let pass = || Tensor::<1>::from_dispatch(loss.clone()).pass().retain();

    let mut grads = pass().run().unwrap();
    assert_says(pass().run_into(&mut grads).unwrap_err(), &["whose feature of backburn-tensor is on"]);
    assert_says(panic_of(|| LossScaler::new().unscale(grads).is_some()), &["whose feature of backburn-tensor is on"]);
}
