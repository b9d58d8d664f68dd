//! From symbols to a program, and back.

use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::{HashMap, HashSet};

use super::symbol::history;
use super::{FixedDims, Program, ProgramError, Step, Symbol, ValueId};
use crate::NodeId;
use crate::ops::{CustomRule, RuleSource};

/// The ends of a program. Its steps are whatever leads from the feeds to the outputs.
#[derive(Default)]
pub struct Builder {
    /// Placeholders, with their names.
    pub feeds: Vec<(String, Symbol)>,
    /// Values, with their names.
    pub outputs: Vec<(String, Symbol)>,
    /// What was made after this belongs to a backward pass.
    backward_after: Option<NodeId>,
    /// The feeds whose lengths may have become constants.
    pub(super) fixed: HashMap<NodeId, FixedDims>,
    /// The values whose gradients a hook replaces.
    pub(super) hooked: HashSet<NodeId>,
}

impl Builder {
    /// Makes all that follows part of the backward pass, unless one has begun.
    pub fn begin_backward(&mut self) {
        self.begin_backward_after(NodeId::reserve(1));
    }

    /// Makes all that is younger than `id` part of the backward pass, unless one has begun.
    pub fn begin_backward_after(&mut self, id: NodeId) {
        self.backward_after.get_or_insert(id);
    }

    /// The program, with its steps in the order in which they were written.
    pub fn assemble(&self) -> Result<Program, ProgramError> {
        let mut program = Program::with_feeds(self.feeds.iter().map(|(name, feed)| (name.clone(), feed.meta())))?;
        let terms = history(self.outputs.iter().map(|(_, output)| output));
        let mut values: HashMap<NodeId, ValueId> = HashMap::with_capacity(self.feeds.len() + terms.len());
        values.extend(self.feeds.iter().map(|(_, feed)| feed.id()).zip(0..));
        program.steps.reserve(terms.len());
        program.fixed = self.feeds.iter().map(|(_, feed)| self.fixed.get(&feed.id()).copied()).collect();

        let mut forward_steps = 0;
        for term in terms.into_iter().rev() {
            let ids = (0..term.metas.len()).map(|index| term.id.plus(index));
            match &term.op {
                Some(op) => {
                    let args = term.args.iter().map(|arg| values[&arg.id()]).collect();
                    values.extend(ids.clone().zip(program.push(op.clone(), args, term.metas.iter().cloned())..));
                }
                None if values.contains_key(&term.id) => {}
                None => return Err(ProgramError::unfed(&term.metas[0])),
            }
            // A hook holds for all uses of its tensor, earlier ones too.
            for (id, meta) in ids.zip(&term.metas).filter(|(id, _)| self.hooked.contains(id)) {
                let hook = CustomRule(RuleSource::Hook).into();
                values.insert(id, program.push(hook, [values[&id]].into_iter().collect(), [meta.clone()]));
            }
            if self.backward_after.is_some_and(|last| term.id <= last) {
                forward_steps = program.steps.len();
            }
        }
        program.backward_from = self.backward_after.map(|_| forward_steps);
        program.with_outputs(self.outputs.iter().map(|(name, output)| (name.clone(), values[&output.id()])))
    }
}

impl Program {
    /// A builder of a program like this one, whose steps `rewrite` makes.
    ///
    /// Each feed becomes what `feed` makes of its number, and each output what `output` makes of its value. `rewrite`
    /// gets the number of a step and its operands, and leaves its results in their place.
    pub(super) fn rewritten<V: Clone>(
        &self,
        feed: impl Fn(usize) -> (Symbol, V),
        mut rewrite: impl FnMut(usize, &mut Vec<V>),
        output: impl Fn(V) -> Symbol,
    ) -> Builder {
        let (placeholders, values): (Vec<_>, Vec<_>) = (0..self.feeds.len()).map(feed).unzip();
        let fixed =
            placeholders.iter().zip(&self.fixed).filter_map(|(feed, fixed)| Some((feed.id(), (*fixed)?))).collect();
        let mut builder =
            Builder { feeds: self.feeds.iter().cloned().zip(placeholders).collect(), fixed, ..Builder::default() };
        let values = values.into_iter().map(Some).collect();
        let results = self.run(self.reads(&self.results), values, &self.results, |step, values| {
            if self.is_backward(step) && builder.backward_after.is_none() {
                builder.begin_backward();
            }
            rewrite(step, values);
        });
        builder.outputs = self.outputs.iter().cloned().zip(results.into_iter().map(output)).collect();
        if self.backward_from.is_some() {
            builder.begin_backward();
        }
        builder
    }

    /// [`rewritten`](Self::rewritten), on plain symbols.
    pub(super) fn builder(&self, rewrite: impl FnMut(usize, &mut Vec<Symbol>)) -> Builder {
        let feed = |feed: usize| {
            let placeholder = Symbol::placeholder(self.metas[feed].clone(), None);
            (placeholder.clone(), placeholder)
        };
        self.rewritten(feed, rewrite, |output| output)
    }
}

impl Step {
    /// Replaces symbols for the operands by symbols for the results.
    pub(super) fn write(&self, values: &mut Vec<Symbol>) {
        let results = Symbol::all_from(self.op.clone(), values.drain(..), None);
        values.extend(results);
    }
}
