//! Runs a random graph on a backend, in f64.

use super::generate::{Graph, Leaf, Op};
use crate::contract::support::{values, varied};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{DType, Slice, Tensor, TensorData, activation};

type Value<B> = Tensor<B, 3>;

/// The loss, with `leaves` in place of the graph's own.
pub fn loss_at<B: Backend>(graph: &Graph, leaves: &[Leaf]) -> f64 {
    values(run::<B>(graph, &tensors(leaves)).0)[0]
}

/// The gradient of each leaf that has one.
pub fn gradients<A: AutodiffBackend>(graph: &Graph) -> Vec<Option<Vec<f64>>> {
    let leaves = tensors::<A>(&graph.leaves);
    let (loss, _held) = run(graph, &leaves);
    let grads = loss.backward();
    let gradient = |leaf: &Value<A>| {
        let grad = leaf.grad(&grads)?;
        assert_eq!((grad.dims(), grad.dtype()), (leaf.dims(), DType::F64));
        Some(values(grad))
    };
    leaves.iter().map(gradient).collect()
}

fn tensors<B: Backend>(leaves: &[Leaf]) -> Vec<Value<B>> {
    let tensor = |leaf: &Leaf| {
        let data = TensorData::new(leaf.values.clone(), leaf.dims);
        Tensor::from_data(data, (&Default::default(), DType::F64)).set_require_grad(leaf.tracked)
    };
    leaves.iter().map(tensor).collect()
}

/// The loss, and the handles that the graph holds on to. Any other result moves into its last use, as in ordinary
/// code, so that kernels work in place and intermediates are dropped.
fn run<B: Backend>(graph: &Graph, leaves: &[Value<B>]) -> (Tensor<B, 1>, Vec<Option<Value<B>>>) {
    let mut results: Vec<Option<Value<B>>> = Vec::new();
    let mut terms = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_needed =
            |at: usize| graph.nodes[at].held || graph.nodes[index + 1..].iter().any(|n| n.args.contains(&at));
        let args = node.args.iter().map(|&at| results[at].clone().expect("an earlier result")).collect();
        node.args.iter().filter(|&&at| !is_needed(at)).for_each(|&at| results[at] = None);

        let result = apply(node.op, args, leaves);
        assert_eq!(result.dims(), node.dims);
        if node.in_loss {
            terms.push(dense(result.clone() * varied(node.dims).cast(DType::F64)).sum());
        }
        results.push(is_needed(index).then_some(result));
    }
    (terms.into_iter().reduce(Tensor::add).expect("a term"), results)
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
        Op::Softmax { dim } => activation::softmax(dense(arg()), dim),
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
        Op::Sum { dim } => dense(arg()).sum_dim(dim),
        Op::Mean { dim } => dense(arg()).mean_dim(dim),
    }
}

/// The same values in row-major order. Flex reduces some views wrongly going forward, which would spoil the finite
/// differences. The gradients that backward reduces are still views of every kind.
fn dense<B: Backend>(value: Value<B>) -> Value<B> {
    let dims = value.dims();
    value.flatten::<1>(0, 2).reshape(dims)
}
