//! The metas of the running step's operands.

use smallvec::SmallVec;

use crate::engine::graph::{Node, Operand};
use crate::meta::{Meta, Metas, PackedMeta};

/// One op mostly has the shapes of the next, so metas stay unpacked until others take their places.
#[derive(Default)]
pub(super) struct Unpacked {
    packed: SmallVec<[PackedMeta; 2]>,
    metas: Metas,
}

impl Unpacked {
    #[inline]
    pub fn metas(&mut self, node: &Node, operands: &[Operand]) -> &[Meta] {
        let known = self
            .packed
            .get(..operands.len())
            .is_some_and(|known| known.iter().zip(operands).all(|(meta, operand)| *meta == operand.meta));
        if !known || node.extras().is_some() {
            self.unpack(node, operands);
        }
        &self.metas[..operands.len()]
    }

    fn unpack(&mut self, node: &Node, operands: &[Operand]) {
        self.packed.clear();
        if node.extras().is_some() {
            self.metas = node.metas();
            return;
        }
        self.metas.clear();
        for operand in operands {
            self.packed.push(operand.meta);
            self.metas.push(operand.meta.unpack());
        }
    }
}
