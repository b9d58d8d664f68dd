//! Keeping under a budget: every value but a parameter is an entry in the ledger of its device.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Backing, BackingKind, Call, Keeper, Kept};
use crate::NodeId;
use crate::Phase;
use crate::engine::graph::Tracked;
use crate::memory::ledger::{Account, AnyLedger, EntryKind, EntryLock, Input, Ledger, Spec};
use crate::memory::{BudgetScope, Region, Site};
use crate::meta::{DType, Meta};

use crate::ops::machine::{Machine, Val, Values};
use crate::ops::{Aliasing, Op, OpKind};

pub(super) struct Budgeted<M: Values> {
    budget: Arc<BudgetScope>,
    ledger: Arc<Ledger<M>>,
    region: Option<Region>,
    kind: Option<OpKind>,
    /// The entries of the operands, where they need one, and of the float results.
    args: Vec<Option<Arc<EntryLock<M>>>>,
    outputs: Vec<Arc<EntryLock<M>>>,
    step_cost: u64,
    scratch: usize,
}

impl<M: Machine> Budgeted<M> {
    pub fn new(budget: Arc<BudgetScope>, region: Option<Region>, first: &Val<M>) -> Self {
        let ledger = budget.ledger(M::device(&first.0));
        Self { budget, ledger, region, kind: None, args: Vec::new(), outputs: Vec::new(), step_cost: 0, scratch: 0 }
    }

    /// The entry of a value, made now if it comes from outside the ledger. Parameters have none.
    fn entry(&self, tracked: &Tracked<M>) -> Option<Arc<EntryLock<M>>> {
        match &tracked.backing.0 {
            BackingKind::Ledger(lock) if Arc::ptr_eq(&lock.ledger, &self.ledger) => Some(lock.clone()),
            _ if tracked.node.is_parameter() || tracked.value.dtype() == DType::Quantized => None,
            _ => {
                let identity = Some(tracked.node.id).filter(|&id| id != NodeId::NONE);
                Some(Arc::new(self.ledger.host(&tracked.value, identity, tracked.node.is_binary())))
            }
        }
    }

    fn keep(&self, entry: Option<&Arc<EntryLock<M>>>, tracked: &Tracked<M>) -> Kept<M> {
        match entry.zip(self.kind) {
            Some((lock, op)) => Kept::Budgeted(lock.reader(op, self.region.clone())),
            None => Kept::Value(tracked.value.clone()),
        }
    }

    fn admit(
        &self,
        call: &Call<M>,
        args: &[Tracked<M>],
        output: (usize, &Meta),
        layout: Ownership,
        cost: u64,
    ) -> EntryLock<M> {
        let (index, meta) = output;
        let recipe = self.has_recipe(layout).then(|| {
            let input = |(entry, arg): (&Option<Arc<EntryLock<M>>>, &Tracked<M>)| match entry {
                Some(lock) => Input::Entry(lock.id),
                None => Input::Free(Box::new(arg.value.clone())),
            };
            call.recipe(index, self.args.iter().zip(args).map(input).collect())
        });
        let inputs = self.args.iter().flatten().filter(|_| recipe.is_some()).map(|lock| lock.id).collect();
        let (kind, bytes, cost) = match layout {
            Ownership::Shared { .. } => (EntryKind::View, 0, 0),
            Ownership::MaybeShared => (EntryKind::View, meta.bytes(), 0),
            Ownership::Own => {
                (if recipe.is_some() { EntryKind::Computed } else { EntryKind::Source }, meta.bytes(), cost)
            }
        };
        let spec = Spec { bytes, cost, kind, inputs, region: self.region.clone() };
        let mut lock = self.ledger.admit(spec, meta.clone(), recipe);
        lock.dense =
            matches!(layout, Ownership::Own | Ownership::Shared { dense: true }) && !M::permutes_result(call.op);
        lock
    }

