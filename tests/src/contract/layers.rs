//! Every module and loss of burn-nn against finite differences, in its input and its parameters.
//!
//! Those that draw random numbers are in `modules`.

use crate::support::{OnFlex as A, in_every_mode, ints, mask, varied};
use backburn::{GradCheck, Parameters};
use burn::module::Module;
use burn::nn::activation::*;
use burn::nn::attention::*;
use burn::nn::conv::*;
use burn::nn::gru::{BiGruConfig, GruConfig};
use burn::nn::interpolate::*;
use burn::nn::loss::*;
use burn::nn::norm::NormalizationConfig;
use burn::nn::pool::*;
use burn::nn::transformer::*;
use burn::nn::*;
use burn::tensor::activation::{log_softmax, sigmoid, softmax};
use burn::tensor::{DType, Tensor};
use burn_flex::FlexDevice;

type Vector = Tensor<A, 1>;

const DEVICE: &FlexDevice = &FlexDevice;

/// Checks a module in `f64`, in every mode.
#[track_caller]
fn check<M: Module<A>, const D: usize, const E: usize>(
    module: M,
    shape: [usize; D],
    forward: impl Fn(&M, Tensor<A, D>) -> Tensor<A, E>,
) {
    check_in(DType::F64, module, shape, forward);
}

/// A module that holds or makes constants needs the device's own `f32`.
#[track_caller]
fn check_in<M: Module<A>, const D: usize, const E: usize>(
    dtype: DType,
    module: M,
    shape: [usize; D],
    forward: impl Fn(&M, Tensor<A, D>) -> Tensor<A, E>,
) {
    let flat = |(parameters, x): (Parameters<A>, Vector)| {
        forward(&parameters.bind(&module), x.reshape(shape)).flatten(0, E - 1)
    };
    check_flat(dtype, Parameters::of(&module), shape.iter().product(), &flat);
}

/// Apart from the generic functions, so that it is compiled once.
#[track_caller]
fn check_flat(dtype: DType, parameters: Parameters<A>, len: usize, f: &dyn Fn((Parameters<A>, Vector)) -> Vector) {
    let mut phase = 0.0;
    let fixed = parameters.map(|parameter| {
        phase += 1.0;
        ((varied(parameter.dims()) * 7.0 + phase).sin() * 0.6).cast(dtype)
    });
    let point = (fixed, (varied([len]) * 2.0).cast(dtype));
    let mut results = Vec::new();
    in_every_mode(|| results.push(GradCheck::default().with_elements(3).run(f, &point)));
    for result in results {
        result.unwrap();
    }
}

/// A target of the same shape and type.
fn beside<const D: usize>(x: &Tensor<A, D>) -> Tensor<A, D> {
    (varied(x.dims()) * 5.0).cos().cast(x.dtype())
}

#[test]
fn activations() {
    for config in [
        ActivationConfig::Gelu,
        ActivationConfig::GeluApproximate,
        ActivationConfig::Relu,
        ActivationConfig::Selu,
        ActivationConfig::Sigmoid,
        ActivationConfig::Tanh,
        ActivationConfig::HardSwish,
        ActivationConfig::Softsign,
        PReluConfig::new().with_num_parameters(4).into(),
        LeakyReluConfig::new().into(),
        SwiGluConfig::new(4, 3).with_bias(true).into(),
        HardSigmoidConfig::new().with_alpha(0.4).into(),
        SoftplusConfig::new().with_beta(2.0).into(),
        EluConfig::new().into(),
        CeluConfig::new().with_alpha(0.5).into(),
        ThresholdedReluConfig::new().into(),
        HardShrinkConfig::new().into(),
        SoftShrinkConfig::new().into(),
        ShrinkConfig::new().with_bias(0.2).into(),
    ] {
        println!("{config:?}");
        check(config.init(DEVICE), [4, 4], Activation::forward);
    }
    check(GLU::new(1), [2, 4], GLU::forward);
}

#[test]
fn linear_layers_and_embeddings() {
    for layout in [LinearLayout::Row, LinearLayout::Col] {
        check(LinearConfig::new(4, 3).with_layout(layout).init(DEVICE), [2, 2, 4], Linear::forward);
    }
    check(EmbeddingConfig::new(3, 2).init(DEVICE), [1, 4, 2], |table, x| table.forward(ints([[2, 0, 2, 1]])) * x);
}

