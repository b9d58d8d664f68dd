//! The workloads, one file for each family. The peers rebuild them from [`Model::tensors`], so a change here needs
//! the same change in `benches/peers/`.

mod audio;
mod chain;
pub mod gpt2;
mod graph;
mod llama;
mod lora;
mod lstm;
pub mod mlp;
mod resnet;
mod sparse;
pub mod transformer;
mod unet;
mod vit;

use crate::parts::{Model, Task};
use burn::module::Module;
use burn::tensor::backend::Backend;

/// The query heads of the small models with attention.
pub const HEADS: usize = 4;

/// A model at a fixed size.
#[derive(Clone, Copy)]
pub struct Workload {
    /// The name of its row.
    pub name: &'static str,
    /// The model.
    pub spec: Spec,
    /// If set, that many threads each train a copy, and the wall clock is used.
    pub threads: Option<usize>,
    /// Whether its step ends with AdamW.
    pub has_optimizer: bool,
}

/// A family of models, with the sizes that pick one.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "each family is described where it is built")]
#[rustfmt::skip]
pub enum Spec {
    Chain { ops: usize, width: usize, tracked: bool },
    Mlp { batch: usize, widths: &'static [usize] },
    Transformer { batch: usize, seq: usize, width: usize, layers: usize, vocab: usize },
    Gpt2 { batch: usize, seq: usize, width: usize, layers: usize, vocab: usize },
    ResNet { batch: usize, side: usize, channels: usize, blocks: usize },
    Lstm { batch: usize, steps: usize, input: usize, hidden: usize },
    Embedding { batch: usize, seq: usize, width: usize, vocab: usize },
    Slices { rows: usize, width: usize },
    Lora { batch: usize, seq: usize, width: usize, rank: usize, layers: usize },
    Llama { batch: usize, seq: usize, width: usize, layers: usize, vocab: usize },
    Vit { batch: usize, side: usize, patch: usize, width: usize, layers: usize },
    UNet { batch: usize, side: usize, channels: usize },
    Graph { nodes: usize, edges: usize, width: usize, layers: usize },
    Audio { batch: usize, frames: usize, frame: usize, hidden: usize },
}

impl Workload {
    fn new(name: &'static str, spec: Spec) -> Self {
        Self { name, spec, threads: None, has_optimizer: false }
    }

    /// The workload of that name.
    pub fn named(name: &str) -> Option<Self> {
        workloads().into_iter().find(|workload| workload.name == name)
    }

    fn on_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

/// Every workload, in the order of the reports.
#[rustfmt::skip]
pub fn workloads() -> Vec<Workload> {
    let new = Workload::new;
    let tiny = Spec::Mlp { batch: 8, widths: &[16, 32, 32, 4] };
    let transformer = Spec::Transformer { batch: 8, seq: 128, width: 128, layers: 4, vocab: 4096 };
    vec![
        new("chain-tracked", Spec::Chain { ops: 1000, width: 4, tracked: true }),
        new("chain-untracked", Spec::Chain { ops: 1000, width: 4, tracked: false }),
        new("mlp-tiny", tiny),
        new("mlp-784", Spec::Mlp { batch: 128, widths: &[784, 512, 512, 10] }),
        new("transformer", transformer),
        Workload { has_optimizer: true, ..new("transformer-adamw", transformer) },
        new("resnet", Spec::ResNet { batch: 16, side: 32, channels: 16, blocks: 3 }),
        new("lstm", Spec::Lstm { batch: 16, steps: 128, input: 64, hidden: 128 }),
        new("embedding", Spec::Embedding { batch: 32, seq: 64, width: 128, vocab: 50_000 }),
        new("slices", Spec::Slices { rows: 512, width: 1024 }),
        new("lora", Spec::Lora { batch: 4, seq: 128, width: 256, rank: 8, layers: 4 }),
        new("llama", Spec::Llama { batch: 4, seq: 128, width: 128, layers: 3, vocab: 1024 }),
        new("vit", Spec::Vit { batch: 8, side: 32, patch: 4, width: 128, layers: 3 }),
        new("unet", Spec::UNet { batch: 4, side: 32, channels: 16 }),
        new("graph", Spec::Graph { nodes: 2048, edges: 16_384, width: 64, layers: 3 }),
        new("audio", Spec::Audio { batch: 8, frames: 128, frame: 512, hidden: 256 }),
        new("distilgpt2", Spec::Gpt2 { batch: 2, seq: 128, width: 768, layers: 6, vocab: 50_257 }),
        new("threads-1", tiny).on_threads(1),
        new("threads-2", tiny).on_threads(2),
    ]
}

/// What is made of a task, whatever its module.
pub trait Use<B: Backend> {
    /// That.
    type Output;

    /// Makes it.
    fn of<M: Module<B> + 'static>(self, task: Task<B, M>) -> Self::Output;
}

/// Builds the same parameters and data whatever the decorator.
pub fn build<B: Backend>(spec: Spec) -> Box<dyn Model<B>> {
    struct Erase;

    impl<B: Backend> Use<B> for Erase {
        type Output = Box<dyn Model<B>>;

        fn of<M: Module<B> + 'static>(self, task: Task<B, M>) -> Self::Output {
            task.erased()
        }
    }

    with_task(spec, Erase)
}

/// Like [`build`], for a caller that needs the module.
pub fn with_task<B: Backend, U: Use<B>>(spec: Spec, user: U) -> U::Output {
    B::seed(&Default::default(), 1);
    match spec {
        Spec::Chain { ops, width, tracked } => user.of(chain::task(ops, width, tracked)),
        Spec::Mlp { batch, widths } => user.of(mlp::task(batch, widths)),
        Spec::Transformer { batch, seq, width, layers, vocab } => {
            user.of(transformer::task(batch, seq, width, layers, vocab))
        }
        Spec::Gpt2 { batch, seq, width, layers, vocab } => user.of(gpt2::task(batch, seq, width, layers, vocab)),
        Spec::ResNet { batch, side, channels, blocks } => user.of(resnet::task(batch, side, channels, blocks)),
        Spec::Lstm { batch, steps, input, hidden } => user.of(lstm::task(batch, steps, input, hidden)),
        Spec::Embedding { batch, seq, width, vocab } => user.of(sparse::embedding(batch, seq, width, vocab)),
        Spec::Slices { rows, width } => user.of(sparse::slices(rows, width)),
        Spec::Lora { batch, seq, width, rank, layers } => user.of(lora::task(batch, seq, width, rank, layers)),
        Spec::Llama { batch, seq, width, layers, vocab } => user.of(llama::task(batch, seq, width, layers, vocab)),
        Spec::Vit { batch, side, patch, width, layers } => user.of(vit::task(batch, side, patch, width, layers)),
        Spec::UNet { batch, side, channels } => user.of(unet::task(batch, side, channels)),
        Spec::Graph { nodes, edges, width, layers } => user.of(graph::task(nodes, edges, width, layers)),
        Spec::Audio { batch, frames, frame, hidden } => user.of(audio::task(batch, frames, frame, hidden)),
    }
}
