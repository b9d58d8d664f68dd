//! A cross-entropy without whole logits: `gather(log_softmax(x W + b), targets)` for a few rows at a time.
//!
//! The gradient of a row's loss mostly does not depend on the losses. Each block of rows then goes forward and backward
//! before the next, so its logits are neither kept nor computed twice.

use alloc::vec::Vec;

use super::graph::{Graph, Written, only};
use crate::ops::machine::Signature;
use crate::ops::{Gather, Linear, LogSoftmax, Op};
use crate::program::{Program, Step, Symbol};

/// The logits in one block, unless that would leave its products with too few rows.
const BLOCK: usize = 1 << 19;
const FEWEST_ROWS: usize = 96;

/// The program with each such loss in blocks.
pub fn in_blocks(program: &Program) -> Program {
    let graph = &Graph::of(program);
    graph.rewrite(0..program.steps.len(), |step, written| picked(graph, written, &program.steps[step]).map(only))
}

fn picked(graph: &Graph, written: &Written, step: &Step) -> Option<Symbol> {
    let (&Op::Gather(Gather { dim }), &[log_probs, targets]) = (&step.op, &step.args[..]) else { return None };
    let (&Op::LogSoftmax(LogSoftmax(along)), &[logits]) = graph.inner(log_probs)? else { return None };
    let (Op::Linear(_), [x, layer @ ..]) = graph.inner(graph.unshaped(logits))? else { return None };
    let shape = graph.shape(logits);
    let (rows, classes) = shape.split_counts(dim);
    let fits = [dim, along] == [shape.last_dim(); 2]
        && *graph.shape(targets) == shape.with(dim, 1)
        && graph.shape(layer[0])[1..] == [classes]
        && classes > 0;
    let blocks = rows / (BLOCK / Some(classes).filter(|_| fits)?).max(FEWEST_ROWS);
    let (x, targets) = (written.get(*x).rows(), written.get(targets).reshape([rows, 1]));
    let block = |block: usize| {
        let [start, end] = [block, block + 1].map(|block| block * rows / blocks);
        let logits =
            Linear.of([x.clone().narrow(0, start, end - start)].into_iter().chain(written.all(layer)).collect());
        LogSoftmax(1).of([logits]).gather(1, targets.clone().narrow(0, start, end - start))
    };
    (blocks > 1).then(|| Symbol::cat((0..blocks).map(block).collect(), 0).reshape(shape.with(dim, 1)))
}

/// The program with all logits, and what the forward pass makes of them, put off until the backward pass needs them.
pub fn interleaved(program: &Program) -> Program {
    let (graph, steps) = (&Graph::of(program), &program.steps);
    let mut is_put_off = alloc::vec![false; steps.len()];
    let mut forward_readers = alloc::vec![Vec::new(); program.metas.len()];
    for (number, Step { op, args, .. }) in
        steps.iter().enumerate().take_while(|(number, _)| !program.is_backward(*number))
    {
        if let (Op::Gather(_), Some((Op::LogSoftmax(_), &[logits]))) =
            (op, args.first().and_then(|&arg| graph.made_by(arg)))
            && let Some((Op::Linear(_), _)) = graph.inner(logits)
        {
            [logits, args[0]]
                .into_iter()
                .filter_map(|value| graph.maker(value))
                .for_each(|step| is_put_off[step] = true);
            forward_readers[args[0]].push(number);
        }
        is_put_off[number] = args.iter().any(|&arg| graph.maker(arg).is_some_and(|step| is_put_off[step]));
    }
    // The backward pass overwrites the log-probabilities, so the targets are picked first.
    let picks = |number: usize| {
        steps[number].args.iter().filter(move |_| program.is_backward(number)).flat_map(|&arg| &forward_readers[arg])
    };
    let further: Vec<Vec<usize>> = (0..steps.len()).map(|number| picks(number).copied().collect()).collect();
    let (late, early): (Vec<_>, Vec<_>) = (0..steps.len()).partition(|&step| is_put_off[step]);
    graph.rewrite(graph.order(early.into_iter().chain(late), &further), |_, _| None)
}
