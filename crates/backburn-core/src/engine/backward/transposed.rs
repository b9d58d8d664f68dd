//! Giving the pieces of a large, transposed weight straight to the weight, as for a head that is tied to an embedding.
//!
//! Joined for the view, each use would make a dense gradient in the wrong layout. A CPU backend can neither add nor
//! scatter into that without a copy, so three tensors of the weight's size would be alive where two suffice.

use super::plan::GradientMask;
use crate::NodeId;
use crate::engine::graph::{Nature, NodeRef};
use crate::meta::Meta;
use crate::ops::machine::Machine;
use crate::ops::rule::Sums;
use crate::ops::rule::{Gradient, Lookup, LookupKind, Piece};
use crate::ops::{Op, SwapDims};

/// The entries from which a weight's memory matters more than making one tall product of its uses.
const LARGE: usize = 1 << 22;

/// Adds `piece` to the gradient of `value`, which is like `meta`, or to that of the weight of which it is the
/// transpose.
pub(super) fn add_piece<M: Machine>(
    sums: &mut Sums<M>,
    mask: &GradientMask,
    value: &NodeRef,
    meta: &Meta,
    piece: Piece<M>,
) {
    let Some(weight) = weight_behind(value, meta, mask) else { return sums.add(value.id, meta, piece.into()) };
    let gradient = match piece {
        Piece::Product([left, right]) => right.transposed().matmul(left).into(),
        Piece::Lookup(Lookup { kind: LookupKind::Layers, dim, indices, values }) => {
            Gradient::layers(1 - dim, indices, values.transposed())
        }
        other => return sums.add(value.id, meta, other.into()),
    };
    sums.add(weight, &meta.reshaped([meta.shape[1], meta.shape[0]]), gradient);
}

/// The weight that `view` transposes, if it is large and nothing asks for the gradient of the view itself.
fn weight_behind(view: &NodeRef, meta: &Meta, mask: &GradientMask) -> Option<NodeId> {
    let node = view.node().filter(|node| node.nature == Nature::ViewOfParameter)?;
    let is_transpose = || matches!(node.record.op(), Op::SwapDims(SwapDims(a, b)) if a != b);
    let is_seen = node.has_hooks() || mask.is_target(view.id);
    (meta.shape.len() == 2 && meta.shape.count() >= LARGE && !is_seen && is_transpose()).then(|| node.edge(0).id())
}
