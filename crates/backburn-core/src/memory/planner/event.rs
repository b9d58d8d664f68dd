//! What a planner is told, and what it answers.

use super::Ids;
use crate::memory::Region;

/// An entry's place on the tape. It grows by the bytes of each entry, so a difference of ids is a distance in bytes.
pub(crate) type Id = u64;

/// How an entry comes back once it is evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryKind {
    /// It does not: an input, a random draw, an index.
    Source,
    /// By running its op on its inputs.
    Computed,
    /// From its only input, whose data it shares.
    View,
    /// It holds zeros and ones, and leaves `packed` bytes behind when it is first evicted.
    Mask { packed: usize },
    /// A mask that has been packed.
    Packed { packed: usize },
}

#[derive(Clone, PartialEq)]
pub(crate) struct Spec {
    pub bytes: usize,
    pub cost: u64,
    pub kind: EntryKind,
    pub inputs: Ids,
    pub region: Option<Region>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Event {
    /// A value is about to be made, and is locked once. Its inputs are locked.
    Admit(Id, Spec),
    /// A resident entry is put to one more use.
    Lock(Id),
    Unlock(Id),
    /// A backward step, recorded in the given region, will read the entry.
    Read(Id, Option<Region>),
    /// That step has read it, or never will.
    Unread(Id),
    /// The backward step of the op that made the entry begins. The entry itself may be gone.
    Step(Id, Option<Region>),
    /// The entry is made resident, and locked.
    Fetch(Id),
    /// Bytes that belong to no entry, such as a gradient, are about to be taken.
    Hold(usize),
    Release(usize),
}

/// What to do with an entry's tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    /// Let go of the value.
    Drop(Id),
    /// Replace the value by its packed form.
    Pack(Id),
    /// Let go of the recipe.
    Cut(Id),
    /// Let go of everything.
    Remove(Id),
}
