//! Whose memory the result of a view op lies in, for a budget.
//!
//! Where the backend shows its buffers, the result tells. Elsewhere the op's aliasing does, and a result that is a view
//! on some backends and a copy on others is charged as both.

use alloc::sync::Arc;

use super::Call;
use crate::engine::graph::Tracked;
use crate::memory::ledger::{Admission, Charge, EntryKind, EntryLock, Ledger};
use crate::ops::Aliasing;
use crate::ops::machine::Values;

/// A result that is entered once its kernel has run.
pub(super) struct PendingView<M: Values> {
    /// The entry that it gets if it is a copy.
    copy: Admission<M>,
    /// Room for a copy that is foreseen.
    room: Option<Charge>,
    aliasing: Aliasing,
    is_tracked: bool,
    operand: Operand,
}

struct Operand {
    address: Option<usize>,
    /// What the budget counts for its buffer, if it counts it.
    buffer_bytes: Option<usize>,
    is_dense: bool,
}

impl<M: Values> PendingView<M> {
    /// The result of `call` on `operand`, whose entry is `base`.
    pub fn new(
        ledger: &Arc<Ledger<M>>,
        call: &Call<M>,
        operand: &Tracked<M>,
        base: Option<&EntryLock<M>>,
        copy: Admission<M>,
    ) -> Self {
        let (storage, aliasing) = (M::storage(&operand.value.0), call.op.facts().aliasing);
        let operand = Operand {
            address: storage.map(|storage| storage.address),
            buffer_bytes: base.map(|base| base.facts.buffer_bytes),
            is_dense: storage.map_or(base.is_none_or(|base| base.facts.is_dense), |storage| storage.is_dense),
        };
        let may_copy =
            aliasing == Aliasing::IfDense && !operand.is_dense || aliasing == Aliasing::Strided && storage.is_none();
        let mut room = may_copy.then(|| Charge::new(ledger.clone()));
        room.iter_mut().for_each(|room| room.resize(copy.spec.bytes));
        Self { copy, room, aliasing, is_tracked: call.is_tracked, operand }
    }

    /// Enters `result`, unless it is a view of something that the budget does not count.
    pub fn enter(self, ledger: &Arc<Ledger<M>>, result: &Tracked<M>) -> Option<EntryLock<M>> {
        let Self { copy: mut admission, room, aliasing, is_tracked, operand } = self;
        let (shares, copies) = match M::storage(&result.value.0).map(|storage| Some(storage.address) == operand.address)
        {
            Some(shares) => (shares, !shares),
            None => (aliasing != Aliasing::IfDense || operand.is_dense, room.is_some()),
        };
        drop(room);
        let is_dense = !shares || operand.is_dense && matches!(aliasing, Aliasing::Identity | Aliasing::IfDense);
        let spec = &mut admission.spec;
        match operand.buffer_bytes.filter(|_| shares && admission.recipe.is_some()) {
            Some(bytes) => (spec.kind, spec.cost, admission.buffer_bytes) = (EntryKind::View, 0, bytes),
            None if copies => {}
            // Unless its buffer shows, only an entry can tell later ops that it is not in row-major order.
            None if operand.address.is_some() || is_dense => {
                if result.node.is_parameter() && operand.address.is_none() {
                    ledger.note_view_of_parameter(result.node.id.0);
                }
                return None;
            }
            None => (spec.cost, admission.buffer_bytes) = (0, 0),
        }
        spec.bytes = if copies { spec.bytes } else { 0 };
        spec.overwrites = None;
        let mut lock = ledger.admit(admission);
        (lock.facts.is_dense, lock.facts.is_activation) = (is_dense, is_tracked);
        Some(lock)
    }
}
