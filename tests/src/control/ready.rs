//! Gradients that are announced as soon as they are final.

use super::Seen;
use crate::support::{Counted, OnFlex as A, assert_close, assert_grad, constant, count, in_every_mode, kernels};
use crate::support::{leaf, line, values, varied};
use backburn::prelude::*;
use backburn::{Error, Pass};
use burn::module::{Module, Param, ParamId};
use burn::tensor::Tensor;

fn scalars<const N: usize>(entries: [f64; N]) -> [Param<Tensor<A, 1>>; N] {
    entries.map(|entry| Param::from_tensor(constant([entry])))
}

/// Each announcement in order, as the parameter's place and its gradient.
fn heard(pass: Pass<A>, params: &[Param<Tensor<A, 1>>]) -> Result<Vec<(usize, Option<f64>)>, Error> {
    let (mut heard, ids): (_, Vec<ParamId>) = (Vec::new(), params.iter().map(|param| param.id).collect());
    pass.run_with(&params.to_vec(), |ready| {
        let place = ids.iter().position(|id| *id == ready.param()).unwrap();
        heard.push((place, ready.get::<1>().map(|grad| values(grad)[0])));
    })?;
    Ok(heard)
}

#[test]
fn parameters_come_whole_in_the_reverse_order_of_their_first_uses_and_unused_ones_first() {
    in_every_mode(|| {
        let params @ [a, b, _unused, c] = &scalars([2.0, 3.0, 4.0, 5.0]);
        // 7 b · a · c · b
        let loss = constant::<A, 1>([7.0]) * b.val() * a.val() * c.val() * b.val();
        let want = [(2, None), (3, Some(126.0)), (0, Some(315.0)), (1, Some(420.0))];
        assert_eq!(heard(loss.pass(), params).unwrap(), want);
    });
}

#[test]
fn the_operands_of_one_op_come_in_their_order_whichever_is_older() {
    let params @ [a, b] = &scalars([2.0, 3.0]);
    assert_eq!(heard((b.val() * a.val()).pass(), params).unwrap(), [(1, Some(2.0)), (0, Some(3.0))]);
    assert_eq!(heard((a.val() * b.val()).pass(), params).unwrap(), [(0, Some(3.0)), (1, Some(2.0))]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_late_layer_is_announced_before_the_steps_of_earlier_ones_run() {
    let layers = [line::<Counted>(2.0, 0.0), line(3.0, 0.0)];
    let loss = layers[1].forward(layers[0].forward(constant::<Counted, 2>([[1.0]])).sin());
    let (_, calls) = kernels(|| {
        // The call of `tan` marks each announcement among the kernels.
        loss.pass().run_with(&layers, |ready| drop(ready.take_flat().unwrap().tan())).unwrap()
    });
    let middle = calls.iter().position(|name| *name == "float_cos").unwrap();
    assert_eq!([&calls[..middle], &calls[middle..]].map(|part| count(part, "float_tan")), [2, 2]);
}

#[test]
fn a_gradient_stays_in_the_results_unless_it_is_taken() {
    let (params @ [a, b], x) = (&scalars([2.0, 3.0]), leaf::<A, 1>([5.0]));
    let pass = (a.val() * b.val() * x.clone()).pass();
    let grads = pass.run_with(params, |ready| drop((ready.param() == a.id).then(|| ready.take::<1>()))).unwrap();
    assert!(a.grad(&grads).is_none());
    assert_grad(&b.val(), &grads, &[10.0]);
    assert_grad(&x, &grads, &[6.0]);
}

#[test]
fn hooks_run_once_and_before_the_announcement() {
    let (params @ [a], seen) = (&scalars([3.0]), Seen::default());
    a.val().observe(seen.observer()).add_hook(|grad| grad * 10.0);
    assert_eq!(heard((a.val() * a.val()).pass(), params).unwrap(), [(0, Some(60.0))]);
    assert_eq!(seen.all(), [[6.0]]);
}

#[test]
fn a_tied_parameter_comes_once_and_a_frozen_one_never() {
    let [a, b] = scalars([2.0, 3.0]);
    let params = [a.clone(), b.no_grad(), a];
    let loss = params[0].val() * params[1].val() * params[2].val();
    assert_eq!(heard(loss.pass(), &params).unwrap(), [(0, Some(12.0))]);
}

#[test]
fn roots_and_targets_decide_what_has_a_gradient() {
    let params @ [a, b] = &scalars([2.0, 3.0]);
    assert_eq!(heard(b.val().pass(), params).unwrap(), [(0, None), (1, Some(1.0))]);
    let pass = (a.val() * b.val()).pass().and(&a.val()).wrt(&a.val());
    assert_eq!(heard(pass, params).unwrap(), [(1, None), (0, Some(4.0))]);
}

#[test]
fn the_pieces_of_a_gradient_are_joined_for_its_announcement() {
    let table = Param::from_tensor(varied::<A, 1>([4]));
    let loss = table.val().narrow(0, 0, 1) * 2.0 + table.val().narrow(0, 2, 1) * 3.0;
    let mut heard = None;
    loss.pass().run_with(&table, |ready| heard = ready.take::<1>()).unwrap();
    assert_close(heard.unwrap(), &[2.0, 0.0, 3.0, 0.0]);
}

#[test]
fn a_refused_pass_announces_nothing() {
    let params @ [a, b] = &scalars([0.0, 3.0]);
    let refusal = |pass: Pass<A>| pass.run_with(params, |_| panic!("announced")).unwrap_err();
    // The gradient of `b` is final before that of the root of zero is found to be infinite.
    let loss = a.val().sqrt() * b.val();
    assert!(matches!(refusal(loss.pass().detect_anomalies()), Error::Anomaly { .. }));
    loss.backward();
    assert!(matches!(refusal(loss.pass()), Error::Consumed { .. }));
}
