//! Mixed precision.

use super::repeatable;
use crate::support::{OnFlex as A, OnNdArray, assert_close, assert_grad, assert_says, constant, filled};
use crate::support::{gradient_of, in_every_mode, ints, leaf, panic_of, ranked, values, varied};
use backburn::prelude::*;
use backburn::program::{Feeds, Tracer};
use backburn::{Autodiff, Forward, Gradients, Parameters, Tensors, Trace, autocast, jacobian, no_grad, trace};
use backburn_testkit::alloc::measure;
use burn::module::Module;
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::conv::Conv2dConfig;
use burn::nn::loss::{CrossEntropyLossConfig, MseLoss, Reduction};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{BatchNormConfig, LayerNormConfig, LinearConfig, LstmConfig, RmsNormConfig};
use burn::tensor::FloatDType::{BF16, F16, F32, F64};
use burn::tensor::activation::{gelu, log_softmax, relu, softmax};
use burn::tensor::ops::FloatTensorOps;
use burn::tensor::{DType, Float, Tensor, TensorData, TensorMetadata};
use burn_flex::Flex;

#[test]
fn products_run_in_the_scopes_type_and_delicate_ops_in_f32_tracked_or_not() {
    let device = Default::default();
    let (layer, norm) = (LinearConfig::new(2, 2).init::<A>(&device), LayerNormConfig::new(2).init::<A>(&device));
    let convolution = Conv2dConfig::new([1, 1], [1, 1]).init::<A>(&device);
    let check = |half: DType, x: Tensor<A, 2>| {
        let y = x.clone().matmul(x.clone());
        let image = convolution.forward(x.clone().reshape([1, 1, 2, 2])).reshape([2, 2]);
        let halves = [y.clone(), layer.forward(x.clone()), image, gelu(y.clone()), y.clone() * y.clone() + 1.0];
        assert_eq!(halves.map(|result| result.dtype()), [half; 5]);
        let singles = [
            y.clone().sum_dim(0),
            y.clone().mean_dim(0),
            softmax(y.clone(), 1),
            log_softmax(y.clone(), 1),
            norm.forward(y.clone()),
            y.clone().exp(),
            y.clone().square(),
            y.clone() + x.clone(),
            Tensor::cat(vec![y.clone(), x.clone()], 0),
            y.clone().mask_where(y.greater(x.clone()), x.clone()),
            relu(x),
        ];
        assert_eq!(singles.map(|result| result.dtype()), [DType::F32; 11]);
    };
    for half in [F16, BF16] {
        autocast(half, || check(half.into(), varied([2, 2])));
        autocast(half, || check(half.into(), varied([2, 2]).require_grad()));
        autocast(half, || no_grad(|| check(half.into(), varied([2, 2]).require_grad())));
    }
}

#[test]
fn operands_are_rounded_and_gradients_return_in_f32() {
    in_every_mode(|| {
        // In bf16, 257 is 256.
        let (x, weight) = (leaf::<A, 2>([[257.0]]), leaf::<A, 2>([[3.0]]));
        let y = autocast(BF16, || x.clone().matmul(weight.clone()).sum());
        assert_close(y.clone(), &[768.0]);
        let grads = y.backward();
        assert_grad(&weight, &grads, &[256.0]);
        assert_grad(&x, &grads, &[3.0]);
    });
}

#[test]
fn a_large_transposed_operand_is_cast_entry_by_entry() {
    // Whole numbers below 2,048 are exact in f16.
    let entries = Vec::from_iter((0..300 * 301).map(|entry| (entry % 2039) as f32));
    let x = leaf::<A, 2>(TensorData::new(entries, [300, 301]));
    let half = x.clone().transpose().cast(F16);
    assert_eq!((half.dtype(), values(half.clone())), (DType::F16, values(x.clone().transpose())));
    let grads = (half.clone() * half.stop_gradient()).backward();
    assert_eq!(values(x.grad(&grads).unwrap()), values(x));
}

#[test]
fn a_sum_beyond_the_range_of_f16_is_exact() {
    let total = autocast(F16, || filled::<A, 2>([300, 1], 1.0).matmul(filled([1, 300], 2.0)).sum());
    assert_close(total, &[180_000.0]);
}

