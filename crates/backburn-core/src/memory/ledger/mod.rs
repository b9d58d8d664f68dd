//! The ledger of one budget on one device: it holds the values, and does to them what its planner says.
//!
//! Tensors and nodes refer to entries through the guards of [`claims`], so dropping them frees the entries. Tensors
//! are dropped and kernels run only after the lock on the book is released.

mod book;
mod claims;
mod fetch;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::mem;

use book::Book;
pub(crate) use claims::{Account, Charge, Handle, Reader};
use hashbrown::HashMap;

use super::planner::{Action, Room};
pub(crate) use super::planner::{Event, Id, Kind, Spec};
use super::report::Site;
use super::tuner::Tuner;
use super::{MemoryReport, Session, masks};
use crate::NodeId;
use crate::lock::Lock;
use crate::memory::Recipe;
use crate::meta::{Meta, Shape};
use crate::ops::OpKind;
use crate::ops::machine::{Machine, Val, Values};

/// What was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub bytes: usize,
    pub strict: bool,
    /// A strategy's budget has no end, so it reports step by step.
    pub standing: bool,
}

/// A ledger with its value type erased.
pub(crate) trait Books: Any + Send + Sync {
    fn post(&self, event: Event);
    /// Says which op the next events belong to, and what it costs.
    fn announce(&self, site: Site, cost: u64);
    /// Abandons a strict step that is over its budget.
    fn enforce(&self);
    fn end_pass(&self);
    fn report(&self) -> MemoryReport;
    /// Gives the report away, with all the room that the step took. A loss that is kept holds its ledger.
    fn close(&self) -> MemoryReport;
}

/// An operand of a recipe.
#[derive(Clone)]
pub(crate) enum Input<V> {
    Entry(Id),
    /// A parameter, which the budget does not count.
    Free(Box<V>),
}

type Inputs<M> = Box<[Input<Val<M>>]>;

enum WayBack<M: Values> {
    None,
    Recipe(Recipe<M, Inputs<M>>),
    /// A mask that another call is packing right now.
    Packing(Box<Val<M>>),
    Packed(Box<Val<M>>),
}

/// Most entries of a long graph are missing, so values are boxed.
struct Slot<M: Values> {
    /// Missing also between the planner's word and the end of the kernel.
    value: Option<Box<Val<M>>>,
    way_back: WayBack<M>,
    meta: Meta,
    /// The identity of a tensor from outside the ledger.
    guest: Option<NodeId>,
}

struct Pages<M: Values> {
    book: Book,
    slots: HashMap<Id, Box<Slot<M>>>,
    guests: HashMap<NodeId, Id>,
}

pub(crate) struct Ledger<M: Values> {
    terms: Terms,
    pages: Lock<Pages<M>>,
    /// Held through a replay, so that no backward pass on another thread meets a value that is still being made.
    replaying: Lock<()>,
    tuner: Arc<Lock<Tuner>>,
    /// Set here, so that code which only drops a guard need not know that `M` can run kernels.
    pack: fn(Val<M>) -> Val<M>,
    unpack: fn(Val<M>, &Meta) -> Val<M>,
}

impl<M: Machine> Ledger<M> {
    pub(super) fn new(terms: Terms, tuner: Arc<Lock<Tuner>>) -> Self {
        let book =
            Book::new(Room { budget: terms.bytes, holds_books: M::lives_on_host() }, tuner.lock().advice(terms.bytes));
        let pages = Lock::new(Pages { book, slots: HashMap::new(), guests: HashMap::new() });
        Self { terms, pages, replaying: Lock::default(), tuner, pack: masks::pack, unpack: masks::unpack }
    }
}

impl<M: Values> Ledger<M> {
    /// Whether a value may ever have to go.
    pub fn is_limited(&self) -> bool {
        self.terms.bytes != usize::MAX
    }

    /// Makes room for a value that is about to be computed, and is then to be given to [`fill`](Self::fill).
    pub fn admit(self: &Arc<Self>, spec: Spec, meta: Meta, recipe: Option<Recipe<M, Inputs<M>>>) -> Handle<M> {
        let way_back = recipe.map_or(WayBack::None, WayBack::Recipe);
        let id = self.transact(|pages| pages.admit(spec, Slot { value: None, way_back, meta, guest: None }));
        Handle::new(self.clone(), id)
    }

    pub fn fill(&self, id: Id, value: Val<M>) {
        self.pages.lock().slots.get_mut(&id).expect("its maker locks it").value = Some(Box::new(value));
    }

