//! What a compiled step cannot do is an error with its cause, and changes nothing.

use super::*;
use crate::support::panic_of;
use burn::optim::SgdConfig;

#[test]
fn a_loss_that_reads_on_the_host_or_is_no_float_is_refused() {
    let batch = rows::<Flex>(8);
    let branching = |twin: &Vec<Linear<T>>, batch| {
        Some(mlp_loss(twin, batch)).filter(|loss| loss.clone().into_scalar() > 0.0).unwrap()
    };
    assert_says(compile(mlp::<T>(), branching, &batch).unwrap_err(), &["read on the host", "mask_where"]);
    assert_says(
        compile(mlp::<T>(), |_, (_, y): Labelled<T, 2>| y, &batch).unwrap_err(),
        &["the first result", "a float"],
    );
}

#[test]
fn a_model_that_is_not_like_its_twin_is_refused_and_stays_whole() {
    let batch = rows::<Flex>(8);
    let mut step = compile(mlp::<T>(), |twin, batch| mlp_loss(twin, batch), &batch).unwrap();
    let mut refusal = |mut model: Vec<Linear<A>>| {
        let before = weights(&model);
        let error = step.update(&mut SgdConfig::new().init(), 0.1, &mut model, &batch).unwrap_err();
        assert_eq!(weights(&model), before);
        error
    };
    assert_says(
        refusal(vec![linear(16, 32), linear(32, 32), linear(32, 5)]),
        &["\"model.2.weight\" is F32 [32, 5]", "F32 [32, 4]"],
    );
    assert_says(refusal(vec![linear(16, 32), linear(32, 32)]), &["\"model.2.weight\" is missing"]);
    assert_says(refusal([mlp(), vec![linear(4, 4)]].concat()), &["no feed \"model.3.weight\""]);
}

#[test]
fn a_loss_that_reaches_no_trained_parameter_is_refused() {
    let batch = rows::<Flex>(8);
    let mut step = compile(mlp::<T>(), |twin, batch| mlp_loss(twin, batch).detach(), &batch).unwrap();
    assert!(matches!(step.run(&mlp::<A>(), &batch), Err(Error::Untracked)));
    assert!(step.run(&mlp::<A>().no_grad(), &batch).is_ok());
}

#[test]
fn a_label_out_of_range_panics_as_in_eager_mode_and_the_step_goes_on() {
    let (model, batch) = (repeatable(mlp::<A>()), rows::<Flex>(8));
    let mut step = compile(mlp::<T>(), |twin, batch| mlp_loss(twin, batch), &batch).unwrap();
    let message = panic_of(|| step.run(&model, &(batch.0.clone(), batch.1.clone() + 4)));
    assert_eq!(message, panic_of(|| mlp_loss(&model, (rows(8).0, rows::<A>(8).1 + 4))));
    assert_same(&outcome(&model, step.run(&model, &batch).unwrap()), &eager(&model, mlp_loss(&model, rows(8))));
}
