//! A node classifier that passes messages along edges: `select` reads their ends, and `select_add` delivers.

use crate::parts::{Task, cross_entropy, labels, linear, noise};
use burn::module::Module;
use burn::nn::{LayerNorm, LayerNormConfig, Linear};
use burn::tensor::activation::relu;
use burn::tensor::{Distribution, IndexingUpdateOp, Int, Tensor, backend::Backend};

struct Edges<B: Backend> {
    sources: Tensor<B, 1, Int>,
    targets: Tensor<B, 1, Int>,
    /// The edges that reach each node, or one if none does.
    degrees: Tensor<B, 2>,
}

#[derive(Module, Debug)]
struct Layer<B: Backend> {
    send: Linear<B>,
    receive: Linear<B>,
    update: Linear<B>,
    norm: LayerNorm<B>,
}

impl<B: Backend> Layer<B> {
    fn new(width: usize, device: &B::Device) -> Self {
        let norm = LayerNormConfig::new(width).init(device);
        Self { send: linear(width, width), receive: linear(width, width), update: linear(2 * width, width), norm }
    }

    fn forward(&self, x: Tensor<B, 2>, edges: &Edges<B>) -> Tensor<B, 2> {
        let sent = self.send.forward(x.clone()).select(0, edges.sources.clone());
        let messages = relu(sent + self.receive.forward(x.clone()).select(0, edges.targets.clone()));
        let sums = Tensor::zeros(x.shape(), &x.device());
        let sums = sums.select_assign(0, edges.targets.clone(), messages, IndexingUpdateOp::Add);
        let both = Tensor::cat(vec![x.clone(), sums / edges.degrees.clone()], 1);
        self.norm.forward(x + relu(self.update.forward(both)))
    }
}

pub fn task<B: Backend>(nodes: usize, edges: usize, width: usize, layers: usize) -> Task<B, impl Module<B>> {
    let device = &Default::default();
    let ends = || Tensor::<B, 1>::random([edges], Distribution::Uniform(0.0, nodes as f64 - 0.5), device).int();
    let (sources, targets) = (ends(), ends());
    let ones = Tensor::ones([edges, 1], device);
    let degrees =
        Tensor::<B, 2>::zeros([nodes, 1], device).select_assign(0, targets.clone(), ones, IndexingUpdateOp::Add);
    let layers: Vec<_> = (0..layers).map(|_| Layer::<B>::new(width, device)).collect();
    let (x, y) = (noise([nodes, width]), labels(nodes, 10));
    let batch = (x, y, (sources, targets, degrees.clamp_min(1.0)));
    Task::new(batch, (layers, linear(width, 10)), |(layers, head), (x, y, (sources, targets, degrees))| {
        let edges = Edges { sources, targets, degrees };
        let x = layers.iter().fold(x, |x, layer| layer.forward(x, &edges));
        cross_entropy(head.forward(x), &y)
    })
}
