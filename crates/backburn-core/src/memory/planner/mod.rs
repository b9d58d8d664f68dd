//! Decides which values are in memory. It sees sizes and costs, never tensors, so a step can be rehearsed on it.
//!
//! An entry is *locked* while a tensor, a view or a running op uses it, and only then must it be resident. Its
//! *need* counts the backward steps that will read it, and the missing needed entries that are computed from it. So
//! the planner always knows which recomputation it already owes, and can price an eviction by what it adds.

mod event;
mod eviction;
mod groups;
mod limit;
mod replay;
mod residence;
mod spares;
#[cfg(test)]
mod tests;

use alloc::vec::Vec;

pub(crate) use event::{Action, EntryKind, Event, Id, Spec};
pub(crate) use eviction::Settings;
use eviction::Shortlist;
use groups::Groups;
use hashbrown::HashSet;
use limit::Pace;
use smallvec::SmallVec;

use super::Region;
use super::table::Table;

type Ids = SmallVec<[Id; 2]>;
type Worklist = SmallVec<[Id; 8]>;

struct Entry {
    /// The bytes that the forward pass had made before it.
    position: u64,
    bytes: usize,
    workspace: usize,
    cost: u64,
    kind: EntryKind,
    inputs: Ids,
    /// The entry whose data a view shares, or the input that a kernel writes over.
    shares: Option<Id>,
    /// The longest run of entries up to this one that no step reads.
    unread_run: u8,
    /// The entries computed from this one, some of which may be gone, and the number that are not.
    consumers: Ids,
    live_consumers: u32,
    /// Where on the tape the steps that will read this entry were recorded.
    readers: Ids,
    need: u32,
    locks: u32,
    resident: bool,
    /// Whether a plan that is being made has it already.
    is_planned: bool,
    place_in_pool: Option<u32>,
    /// The innermost region that contains the entry and all its uses. Outside it, the entry is not kept.
    home: Option<Region>,
    /// Whether a region reads it from outside.
    enters_region: bool,
    /// The bytes that steps had asked to keep when it was made, and whether it counts among them.
    saved_before: u64,
    saved: bool,
    /// Its group of adjacent owed entries, while it is both needed and missing.
    group: Option<usize>,
}

/// The memory that a planner has.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub budget: usize,
    /// Whether values may be moved to the host.
    pub offloads: bool,
}

/// Whether the budget has forced an eviction. Until it has, nothing is kept on speculation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pressure {
    Slack,
    Tight,
}

pub(crate) struct Planner {
    pub capacity: Capacity,
    /// The budget, or more once that has proved out of reach.
    limit: usize,
    pub settings: Settings,
    entries: Table<Entry>,
    /// The resident entries that can be restored, and those that have no recipe.
    pool: Vec<Id>,
    sources: HashSet<Id>,
    shortlist: Shortlist,
    groups: Groups,
    /// The bytes that the forward pass has made.
    tape_end: u64,
    /// The position of the latest entry in a forward pass, and of the latest reader in a backward pass.
    cursor: u64,
    /// The region of the running backward step.
    region: Option<Region>,
    saved: u64,
    /// The cost of all entries now, and its highest in this step.
    live_cost: u64,
    tape_cost: u64,
    pace: Pace,
    /// The reads that backward steps have yet to make.
    pub reads: usize,
    pub pressure: Pressure,
    bytes: usize,
    /// The part of those that belongs to no entry.
    held: usize,
    /// At most how many bytes of spare entries there are.
    spare: usize,
    /// The bytes in use after the latest allocation, and whether that had to raise the limit.
    pub latest: (usize, bool),
    pub peak: usize,
    /// The cost of recomputation in this step.
    pub extra: u64,
    /// What the owner of the tensors has yet to do.
    pub actions: Vec<Action>,
}

impl Planner {
    pub fn new(capacity: Capacity, settings: Settings, pressure: Pressure) -> Self {
        Self {
            capacity,

            limit: capacity.budget,
            settings,
            entries: Table::new(),
            pool: Vec::new(),
            sources: HashSet::new(),
            shortlist: Shortlist::default(),
            groups: Groups::default(),
            tape_end: 0,
            cursor: 0,
            region: None,
            saved: 0,
            live_cost: 0,
            tape_cost: 0,
            pace: Pace::default(),
            reads: 0,
            pressure,
            bytes: 0,
            held: 0,
            spare: 0,
            latest: (0, false),
            peak: 0,
            extra: 0,
            actions: Vec::new(),
        }
    }

    /// Begins another step, with whatever entries are left.
    pub fn restart(&mut self, (settings, pressure): (Settings, Pressure)) {
        (self.limit, self.settings, self.pressure) = (self.capacity.budget, settings, pressure);
        (self.peak, self.extra, self.tape_cost, self.pace) = (self.bytes, 0, self.live_cost, Pace::before(self.reads));
        (self.shortlist, self.region) = (Shortlist::default(), None);
    }

    /// Makes the values that tensors hold forget their recipes, once no step is left to read anything.
    pub fn forget_recipes(&mut self) {
        let mut held: Vec<Id> = self.pool.clone();
        held.sort_unstable();
        held.into_iter().rev().for_each(|id| self.cut_if_held(id));
    }

    /// Gives back the room of entries that are gone.
    pub fn shrink(&mut self) {
        self.entries.shrink();
        self.pool.shrink_to_fit();
        self.sources.shrink_to_fit();
        self.actions.shrink_to_fit();
        self.groups.shrink();
    }