#[test]
fn norms() {
    let configs: [NormalizationConfig; 3] =
        [GroupNormConfig::new(2, 4).into(), InstanceNormConfig::new(4).into(), LayerNormConfig::new(3).into()];
    for config in configs {
        check(config.init(DEVICE), [2, 4, 3], |norm, x| norm.forward(x));
    }
    check(LocalResponseNormConfig::new(3).with_alpha(0.5).init(), [2, 4, 3], LocalResponseNorm::forward);
    check_in(DType::F32, RmsNormConfig::new(3).init(DEVICE), [2, 4, 3], RmsNorm::forward);
    check_in(DType::F32, BatchNormConfig::new(4).init(DEVICE), [2, 4, 3], BatchNorm::forward);
}

#[test]
fn convolutions() {
    check_in(
        DType::F32,
        Conv1dConfig::new(2, 3, 2).with_padding(PaddingConfig1d::Same).init(DEVICE),
        [2, 2, 5],
        Conv1d::forward,
    );
    check(Conv2dConfig::new([2, 4], [2, 3]).with_groups(2).init(DEVICE), [1, 2, 4, 4], Conv2d::forward);
    check(Conv3dConfig::new([1, 2], [2, 2, 2]).init(DEVICE), [1, 1, 3, 3, 3], Conv3d::forward);
    check(ConvTranspose1dConfig::new([2, 3], 3).with_stride(2).init(DEVICE), [2, 2, 3], ConvTranspose1d::forward);
    check(ConvTranspose2dConfig::new([2, 1], [2, 2]).init(DEVICE), [1, 2, 3, 3], ConvTranspose2d::forward);
    check(ConvTranspose3dConfig::new([1, 2], [2, 2, 2]).init(DEVICE), [1, 1, 2, 2, 2], ConvTranspose3d::forward);
    check_in(DType::F32, Unfold4dConfig::new([2, 2]).init(), [1, 2, 3, 3], Unfold4d::forward);
    check(DeformConv2dConfig::new([1, 2], [2, 2]).init(DEVICE), [1, 1, 3, 3], |conv, x| {
        let steer = |channels| x.clone().slice([0..1, 0..1, 0..2, 0..2]).repeat_dim(1, channels);
        conv.forward(x.clone(), steer(8) * 0.3, Some(sigmoid(steer(4))))
    });
}

#[test]
fn pooling_and_interpolation() {
    let (line, image) = ([1, 2, 7], [1, 2, 5, 4]);
    check(MaxPool1dConfig::new(3).init(), line, MaxPool1d::forward);
    check(MaxPool2dConfig::new([2, 2]).init(), image, MaxPool2d::forward);
    check(AvgPool1dConfig::new(3).init(), line, AvgPool1d::forward);
    check(AvgPool2dConfig::new([2, 2]).init(), image, AvgPool2d::forward);
    check(AdaptiveAvgPool1dConfig::new(3).init(), line, AdaptiveAvgPool1d::forward);
    check(AdaptiveAvgPool2dConfig::new([3, 3]).init(), image, AdaptiveAvgPool2d::forward);
    for mode in [InterpolateMode::Nearest, InterpolateMode::Linear, InterpolateMode::Cubic, InterpolateMode::Lanczos] {
        let stretch = Interpolate1dConfig::new().with_output_size(Some(9)).with_mode(mode.clone());
        check(stretch.init(), line, Interpolate1d::forward);
        let stretch = Interpolate2dConfig::new().with_output_size(Some([3, 7])).with_mode(mode);
        check(stretch.init(), image, Interpolate2d::forward);
    }
}

#[test]
fn recurrent_layers() {
    let shape = [2, 3, 2];
    check_in(DType::F32, RnnConfig::new(2, 3, true).init(DEVICE), shape, |rnn, x| rnn.forward(x, None).0);
    check_in(DType::F32, BiRnnConfig::new(2, 3, true).init(DEVICE), shape, |rnn, x| rnn.forward(x, None).0);
    check_in(DType::F32, GruConfig::new(2, 3, true).init(DEVICE), shape, |gru, x| gru.forward(x, None));
    check_in(DType::F32, BiGruConfig::new(2, 3, true).init(DEVICE), shape, |gru, x| gru.forward(x, None).0);
    check_in(DType::F32, LstmConfig::new(2, 3, true).init(DEVICE), shape, |lstm, x| lstm.forward(x, None).0);
    check_in(DType::F32, BiLstmConfig::new(2, 3, true).init(DEVICE), shape, |lstm, x| lstm.forward(x, None).0);
}

