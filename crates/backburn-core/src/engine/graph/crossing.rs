//! A value's move from one machine to another: the only node whose step gives a gradient to another store.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::Cell;
use core::slice;

use once_cell::race::OnceBox;
use portable_atomic::AtomicU8;

use super::node::{Extras, Flags, Nature, Record};
use super::{Link, Node, NodeRef, Operand, Tracked};
use crate::NodeId;
use crate::engine::backward::{self, AnySavedState, Root, RunningPass, SavedState, Task};
use crate::meta::{Meta, Metas, PackedMeta};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::Needs;
use crate::ops::{Custom, Definition, Op, Order, Schema};
use crate::scope;

impl<From: Machine> Tracked<From> {
    /// This value on the machine `To`, where `there` takes it. Its gradient returns by `back`. Both must keep shape
    /// and type.
    ///
    /// The move is never replayed. It counts as a custom op called `name`, of which only first derivatives exist.
    pub fn cross<To: Machine>(
        self,
        name: &'static str,
        there: impl FnOnce(Val<From>) -> Val<To>,
        back: impl Fn(Val<To>) -> Val<From> + Send + Sync + 'static,
    ) -> Tracked<To> {
        let meta = self.value.meta();
        let value = there(self.value);
        if !self.node.is_tracked() || scope::is_paused() {
            return Tracked::constant(value);
        }
        let packed = PackedMeta::new(&meta.shape, meta.dtype);
        let extras = match packed {
            Some(_) => OnceBox::new(),
            None => OnceBox::with_value(Box::new(Extras { large_metas: [(0, meta)].into(), ..Extras::default() })),
        };
        let definition = Definition { name, schema: Box::new(Unchanged), bodies: Vec::new(), order: Order::First };
        let edge = self.node.edge();
        let record = Crossing {
            op: Custom::new(Arc::new(definition)),
            operand: Operand { edge, meta: packed.unwrap_or_default() },
            state: SavedState::new([Link::to(self.node)], None),
            back: Box::new(back),
        };
        let (id, nature, needs) = (NodeId::reserve(1), Nature::of_activation(edge.is_unbounded()), Needs::NOTHING);
        let (flags, links) = (Flags::default(), AtomicU8::new(0));
        let node: Arc<Node> = Arc::new(Node { id, outputs: 1, nature, flags, needs, links, extras, record });
        Tracked { node: NodeRef::result(&node, 0), ..Tracked::anonymous(value) }
    }
}

struct Crossing<From: Machine, To: Machine> {
    op: Custom,
    operand: Operand,
    state: SavedState<To, [Link; 1]>,
    back: Box<dyn Fn(Val<To>) -> Val<From> + Send + Sync>,
}

impl<From: Machine, To: Machine> Record for Crossing<From, To> {
    fn op(&self) -> Op {
        self.op.clone().into()
    }

    fn operands(&self) -> &[Operand] {
        slice::from_ref(&self.operand)
    }

    fn state(&self) -> &dyn AnySavedState {
        &self.state
    }

    /// An ordinary step takes the gradient out of one store, and it enters the other as a root's would.
    fn step(&self, node: &Arc<Node>, needs: Needs, pass: &mut RunningPass) {
        let (task, arrived) = (Task { node, operands: self.operands(), needs, elementwise: false }, Cell::new(None));
        backward::step::<To>(task, pass, &|_, grads| arrived.set(grads[0].take()));
        if let Some(grad) = arrived.take() {
            let seed = Tracked::anonymous((self.back)(grad));
            pass.seed(Root { tensor: Tracked { node: node.parent(0), ..seed.clone() }, seed: Some(seed) });
        }
    }
}

struct Unchanged;

impl Schema for Unchanged {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn infer(&self, args: &[Meta]) -> Option<Metas> {
        Some(args.iter().cloned().collect())
    }
}
