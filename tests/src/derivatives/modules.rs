//! Derivatives in the parameters of a module.

use crate::support::{OnFlex as A, assert_close, assert_grad, constant, in_every_mode, line, varied};
use backburn::{Parameters, grad, hessian, hvp, jvp, no_grad, vjp};
use burn::module::Module;
use burn::nn::{BatchNormConfig, Linear, LinearConfig};
use burn::optim::{GradientsParams, Optimizer, SgdConfig};
use burn::tensor::Tensor;

/// `(3 weight + bias)²`, whose Hessian is `[[18, 6], [6, 2]]`.
fn loss(model: &Linear<A>) -> Tensor<A, 1> {
    model.forward(constant::<A, 1>([3.0])).square()
}

fn joined(parameters: &Parameters<A>) -> Tensor<A, 1> {
    Tensor::cat(parameters.iter().map(|(_, vector)| vector).collect(), 0)
}

#[test]
fn each_transform_takes_the_parameters_of_a_module() {
    in_every_mode(|| {
        let model = line::<A>(2.0, 1.0);
        let (f, at) = (|parameters: Parameters<A>| loss(&parameters.bind(&model)), Parameters::of(&model));
        let along = at.map(|vector| vector * 10.0);

        assert_close(joined(&grad(&loss(&model), &at).unwrap()), &[42.0, 14.0]);
        assert_close(jvp(f, at.clone(), along.clone()).unwrap().1, &[840.0 + 140.0]);
        assert_close(joined(&vjp(f, at.clone(), constant([2.0])).unwrap().1), &[84.0, 28.0]);
        assert_close(hessian(f, at.clone()).unwrap(), &[18.0, 6.0, 6.0, 2.0]);
        let product = hvp(f, at, along).unwrap();
        assert_close(product.get::<2>(model.weight.id).unwrap(), &[420.0]);
    });
}

/// A step of 0.01 multiplies the output by 0.8, and so the loss and its gradient by 0.64.
#[test]
fn a_loss_is_differentiated_through_a_step_of_gradient_descent() {
    in_every_mode(|| {
        let model = line::<A>(2.0, 1.0);
        let at = Parameters::of(&model);
        let stepped = at.zip_map(&grad(&loss(&model), &at).unwrap(), |value, slope| value - slope * 0.01);
        assert_grad(&model.weight.val(), &loss(&stepped.bind(&model)).backward(), &[42.0 * 0.64]);
    });
}

#[test]
fn a_derivative_can_be_handed_to_an_optimizer() {
    let model = line::<A>(2.0, 1.0);
    let grads = grad(&loss(&model), &Parameters::of(&model)).unwrap().to_gradients(&model);
    let grads = GradientsParams::from_grads(grads, &model);
    assert_close(joined(&Parameters::of(&SgdConfig::new().init().step(1.0, model, grads))), &[-40.0, -13.0]);
}

#[test]
fn a_tied_parameter_appears_once_and_counts_in_all_its_places() {
    let layer = line::<A>(2.0, 0.0);
    let model = vec![layer.clone(), layer];
    let twice = |parameters: Parameters<A>| {
        parameters.bind(&model).iter().fold(constant::<A, 1>([3.0]), |x, layer| layer.forward(x))
    };
    assert_close(hessian(twice, Parameters::of(&model)).unwrap(), &[6.0, 1.0, 1.0, 0.0]);
}

#[test]
fn frozen_parameters_and_running_statistics_are_left_out() {
    let norm = BatchNormConfig::new(3).init::<A>(&Default::default());
    let ids: Vec<_> = Parameters::of(&(line::<A>(2.0, 1.0).no_grad(), norm.clone())).iter().map(|(id, _)| id).collect();
    assert_eq!(ids, [norm.gamma.id, norm.beta.id]);
}

#[test]
fn a_module_that_has_not_run_yet_is_differentiated_inside_no_grad() {
    let model = LinearConfig::new(1, 1).init::<A>(&Default::default());
    let curvature = no_grad(|| hessian(|at: Parameters<A>| loss(&at.bind(&model)), Parameters::of(&model)));
    assert_close(curvature.unwrap(), &[18.0, 6.0, 6.0, 2.0]);
}

#[test]
fn batch_norm_updates_its_statistics_once_under_a_transform() {
    let (norm, x) = (BatchNormConfig::new(1).init::<A>(&Default::default()), constant::<A, 2>([[9.0], [11.0]]));
    hvp(|x| (norm.forward(x) * varied([2, 1])).sum(), x.clone(), x).unwrap();
    assert_close(norm.running_mean.value_sync(), &[1.0]);
}
