//! The backward pass of a program, written out as more steps.
//!
//! The functions that reach the rules are inline, so that only a user who calls one compiles them for symbols.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::symbol::{Term, history};
use super::{Program, ProgramError, Step, Symbol, Symbolic};
use crate::NodeId;
use crate::meta::{Meta, Metas};

use crate::ops::rule::{Gradient, Needs, Operands, Role, Sink, Slots, Sums};
use crate::ops::{Full, Op};

/// The weights of the outputs that are differentiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeds {
    /// Ones.
    Ones,
    /// A further feed for each output.
    Fed,
}

impl Program {
    /// This program with the gradients of the sum of the outputs `of` in the float feeds `wrt`, as further outputs.
    #[inline]
    pub fn gradient(&self, of: &[&str], wrt: &[&str], seeds: Seeds) -> Result<Self, ProgramError> {
        let roots = self.floats_among("output", self.outputs.select(of)?, |output| self.results[output])?;
        let inputs = self.floats_among("feed", self.feeds.select(wrt)?, |feed| feed)?;
        let names = |all: &[String], places: &[usize]| places.iter().map(|&place| all[place].clone()).collect();
        let mut builder = self.builder(|step, values| self.steps[step].write_differentiably(values));
        builder.begin_backward();

        let (mut sweep, seeded) = (Sweep::new(), seeds == Seeds::Fed);
        for (&root, name) in roots.iter().zip(self.feeds.unused("seed", names(&self.outputs, &roots))) {
            let (id, meta) = (builder.outputs[root].1.id(), builder.outputs[root].1.meta());
            let seed = if seeded { Symbol::placeholder(meta, None) } else { filled(meta, 1.0) };
            builder.feeds.extend(seeded.then(|| (name, seed.clone())));
            sweep.seed(id, seed);
        }
        let terms = history(roots.iter().map(|&root| &builder.outputs[root].1));
        let active = active(&terms, inputs.iter().map(|&input| builder.feeds[input].1.id()).collect());
        for term in terms.into_iter().filter(|term| active.contains(&term.id)) {
            sweep.through(term, &|arg| active.contains(&term.args[arg].id()))?;
        }

        for (&input, name) in inputs.iter().zip(self.outputs.unused("grad", names(&self.feeds, &inputs))) {
            let feed = &builder.feeds[input].1;
            builder.outputs.push((name, sweep.gradient(feed.id(), feed.meta())));
        }
        builder.assemble()
    }

    /// Those of `places` that are floats. A group may well hold integers, but not those alone.
    fn floats_among(
        &self,
        role: &'static str,
        mut places: Vec<usize>,
        value: impl Fn(usize) -> usize,
    ) -> Result<Vec<usize>, ProgramError> {
        let (first, names) = (places.first().copied(), if role == "feed" { &self.feeds } else { &self.outputs });
        places.retain(|&place| self.metas[value(place)].dtype.is_float());
        match first.filter(|_| places.is_empty()) {
            Some(first) => Err(ProgramError::unfit(
                role,
                &names[first],
                "a float, to be differentiated",
                &self.metas[value(first)],
            )),
            None => Ok(places),
        }
    }
}

impl Step {
    /// Like [`write`](Self::write), with a formula in place of an op that has no rule of its own.
    #[inline]
    pub(super) fn write_differentiably(&self, values: &mut Vec<Symbol>) {
        if !self.op.expand_in_place(values) {
            self.write(values);
        }
    }
}

/// The floats that vary with `inputs`, and those.
pub(super) fn active(terms: &[&Arc<Term>], inputs: HashSet<NodeId>) -> HashSet<NodeId> {
    let mut active = inputs;
    let has_rule =
        |term: &&&Arc<Term>| term.op.as_ref().is_some_and(|op| op.has_rule() || matches!(op, Op::CustomRule(_)));
    for term in terms.iter().rev().filter(has_rule) {
        if term.args.iter().any(|arg| active.contains(&arg.id())) {
            let floats = term.metas.iter().enumerate().filter(|(_, meta)| meta.dtype.is_float());
            active.extend(floats.map(|(index, _)| term.id.plus(index)));
        }
    }
    active
}

