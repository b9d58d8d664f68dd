//! The workloads.

use backburn_benches::parts::{Model, cross_entropy, labels, linear, model, noise};
use burn::module::{Module, Param};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::conv::Conv2dConfig;
use burn::nn::transformer::{TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{BatchNormConfig, EmbeddingConfig, LayerNormConfig, Linear, LinearConfig, LstmConfig, PaddingConfig2d};
use burn::tensor::activation::{gelu, relu};
use burn::tensor::{Tensor, backend::Backend};

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub spec: Spec,
    /// If set, that many threads each train a copy, and the wall clock is used.
    pub threads: Option<usize>,
}

#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Spec {
    Chain { ops: usize, width: usize, tracked: bool },
    Mlp { batch: usize, widths: &'static [usize] },
    Transformer { batch: usize, seq: usize, width: usize, heads: usize, layers: usize, vocab: usize },
    ResNet { batch: usize, side: usize, channels: usize, blocks: usize },
    Lstm { batch: usize, steps: usize, input: usize, hidden: usize },
    Embedding { batch: usize, seq: usize, width: usize, vocab: usize },
    Slices { rows: usize, width: usize },
    Lora { batch: usize, seq: usize, width: usize, rank: usize, layers: usize },
}

impl Workload {
    fn new(name: &'static str, spec: Spec) -> Self {
        Self { name, spec, threads: None }
    }

    pub fn named(name: &str) -> Option<Self> {
        workloads().into_iter().find(|workload| workload.name == name)
    }