    /// A recipe keeps its inputs alive, so a ledger that only measures makes none that it does not have to.
    fn has_recipe(&self, layout: Ownership) -> bool {
        layout != Ownership::Own || self.ledger.is_limited() || self.region.is_some()
    }
}

/// Whose memory a result lies in. Burn does not tell, so this follows what its backends do.
#[derive(Clone, Copy, PartialEq)]
enum Ownership {
    Own,
    /// Its operand's.
    Shared {
        dense: bool,
    },
    /// Its operand's on some backends, and its own on others. Both are charged.
    MaybeShared,
}

impl Ownership {
    fn of<M: Values>(op: &Op, first: &Tracked<M>) -> Self {
        let dense = !matches!(&first.backing.0, BackingKind::Ledger(lock) if !lock.dense);
        match op.facts().aliasing {
            _ if first.node.is_parameter() || M::copies(op) => Self::Own,
            Aliasing::Identity => Self::Shared { dense },
            Aliasing::IfDense if dense => Self::Shared { dense },
            Aliasing::Permuted => Self::Shared { dense: false },
            Aliasing::Strided => Self::MaybeShared,
            Aliasing::IfDense | Aliasing::Never => Self::Own,
        }
    }
}

impl<M: Machine> Keeper<M> for Budgeted<M> {
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]) {
        let outputs = call.op.infer(call.metas).unwrap_or_default();
        let layout = Ownership::of(call.op, &args[0]);
        let cost = match (outputs.first(), layout) {
            (Some(output), Ownership::Own) => {
                self.scratch = call.op.scratch(call.metas);
                let (processor, bytes) =
                    (M::processor(output.dtype), call.metas.iter().chain(&outputs).map(Meta::bytes).sum());
                let functions = processor.cost_per_element(call.op.facts().work) * output.shape.count() as u64;
                processor.cost(call.op.flops(call.metas, output) + functions, bytes)
            }
            _ => 0,
        };
        self.kind = Some(call.op.kind());
        self.step_cost = cost * args.iter().filter(|arg| arg.node.is_tracked()).count().min(2) as u64;
        self.ledger.announce(Site::new(call.op.kind(), Phase::Forward, call.metas), cost);

        // A transfer's result belongs to another ledger, and is entered there once it has arrived.
        let stays = !matches!(call.op, Op::ToDevice(_));
        let wanted = |index: usize| stays && self.has_recipe(layout) || call.needs.has_input(index);
        self.args = args.iter().enumerate().map(|(index, arg)| wanted(index).then(|| self.entry(arg))?).collect();
        for output in outputs.iter().enumerate().filter(|(_, meta)| stays && meta.dtype.is_float()) {
            self.outputs.push(Arc::new(self.admit(call, args, output, layout, cost)));
        }
    }

    fn keep_arg(&mut self, index: usize, arg: &Tracked<M>) -> Kept<M> {
        self.keep(self.args[index].as_ref(), arg)
    }

    fn release_args(&mut self) {
        self.args.clear();
        self.ledger.enforce();
    }

    fn back(&mut self, index: usize, output: &mut Tracked<M>) {
        if let Some(lock) = self.outputs.get(index) {
            self.ledger.fill(lock.id, output.value.clone());
        } else {
            self.ledger = self.budget.ledger(M::device(&output.value.0));
            if let Some(kind) = self.kind {
                self.ledger.announce(Site::new(kind, Phase::Forward, &[output.value.meta()]), 0);
            }
            self.outputs.push(Arc::new(self.ledger.host(&output.value, None, false)));
        }
        output.backing = Backing(BackingKind::Ledger(self.outputs[index].clone()));
    }

    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M> {
        self.keep(self.entry(output).as_ref(), output)
    }

    fn account(&mut self) -> Option<Box<Account>> {
        let (ledger, id) = (self.ledger.clone(), self.outputs.first()?.id);
        Some(Box::new(Account { ledger, id, region: self.region.clone(), cost: self.step_cost, scratch: self.scratch }))
    }
}