pub(super) fn filled(meta: Meta, value: f64) -> Symbol {
    Symbol::from_op(Full { meta, value }, [])
}

/// A backward pass on symbols.
pub(crate) struct Sweep(Sums<Symbolic>);

/// An op on symbols.
pub(crate) struct SymbolicOp<'a> {
    pub op: &'a Op,
    /// The id of its first result, and the number of results.
    pub results: (NodeId, usize),
    /// The id of each operand that is to get a gradient.
    pub ids: &'a [Option<NodeId>],
    pub metas: &'a [Meta],
    /// Whether an operand may be infinite.
    pub unbounded: bool,
}

struct SymbolicOperands<'a> {
    of: SymbolicOp<'a>,
    sums: &'a mut Sums<Symbolic>,
}

impl Sweep {
    pub fn new() -> Self {
        Self(Sums::new())
    }

    #[inline]
    pub fn seed(&mut self, id: NodeId, seed: Symbol) {
        self.0.add(id, &seed.meta(), seed.into());
    }

    /// Takes out what has reached the value `id`.
    #[inline]
    pub fn take(&mut self, id: NodeId) -> Option<Symbol> {
        self.0.take(id)
    }

    /// What has reached the value `id`, which is like `meta`.
    #[inline]
    pub fn gradient(&mut self, id: NodeId, meta: Meta) -> Symbol {
        let gradient = self.take(id).unwrap_or_else(|| filled(meta, 0.0));
        self.seed(id, gradient.clone());
        gradient
    }

    /// Runs the rule of `term`, for the operands that are `wanted`.
    #[inline]
    pub(super) fn through(&mut self, term: &Arc<Term>, wanted: &dyn Fn(usize) -> bool) -> Result<(), ProgramError> {
        let op = match &term.op {
            Some(op) if op.has_rule() => op,
            Some(Op::CustomRule(rule)) if self.0.take(term.id).is_some() => {
                return Err(ProgramError::custom_rule(rule, &term.metas[0]));
            }
            _ => return Ok(()),
        };
        let ids: SmallVec<[_; 4]> = (0..term.args.len()).map(|arg| wanted(arg).then(|| term.args[arg].id())).collect();
        let needs =
            (0..ids.len()).filter(|&arg| ids[arg].is_some()).fold(Needs::NOTHING, |needs, arg| needs | op.needs(arg));
        let saved = |role| match role {
            Role::Input(arg) => Some(term.args[arg].clone()),
            Role::Output(index) => Some(Symbol::sibling(term, index)),
        };
        let metas: Metas = term.args.iter().map(Symbol::meta).collect();
        let unbounded = term.args.iter().any(|arg| arg.0.term.unbounded);
        let applied = SymbolicOp { op, results: (term.id, term.metas.len()), ids: &ids, metas: &metas, unbounded };
        self.step(applied, needs, needs.each().map(Needs::role).map(saved).collect());
        Ok(())
    }

    /// Runs the rule of an op, on the `saved` values that `needs` names.
    #[inline]
    pub fn step(&mut self, of: SymbolicOp, needs: Needs, mut saved: Slots<Symbolic>) {
        let SymbolicOp { op, metas, .. } = of;
        SymbolicOperands { of, sums: &mut self.0 }.step(metas, needs, &mut saved, &|at, grads| op.vjp(at, grads), None);
    }
}

impl Operands<Symbolic> for SymbolicOperands<'_> {
    fn op(&self) -> Op {
        self.of.op.clone()
    }

    fn is_elementwise(&self) -> bool {
        self.of.op.facts().is_elementwise
    }

    fn results(&self) -> (NodeId, usize) {
        self.of.results
    }

    fn sums(&mut self) -> &mut Sums<Symbolic> {
        self.sums
    }
}

impl Sink<Symbolic> for SymbolicOperands<'_> {
    #[inline]
    fn wants(&self, arg: usize) -> bool {
        self.of.ids[arg].is_some()
    }

    fn has_unbounded_operand(&self) -> bool {
        self.of.unbounded
    }

    #[inline]
    fn give(&mut self, arg: usize, gradient: Gradient<Symbolic>) {
        self.sums.add(self.of.ids[arg].expect("only wanted gradients are given"), &self.of.metas[arg], gradient);
    }
}
