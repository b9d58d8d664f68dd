//! The backend `Forward`.

use crate::support::{OnFlex, assert_close, assert_says, constant, count, filled, kernels, line, panic_of, varied};
use backburn::Forward;
use backburn_testkit::alloc::measure;
use backburn_testkit::counting::Counting;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;

type F = Forward<Flex>;

fn moving(value: f64, tangent: f64) -> Tensor<F, 1> {
    F::dual(constant([value]), constant([tangent]))
}

#[test]
fn a_tensor_carries_its_value_and_its_tangent() {
    let (value, tangent) = F::split(moving(3.0, 10.0) * moving(2.0, 1.0) + F::constant(constant([100.0])));
    assert_close(value, &[106.0]);
    assert_close(tangent, &[23.0]);
}

#[test]
fn constants_and_detached_tensors_have_a_tangent_of_zeros() {
    let still = [constant([3.0]), moving(3.0, 1.0).detach(), moving(3.0, 1.0).int().float()];
    still.into_iter().for_each(|tensor| assert_close(F::split(tensor.exp()).1, &[0.0]));
}

#[test]
fn a_tangent_of_another_shape_is_refused() {
    assert_says(panic_of(|| F::dual(varied([2]), varied([3]))), &["the tangent", "[2]", "[3]"]);
}

#[test]
fn memory_does_not_grow_with_depth() {
    let weight = F::dual(filled([32, 32], 0.01), filled([32, 32], 1.0));
    let peak = |depth| {
        let layer = |x: Tensor<F, 2>, _| x.clone() + x.matmul(weight.clone()).tanh().cumprod(1);
        measure(|| (0..depth).fold(weight.clone(), layer)).1.peak
    };
    peak(1);
    assert_eq!(peak(40), peak(4));
}

#[test]
fn only_an_operand_that_moves_costs_a_product() {
    type Counted = Forward<Counting<Flex>>;
    let (still, moving) = (Counted::constant(varied([2, 2])), Counted::dual(varied([2, 2]), varied([2, 2])));
    let products =
        |a: &Tensor<Counted, 2>, b: &Tensor<Counted, 2>| count(&kernels(|| a.clone().matmul(b.clone())).1, "matmul");
    assert_eq!([products(&still, &still), products(&still, &moving), products(&moving, &moving)], [1, 2, 3]);
}

#[test]
fn it_is_in_training_mode_if_its_inner_backend_is() {
    assert!(!F::ad_enabled(&Default::default()) && Forward::<OnFlex>::ad_enabled(&Default::default()));
}

fn twin(inputs: usize, bias: bool) -> Linear<F> {
    LinearConfig::new(inputs, 1).with_bias(bias).init(&Default::default())
}

#[test]
fn a_loaded_module_moves_along_the_parameters_of_another() {
    let (source, direction) = (line::<Flex>(2.0, 1.0), line::<Flex>(10.0, 100.0));
    for (direction, want) in [(Some(&direction), 2.0 + 30.0 + 100.0), (None, 2.0)] {
        let model = F::load(twin(1, true), &source, direction).unwrap();
        let (value, tangent) = F::split(model.forward(moving(3.0, 1.0)));
        assert_close(value, &[7.0]);
        assert_close(tangent, &[want]);
    }
}

#[test]
fn a_twin_of_another_build_is_refused() {
    let source = line::<Flex>(2.0, 1.0);
    assert_says(F::load(twin(1, false), &source, None).unwrap_err(), &["the number of tensors is 1", "must be 2"]);
    assert_says(F::load(twin(3, true), &source, None).unwrap_err(), &["the twin", "[3, 1]", "[1, 1]"]);
}
