//! The gradients of a module, and its parameters, as one vector.

use crate::support::{OnFlex as A, assert_close, assert_grad, assert_says, constant, loaded, panic_of, values, varied};
use backburn::{Parameters, clip_grad_norm, grad, grad_norm, hvp, scale_grads};
use backburn_testkit::alloc::measure;
use burn::module::{Module, Param};
use burn::tensor::{DType, FloatDType, Tensor};

type Weights = Vec<Param<Tensor<A, 1>>>;

fn weights<const N: usize>(values: [f64; N]) -> Weights {
    values.map(|value| Param::from_tensor(constant([value]))).into()
}

/// Its gradient is the weights.
fn half_square(model: &Weights) -> Tensor<A, 1> {
    Tensor::cat(model.iter().map(|weight| weight.val().square().sum().cast(FloatDType::F32)).collect(), 0).sum() * 0.5
}

#[test]
fn clipping_scales_only_a_norm_above_the_limit_and_leaves_frozen_weights_out() {
    let mut model = weights([3.0, 4.0, 100.0]);
    model[2] = model[2].clone().no_grad();
    let mut grads = half_square(&model).backward();
    assert_close(clip_grad_norm::<A>(&mut grads, &model, f64::INFINITY), &[5.0]);
    assert_close(clip_grad_norm::<A>(&mut grads, &model, 1.0), &[5.0]);
    assert_grad(&model[1].val(), &grads, &[0.8]);
    scale_grads(&mut grads, &model, constant::<A, 1>([3.0]).inner());
    assert_close(grad_norm(&mut grads, &model), &[3.0]);
    assert_close(grad_norm(&mut grads, &weights([1.0])), &[0.0]);
    assert_says(panic_of(|| clip_grad_norm::<A>(&mut grads, &model, -1.0)), &["clip_grad_norm", "-1"]);
    assert_grad(&model[1].val(), &grads, &[2.4]);
}

#[test]
fn a_tied_parameter_counts_once_also_after_a_record() {
    let tied = vec![weights([1.5]).remove(0); 2];
    for model in [tied.clone(), loaded(tied.clone(), tied)] {
        let mut grads = half_square(&model).backward();
        assert_close(clip_grad_norm::<A>(&mut grads, &model, 1.0), &[3.0]);
        assert_close(grad_norm(&mut grads, &model), &[1.0]);
    }
}

#[test]
fn half_gradients_are_summed_in_single_precision_and_keep_their_type() {
    let mut model = weights([400.0]);
    model.push(Param::from_tensor(constant::<A, 1>([1.0]).cast(FloatDType::F16)));
    let mut grads = (half_square(&model[..1].to_vec()) + (model[1].val() * 300.0).cast(FloatDType::F32)).backward();
    assert_close(clip_grad_norm::<A>(&mut grads, &model, 5.0), &[500.0]);
    let half = model[1].grad(&grads).unwrap();
    assert_eq!((half.dtype(), values(half)), (DType::F16, vec![3.0]));
}

#[test]
fn a_step_by_axpy_can_be_differentiated() {
    let model = weights([2.0, -1.0]);
    let start = Parameters::of(&model);
    let next = start.axpy(constant([-0.25]), &grad(&half_square(&model), &start).unwrap());
    assert_grad(&model[0].val(), &next.dot(&next.scale(constant([0.5]))).backward(), &[2.0 * 0.75 * 0.75]);
}

#[test]
fn conjugate_gradients_solve_a_newton_step_in_level_memory() {
    let model = vec![Param::from_tensor(varied::<A, 1>([2000]))];
    let curvature = (varied::<A, 1>([2000]) * 977.0).sin().abs() * 30.0 + 1.0;
    let loss = |at: Parameters<A>| (at.bind(&model)[0].val().square() * curvature.clone()).sum() * 0.5;
    let at = Parameters::of(&model);
    let (side, at) = (grad(&loss(at.clone()), &at).unwrap().stop_gradient(), at.stop_gradient());
    let solve = |iterations: usize| {
        let (mut x, mut r, mut p) = (side.scale(constant([0.0])), side.clone(), side.clone());
        for _ in 0..iterations {
            let (product, before) = (hvp(loss, at.clone(), p.clone()).unwrap(), r.dot(&r));
            let length = before.clone() / p.dot(&product);
            (x, r) = (x.axpy(length.clone(), &p), r.axpy(-length, &product));
            p = r.axpy(r.dot(&r) / before, &p);
        }
        x.iter().next().unwrap().1
    };
    let [(_, short), (step, long)] = [4, 50].map(|iterations| measure(|| solve(iterations)));
    assert_close(step, &values(model[0].val()));
    assert!(long.peak <= short.peak + short.peak / 20, "{short:?}, {long:?}");
}
