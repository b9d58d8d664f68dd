//! Keeping under a budget: what a step makes is an entry in the ledger of its device, and all else is free.
//!
//! So weights and inputs need not be recognised. They are the tensors that have no lock on this ledger.

use alloc::boxed::Box;
use alloc::sync::Arc;

use once_cell::race::OnceBox;
use smallvec::SmallVec;

use super::views::PendingView;
use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::Phase;
use crate::engine::graph::Tracked;
use crate::memory::ledger::{
    Account, Admission, AnyLedger, EntryKind, EntryLock, Input, Ledger, Parameter, SMALL, Spec,
};
use crate::memory::{BudgetScope, Region, Site};
use crate::meta::{DType, Meta};
use crate::ops::machine::{Machine, Values};
use crate::ops::{Law, Op, OpKind, Processor};

/// The entries of some values, where they have one.
type Locks<M> = SmallVec<[Option<Arc<EntryLock<M>>>; 2]>;

pub(super) struct Budgeted<M: Values> {
    budget: Arc<BudgetScope>,
    ledger: Arc<Ledger<M>>,
    region: Option<Region>,
    kind: OpKind,
    args: Locks<M>,
    outputs: Locks<M>,
    entering: Entering<M>,
    step_cost: u64,
    /// What the op's node takes, with the small values that it keeps.
    node_bytes: usize,
}

/// Floats that came from the inner backend during a step, with the entry that their first op gives them.
pub(super) struct Arrival<M: Values> {
    ledger: Arc<Ledger<M>>,
    entry: OnceBox<Arc<EntryLock<M>>>,
}

impl<M: Values> Arrival<M> {
    pub fn new(ledger: Arc<Ledger<M>>) -> Self {
        Self { ledger, entry: OnceBox::new() }
    }
}

/// When the results of an op get their entries.
enum Entering<M: Values> {
    /// Room is made before the kernel runs.
    Before,
    /// Only the result shows what it is: a view or a copy,
    AsView(Box<PendingView<M>>),
    /// or on which device, or in what shape.
    OnArrival,
    /// They are too small to be worth entries.
    Never,
}

impl<M: Machine> Budgeted<M> {
    /// About what a node takes, and what a tensor takes beside its elements.
    const NODE_BYTES: usize = 130;
    const TENSOR_BYTES: usize = 100;

    pub fn new(budget: Arc<BudgetScope>, ledger: Arc<Ledger<M>>, region: Option<Region>, kind: OpKind) -> Self {
        let (args, outputs, entering) = (Locks::new(), Locks::new(), Entering::Before);
        Self { budget, ledger, region, kind, args, outputs, entering, step_cost: 0, node_bytes: Self::NODE_BYTES }
    }

    /// The entry of a value that this step has made.
    fn entry(&self, tracked: &Tracked<M>) -> Option<Arc<EntryLock<M>>> {
        match &tracked.backing.0 {
            BackingKind::Ledger(lock) => Some(lock).filter(|lock| Arc::ptr_eq(&lock.ledger, &self.ledger)).cloned(),
            BackingKind::Arrival(arrival) if Arc::ptr_eq(&arrival.ledger, &self.ledger) => {
                Some(arrival.entry.get_or_init(|| Box::new(Arc::new(self.ledger.host(&tracked.value)))).clone())
            }
            _ if !tracked.value.dtype().is_float() => self.ledger.recognise(&tracked.value).map(Arc::new),
            _ => None,
        }
    }

    /// An entry for a value that came unseen and will not outlive the step: a mask or integers, or floats of which this
    /// is seen to be the last handle. If the op reads floats that were given to the step, it keeps nothing new alive.
    fn adopt(&self, Tracked { value, node, .. }: &Tracked<M>, is_read: bool) -> Option<Arc<EntryLock<M>>> {
        let is_stray = match value.dtype() {
            DType::Quantized => false,
            dtype if dtype.is_float() => {
                let is_last =
                    M::storage(&value.0).is_some_and(|storage| storage.handles == 1 && storage.bytes >= SMALL);
                is_last && !node.is_tracked() && (!is_read || node.is_parameter())
            }
            _ => !super::is_shared(value) && M::bytes(&value.0) > 0,
        };
        is_stray.then(|| Arc::new(self.ledger.host(value)))
    }

