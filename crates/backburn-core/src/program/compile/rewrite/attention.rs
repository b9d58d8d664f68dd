//! Attention that is spelled out: `softmax(mask(q kᵀ scale + bias)) v`.

use alloc::vec::Vec;

use super::Aim;
use super::graph::{Graph, Written};
use crate::meta::DType;
use crate::ops::machine::Signature;
use crate::ops::*;
use crate::program::{Symbol, ValueId};

/// The kernel computes its weights again in the backward pass, which takes up to a fifth more time. It gains that back
/// where it skips the end of each row of so many keys, or where so many scores would outgrow the caches.
const KEYS_TO_SKIP: usize = 128;
const SCORES_IN_CACHE: usize = 1 << 23;

/// The one op for the product of these two `operands`, if that is attention and nothing else reads its scores.
pub fn of(graph: &Graph, written: &Written, operands: &[ValueId], is_trained: &[bool], aim: Aim) -> Option<Symbol> {
    let &[weights, value] = operands else { return None };
    let (Op::Softmax(Softmax(3)), &[mut scores]) = graph.inner(weights)? else { return None };
    let (whole, mut masks, mut hidden) = (graph.shape(scores), Vec::new(), None);
    while let Some((&Op::MaskFill(MaskFill(score)), &[unmasked, mask])) = graph.inner(scores) {
        if score >= 0.0 || *hidden.get_or_insert(score) != score {
            return None;
        }
        masks.push(written.get(mask));
        scores = unmasked;
    }
    let can_skip = whole[3] >= KEYS_TO_SKIP && masks.iter().any(|mask| mask.shape()[2] > 1);
    if aim == Aim::Speed && !can_skip && whole.count() <= SCORES_IN_CACHE {
        return None;
    }
    let mut bias = None;
    // The kernel gives no gradient for a bias.
    if let Some((Op::Add(_), &[unbiased, added])) =
        graph.inner(scores).filter(|(_, args)| !is_trained[args[args.len() - 1]])
    {
        (scores, bias) = (unbiased, Some(written.get(added)));
    }
    let mut scale = 1.0;
    let (query, keys) = loop {
        (scale, scores) = match graph.inner(scores)? {
            (Op::MulScalar(MulScalar(factor)), &[unscaled]) => (scale * factor, unscaled),
            (Op::DivScalar(DivScalar(divisor)), &[unscaled]) => (scale / divisor, unscaled),
            (Op::Matmul(_), &[query, keys]) => break (query, keys),
            _ => return None,
        };
    };

    let has_all_heads =
        |x: &ValueId| graph.shape(*x).len() == 4 && graph.shape(*x)[..2] == whole[..2] && graph.shape(*x).count() > 0;
    let fits = [query, keys, value].iter().all(has_all_heads) && graph.shape(scores) == whole;
    if !fits || written[query].dtype() != DType::F32 || !(scale as f32).is_normal() {
        return None;
    }
    let hidden = hidden.map_or_else(HiddenScore::default, |score| HiddenScore(DType::F32.saturate(score) as f32));
    let (has_bias, has_mask) = (bias.is_some(), !masks.is_empty());
    let op = Attention { scale: Some(scale), softcap: None, causal: false, has_bias, has_mask, hidden };
    let key = written.transposed(keys);
    let mask = masks.into_iter().reduce(|one, other| Bitwise(Bits::Or).of([one, other]));
    Some(op.of([written.get(query), key, written.get(value)].into_iter().chain(bias).chain(mask).collect()))
}
