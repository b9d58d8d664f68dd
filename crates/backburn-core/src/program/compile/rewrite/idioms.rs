//! Several steps that one op does better.

use alloc::vec::Vec;

use super::graph::{Graph, Written, only};
use super::{Rewrite, Rewrites, attention, norms};
use crate::ops::machine::Signature;
use crate::ops::*;
use crate::program::{Program, Step, Symbol, ValueId};

/// `trained` are the feeds whose gradients are yet to be taken.
pub fn recognised(program: &Program, trained: &[ValueId], rewrites: Rewrites) -> Program {
    let graph = &Graph::of(program);
    let is_trained = graph.reached(trained.iter().copied(), Op::has_rule);
    let mut is_overwritten = alloc::vec![false; program.metas.len()];
    for step in program.steps.iter().filter(|step| matches!(step.op, Op::SliceAssign(_))) {
        is_overwritten[step.args[0]] = graph.reads[step.args[0]] == 1;
    }
    graph.rewrite(0..program.steps.len(), |number, written| {
        let step @ Step { op, args, results } = &program.steps[number];
        let either_way =
            |idiom: Pair| idiom(graph, written, args[0], args[1]).or_else(|| idiom(graph, written, args[1], args[0]));
        let result = match op {
            _ if graph.shape(results.start).count() == 0 => None,
            Op::Add(_) => either_way(with_bias),
            Op::Mul(_) if is_trained[results.start] => either_way(silu),
            Op::SliceAssign(_) if !is_overwritten[results.start] => joined(graph, written, step),
            Op::SwapDims(SwapDims(0, 1)) => transposed_product(graph, written, args[0]),
            Op::Matmul(_) if rewrites.has(Rewrite::Attention) => {
                attention::of(graph, written, args, &is_trained, rewrites.aim)
            }
            Op::SumDim(_) | Op::MeanDim(_) if rewrites.has(Rewrite::Norms) && graph.inner(args[0]).is_some() => {
                norms::in_place(op, &written[args[0]])
            }
            _ => None,
        };
        result.map(only)
    })
}

type Pair = fn(&Graph, &Written, ValueId, ValueId) -> Option<Symbol>;

/// `x W + b`
fn with_bias(graph: &Graph, written: &Written, product: ValueId, bias: ValueId) -> Option<Symbol> {
    let (Op::Linear(_), &[x, weight]) = graph.inner(product)? else { return None };
    let shape = graph.shape(product);
    let is_row = *graph.shape(bias) == shape.only(shape.last_dim());
    is_row.then(|| {
        Linear.of([written.get(x), written.get(weight), written.get(bias).reshape(&shape[shape.last_dim()..])].into())
    })
}

/// `x sigmoid(x)`, whose derivative does not need the sigmoid saved.
fn silu(graph: &Graph, written: &Written, x: ValueId, gate: ValueId) -> Option<Symbol> {
    let (Op::Sigmoid(_), &[same]) = graph.inner(gate)? else { return None };
    (same == x).then(|| Silu.of([written.get(x), StopGradient.of([written.get(gate)])]))
}

/// A tensor that is filled slice by slice along one axis is those slices end to end.
fn joined(graph: &Graph, written: &Written, last: &Step) -> Option<Symbol> {
    let (shape, mut parts) = (graph.shape(last.results.start), Vec::new());
    let Op::SliceAssign(SliceAssign(spans)) = &last.op else { return None };
    let dim = (0..shape.len()).find(|&dim| spans[dim].len < shape[dim])?;
    let (mut next, mut filled) = (Some((&last.op, &last.args[..])), 0);
    while filled < shape[dim] {
        let (Op::SliceAssign(SliceAssign(spans)), &[base, values]) = next? else { return None };
        let Span { start, len, .. } = spans[dim];
        if *spans != Span::along(shape, dim, start, len) || *graph.shape(values) != shape.with(dim, len) {
            return None;
        }
        parts.push((start, len, values));
        (next, filled) = (graph.inner(base), filled + len);
    }
    parts.sort_unstable();
    let end = parts.iter().try_fold(0, |end, &(start, len, _)| (start == end).then_some(end + len));
    let is_float = graph.program.metas[last.results.start].dtype.is_float();
    end.filter(|_| is_float)
        .map(|_| Symbol::cat(parts.into_iter().map(|(.., values)| written.get(values)).collect(), dim))
}

/// `(a b)ᵀ = bᵀ aᵀ`, which is in row-major order. So is then the gradient of a weight that is used transposed.
fn transposed_product(graph: &Graph, written: &Written, product: ValueId) -> Option<Symbol> {
    let (Op::Linear(_), &[a, b]) = graph.inner(product).filter(|_| graph.shape(product).len() == 2)? else {
        return None;
    };
    (graph.shape(b).len() == 2).then(|| Linear.of([written.transposed(b), written.transposed(a)].into()))
}
