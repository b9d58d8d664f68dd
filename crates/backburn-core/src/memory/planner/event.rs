//! What a planner is told, and what it answers.

use super::Ids;
use crate::memory::Region;
use crate::ops::Processor;

/// An entry's number on the tape.
pub(crate) type Id = u64;

/// How an entry comes back once it is evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryKind {
    /// It does not: an input, a random draw, an index.
    Source,
    /// By running its op on its inputs.
    Computed,
    /// Likewise, and the forward pass never keeps it: a quantized weight as floats.
    Converted,
    /// From its only input, whose data it shares.
    View,
    /// From the form in which it is stowed when it is first evicted, which takes `rest` bytes. A mask is packed to bits,
    /// and any other value is moved to the host.
    Stowable { rest: usize },
    /// Likewise, and it has been stowed.
    Stowed { rest: usize },
}

impl EntryKind {
    /// The kind of a value of so many `bytes` that has no recipe, and the cost of getting it back.
    pub fn without_recipe(bytes: usize, is_offloadable: bool) -> (Self, u64) {
        if is_offloadable { (Self::Stowable { rest: 0 }, Processor::offload_cost(bytes)) } else { (Self::Source, 0) }
    }

    /// Whether it comes back from its inputs.
    pub fn has_recipe(self) -> bool {
        matches!(self, Self::Computed | Self::Converted | Self::View)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Spec {
    pub bytes: usize,
    /// What its kernel takes beside that.
    pub workspace: usize,
    pub cost: u64,
    pub kind: EntryKind,
    pub inputs: Ids,
    /// The input that the kernel writes over, unless something else wants it.
    pub overwrites: Option<Id>,
    pub region: Option<Region>,
}

impl Spec {
    /// An entry without inputs, outside all regions.
    pub fn new(bytes: usize, (kind, cost): (EntryKind, u64)) -> Self {
        Self { bytes, workspace: 0, cost, kind, inputs: Ids::new(), overwrites: None, region: None }
    }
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
    /// Replace the value by its stowed form.
    Stow(Id),
    /// Let go of the recipe.
    Cut(Id),
    /// Let go of everything.
    Remove(Id),
}
