//! Custom ops in an ordinary backward pass.

use super::ops::{Exp, ProductAndSum, cube};
use super::{Vector, call};
use crate::support::{
    OnFlex as A, assert_close, assert_grad, constant, everywhere, in_every_mode, leaf, power, varied,
};
use backburn::custom::{Custom, Needs, Saved, TensorList};
use backburn::prelude::*;
use backburn::{Error, OpKind, gradcheck, no_grad, watch_anomalies};
use burn::tensor::{DType, Tensor};
use burn_flex::Flex;

fn product_and_sum(a: &Vector, b: &Vector) -> (Vector, Tensor<A, 2>) {
    let mut results = Custom::new(ProductAndSum).apply((a.clone(), b.clone()));
    (results.take(0), results.take(1))
}

#[test]
fn an_op_from_closures_is_one_named_node_that_can_be_applied_again() {
    everywhere!(|B| {
        let (op, x) = (cube(), leaf::<B, 1>([1.0, 2.0]));
        let y = op.apply(op.apply(x.clone())).take::<1>(0);
        assert_eq!(y.op(), Some(OpKind::Custom("cube")));
        assert_close(y.clone(), &[1.0, 512.0]);
        assert_grad(&x, &y.backward(), &[9.0, 2304.0]);
    });
}

#[test]
fn several_inputs_and_results_pass_the_gradient_check() {
    let x = [varied([3]).cast(DType::F64), varied([3]).exp().cast(DType::F64)];
    in_every_mode(|| assert_eq!(gradcheck(|[a, b]| product_and_sum(&a.sin(), &b), &x), Ok(())));
}

#[test]
fn a_result_that_is_not_used_has_no_gradient_to_pass() {
    in_every_mode(|| {
        let (a, b) = (leaf([2.0]), leaf([5.0]));
        assert_grad(&a, &product_and_sum(&a, &b).0.backward(), &[5.0]);
        assert_grad(&a, &product_and_sum(&a, &b).1.backward(), &[1.0]);
        assert_grad(&a, &product_and_sum(&a, &a).0.backward(), &[4.0]);
    });
}

#[test]
fn each_result_has_hooks_and_a_gradient_of_its_own() {
    let a = leaf([2.0]);
    let (product, sum) = product_and_sum(&a, &constant([5.0]));
    let sum = sum.hook(|grad| grad * 100.0).retain_grad();
    let grads = product.pass().and(&sum).run().unwrap();
    assert_grad(&a, &grads, &[105.0]);
    assert_grad(&sum, &grads, &[100.0]);
    assert!(product.grad(&grads).is_none());
}

#[test]
fn the_rule_is_told_the_shapes_and_which_gradients_are_wanted() {
    let first = Custom::<Flex>::from_fns(
        "first",
        Needs::NOTHING,
        |mut inputs| inputs.take::<1>(0),
        |at, mut grads| {
            assert_eq!((at.wanted, at.shapes), (vec![true, false], vec![[1].into(), [2, 3].into()]));
            TensorList::new().with(grads.take::<1>(0)).with::<2>(None)
        },
    );
    let x = leaf::<A, 1>([1.0]);
    let apply = |other: Tensor<A, 2>| first.apply((x.clone(), other)).take::<1>(0);
    assert_grad(&x, &apply(varied([2, 3])).backward(), &[1.0]);
    assert_grad(&x, &apply(varied([2, 3]).require_grad()).pass().wrt(&x).run().unwrap(), &[1.0]);
}

#[test]
fn an_absent_gradient_stands_for_zeros() {
    let absent = |_: Saved<Flex>, _| TensorList::new().with::<1>(None);
    let (flat, x) = (Custom::from_fns("flat", Needs::NOTHING, |inputs| inputs, absent), leaf([1.0, 2.0]));
    assert_grad(&x, &call(&flat, x.clone().exp()).backward(), &[0.0, 0.0]);
}

#[test]
fn nothing_is_recorded_for_constants_or_inside_no_grad() {
    let op = cube();
    for y in [call(&op, constant([2.0])), no_grad(|| call(&op, leaf([2.0])))] {
        assert_eq!(y.op(), None);
        assert_close(y, &[8.0]);
    }
}

#[test]
fn saved_values_are_retained_and_consumed_like_any_others() {
    in_every_mode(|| {
        let x = leaf([0.0]);
        let y = call(&Custom::new(Exp), x.clone());
        assert_grad(&x, &y.pass().retain().run().unwrap(), &[1.0]);
        assert_grad(&x, &y.backward(), &[1.0]);
        assert!(matches!(y.try_backward(), Err(Error::Consumed { op: OpKind::Custom("my_exp"), .. })));
    });
}

#[test]
fn a_rule_may_run_a_backward_pass_of_its_own() {
    let rebuilt = Custom::<Flex>::from_fns(
        "cube",
        Needs::INPUT,
        |mut inputs| power(inputs.take(0), 3),
        |mut at, mut grads| {
            let x = Vector::from_inner(at.inputs.take(0)).require_grad();
            x.grad(&power(x.clone(), 3).pass().seed(grads.take::<1>(0)).run().unwrap()).unwrap()
        },
    );
    in_every_mode(|| {
        let x = leaf([2.0]);
        assert_grad(&x, &call(&rebuilt, x.clone()).backward(), &[12.0]);
        assert_grad(&x, &call(&rebuilt, x.clone().square()).square().backward(), &[12.0 * 2048.0]);
    });
}

#[test]
fn an_anomaly_names_the_custom_op() {
    let overflow = || call(&Custom::new(Exp), leaf([200.0])).sin();
    for loss in [overflow(), watch_anomalies(overflow)] {
        let found = loss.pass().detect_anomalies().run().unwrap_err();
        assert!(matches!(found, Error::Anomaly { op: OpKind::Custom("my_exp"), .. }), "{found:?}");
    }
}