#[test]
fn the_scope_nests_ends_with_a_panic_and_spares_f64_and_other_threads() {
    let product = |x: Tensor<A, 2>| x.clone().matmul(x).dtype();
    autocast(F16, || {
        assert_eq!(autocast(BF16, || product(varied([2, 2]))), DType::BF16);
        assert_eq!(autocast(F32, || product(varied([2, 2]).cast(F16))), DType::F32);
        assert_eq!(product(varied([2, 2]).cast(F64)), DType::F64);
        assert_eq!(std::thread::spawn(move || product(varied([2, 2]))).join().unwrap(), DType::F32);
        assert_eq!(product(varied([2, 2])), DType::F16);
    });
    panic_of(|| autocast(F16, || panic!("inside")));
    assert_eq!(product(varied([2, 2])), DType::F32);
}

#[test]
fn a_recorded_pass_inside_the_scope_gives_second_derivatives_in_f32() {
    let x = leaf::<A, 2>([[3.0]]);
    let grads = autocast(F16, || {
        let cube = x.clone().matmul(x.clone()).matmul(x.clone()).sum();
        let slope = cube.pass().create_graph().unwrap().of(&x);
        assert_eq!((slope.dtype(), values(slope.clone())), (DType::F32, vec![27.0]));
        slope.backward()
    });
    assert_grad(&x, &grads, &[18.0]);
}

#[test]
fn a_program_keeps_its_types_inside_the_scope() {
    let x = constant::<A, 2>([[257.0]]);
    let square = trace(|x: Tensor<Trace<A>, 2>| x.clone().matmul(x), x.clone()).unwrap();
    let outputs = autocast(BF16, || square.eval_all(Feeds::new().with("input.0", x))).unwrap();
    assert_eq!(values(outputs.float::<2>("output.0").unwrap()), [66_049.0]);
}

#[test]
fn a_traced_step_holds_the_casts_of_the_scope() {
    let step = Tracer::<Autodiff<Trace<Flex>>>::capture(&Default::default(), |tracer| {
        let x = tracer.placeholder::<2, Float>("x", [1, 1]);
        tracer.output("y", autocast(BF16, || x.clone().matmul(x).sum()));
    });
    let outputs = step.unwrap().eval_all(Feeds::new().with("x", constant::<Flex, 2>([[257.0]]))).unwrap();
    assert_eq!(values(outputs.float::<1>("y").unwrap()), [65_536.0]);
}

#[test]
fn a_jacobian_inside_the_scope_is_in_f32() {
    let product = |x: Tensor<A, 2>| x.matmul(constant([[1.0, 2.0], [3.0, 257.0]]));
    let matrix = autocast(BF16, || jacobian(product, varied([1, 2]))).unwrap();
    assert_eq!((matrix.dtype(), values(matrix)), (DType::F32, vec![1.0, 3.0, 2.0, 256.0]));
}