    pub fn is_empty(&self) -> bool {
        self.entries.len() == 0
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_resident(&self, id: Id) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.resident)
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Admit(id, spec) => self.admit(*id, spec),
            Event::Lock(id) => self.entry(*id).locks += 1,
            Event::Unlock(id) => self.unlock(*id),
            Event::Read(id, region) => self.read(*id, region.as_ref()),
            Event::Unread(id) => {
                self.entry(*id).readers.pop();
                self.reads -= 1;
                self.withdraw(&[*id]);
            }
            Event::Step(id, region) => {
                self.region = region.clone();
                self.cut_if_held(*id);
            }
            Event::Fetch(id) => self.plan(*id).into_iter().for_each(|missing| self.replay(missing)),
            Event::Hold(bytes) => {
                self.allocate(*bytes);
                self.held += bytes;
            }
            Event::Release(bytes) => {
                (self.bytes, self.held) = (self.bytes.saturating_sub(*bytes), self.held.saturating_sub(*bytes));
            }
        }
        self.limit_spares();
    }

    /// The entry that holds the data of `id`, if this is the first step to ask for it.
    pub fn unsaved_base(&self, mut id: Id) -> Option<(Id, usize)> {
        while let Some(base) = self.entries[id].base() {
            id = base;
        }
        let entry = &self.entries[id];
        (!entry.saved).then_some((id, entry.bytes))
    }

    fn entry(&mut self, id: Id) -> &mut Entry {
        self.entries.get_mut(id).expect("an entry lives while anything refers to it")
    }

    fn admit(&mut self, id: Id, spec: &Spec) {
        (self.cursor, self.region) = (self.tape_end, None);
        self.tape_end += spec.bytes as u64 + 1;
        for &input in &spec.inputs {
            self.used_in(input, spec.region.as_ref());
            self.add_consumer(input, id);
        }
        self.allocate_result(spec.bytes, spec.workspace, spec.overwrites, 0);
        // A view of a view points straight to the data, so that a chain of them is never walked.
        let base = || self.entries[spec.inputs[0]].base().filter(|_| self.entries[spec.inputs[0]].bytes == 0);
        let shares = if spec.kind == EntryKind::View { base().or(Some(spec.inputs[0])) } else { spec.overwrites };
        self.live_cost += spec.cost;
        self.tape_cost = self.tape_cost.max(self.live_cost);
        let entry = Entry {
            bytes: spec.bytes,
            workspace: spec.workspace,
            shares,
            unread_run: self.unread_run(&spec.inputs),
            cost: spec.cost,
            kind: spec.kind,
            inputs: spec.inputs.clone(),
            consumers: Ids::new(),
            live_consumers: 0,
            readers: Ids::new(),
            need: 0,
            locks: 1,
            resident: false,
            is_planned: false,
            place_in_pool: None,
            position: self.cursor,
            home: spec.region.clone(),
            enters_region: false,
            saved_before: self.saved,
            saved: false,
            group: None,
        };
        self.entries.insert(id, entry);
        self.make_resident(id);
    }

    /// Makes room for a kernel. If only its own `need` keeps the input that it `overwrites`, the result takes that room.
    fn allocate_result(&mut self, bytes: usize, workspace: usize, overwrites: Option<Id>, need: u32) {
        let is_spent = |input: &&Entry| {
            input.kind == EntryKind::Computed
                && input.locks == 1
                && !self.is_worth_keeping(input, input.need.saturating_sub(need))
        };
        let input = overwrites.map(|id| &self.entries[id]);
        let reused = input.filter(is_spent).map_or(0, |input| input.bytes.min(bytes));
        self.allocate(bytes - reused + workspace);
        self.bytes = self.bytes - workspace + reused;
    }

    fn add_consumer(&mut self, id: Id, consumer: Id) {
        let entry = self.entry(id);
        let mut consumers = core::mem::take(&mut entry.consumers);
        entry.live_consumers += 1;
        if consumers.len() > 2 * entry.live_consumers as usize + 8 {
            consumers.retain(|consumer| self.entries.get(*consumer).is_some());
        }
        consumers.push(consumer);
        self.entry(id).consumers = consumers;
    }

    /// Moves the home of an entry, and of the data under it, out far enough to contain a use in `region`.
    fn used_in(&mut self, id: Id, region: Option<&Region>) {
        let mut next = Some(id);
        while let Some(id) = next {
            let entry = self.entry(id);
            entry.home = Region::common(entry.home.as_ref(), region).cloned();
            entry.enters_region |= entry.home.as_ref() != region;
            next = entry.base();
        }
    }

    fn read(&mut self, id: Id, region: Option<&Region>) {
        self.used_in(id, region);
        if let Some((base, bytes)) = self.unsaved_base(id) {
            self.entry(base).saved = true;
            self.saved += bytes as u64;
        }
        let cursor = self.cursor;
        let entry = self.entry(id);
        entry.readers.push(cursor);
        if entry.kind != EntryKind::View {
            entry.unread_run = 0;
        }
        self.reads += 1;
        self.pace.expect(self.reads);
        self.demand(&[id]);
    }
}

impl Entry {
    /// The entry whose data this one shares.
    fn base(&self) -> Option<Id> {
        self.shares.filter(|_| self.kind == EntryKind::View)
    }
}
