//! Ops on empty tensors. Many kernels refuse those, or read outside their memory, and there is nothing to compute.

use backburn_core::meta::{Meta, Metas};

use super::prelude::*;

/// The results of `op` if an operand is empty, for an op whose results are then empty too, or sums of no terms.
#[inline]
pub fn zeros<B: Backend, const N: usize>(
    op: &(impl Clone + Into<Op>),
    args: &[Val<Eager<B>>],
) -> Option<[Val<Eager<B>>; N]> {
    args.iter().any(is_empty).then(|| results(&op.clone().into(), args)?.try_into().ok())?
}

#[inline]
pub fn is_empty<B: Backend>(value: &Val<Eager<B>>) -> bool {
    <Eager<B> as backburn_core::machine::Values>::with_meta(&value.0, |shape, _| shape.contains(&0))
}

/// `None` if the operands do not fit, for which the backend has its own words. A trace must hold the op itself.
#[cold]
fn results<B: Backend>(op: &Op, args: &[Val<Eager<B>>]) -> Option<Vec<Val<Eager<B>>>> {
    let metas =
        op.infer(&args.iter().map(Val::meta).collect::<Metas>()).ok().filter(|_| !super::profile::is_ours::<B>())?;
    let zeros = |meta: Meta| match meta.dtype.is_float() {
        true => args[0].zeros(meta.shape),
        false => args[0].zeros(meta.shape).to_index(),
    };
    Some(metas.into_iter().map(zeros).collect())
}