    /// Tells the ledger of the op. Gives the cost of its kernel, and whether its values are worth entries.
    fn announce(&mut self, call: &Call<M>, args: &[Tracked<M>], outputs: &[Meta]) -> (u64, bool) {
        let facts = call.op.facts();
        let cost = outputs.first().map_or(0, |output| call.op.time(M::processor(output.dtype), call.metas, outputs));
        let work = if facts.is_view() { 0 } else { cost };
        self.step_cost = work * args.iter().filter(|arg| arg.node.is_tracked()).count().min(2) as u64;
        let sizes = if facts.is_source() && !outputs.is_empty() { outputs } else { call.metas };
        let site = Site::new(self.kind, Phase::Forward, sizes);
        let is_graph_small = self.ledger.begin_op(site, work, args.iter().filter_map(parameter));

        self.args = args.iter().map(|arg| self.entry(arg)).collect();
        let operands = self.args.iter().flatten().map(|lock| lock.facts.buffer_bytes);
        (cost, is_graph_small || outputs.iter().map(Meta::bytes).chain(operands).max().is_none_or(|most| most >= SMALL))
    }

    fn keep(&mut self, entry: Option<Arc<EntryLock<M>>>, tracked: &Tracked<M>) -> Kept<M> {
        self.node_bytes += size_of::<Option<Kept<M>>>();
        if let Some(lock) = entry {
            return Kept::Budgeted(lock.reader(self.kind, self.region.clone()));
        }
        if !tracked.node.is_parameter() {
            let bytes = M::bytes(&tracked.value.0);
            self.node_bytes += if bytes < SMALL { bytes + Self::TENSOR_BYTES } else { 0 };
        }
        tracked.keep()
    }

    /// Result `index` as a value of its own, with its recipe if it can have one that is worth it.
    fn admission(&self, call: &Call<M>, args: &[Tracked<M>], index: usize, meta: &Meta, cost: u64) -> Admission<M> {
        let bytes = meta.bytes();
        let is_dear = self.ledger.offloads && cost > Processor::offload_cost(bytes);
        if !call.is_repeatable || is_dear {
            let is_binary = matches!(call.op, Op::Random(op) if op.law == Law::Bernoulli);
            return self.ledger.given(meta, bytes, is_binary);
        }
        let input = |(entry, arg): (&Option<Arc<EntryLock<M>>>, &Tracked<M>)| match entry {
            Some(lock) => Input::Entry(lock.id),
            None => Input::Free(Box::new(arg.value.clone())),
        };
        // The two owners of an operand's lock are the operand and this keeper.
        let spent = |(arg, entry): (usize, &Option<Arc<EntryLock<M>>>)| {
            let lock = entry.as_ref().filter(|lock| Arc::strong_count(lock) == 2)?;
            (call.overwrites && index == 0 && !call.needs.has_input(arg) && call.metas[arg] == *meta).then_some(lock.id)
        };
        let spec = Spec {
            bytes,
            workspace: call.op.workspace(M::processor(meta.dtype), call.metas),
            cost,
            kind: if let Op::Dequantize(_) = call.op { EntryKind::Converted } else { EntryKind::Computed },
            inputs: self.args.iter().flatten().map(|lock| lock.id).collect(),
            overwrites: self.args.iter().enumerate().find_map(spent),
            region: self.region.clone(),
        };
        let recipe = Some(call.recipe(index, self.args.iter().zip(args).map(input).collect()));
        Admission { spec, recipe, buffer_bytes: bytes, is_float: meta.dtype.is_float() }
    }
}

