//! What the ops that move and index elements require of their operands.

use super::{MOST_ELEMENTS, TOO_LARGE, WRONG_RANK, WRONG_SHAPE, broadcasts_to, product, within_limits};
use crate::meta::{Inferred, Meta, Shape, require};
use crate::ops::rule::families::Linear;
use crate::ops::{GatherNd, Op, Span};

pub(super) fn check(op: &Op, args: &[Meta]) -> Inferred<()> {
    let x = &args[0].shape;
    let picks_within = |dim: usize, indices: &Shape| {
        indices.len() == x.len() && (0..x.len()).all(|axis| axis == dim || indices[axis] <= x[axis])
    };
    match op {
        Op::Reshape(op) => within_limits(&op.0),
        Op::Expand(op) => require(broadcasts_to(&x.padded_to(op.0.len()), &op.0), WRONG_SHAPE),
        Op::Spread(op) => require(broadcasts_to(x, &op.0), WRONG_SHAPE),
        Op::Permute(op) => require(
            op.0.len() == x.len() && (0..x.len()).all(|dim| op.0.contains(&dim)),
            "each axis must be named once",
        ),
        Op::Flip(op) => op.0.iter().try_for_each(|&dim| x.axis(dim).map(drop)),
        Op::RepeatDim(op) => product([x[op.dim], op.times]).map(drop),
        Op::Slice(op) => spans(&op.0, x),
        Op::SliceAssign(op) => {
            spans(&op.0, x)?;
            require(broadcasts_to(&args[1].shape, &op.0.iter().map(|span| span.len).collect::<Shape>()), WRONG_SHAPE)
        }
        Op::Cat(op) => {
            let fits = |part: &Meta| part.shape.len() == x.len() && part.shape.with(op.dim, 0) == x.with(op.dim, 0);
            require(args.iter().all(fits), "the operands must be alike along the other axes")?;
            let add = |sum: usize, part: &Meta| Some(sum + part.shape[op.dim]).filter(|&sum| sum <= MOST_ELEMENTS);
            args.iter().try_fold(0, add).map(drop).ok_or(TOO_LARGE)
        }
        Op::Unfold(op) => require(op.step > 0, "the step must not be zero"),
        Op::TopK(op) => require(op.k <= x[op.dim], "the axis must have as many entries as are picked"),

        Op::Gather(op) => require(picks_within(op.dim, &args[1].shape), WRONG_SHAPE),
        Op::ScatterAdd(op) => {
            require(picks_within(op.dim, &args[1].shape) && args[1].shape == args[2].shape, WRONG_SHAPE)
        }
        Op::Select(_) => require(args[1].shape.len() == 1, WRONG_RANK),
        Op::SelectAdd(op) => {
            let [lookups] = args[1].shape.try_dims()?;
            require(broadcasts_to(&args[2].shape, &x.with(op.dim, lookups)), WRONG_SHAPE)
        }
        Op::Embedding(_) => require([x.len(), args[1].shape.len()] == [2, 2], WRONG_RANK),
        Op::GatherNd(_) => require(args[1].shape.last() != Some(&0), WRONG_SHAPE),
        Op::ScatterNd(_) => require(GatherNd.infer(args)?.shape == args[2].shape, WRONG_SHAPE),
        _ => Ok(()),
    }
}

fn spans(spans: &[Span], shape: &Shape) -> Inferred<()> {
    let lies_within = |(span, &len): (&Span, &usize)| {
        let last = span.start as i128 + (span.len as i128 - 1) * span.step as i128;
        let is_plain = span.len > 1 && span.step != 0 || span.step == 1;
        is_plain && if span.len == 0 { span.start <= len } else { span.start < len && (0..len as i128).contains(&last) }
    };
    require(
        spans.len() == shape.len() && spans.iter().zip(shape.iter()).all(lies_within),
        "the slice must lie within the operand",
    )
}
