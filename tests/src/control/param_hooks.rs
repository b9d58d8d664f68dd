//! Hooks on the parameters of modules, which optimizers replace at every step.

use super::Seen;
use crate::support::{OnFlex as A, assert_close, constant, line};
use backburn::ParamHooks;
use backburn::prelude::*;
use burn::nn::Linear;
use burn::optim::{GradientsParams, Optimizer, SgdConfig};

/// One step of size 1 on the output at 5, so that the weight's own gradient is 5.
fn step(model: Linear<A>) -> Linear<A> {
    let grads = GradientsParams::from_grads(model.forward(constant::<A, 2>([[5.0]])).backward(), &model);
    SgdConfig::new().init().step(1.0, model, grads)
}

#[test]
fn a_hook_on_a_parameters_tensor_reaches_the_optimizer_for_one_step() {
    let model = line::<A>(0.0, 0.0);
    model.weight.val().add_hook(|grad| grad.clamp(-1.0, 1.0));
    let model = step(model);
    assert_close(model.weight.val(), &[-1.0]);
    assert_close(step(model).weight.val(), &[-6.0]);
}

#[test]
fn a_hook_by_id_outlives_optimizer_steps_until_it_is_removed() {
    let (mut model, mut hooks, seen) = (line::<A>(0.0, 0.0), ParamHooks::<A>::new(), Seen::default());
    let clip = hooks.add_hook::<2>(model.weight.id, |grad| grad.clamp(-1.0, 1.0));
    hooks.add_observer::<2>(model.weight.id, seen.observer());
    let hooked_step = |model| {
        hooks.attach(&model);
        hooks.attach(&model);
        step(model)
    };

    model = hooked_step(hooked_step(model));
    clip.remove();
    model = hooked_step(model);
    assert_eq!(seen.all(), [[1.0], [1.0], [5.0]]);
    assert_close(model.weight.val(), &[-7.0]);
    assert_close(model.bias.unwrap().val(), &[-3.0]);
}
