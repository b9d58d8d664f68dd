//! Runs a random graph on a backend, in the type of its leaves.

use super::generate::{Graph, Leaf, Op};
use crate::faults::inner::wrapped;
use crate::support::{ints, values, varied};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::{AttentionModuleOptions, ConvOptions};
use burn::tensor::{DType, Distribution, Slice, Tensor, TensorData, activation, module};
use fastrand::Rng;
use std::collections::HashMap;
use std::ops::Range;
use std::thread;

pub type Value<B> = Tensor<B, 3>;

/// The loss on a plain backend, with `leaves` in place of the graph's own.
pub fn loss_at<B: Backend>(graph: &Graph, leaves: &[Leaf]) -> f64 {
    values(loss::<B>(graph, &tensors(leaves), &Extras { is_dense: true, ..Extras::default() }))[0]
}

pub fn loss<B: Backend>(graph: &Graph, leaves: &[Value<B>], extras: &Extras<B>) -> Tensor<B, 1> {
    total(terms(graph, leaves, extras))
}

/// The terms of the loss, each of one element.
pub fn terms<B: Backend>(graph: &Graph, leaves: &[Value<B>], extras: &Extras<B>) -> Vec<Tensor<B, 1>> {
    run(graph, leaves, extras).0
}

pub fn total<B: Backend>(terms: impl IntoIterator<Item = Tensor<B, 1>>) -> Tensor<B, 1> {
    terms.into_iter().reduce(Tensor::add).expect("a term")
}

/// The gradient of each leaf that has one.
pub fn gradients<A: AutodiffBackend>(graph: &Graph) -> Vec<Option<Vec<f64>>> {
    gradients_with::<A>(graph, &Extras::default())
}

/// What a run adds to a graph.
pub struct Extras<B: Backend> {
    /// A dropout mask for some of the nodes. They are drawn once, since tests share the backend's generator.
    pub masks: HashMap<usize, Value<B>>,
    /// Seeds the choice of nested checkpoint regions.
    pub regions: Option<u64>,
    pub backward_elsewhere: bool,
    /// Whether views are copied, since a plain backend misreads some.
    pub is_dense: bool,
}

impl<B: Backend> Default for Extras<B> {
    fn default() -> Self {
        Self { masks: HashMap::new(), regions: None, backward_elsewhere: false, is_dense: false }
    }
}

impl<B: Backend> Extras<B> {
    pub fn with_dropout(graph: &Graph, rng: &mut Rng) -> Self {
        let dropped = graph.nodes.iter().enumerate().filter(|_| rng.f64() < 0.15);
        let draw = |dims| Tensor::random(dims, Distribution::Bernoulli(0.8), (&Default::default(), DType::F64));
        Self { masks: dropped.map(|(at, node)| (at, draw(node.dims))).collect(), ..Self::default() }
    }
}

pub fn gradients_with<A: AutodiffBackend>(graph: &Graph, extras: &Extras<A>) -> Vec<Option<Vec<f64>>> {
    let leaves = tensors::<A>(&graph.leaves);
    let (terms, _held) = run(graph, &leaves, extras);
    let loss = total(terms);
    let grads = match extras.backward_elsewhere {
        true => thread::scope(|scope| scope.spawn(|| loss.backward()).join().unwrap()),
        false => loss.backward(),
    };
    let gradient = |leaf: &Value<A>| {
        let grad = leaf.grad(&grads)?;
        assert_eq!((grad.dims(), grad.dtype()), (leaf.dims(), DType::F64));
        Some(values(grad))
    };
    leaves.iter().map(gradient).collect()
}

pub fn tensors<B: Backend>(leaves: &[Leaf]) -> Vec<Value<B>> {
    let tensor = |leaf: &Leaf| {
        let data = TensorData::new(leaf.values.clone(), leaf.dims);
        Tensor::from_data(data, (&Default::default(), DType::F64)).set_require_grad(leaf.tracked)
    };
    leaves.iter().map(tensor).collect()
}

/// The terms, and the handles that the graph holds on to. Any other result moves into its last use, as in ordinary
/// code, so that kernels work in place and intermediates are dropped.
fn run<B: Backend>(
    graph: &Graph,
    leaves: &[Value<B>],
    extras: &Extras<B>,
) -> (Vec<Tensor<B, 1>>, Vec<Option<Value<B>>>) {
    let mut results: Vec<Option<Value<B>>> = Vec::new();
    let mut terms = Vec::new();
    let mut run_node = |index: usize| {
        let node = &graph.nodes[index];
        let is_needed =
            |at: usize| graph.nodes[at].held || graph.nodes[index + 1..].iter().any(|n| n.args.contains(&at));
        let args = node.args.iter().map(|&at| results[at].clone().expect("an earlier result")).collect();
        node.args.iter().filter(|&&at| !is_needed(at)).for_each(|&at| results[at] = None);

        // A budget packs only the masks that its step draws, so each comes with a draw that is certain.
        let certain = || Tensor::random(node.dims, Distribution::Bernoulli(1.0), (&Default::default(), DType::F64));
        let masks = extras.masks.get(&index).into_iter().flat_map(|mask| [mask.clone(), certain()]);
        let result = masks.fold(apply(node.op, args, leaves), Tensor::mul);
        let result = if extras.is_dense { dense(result) } else { result };
        assert_eq!(result.dims(), node.dims);
        if node.in_loss {
            terms.push((result.clone() * varied(node.dims).cast(result.dtype())).sum());
        }
        results.push(is_needed(index).then_some(result));
    };
    match extras.regions {
        Some(seed) => in_regions(0..graph.nodes.len(), &mut Rng::with_seed(seed), &mut run_node),
        None => (0..graph.nodes.len()).for_each(run_node),
    }
    (terms, results)
}