#[test]
fn attention_and_positions() {
    let (shape, padding) = ([1, 3, 4], || mask([[false, false, true]]));
    for quiet in [false, true] {
        let heads = MultiHeadAttentionConfig::new(4, 2).with_dropout(0.0).with_quiet_softmax(quiet);
        check(heads.init(DEVICE), shape, |heads, x| heads.forward(MhaInput::self_attn(x).mask_pad(padding())).context);
    }
    let cross = CrossAttentionConfig::new(4, 4, 2, 1, 2).with_dropout(0.0);
    check(cross.init(DEVICE), shape, |cross, x| cross.forward(x.clone(), x.sin(), Some(padding())));

    let positions = PositionalEncodingConfig::new(4).with_max_sequence_size(8);
    check_in(DType::F32, positions.init(DEVICE), shape, PositionalEncoding::forward);
    check_in(DType::F32, RotaryEncodingConfig::new(8, 4).init(DEVICE), shape, RotaryEncoding::forward);
}

#[test]
fn transformers() {
    let (shape, causal) = ([1, 3, 4], || generate_autoregressive_mask(1, 3, DEVICE));
    let feed_forward = PositionWiseFeedForwardConfig::new(4, 6).with_dropout(0.0);
    check(feed_forward.init(DEVICE), shape, PositionWiseFeedForward::forward);
    check(TransformerEncoderConfig::new(4, 6, 2, 1).with_dropout(0.0).init(DEVICE), shape, |encoder, x| {
        encoder.forward(TransformerEncoderInput::new(x).mask_attn(causal()))
    });
    check(TransformerDecoderConfig::new(4, 6, 2, 1).with_dropout(0.0).init(DEVICE), shape, |decoder, x| {
        decoder.forward(TransformerDecoderInput::new(x.clone(), x.sin()).target_mask_attn(causal()))
    });
}

#[test]
fn losses_of_regression() {
    let shape = [3, 4];
    check(MseLoss::new(), shape, |loss, x| loss.forward(x.clone(), beside(&x), Reduction::Mean));
    check(HuberLossConfig::new(1.0).init(), shape, |loss, x| loss.forward(x.clone(), beside(&x), Reduction::Sum));
    check(SmoothL1LossConfig::new().init(), shape, |loss, x| loss.forward(x.clone(), beside(&x)));
    for p in [1.0, 2.0, 3.5] {
        check(LpLossConfig::new(p).init(), shape, |loss, x| loss.forward(x.clone(), beside(&x), Reduction::Mean));
    }
    for log_input in [true, false] {
        check(PoissonNllLossConfig::new().with_log_input(log_input).with_full(true).init(), shape, |loss, x| {
            loss.forward(x.clone().exp(), beside(&x) + 1.5, Reduction::Mean)
        });
    }
    check_in(DType::F32, CosineEmbeddingLossConfig::new().with_margin(-0.99).init(), shape, |loss, x| {
        loss.forward(x.clone(), beside(&x), ints([1, -1, 1]))
    });
}

#[test]
fn losses_of_classification() {
    let (shape, weights) = ([3, 4], || Some(vec![0.5, 1.0, 2.0, 1.5]));
    let (cross, binary) = (CrossEntropyLossConfig::new, BinaryCrossEntropyLossConfig::new);
    for config in [
        cross(),
        cross().with_logits(false),
        cross().with_weights(weights()).with_pad_tokens(Some(vec![1])),
        cross().with_weights(weights()).with_smoothing(Some(0.1)),
    ] {
        check_in(DType::F32, config.init(DEVICE), shape, |loss, x| loss.forward(softmax(x, 1) + 0.1, ints([3, 1, 0])));
    }
    for config in [binary(), binary().with_logits(true).with_weights(weights()).with_smoothing(Some(0.1))] {
        check_in(DType::F32, config.init(DEVICE), shape, |loss, x| loss.forward(sigmoid(x), ints([[1, 0, 0, 1]; 3])));
    }
    check(KLDivLossConfig::new().init(), shape, |loss, x| {
        loss.forward(log_softmax(x.clone(), 1), softmax(x.sin(), 1), Reduction::BatchMean)
    });
}

#[test]
fn losses_of_sequences() {
    let targets = || ints([[1, 2], [2, 0]]);
    check_in(DType::F32, CTCLossConfig::new().init(), [4, 2, 3], |loss, x| {
        loss.forward(log_softmax(x, 2), targets(), ints([4, 3]), ints([2, 1]))
    });
    check_in(DType::F32, RNNTLossConfig::new().init(), [2, 3, 3, 3], |loss, x| {
        loss.forward(x, targets(), ints([3, 2]), ints([2, 1]))
    });
}
