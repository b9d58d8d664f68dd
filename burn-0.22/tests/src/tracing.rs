//! Tracing on Burn's capture device: what must come out right there, and what Burn makes impossible.

use backburn::prelude::*;
use backburn::program::{Feeds, ProgramError, Tracer};
use backburn::{Error, Program, per_sample_grad, trace, vmap};
use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig};
use burn::nn::{PositionalEncoding, PositionalEncodingConfig};
use burn::optim::{GradientsParams, SgdConfig};
use burn::tensor::{Device, Float, IndexingUpdateOp, Int, Tensor};

use crate::support::{assert_close, assert_says, constant, device, filled, int8, ints, leaf, values, varied};

fn first_output(program: &Program, x: Tensor<1>, name: &str) -> Tensor<1> {
    program.eval_all(Feeds::new().with("input.0", x)).unwrap().float(name).unwrap()
}

#[derive(Module, Debug)]
struct Net {
    positions: PositionalEncoding,
    layer: Linear,
    norm: BatchNorm,
    dropout: Dropout,
}

impl Net {
    fn new(dropout: f64) -> Self {
        let (device, dropout) = (&device(), DropoutConfig::new(dropout).init());
        let positions = PositionalEncodingConfig::new(4).with_max_sequence_size(8).init(device);
        Self {
            positions,
            layer: LinearConfig::new(4, 4).init(device),
            norm: BatchNormConfig::new(3).init(device),
            dropout,
        }
    }

    fn loss(&self, x: Tensor<3>) -> Tensor<1> {
        let hidden = self.norm.forward(self.layer.forward(self.positions.forward(x))).sin();
        self.dropout.forward(hidden).powi_scalar(3).mean()
    }

    fn traced(&self, device: &Device) -> Program {
        let step = |tracer: &mut Tracer| {
            let (twin, x) = (tracer.module("model", self.clone()), tracer.placeholder::<3, Float>("x", [2, 3, 4]));
            let loss = twin.loss(x);
            tracer.output("loss", loss.clone());
            loss.try_backward().into_iter().for_each(|grads| tracer.gradients("model", &twin, &grads));
        };
        Tracer::capture(device, step).unwrap()
    }

    fn feeds(&self) -> Feeds {
        Feeds::new().module("model", &self.valid()).with("x", varied::<3>([2, 3, 4]).inner())
    }
}

#[test]
fn a_traced_step_trains_as_the_eager_one_with_constants_and_running_statistics() {
    let mut replayed = Net::new(0.0);
    let program = replayed.traced(&device());
    assert_close(replayed.norm.running_mean.value_sync(), &[0.0; 3]);
    let (mut eager, mut sgd) = (replayed.valid().train(), SgdConfig::new().init());
    for _ in 0..3 {
        let (outputs, loss) = (program.eval_all(replayed.feeds()).unwrap(), eager.loss(varied([2, 3, 4])));
        assert_close(outputs.float::<1>("loss").unwrap(), &values(loss.clone()));
        outputs.update("model", &replayed).unwrap();
        let grads = GradientsParams::from_grads(outputs.gradients("model", &replayed).unwrap(), &replayed);
        replayed = sgd.step(0.1, replayed, grads);
        let grads = GradientsParams::from_grads(loss.backward(), &eager);
        eager = sgd.step(0.1, eager, grads);
    }
    assert_close(replayed.norm.running_var.value_sync(), &values(eager.norm.running_var.value_sync()));
}

#[test]
fn layers_infer_in_a_valid_or_frozen_module_and_on_a_device_without_autodiff() {
    let model = Net::new(0.5);
    let want = values(model.valid().loss(varied::<3>([2, 3, 4]).inner()));
    let trains = |program: &Program| {
        program.ops().any(|op| op == "random") || program.outputs().iter().any(|name| name.starts_with("next."))
    };
    assert!(trains(&model.traced(&device())));
    for program in
        [model.valid().traced(&device()), model.clone().freeze().traced(&device()), model.traced(&Device::flex())]
    {
        assert!(!trains(&program));
        assert_close(program.eval_all(model.feeds()).unwrap().float::<1>("loss").unwrap(), &want);
    }
    let dropped = |x: Tensor<1>| values(vmap(|x: Tensor<1>| model.dropout.forward(x), x).unwrap()).contains(&0.0);
    assert_eq!([dropped(filled([99], 1.0)), dropped(filled([99], 1.0).inner())], [true, false]);
}

#[test]
fn a_program_from_a_device_without_autodiff_refuses_derivatives_even_when_it_is_stored() {
    let program = trace(|x: Tensor<1>| x.clone().detach() * x, constant::<1>([0.0]).inner()).unwrap();
    let program = Program::from_json(program.to_json().unwrap()).unwrap();
    assert_close(first_output(&program, constant([3.0]), "output.0"), &[9.0]);
    let refusals = [
        program.gradient(&["output"], &["input"]).err(),
        program.eval_all(Feeds::new().with("input.0", leaf::<1>([3.0]))).err(),
    ];
    assert!(refusals.iter().all(|error| *error == Some(Error::Program(ProgramError::InferenceOnly))));
}

#[test]
fn arithmetic_on_integers_alone_is_done_again() {
    let f = |labels: Tensor<1, Int>| (labels.clone() * 2 + 1).mask_fill(labels.equal_elem(0), -5).float().cumsum(0);
    let program = trace(f, ints::<1>([7, 7, 7])).unwrap();
    let outputs = program.eval_all(Feeds::new().with("input.0", ints::<1>([1, 0, 4]))).unwrap();
    assert_close(outputs.float::<1>("output.0").unwrap(), &[3.0, -2.0, 7.0]);
}