    /// Takes in a value from outside, once for each `identity`. It cannot be recomputed, but a `binary` one can be
    /// packed.
    pub fn host(self: &Arc<Self>, value: &Val<M>, identity: Option<NodeId>, binary: bool) -> Handle<M> {
        let (meta, bytes) = (value.meta(), M::bytes(&value.0));
        let packed = masks::packed_bytes(meta.shape.count());
        let (kind, cost) = if binary && packed < bytes {
            (Kind::Mask { packed }, crate::ops::cost_of(0, 2 * bytes))
        } else {
            (Kind::Source, 0)
        };
        let spec = Spec { bytes, cost, kind, inputs: Default::default(), region: None };
        let slot = Slot { value: Some(Box::new(value.clone())), way_back: WayBack::None, meta, guest: identity };
        let (id, _spare) =
            self.transact(|pages| match identity.and_then(|identity| pages.guests.get(&identity).copied()) {
                Some(id) if pages.slots[&id].value.is_some() => {
                    pages.book.post(Event::Lock(id));
                    (id, Some(slot))
                }
                _ => (pages.admit(spec, slot), None),
            });
        Handle::new(self.clone(), id)
    }

    /// Runs `work` under the lock, and then carries out what the planner has decided.
    fn transact<T>(&self, work: impl FnOnce(&mut Pages<M>) -> T) -> T {
        let mut chores = Chores { values: Vec::new(), ways_back: Vec::new(), masks: Vec::new() };
        let result = {
            let mut pages = self.pages.lock();
            let result = work(&mut pages);
            pages.follow_planner(&mut chores);
            result
        };
        drop((chores.values, chores.ways_back));
        for (id, mask) in chores.masks {
            let packed = WayBack::Packed(Box::new((self.pack)(mask)));
            let _unpacked = self.pages.lock().slots.get_mut(&id).map(|slot| mem::replace(&mut slot.way_back, packed));
        }
        result
    }

    fn note_reader(&self, id: Id, op: OpKind, region: Option<super::Region>) {
        self.transact(|Pages { book, slots, .. }| {
            if let Some((base, bytes)) = book.planner.unsaved_base(id) {
                let shape: &Shape = &slots[&base].meta.shape;
                book.report.note_saved(op, shape, bytes);
            }
            book.post(Event::Read(id, region));
        });
    }
}

/// What waits for the lock to be released.
struct Chores<M: Values> {
    values: Vec<Val<M>>,
    ways_back: Vec<WayBack<M>>,
    masks: Vec<(Id, Val<M>)>,
}

impl<M: Values> Pages<M> {
    fn admit(&mut self, spec: Spec, slot: Slot<M>) -> Id {
        let id = self.book.admit(spec);
        self.guests.extend(slot.guest.map(|identity| (identity, id)));
        self.slots.insert(id, Box::new(slot));
        id
    }

    fn follow_planner(&mut self, chores: &mut Chores<M>) {
        for action in self.book.planner.actions.drain(..) {
            let (Action::Drop(id) | Action::Pack(id) | Action::Cut(id) | Action::Remove(id)) = action;
            let slot = self.slots.get_mut(&id).expect("every entry has a slot");
            match action {
                Action::Drop(_) => chores.values.extend(slot.value.take().map(|value| *value)),
                Action::Cut(_) => chores.ways_back.push(mem::replace(&mut slot.way_back, WayBack::None)),
                Action::Pack(_) => {
                    let mask = slot.value.take().expect("a mask comes with its value");
                    slot.way_back = WayBack::Packing(mask.clone());
                    chores.masks.push((id, *mask));
                    self.book.report.note_packed();
                }
                Action::Remove(_) => {
                    let Some(Slot { value, way_back, guest, .. }) = self.slots.remove(&id).map(|slot| *slot) else {
                        continue;
                    };
                    if let Some(identity) = guest.filter(|identity| self.guests.get(identity) == Some(&id)) {
                        self.guests.remove(&identity);
                    }
                    chores.values.extend(value.map(|value| *value));
                    chores.ways_back.push(way_back);
                }
            }
        }
    }
}

impl<M: Values> Books for Ledger<M> {
    fn post(&self, event: Event) {
        self.transact(|pages| pages.book.post(event));
    }

    fn announce(&self, site: Site, cost: u64) {
        self.pages.lock().book.announce(site, cost);
    }

    fn enforce(&self) {
        if self.terms.strict && self.pages.lock().book.report.overshoot_bytes() > 0 {
            Session::abandon_if_running(self);
        }
    }

    fn end_pass(&self) {
        let ((journal, recomputed), room) = {
            let book = &mut self.pages.lock().book;
            (book.close_step(self.terms.standing), book.planner.room)
        };
        let advice = {
            let mut tuner = self.tuner.lock();
            tuner.learn(room, &journal, recomputed);
            tuner.advice(self.terms.bytes)
        };
        self.pages.lock().book.planner.restart(advice.0, advice.1);
    }

    fn report(&self) -> MemoryReport {
        let book = &self.pages.lock().book;
        if self.terms.standing { book.latest.clone() } else { book.report.clone() }
    }

    fn close(&self) -> MemoryReport {
        let Pages { book, slots, guests } = &mut *self.pages.lock();
        slots.shrink_to_fit();
        guests.shrink_to_fit();
        book.planner.shrink();
        mem::replace(&mut book.report, MemoryReport::new(self.terms.bytes))
    }
}
