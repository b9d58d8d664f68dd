//! The public calls as generic training code writes them, under the one bound `Differentiable`.

use crate::support::{OnFlex, assert_close, assert_grad, constant, leaf, line, power};
use backburn::prelude::*;
use backburn::{Autodiff, BalancedCheckpointing, Budget, Forward, NoCheckpointing};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;
use burn_ndarray::NdArray;

type Outcome = Result<(), Box<dyn core::error::Error + Send + Sync>>;

fn cube<B: Backend>(x: Tensor<B, 1>) -> Tensor<B, 1> {
    power(x, 3)
}

fn memory<A: backburn::Differentiable>() {
    let x = leaf::<A, 1>([2.0]);
    let (grads, report) = backburn::with_budget(usize::MAX, || backburn::checkpoint(|| cube(x.clone())).backward());
    assert_grad(&x, &grads, &[12.0]);
    let (peak, over, extra): (usize, usize, f64) =
        (report.peak_bytes(), report.overshoot_bytes(), report.recompute_ratio());
    assert!(peak > 0 && over == 0 && extra < 1.0, "{report}");
}

fn control<A: backburn::Differentiable>() -> Outcome {
    let x = leaf::<A, 1>([2.0]);
    let loss = cube(x.clone());
    let cotangent: Tensor<A::InnerBackend, 1> = constant([2.0]);

    let mut grads: A::Gradients = loss.pass().retain().run()?;
    loss.pass().run_into(&mut grads)?;
    assert_grad(&x, &grads, &[24.0]);
    assert_grad(&x, &cube(x.clone()).try_backward()?, &[12.0]);
    assert_grad(&x, &cube(x.clone()).pass().seed(cotangent).run()?, &[24.0]);
    assert_grad(&x, &cube(x.clone()).pass().wrt(&x).run()?, &[12.0]);
    assert_grad(&x, &cube(x.clone()).pass().detect_anomalies().run()?, &[12.0]);

    let h = cube(x.clone());
    let h = h.hook(|grad| grad.clamp(-1.0, 1.0));
    let h = h.retain_grad();
    let (y, c) = (backburn::no_grad(|| line::<A>(2.0, 1.0).forward(x.clone())), h.clone().stop_gradient());
    assert_grad(&h, &(h.clone() * y * c).backward(), &[1.0]);
    Ok(())
}

fn derivatives<A: backburn::Differentiable>() -> Outcome {
    let (x, v) = (leaf::<A, 1>([2.0]), constant::<A, 1>([10.0]));
    let f = |x: Tensor<A, 1>| cube(x);

    assert_close(backburn::grad(&f(x.clone()), &x)?, &[12.0]);
    let (y, jv) = backburn::jvp(f, x.clone(), v.clone())?;
    assert_close(y + jv, &[128.0]);
    let (y, vj) = backburn::vjp(f, x.clone(), v.clone())?;
    assert_close(y + vj, &[128.0]);
    assert_close(backburn::hvp(|x| cube(x).sum(), x.clone(), v)?, &[120.0]);
    let j: Tensor<A, 2> = backburn::jacobian(|x| x.square(), x.clone())?;
    let h: Tensor<A, 2> = backburn::hessian(|x| cube(x).sum(), x)?;
    assert_close(Tensor::cat(vec![j, h], 0), &[4.0, 12.0]);
    Ok(())
}

#[test]
fn regions_and_budgets_work_under_the_bound() {
    memory::<OnFlex>();
}

#[test]
fn control_works_under_the_bound() -> Outcome {
    control::<OnFlex>()
}

#[test]
fn derivatives_work_under_the_bound() -> Outcome {
    derivatives::<OnFlex>()
}

#[test]
fn every_decorator_meets_the_bound() {
    fn name<A: backburn::Differentiable>() -> String {
        A::name(&Default::default())
    }
    use backburn::checkpoint::strategy::BalancedCheckpointing as ByItsOtherPath;

    assert_eq!(name::<Autodiff<Flex>>(), name::<Autodiff<Flex, NoCheckpointing>>());
    assert_eq!(name::<Autodiff<NdArray, BalancedCheckpointing>>(), name::<Autodiff<NdArray, ByItsOtherPath>>());
    assert_eq!(name::<Autodiff<Flex, Budget<512>>>(), "backburn<flex>");
    assert_eq!(name::<Autodiff<Autodiff<Flex>>>(), "backburn<backburn<flex>>");
    assert_eq!(name::<Autodiff<Forward<Flex>>>(), "backburn<backburn-forward<flex>>");
}