/// The weight that `arg` is, if it is one.
fn parameter<M: Values>(arg: &Tracked<M>) -> Option<Parameter> {
    let is_weight = || arg.node.is_parameter() || arg.value.dtype() == DType::Quantized;
    (!matches!(arg.backing.0, BackingKind::Ledger(_)) && is_weight()).then(|| match M::storage(&arg.value.0) {
        Some(storage) => Parameter { identity: storage.address as u64, bytes: storage.bytes },
        None => Parameter { identity: arg.node.id.0, bytes: M::bytes(&arg.value.0) },
    })
}

impl<M: Machine> Keeper<M> for Budgeted<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        let outputs = call.op.infer(call.metas).unwrap_or_default();
        let (cost, is_worth_entries) = self.announce(call, args, &outputs);
        // Masks and integers carry no lock, so they can have an entry only where their buffers show.
        let can_enter = |meta: &Meta| meta.dtype.is_float() || M::storage(&args[0].value.0).is_some();
        if !is_worth_entries || outputs.first().is_some_and(|first| !can_enter(first)) {
            self.args.fill(None);
            self.entering = Entering::Never;
            return;
        }
        let is_view = call.op.facts().is_view() && !M::copies(call.op);
        for (index, arg) in args.iter().enumerate() {
            self.args[index] =
                self.args[index].take().or_else(|| self.adopt(arg, is_view || call.needs.has_input(index)));
        }

        if outputs.is_empty() || matches!(call.op, Op::ToDevice(_)) {
            self.entering = Entering::OnArrival;
        } else if is_view {
            let copy = self.admission(call, args, 0, &outputs[0], cost);
            let view = PendingView::new(&self.ledger, call, &args[0], self.args[0].as_deref(), copy);
            self.entering = Entering::AsView(Box::new(view));
        } else {
            // A gradient must go to the very positions that a tracked op found, so those are kept as they are.
            let has_entry = |meta: &Meta| meta.dtype.is_float() || !call.is_tracked && can_enter(meta);
            for (index, meta) in outputs.iter().take_while(|meta| has_entry(meta)).enumerate() {
                let mut lock = self.ledger.admit(self.admission(call, args, index, meta, cost));
                (lock.facts.is_dense, lock.facts.is_activation) = (!M::permutes_result(call.op), call.is_tracked);
                self.outputs.push(Some(Arc::new(lock)));
            }
        }
    }

    fn keep_arg(&mut self, index: usize, arg: &Tracked<M>) -> Kept<M> {
        self.keep(self.args[index].clone(), arg)
    }

    fn release_args(&mut self) {
        if !matches!(self.entering, Entering::AsView(_)) {
            self.args.clear();
        }
        self.ledger.enforce();
    }

    fn back(&mut self, index: usize, output: &mut Tracked<M>) {
        match core::mem::replace(&mut self.entering, Entering::Before) {
            Entering::Before => {}
            Entering::Never => return self.entering = Entering::Never,
            Entering::AsView(view) => {
                self.outputs.push(view.enter(&self.ledger, output).map(Arc::new));
                self.args.clear();
            }
            Entering::OnArrival => {
                (self.ledger, self.entering) = (self.budget.ledger(&output.value), Entering::OnArrival);
                let site = Site::new(self.kind, Phase::Forward, &[output.value.meta()]);
                self.ledger.begin_op(site, 0, core::iter::empty());
                self.outputs.push(Some(Arc::new(self.ledger.host(&output.value))));
            }
        }
        let Some(lock) = self.outputs.get(index).cloned().flatten() else { return };
        self.ledger.fill(lock.id, output.value.clone());
        if output.value.dtype().is_float() {
            output.backing = Backing(BackingKind::Ledger(lock));
        } else {
            self.ledger.lock_for_tensors(lock.id, &output.value);
        }
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        let is_small = matches!(self.entering, Entering::Never);
        let entry = self.entry(output).or_else(|| if is_small { None } else { self.adopt(output, true) });
        self.keep(entry, output)
    }

    fn account(&mut self) -> Option<Box<Account>> {
        let id = self.outputs.first().and_then(|lock| Some(lock.as_ref()?.id));
        self.ledger.open_account(id, self.region.take(), self.step_cost, self.node_bytes).map(Box::new)
    }
}
