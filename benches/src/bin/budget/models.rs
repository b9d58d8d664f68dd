//! Models that are deep enough for their activations to be many times what one layer needs.

use backburn_workloads::parts::{Model, cross_entropy, labels, linear, model, noise};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::conv::{Conv2d, Conv2dConfig, ConvTranspose2dConfig};
use burn::nn::transformer::TransformerEncoderConfig;
use burn::nn::{
    BatchNorm, BatchNormConfig, EmbeddingConfig, LayerNorm, LayerNormConfig, Linear, LstmConfig, PaddingConfig2d,
};
use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, relu, sigmoid};
use burn::tensor::backend::Backend;
use burn::tensor::module::max_pool2d;

/// Twelve pre-norm layers with dropout 0.1. With `regions`, each layer is a checkpoint region.
pub fn transformer<B: Backend>(regions: bool) -> Box<dyn Model<B>> {
    let (batch, seq, width, vocab, device) = (4, 96, 128, 256, &Default::default());
    let embed = EmbeddingConfig::new(vocab, width).init(device);
    let config = TransformerEncoderConfig::new(width, 4 * width, 4, 12).with_dropout(0.1).with_norm_first(true);
    let (tokens, y) = (labels(batch * seq, vocab).reshape([batch, seq]), labels(batch * seq, vocab - 1));
    let mask = generate_autoregressive_mask(batch, seq, device);
    model((embed, config.init(device), linear(width, vocab)), move |(embed, encoder, head)| {
        let x = encoder.layers.iter().fold(embed.forward(tokens.clone()), |x, layer| {
            let forward = || layer.forward(x, None, Some(mask.clone()));
            if regions { backburn::checkpoint(forward) } else { forward() }
        });
        cross_entropy(head.forward(x).reshape([batch * seq, vocab]), &y)
    })
}

/// Thirty-two pre-norm feed-forward blocks.
pub fn residual_mlp<B: Backend>() -> Box<dyn Model<B>> {
    let (batch, width) = (512, 96);
    let block =
        |_| (LayerNormConfig::new(width).init(&Default::default()), linear(width, 4 * width), linear(4 * width, width));
    let x = noise([batch, width]);
    model((0..32).map(block).collect::<Vec<_>>(), move |blocks| {
        let through = |x: Tensor<B, 2>, (norm, up, down): &(LayerNorm<B>, Linear<B>, Linear<B>)| {
            x.clone() + down.forward(gelu(up.forward(norm.forward(x))))
        };
        blocks.iter().fold(x.clone(), through).square().mean()
    })
}

type Unit<B> = (Conv2d<B>, BatchNorm<B>);

fn unit<B: Backend>(input: usize, output: usize) -> Unit<B> {
    let conv = Conv2dConfig::new([input, output], [3, 3]).with_padding(PaddingConfig2d::Same).with_bias(false);
    (conv.init(&Default::default()), BatchNormConfig::new(output).init(&Default::default()))
}

fn normalised<B: Backend>((conv, norm): &Unit<B>, x: Tensor<B, 4>) -> Tensor<B, 4> {
    norm.forward(conv.forward(x))
}

/// Sixteen basic blocks with batch norm.
pub fn resnet<B: Backend>() -> Box<dyn Model<B>> {
    let (batch, side, channels) = (8, 24, 16);
    let blocks: Vec<_> = (0..16).map(|_| [unit(channels, channels), unit(channels, channels)]).collect();
    let (x, y) = (noise([batch, 3, side, side]), labels(batch, 10));
    model((unit(3, channels), blocks, linear(channels, 10)), move |(stem, blocks, head)| {
        let x = blocks.iter().fold(relu(normalised(stem, x.clone())), |x, [a, b]| {
            relu(normalised(b, relu(normalised(a, x.clone()))) + x)
        });
        cross_entropy(
            head.forward(x.reshape([batch, channels, side * side]).mean_dim(2).reshape([batch, channels])),
            &y,
        )
    })
}

/// Three levels down and up, of four convolutions each, with max pooling and skip connections.
pub fn unet<B: Backend>() -> Box<dyn Model<B>> {
    let stage = |input: usize, output: usize| {
        (0..4).map(|index| unit(if index == 0 { input } else { output }, output)).collect()
    };
    let through = |stage: &Vec<Unit<B>>, x| stage.iter().fold(x, |x, unit| relu(normalised(unit, x)));
    let rise = |width: usize| {
        let widen = ConvTranspose2dConfig::new([2 * width, width], [2, 2]).with_stride([2, 2]);
        (widen.init(&Default::default()), stage(2 * width, width))
    };
    let down: [Vec<Unit<B>>; 3] = [stage(3, 8), stage(8, 16), stage(16, 32)];
    let x = noise([8, 3, 32, 32]);
    model((down, stage(32, 64), [32, 16, 8].map(rise)), move |(down, bottom, up)| {
        let mut skips = Vec::new();
        let x = down.iter().fold(x.clone(), |x, stage| {
            let x = through(stage, x);
            skips.push(x.clone());
            max_pool2d(x, [2, 2], [2, 2], [0, 0], [1, 1], false)
        });
        let x = up.iter().fold(through(bottom, x), |x, (widen, stage)| {
            through(stage, Tensor::cat(vec![widen.forward(x), skips.pop().expect("one for each level")], 1))
        });
        x.square().mean()
    })
}

/// An LSTM cell over 256 steps, of which the loss reads the last state.
pub fn recurrent_cell<B: Backend>() -> Box<dyn Model<B>> {
    let (batch, input, hidden) = (96, 16, 128);
    let inputs: Vec<Tensor<B, 2>> = (0..256).map(|_| noise([batch, input])).collect();
    model([0; 4].map(|_| (linear(input, hidden), linear(hidden, hidden))), move |gates| {
        let zeros = Tensor::zeros([batch, hidden], &Default::default());
        let (state, _) = inputs.iter().fold((zeros.clone(), zeros), |(state, cell), x| {
            let [forget, admit, emit, update] =
                gates.each_ref().map(|(a, b)| a.forward(x.clone()) + b.forward(state.clone()));
            let cell = sigmoid(forget + 4.0) * cell + sigmoid(admit) * update.tanh();
            (sigmoid(emit) * cell.clone().tanh(), cell)
        });
        state.square().mean()
    })
}

/// burn-nn's `Lstm` over 128 steps, which writes each state into one output tensor.
pub fn burn_lstm<B: Backend>() -> Box<dyn Model<B>> {
    let x = noise([32, 128, 16]);
    model(LstmConfig::new(16, 128, true).init(&Default::default()), move |lstm| {
        lstm.forward(x.clone(), None).0.square().mean()
    })
}
