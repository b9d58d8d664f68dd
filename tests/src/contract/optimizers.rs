//! What burn-optim and burn-train do with tensors and gradients.

use crate::support::{OnFlex as A, assert_close, constant, everywhere, in_every_mode, leaf, values, varied};
use backburn::{Autodiff, AutodiffTensor, BalancedCheckpointing, Gradients};
use burn::module::{Module, Param};
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{BatchNormConfig, Linear};
use burn::optim::decay::WeightDecayConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer, SgdConfig};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{Tensor, TensorPrimitive};
use burn_flex::Flex;
use std::thread;

#[derive(Module, Debug)]
struct Perceptron<B: Backend> {
    hidden: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Perceptron<B> {
    fn new() -> Self {
        let layer = |inputs, outputs| Linear {
            weight: Param::from_tensor(varied([inputs, outputs])),
            bias: Some(Param::from_tensor(varied([outputs]))),
        };
        Self { hidden: layer(2, 8), output: layer(8, 1) }
    }

    fn loss_on_xor(&self) -> Tensor<B, 1> {
        let inputs = constant::<B, 2>([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
        let outputs = self.output.forward(self.hidden.forward(inputs).tanh());
        MseLoss::new().forward(outputs, constant([[0.0], [1.0], [1.0], [0.0]]), Reduction::Mean)
    }
}

/// The loss after training.
fn learn_xor<B: AutodiffBackend>() -> f64 {
    let (mut model, mut adam) = (Perceptron::<B>::new(), AdamConfig::new().init());
    for _ in 0..250 {
        let grads = GradientsParams::from_grads(model.loss_on_xor().backward(), &model);
        model = adam.step(0.1, model, grads);
    }
    values(model.loss_on_xor())[0]
}

#[test]
fn a_module_learns_xor_with_adam() {
    // No linear model gets below 0.25.
    everywhere!(|B| assert!(learn_xor::<B>() < 1e-3));
}

#[test]
fn the_built_in_strategies_train_to_the_same_loss() {
    assert_eq!(learn_xor::<Autodiff<Flex>>(), learn_xor::<Autodiff<Flex, BalancedCheckpointing>>());
}

#[test]
fn weight_decay_leaves_frozen_and_unused_parameters_alone() {
    let parameter = || Param::from_tensor(constant::<A, 1>([2.0]));
    let module = [parameter(), parameter().set_require_grad(false), parameter()];
    let [used, frozen, _unused] = &module;
    let grads = GradientsParams::from_grads((used.val() * frozen.val()).backward(), &module);
    assert_eq!(grads.len(), 1);

    let mut sgd = SgdConfig::new().with_weight_decay(Some(WeightDecayConfig::new(0.5))).init();
    let [used, frozen, unused] = sgd.step(0.1, module, grads);
    assert_close(used.val(), &[2.0 - 0.1 * (2.0 + 0.5 * 2.0)]);
    assert_close(frozen.val(), &[2.0]);
    assert_close(unused.val(), &[2.0]);
}

#[test]
fn running_statistics_get_no_gradient() {
    let norm = BatchNormConfig::new(3).init::<A>(&Default::default());
    let grads = norm.forward(varied::<A, 3>([2, 3, 2])).backward();
    assert!(norm.running_mean.value_sync().grad(&grads).is_none());
    assert_eq!(GradientsParams::from_grads(grads, &norm).len(), 2);
}

#[test]
fn a_step_gives_a_parameter_a_new_identity() {
    let w = Param::from_tensor(constant::<A, 1>([2.0]));
    let before = w.val();
    let grads = GradientsParams::from_grads(w.val().square().backward(), &w);
    let w = SgdConfig::new().init().step(0.25, w, grads);

    let grads = w.val().square().backward();
    assert_close(w.val().grad(&grads).unwrap(), &[2.0]);
    assert!(before.grad(&grads).is_none());
}

#[test]
fn tensors_and_gradients_may_cross_threads() {
    fn shared<T: Clone + Send + Sync + std::fmt::Debug + 'static>(value: &T) -> T {
        thread::scope(|scope| scope.spawn(|| value.clone()).join().unwrap())
    }
    let x = leaf::<A, 1>([3.0]);
    let primitive: AutodiffTensor<Flex> = shared(&x.clone().into_primitive().tensor());
    let grads: Gradients = x.square().backward();

    let grad = thread::spawn(move || A::grad(&primitive, &grads)).join().unwrap();
    assert_close(Tensor::<Flex, 1>::from_primitive(TensorPrimitive::Float(grad.unwrap())), &[6.0]);
}

#[test]
fn debug_output_does_not_grow_with_the_graph() {
    in_every_mode(|| {
        let length = |ops| format!("{:?}", (0..ops).fold(leaf::<A, 1>([1.0]), |h, _| h.abs())).len();
        // Ids may gain digits.
        assert!(length(1000) < length(1) + 32);
    });
}

#[test]
fn a_model_forked_on_a_worker_gives_the_same_gradients_and_a_loss_for_another_thread() {
    let step = |model: Perceptron<A>| {
        let loss = model.loss_on_xor();
        (GradientsParams::from_grads(loss.backward(), &model), loss)
    };
    let model = Perceptron::<A>::new();
    let (here, loss_here) = step(model.clone());
    let (there, loss_there) =
        thread::scope(|s| s.spawn(|| step(model.clone().fork(&Default::default()))).join().unwrap());

    let hidden = |grads: &GradientsParams| values(grads.get::<Flex, 2>(model.hidden.weight.id).unwrap());
    assert_eq!(hidden(&there), hidden(&here));
    assert_eq!(thread::spawn(|| values(loss_there)).join().unwrap(), values(loss_here));
}