    fn on_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

#[rustfmt::skip]
pub fn workloads() -> Vec<Workload> {
    let new = Workload::new;
    let tiny = Spec::Mlp { batch: 8, widths: &[16, 32, 32, 4] };
    vec![
        new("chain-tracked", Spec::Chain { ops: 1000, width: 4, tracked: true }),
        new("chain-untracked", Spec::Chain { ops: 1000, width: 4, tracked: false }),
        new("mlp-tiny", tiny),
        new("mlp-784", Spec::Mlp { batch: 128, widths: &[784, 512, 512, 10] }),
        new("transformer", Spec::Transformer { batch: 8, seq: 128, width: 128, heads: 4, layers: 4, vocab: 4096 }),
        new("resnet", Spec::ResNet { batch: 16, side: 32, channels: 16, blocks: 3 }),
        new("lstm", Spec::Lstm { batch: 16, steps: 128, input: 64, hidden: 128 }),
        new("embedding", Spec::Embedding { batch: 32, seq: 64, width: 128, vocab: 50_000 }),
        new("slices", Spec::Slices { rows: 512, width: 1024 }),
        new("lora", Spec::Lora { batch: 4, seq: 128, width: 256, rank: 8, layers: 4 }),
        new("threads-1", tiny).on_threads(1),
        new("threads-2", tiny).on_threads(2),
    ]
}

/// Builds the same parameters and data whatever the decorator.
pub fn build<B: Backend>(spec: Spec) -> Box<dyn Model<B>> {
    let device = &Default::default();
    B::seed(device, 1);
    match spec {
        Spec::Chain { ops, width, tracked } => {
            let leaves = [noise([width]), noise([width]) * 0.001 + 1.0];
            let leaves = leaves.map(|x: Tensor<B, 1>| Param::from_tensor(x).set_require_grad(tracked));
            model(leaves, move |[x, w]| {
                let mut x = x.val();
                for _ in 0..ops / 4 {
                    x = (x * w.val() + 0.01).neg() + w.val();
                }
                x.sum()
            })
        }
        Spec::Mlp { batch, widths } => {
            let layers: Vec<_> = widths.windows(2).map(|w| linear(w[0], w[1])).collect();
            let (x, y) = (noise([batch, widths[0]]), labels(batch, widths[widths.len() - 1]));
            model(layers, move |layers| {
                let (head, hidden) = layers.split_last().expect("a layer");
                let x = hidden.iter().fold(x.clone(), |x, l| relu(l.forward(x)));
                cross_entropy(head.forward(x), &y)
            })
        }
        Spec::Transformer { batch, seq, width, heads, layers, vocab } => {
            let embed = EmbeddingConfig::new(vocab, width).init(device);
            let encoder = TransformerEncoderConfig::new(width, 4 * width, heads, layers)
                .with_dropout(0.0)
                .with_norm_first(true)
                .init(device);
            let tokens = labels(batch * seq, vocab).reshape([batch, seq]);
            let y = labels(batch * seq, vocab - 1);
            let mask = generate_autoregressive_mask(batch, seq, device);
            let module = (embed, encoder, linear(width, vocab));
            model(module, move |(embed, encoder, head)| {
                let x = TransformerEncoderInput::new(embed.forward(tokens.clone()));
                let x = encoder.forward(x.mask_attn(mask.clone()));
                cross_entropy(head.forward(x).reshape([batch * seq, vocab]), &y)
            })
        }
        Spec::ResNet { batch, side, channels, blocks } => {
            let unit = |input| {
                let conv =
                    Conv2dConfig::new([input, channels], [3, 3]).with_padding(PaddingConfig2d::Same).with_bias(false);
                (conv.init(device), BatchNormConfig::new(channels).init(device))
            };
            let blocks: Vec<_> = (0..blocks).map(|_| [unit(channels), unit(channels)]).collect();
            let (x, y) = (noise([batch, 3, side, side]), labels(batch, 10));
            let module = (unit(3), blocks, linear(channels, 10));
            model(module, move |(stem, blocks, head)| {
                let mut x = relu(stem.1.forward(stem.0.forward(x.clone())));
                for [a, b] in blocks {
                    let h = relu(a.1.forward(a.0.forward(x.clone())));
                    x = relu(b.1.forward(b.0.forward(h)) + x);
                }
                let pooled = x.reshape([batch, channels, side * side]).mean_dim(2);
                cross_entropy(head.forward(pooled.reshape([batch, channels])), &y)
            })
        }
        Spec::Lstm { batch, steps, input, hidden } => {
            let lstm = LstmConfig::new(input, hidden, true).init(device);
            let (x, y) = (noise([batch, steps, input]), labels(batch * steps, 10));
            model((lstm, linear(hidden, 10)), move |(lstm, head)| {
                let states = lstm.forward(x.clone(), None).0;
                cross_entropy(head.forward(states.reshape([batch * steps, hidden])), &y)
            })
        }
        // One table looked up three times, as in triplet training.
        Spec::Embedding { batch, seq, width, vocab } => {
            let embed = EmbeddingConfig::new(vocab, width).init(device);
            let tokens = [0, 1, 2].map(|i| labels(batch * seq, vocab - i).reshape([batch, seq]));
            model(embed, move |embed| {
                let [anchor, near, far] = tokens.clone().map(|t| embed.forward(t).mean_dim(1));
                (anchor * (far - near)).tanh().mean()
            })
        }
        Spec::Slices { rows, width } => model(Param::from_tensor(noise([rows, width])), move |table| {
            let rows = table.val().iter_dim(0);
            let sums = rows.map(|row| row.square().sum());
            sums.reduce(|a, b| a + b).expect("a row")
        }),
        // Frozen pre-norm feed-forward blocks, with a trainable adapter on both projections.
        Spec::Lora { batch, seq, width, rank, layers } => {
            let adapted = |input, output| {
                let thin = |a, b| LinearConfig::new(a, b).with_bias(false).init(device);
                [linear(input, output).no_grad(), thin(input, rank), thin(rank, output)]
            };
            let block = |_| {
                let norm = LayerNormConfig::new(width).init(device).no_grad();
                (norm, adapted(width, 4 * width), adapted(4 * width, width))
            };
            let x = noise([batch, seq, width]);
            model((0..layers).map(block).collect::<Vec<_>>(), move |blocks| {
                let apply = |[base, a, b]: &[Linear<B>; 3], x: Tensor<B, 3>| {
                    base.forward(x.clone()) + b.forward(a.forward(x)) * 2.0
                };
                let mut x = x.clone();
                for (norm, up, down) in blocks {
                    x = x.clone() + apply(down, gelu(apply(up, norm.forward(x))));
                }
                x.square().mean()
            })
        }
    }
}