#[test]
fn the_ops_that_this_release_added_have_their_gradients_in_a_program() {
    let scattered = |update| {
        move |x: Tensor<1>| {
            x.ones_like().narrow(0, 0, 2).scatter(0, Tensor::from_ints([0, 0, 1], &x.device()), x, update)
        }
    };
    let check = |f: &dyn Fn(Tensor<1>) -> Tensor<1>, y: &[f64], slope: &[f64]| {
        let x = || constant::<1>([3.0, 3.0, -4.0]);
        let program = trace(f, x()).unwrap().gradient(&["output"], &["input"]).unwrap();
        assert_close(first_output(&program, x(), "output.0"), y);
        assert_close(first_output(&program, x(), "grad.input.0"), slope);
        assert_close(first_output(&trace(f, x().inner()).unwrap(), x(), "output.0"), y);
    };
    check(&scattered(IndexingUpdateOp::Max), &[3.0, 1.0], &[0.5, 0.5, 0.0]);
    check(&scattered(IndexingUpdateOp::Mul), &[9.0, -4.0], &[3.0, 3.0, 1.0]);
    check(&|x| x.clone().narrow(0, 0, 1).hypot(x.narrow(0, 2, 1)), &[5.0], &[0.6, 0.0, -0.8]);
}

#[test]
fn a_program_takes_only_the_shapes_that_it_was_traced_with() {
    // The length of integers is read without backburn's knowledge.
    let mean = |x: Tensor<1, Int>| x.clone().float().sum() / x.dims()[0] as f64;
    let feeds = Feeds::new().with("input.0", ints::<1>([1, 2, 3]));
    assert_says(
        trace(mean, ints::<1>([0, 0])).unwrap().eval_all(feeds).unwrap_err(),
        &["\"input.0\" is Int [3]", "fixed that shape"],
    );
}

#[test]
fn what_burn_refuses_on_a_traced_tensor_is_an_error_with_a_remedy() {
    type Function = fn(Tensor<1>) -> Tensor<1>;
    let refused: [(Function, &str); 5] = [
        (|x| x.clone().to_device(&x.device()), "Leave the call out"),
        (|x| x.inner(), "`stop_gradient` in place of `inner`"),
        (|x| x.grad(&x.clone().require_grad().backward()).unwrap(), "`loss.pass().run()`"),
        (|x| x * constant([1.0]), "is no feed"),
        (|_| constant([1.0]), "is no feed"),
    ];
    for (f, remedy) in refused {
        assert_says(trace(f, constant::<1>([0.0])).unwrap_err(), &[remedy]);
    }
    let twice = Tracer::capture(&device(), |tracer| {
        let norm = tracer.module("norm", BatchNormConfig::new(1).init(&device()));
        drop(norm.forward(norm.forward(tracer.placeholder::<2, Float>("x", [2, 1]))));
    });
    assert_says(twice.unwrap_err(), &["`BatchNorm`", "join the batches"]);
    let shared = Tracer::capture(&device(), |tracer| {
        let norms = tracer.module("norms", vec![BatchNormConfig::new(1).init(&device()); 2]);
        drop(norms[1].forward(norms[0].forward(tracer.placeholder::<2, Float>("x", [2, 1]))));
    });
    assert_says(shared.unwrap_err(), &["`BatchNorm` that trains in two fields"]);
    for x in [constant::<1>([0.0; 4]), constant([0.0; 4]).inner()] {
        assert_says(trace(|x: Tensor<1>| x.quantize_dynamic(&int8(None)).dequantize(), x).unwrap_err(), &["quantize"]);
    }
}

#[test]
fn traces_nest_and_hold_derivatives_and_more_of_them_run_than_burn_has_capture_devices() {
    let slopes = |x: Tensor<1>| {
        let x = x.require_grad();
        backburn::grad(&vmap(|x: Tensor<1>| x.powi_scalar(3), x.clone()).unwrap(), &x).unwrap()
    };
    assert_close(
        first_output(&trace(slopes, constant::<1>([0.0, 0.0])).unwrap(), constant([1.0, 2.0]), "output.0"),
        &[3.0, 12.0],
    );
    assert!((0..66_000).all(|_| Tracer::capture(&Device::flex(), |_| ()).is_ok()));
}

#[test]
fn a_hook_on_a_parameter_follows_it_into_the_trace() {
    let (twin, model) = (crate::support::line(1.0, 0.0), crate::support::line(1.0, 0.0));
    twin.weight.val().add_hook(|grad| grad.clamp(-1.0, 1.0));
    let x = constant::<2>([[0.5], [7.0]]);
    let gradients = per_sample_grad(twin, |twin, x| twin.forward(x).sum(), &x).unwrap().of(&model, &x).unwrap();
    assert_close(gradients.get(model.weight.id).unwrap(), &[0.5, 1.0]);
}

/// The suite of Burn 0.21 runs this file.
#[test]
fn a_training_step_is_stored_as_the_other_release_reads_it() {
    let step = Tracer::capture(&device(), |tracer| {
        let layer = tracer.module("model", crate::support::line(0.0, 0.0));
        let (x, labels) = (tracer.placeholder::<2, Float>("x", [2, 1]), tracer.placeholder::<2, Int>("labels", [2, 1]));
        let loss = (layer.forward(x) - (labels * 2).float()).square().sum();
        tracer.gradients("model", &layer, &loss.pass().run().unwrap());
    });
    assert_eq!(step.unwrap().to_json().unwrap(), crate::release::fixture!("fixtures/step-from-burn-0.22.json"));
}