/// Runs the nodes in order, some stretches of them in regions, and stretches of those in regions again.
fn in_regions(mut nodes: Range<usize>, rng: &mut Rng, run_node: &mut dyn FnMut(usize)) {
    while !nodes.is_empty() {
        let stretch = nodes.start..rng.usize(nodes.clone()) + 1;
        nodes.start = stretch.end;
        if rng.f64() < 0.6 {
            backburn::checkpoint(|| in_regions(stretch, rng, run_node));
        } else {
            stretch.for_each(&mut *run_node);
        }
    }
}

fn apply<B: Backend>(op: Op, args: Vec<Value<B>>, leaves: &[Value<B>]) -> Value<B> {
    let mut args = args.into_iter();
    let mut arg = || args.next().expect("an argument");
    match op {
        Op::Leaf(index) => leaves[index].clone(),
        Op::Neg => -arg(),
        Op::Halve => arg() * 0.5,
        Op::Sin => arg().sin(),
        Op::Tanh => arg().tanh(),
        Op::Exp => arg().exp(),
        Op::Square => arg().square(),
        Op::Softmax { dim } => activation::softmax(arg(), dim),
        Op::Add => arg() + arg(),
        Op::Sub => arg() - arg(),
        Op::Mul => arg() * arg(),
        Op::Div => arg() / (arg().cos() + 2.0),
        Op::Matmul => arg().matmul(arg()),
        Op::Swap(first, second) => arg().swap_dims(first, second),
        Op::Flip { dim } => arg().flip([dim as isize]),
        Op::Reshape(dims) => arg().reshape(dims),
        Op::Expand(dims) => arg().expand(dims),
        Op::Slice { dim, start, step } => arg().slice_dim(dim, Slice::new(start as isize, None, step as isize)),
        Op::Cat { dim } => Tensor::cat(vec![arg(), arg()], dim),
        Op::Sum { dim } => arg().sum_dim(dim),
        Op::Mean { dim } => arg().mean_dim(dim),
        Op::Gelu => activation::gelu(arg()),
        Op::Silu => activation::silu(arg()),
        Op::LogSoftmax { dim } => activation::log_softmax(arg(), dim),
        Op::Roll => arg().permute([1, 2, 0]),
        Op::Windows => {
            let windows = arg().unfold::<4, _>(2, 2, 1);
            ((windows.clone().narrow(3, 0, 1) + windows.narrow(3, 1, 1)) / 2.0).squeeze_dim(3)
        }
        Op::Pool => module::avg_pool1d(arg(), 2, 2, 0, true, true),
        Op::Conv => {
            let (x, weight) = (arg(), arg());
            let terms = 3 * x.dims()[1];
            module::conv1d(x, weight, None, ConvOptions::new([1], [1], [1], 1)) / terms as f64
        }
        Op::Attention => {
            let [x, keys] = [arg(), arg()].map(|x| x.unsqueeze_dim::<4>(1));
            let options = AttentionModuleOptions { is_causal: true, ..Default::default() };
            module::attention(x.clone(), keys, x, None, None, options).squeeze_dim(1)
        }
        Op::Assign => {
            let (x, part) = (arg(), arg());
            x.slice_assign(part.dims().map(|len| 0..len), part)
        }
        _ => by_shape(op, arg()),
    }
}

/// The ops that need further operands, which follow from the shape of `x`.
fn by_shape<B: Backend>(op: Op, x: Value<B>) -> Value<B> {
    let (dims, dtype) = (x.dims(), x.dtype());
    let only = |dim: usize| [0, 1, 2].map(|at| if at == dim { dims[dim] } else { 1 });
    let scattered = |count: usize, below: usize| {
        let positions = (0..count).map(|place| (place * place % below) as i64);
        ints::<B, 1>(TensorData::new(positions.collect(), [count]))
    };
    match op {
        Op::LayerNorm => {
            let (x, gamma) = (x.into_primitive().tensor(), varied::<B, 1>([dims[2]]).cast(dtype));
            wrapped(B::layer_norm(x, gamma.into_primitive().tensor(), None, 0.1))
        }
        Op::RunningMean { dim } => x.clone().cumsum(dim) / x.ones_like().cumsum(dim),
        Op::Mask { dim } => x.mask_fill(scattered(dims[dim], 3).equal_elem(0).reshape(only(dim)).expand(dims), 0.0),
        Op::Select { dim, count } => x.select(dim, scattered(count, dims[dim])),
        Op::Gather { dim } => x.gather(dim, scattered(dims[dim], dims[dim]).reshape(only(dim)).expand(dims)),
        _ => unreachable!("`apply` has {op:?}"),
    }
}

/// The same values in row-major order.
fn dense<B: Backend>(value: Value<B>) -> Value<B> {
    let dims = value.dims();
    value.flatten::<1>(0, 2).reshape(dims)
}
