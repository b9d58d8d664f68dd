//! Ops on empty tensors. Many kernels refuse those, or read outside their memory, and there is nothing to compute.

use super::prelude::*;
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Arity, Outputs};

/// The results of `op`, if an operand is empty and the op's facts say what it gives then. Most backends need no help
/// with element-wise ops, and so no look at the shapes.
#[inline]
pub fn without_kernel<K: Kernels, O: Signature + Into<Op>>(
    op: &O,
    args: &[Concrete<K>],
) -> Option<Outputs<O, Concrete<K>>> {
    let applies = match O::FACTS.is_elementwise {
        _ if O::FACTS.is_view() => false,
        true => K::has(Quirk::RefusesEmptyMaps),
        false => O::FACTS.on_empty == OnEmpty::Zeros,
    };
    if applies { zeros(op, args) } else { None }
}

/// Zeros like the results of `op`, if an operand is empty.
#[inline]
pub fn zeros<K: Kernels, O: Signature + Into<Op>>(op: &O, args: &[Concrete<K>]) -> Option<Outputs<O, Concrete<K>>> {
    let zeros = args.iter().any(Concrete::is_empty).then(|| results(&op.clone().into(), args))??;
    Some(O::Outputs::collect(zeros.into_iter()))
}

/// `None` if the operands do not fit, for which the backend has its own words.
#[cold]
fn results<K: Kernels>(op: &Op, args: &[Concrete<K>]) -> Option<Vec<Concrete<K>>> {
    let metas = op.infer(&args.iter().map(Val::meta).collect::<Metas>()).ok().filter(|_| !K::can(Capability::Cures))?;
    Some(metas.into_iter().map(|meta: Meta| Full { meta, value: 0.0 }.call([args[0].clone()])).collect())
}

impl Cat {
    pub(super) fn lower<K: Kernels>(&self, parts: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        let is_refused = K::has(Quirk::RefusesEmptyMaps) && parts.iter().all(Concrete::is_empty);
        is_refused.then(|| zeros(self, &parts)).flatten().unwrap_or_else(|| self.kernel(parts))
    }
}