#[test]
#[cfg(not(burn_0_22))]
fn forward_mode_and_nested_decorators_cast_once() {
    type F = Forward<Flex>;
    let x: Tensor<F, 2> = F::dual(constant([[257.0]]), constant([[1.0]]));
    let (value, tangent) = F::split(autocast(BF16, || x.clone().matmul(x).sum()));
    assert_eq!((value.dtype(), values(value), values(tangent)), (DType::F32, vec![65_536.0], vec![512.0]));

    // The inner level would widen the sum that undoes the broadcast, if it heeded the scope during a backward pass.
    let x = leaf::<Autodiff<A>, 2>([[3.0]]);
    let grads = autocast(F16, || {
        let half = x.clone().matmul(x.clone());
        (half.clone().expand([2, 1]).sin() * 0.0 + half).sum().backward()
    });
    assert_grad(&x, &grads, &[12.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_type_that_the_backend_lacks_is_refused_with_the_remedy() {
    let x = constant::<OnNdArray, 2>([[1.0, 2.0]]);
    let message = panic_of(|| autocast(F16, || x.clone().matmul(x.transpose())));
    assert_says(message, &["autocast", "`matmul`", "[1, 2]", "f16", "ndarray", "supports_dtype"]);
    assert_says(panic_of(|| autocast(F64, || ())), &["F64", "BF16"]);
}

/// All gradients of `module`, end to end. Each must be in `f32`.
fn gradient(module: &impl Module<A>, grads: &Gradients) -> Vec<f64> {
    let mut parameters = Vec::new();
    Parameters::of(module).flatten_into(&mut parameters);
    let read = |parameter| {
        let gradient = gradient_of::<A>(parameter, grads).unwrap();
        assert_eq!(gradient.dtype(), DType::F32);
        let len = gradient.shape().num_elements();
        values(ranked::<A, 1>(A::float_reshape(gradient, [len].into())))
    };
    parameters.iter().flat_map(read).collect()
}

/// The gradient is within rounding of that in `f32`, and has the same bits however values are kept.
#[track_caller]
fn assert_close_to_single_precision(module: &impl Module<A>, loss: &dyn Fn() -> Tensor<A, 1>) {
    let want = gradient(module, &loss().backward());
    for (half, tolerance) in [(F16, 0.02), (BF16, 0.15)] {
        let step = || gradient(module, &autocast(half, loss).backward());
        let got = step();
        let error = got.iter().zip(&want).map(|(got, want)| (got - want).powi(2)).sum::<f64>();
        let relative = (error / want.iter().map(|want| want.powi(2)).sum::<f64>()).sqrt();
        assert!(0.0 < relative && relative < tolerance, "{half:?} is off by {relative}");
        in_every_mode(|| assert_eq!(step(), got));
    }
}

fn encoder(width: usize) -> TransformerEncoder<A> {
    let config = TransformerEncoderConfig::new(width, 4 * width, 2, 2).with_dropout(0.0).with_norm_first(true);
    repeatable(config.init(&Default::default()))
}

fn encoder_loss(encoder: &TransformerEncoder<A>, x: Tensor<A, 3>) -> Tensor<A, 1> {
    let ([batch, length, width], device) = (x.dims(), Default::default());
    let input = TransformerEncoderInput::new(x).mask_attn(generate_autoregressive_mask(batch, length, &device));
    let labels = Vec::from_iter((0..batch * length).map(|token| (token % width) as i32));
    let logits = encoder.forward(input).reshape([batch * length, width]);
    CrossEntropyLossConfig::new().init(&device).forward(logits, ints(&labels[..]))
}

#[test]
fn a_transformer_has_nearly_its_f32_gradients() {
    let encoder = encoder(8);
    assert_close_to_single_precision(&encoder, &|| encoder_loss(&encoder, varied([2, 4, 8])));
}

#[test]
fn a_convolutional_network_with_batch_norm_has_nearly_its_f32_gradients() {
    let device = Default::default();
    let model @ (convolution, norm) =
        &repeatable((Conv2dConfig::new([2, 3], [3, 3]).init::<A>(&device), BatchNormConfig::new(3).init::<A>(&device)));
    assert_close_to_single_precision(model, &|| {
        let features = MaxPool2dConfig::new([2, 2]).init().forward(convolution.forward(varied([2, 2, 6, 6])));
        MseLoss::new().forward(norm.forward(features), varied([2, 3, 2, 2]), Reduction::Mean)
    });
    assert_eq!(norm.running_var.value_sync().dtype(), DType::F32);
}

#[test]
fn a_recurrent_network_whose_state_starts_in_f32_has_nearly_its_f32_gradients() {
    let device = Default::default();
    let model @ (lstm, norm) =
        &repeatable((LstmConfig::new(3, 4, true).init::<A>(&device), RmsNormConfig::new(4).init::<A>(&device)));
    assert_close_to_single_precision(model, &|| {
        (norm.forward(lstm.forward(varied([2, 3, 3]), None).0) * varied([2, 3, 4])).sum()
    });
}

#[test]
fn no_weight_is_kept_twice_and_a_softmax_keeps_half_its_bytes() {
    const SIDE: usize = 128;
    const SQUARE: f64 = (4 * SIDE * SIDE) as f64;
    let weight = varied::<A, 2>([SIDE, SIDE]).require_grad();
    let squares_kept = |forward: &dyn Fn() -> Tensor<A, 2>| {
        // Kernels make their buffers on their first call.
        drop(autocast(F16, forward));
        measure(|| autocast(F16, || forward().sum())).1.live as f64 / SQUARE
    };
    let row = varied::<A, 2>([1, SIDE]).require_grad();
    assert!(squares_kept(&|| row.clone().sin().matmul(weight.clone().transpose())) < 0.1);
    let scores = squares_kept(&|| softmax(row.clone().transpose().matmul(row.clone()), 1));
    assert!((0.5..0.6).contains(&scores), "{scores}");
}
