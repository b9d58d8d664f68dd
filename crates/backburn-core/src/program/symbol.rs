//! The machine that runs nothing, and whose values say how they would be computed.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::{iter, mem};

use hashbrown::HashSet;
use smallvec::SmallVec;

use crate::NodeId;
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Args, Arity, Machine, Outputs, Runs, Severity, Signature, Val, Values};
use crate::ops::rule::Composite;
use crate::ops::*;

/// Writes each op down.
pub struct Symbolic;

/// A value without data.
pub type Symbol = Val<Symbolic>;

/// One result of a term.
#[derive(Clone)]
pub struct TermResult {
    pub(super) term: Arc<Term>,
    index: usize,
}

/// An op with its operands, or a placeholder.
pub(super) struct Term {
    /// That of the first result; the others follow.
    pub id: NodeId,
    pub op: Option<Op>,
    pub args: SmallVec<[Symbol; 2]>,
    pub metas: Metas,
    /// Whether an op that can turn numbers into infinities took part in the results.
    pub unbounded: bool,
    /// Whether it belongs to a plan, which holds the ops that a program spells out.
    pub is_planned: bool,
    /// The device on which an adapter says that the results lie.
    place: Option<AnyDevice>,
}

/// Terms form chains as long as a program, so they are unlinked in a loop.
impl Drop for Term {
    fn drop(&mut self) {
        let mut orphans = mem::take(&mut self.args);
        while let Some(Val(TermResult { term, .. })) = orphans.pop() {
            orphans.extend(Arc::into_inner(term).into_iter().flat_map(|mut term| mem::take(&mut term.args)));
        }
    }
}

impl Val<Symbolic> {
    /// A value like `meta` that no op makes.
    pub fn placeholder(meta: Meta, place: Option<AnyDevice>) -> Self {
        Self::results(None, SmallVec::new(), [meta].into_iter().collect(), place).remove(0)
    }

    /// A feed of a plan.
    #[cfg(feature = "cpu")]
    pub(super) fn planned(meta: Meta) -> Self {
        let mut feed = Self::placeholder(meta, None);
        Arc::get_mut(&mut feed.0.term).expect("it is new").is_planned = true;
        feed
    }

    /// The results of `op`, on `place` or else where its first operand is.
    ///
    /// # Panics
    ///
    /// If it cannot take these operands, as a kernel would.
    pub fn all_from(
        op: impl Into<Op>,
        args: impl IntoIterator<Item = Self>,
        place: Option<AnyDevice>,
    ) -> SmallVec<[Self; 2]> {
        Self::checked(op.into(), args.into_iter().collect(), place)
    }

    /// The first result of `op`.
    pub fn from_op(op: impl Into<Op>, args: impl IntoIterator<Item = Self>) -> Self {
        Self::all_from(op, args, None).swap_remove(0)
    }

    fn checked(op: Op, args: SmallVec<[Self; 2]>, place: Option<AnyDevice>) -> SmallVec<[Self; 2]> {
        if let (Op::StraightThrough(_), [value, carrier]) = (&op, &args[..]) {
            return [StraightThrough::graft(value.clone(), carrier.clone())].into_iter().collect();
        }
        let operands: Metas = args.iter().map(Val::meta).collect();
        let check = if are_planned(&args) { Op::check_in_plan } else { Op::check };
        let metas = check(&op, &operands).unwrap_or_else(|error| panic!("{}", op.complaint(&operands, error)));
        let place = place.or_else(|| args.first()?.place().cloned());
        Self::results(Some(op), args, metas, place)
    }

    fn results(
        op: Option<Op>,
        args: SmallVec<[Self; 2]>,
        metas: Metas,
        place: Option<AnyDevice>,
    ) -> SmallVec<[Self; 2]> {
        let count = metas.len();
        let operand_is = args.iter().any(|arg| arg.0.term.unbounded);
        let unbounded = op.as_ref().is_some_and(|op| op.is_unbounded(operand_is));
        let is_planned = are_planned(&args);
        let term = Arc::new(Term { id: NodeId::reserve(count), op, args, metas, unbounded, is_planned, place });
        iter::repeat_n(term, count).enumerate().map(|(index, term)| Val(TermResult { term, index })).collect()
    }

    /// Its identity. Ids rise with time.
    pub fn id(&self) -> NodeId {
        self.0.term.id.plus(self.0.index)
    }

    /// The device that it was said to lie on.
    pub fn place(&self) -> Option<&AnyDevice> {
        self.0.term.place.as_ref()
    }

    /// Whether it was computed from other values.
    pub fn has_operands(&self) -> bool {
        !self.0.term.args.is_empty()
    }

    /// Whether a clone of it exists, or anything that was computed from it.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0.term) > 1
    }

    /// The op that makes it, and its operands.
    pub(super) fn made_by(&self) -> Option<(&Op, &[Self])> {
        Some((self.0.term.op.as_ref()?, &self.0.term.args))
    }

    /// One of the results of `term`.
    pub(super) fn sibling(term: &Arc<Term>, index: usize) -> Self {
        Val(TermResult { term: term.clone(), index })
    }
}

/// The terms behind `roots`, youngest first.
pub(super) fn history<'a>(roots: impl IntoIterator<Item = &'a Symbol>) -> Vec<&'a Arc<Term>> {
    let mut seen = HashSet::new();
    let mut is_new = |term: &&Arc<Term>| Arc::strong_count(term) == 1 || seen.insert(term.id);
    let mut roots: Vec<_> = roots.into_iter().map(|root| &root.0.term).collect();
    // One handle may be given twice, so its count does not tell.
    roots.sort_unstable_by_key(|term| term.id);
    roots.dedup_by_key(|term| term.id);
    let mut terms: Vec<_> = roots.into_iter().filter(&mut is_new).collect();
    let mut next = 0;
    while let Some(&term) = terms.get(next) {
        terms.extend(term.args.iter().map(|arg| &arg.0.term).filter(&mut is_new));
        next += 1;
    }
    terms.sort_unstable_by_key(|term| Reverse(term.id));
    terms
}

impl Values for Symbolic {
    type Repr = TermResult;

    fn meta(value: &TermResult) -> Meta {
        value.term.metas[value.index].clone()
    }

    fn bytes(value: &TermResult) -> usize {
        value.term.metas[value.index].bytes()
    }

    fn device(_: &TermResult) -> u64 {
        0
    }

    fn severity(_: &TermResult) -> Severity {
        Severity::Finite
    }
}

impl Machine for Symbolic {}

macro_rules! written {
    ($($section:ident $op:ty;)+) => {$(
        impl Runs<$op> for Symbolic {
            fn run(op: &$op, args: Args<$op, Symbol>) -> Outputs<$op, Symbol> {
                written!(@$section op, args)
            }
        }
    )+};
    (@composite $op:ident, $args:ident) => {
        if is_stored($op) || are_planned($args.as_ref()) { write($op, $args) } else { $op.expand($args) }
    };
    (@$section:ident $op:ident, $args:ident) => { write($op, $args) };
}

each_op!(written);

fn are_planned(args: &[Symbol]) -> bool {
    args.iter().any(|arg| arg.0.term.is_planned)
}

fn is_stored<O: Signature>(_: &O) -> bool {
    O::FACTS.is_stored
}

fn write<O: Signature + Into<Op>>(op: &O, args: Args<O, Symbol>) -> Outputs<O, Symbol> {
    let place = args.as_ref().first().and_then(Symbol::place).cloned();
    let operands = args.into_iter().filter(|_| !O::FACTS.is_source()).collect();
    O::Outputs::collect(Symbol::checked(op.clone().into(), operands, place).into_iter())
}
