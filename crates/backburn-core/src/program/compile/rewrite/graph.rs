//! Looking at a program's values, and writing it anew step by step.

use alloc::vec::Vec;
use core::ops::Index;

use smallvec::SmallVec;

use crate::meta::Shape;
use crate::ops::{Op, SwapDims};
use crate::program::eval::Reads;
use crate::program::{Builder, Program, Step, Symbol, ValueId};

/// The results of one step.
pub type Symbols = SmallVec<[Symbol; 2]>;

/// A program, with the step behind each value and the number of its readers.
pub struct Graph<'a> {
    pub program: &'a Program,
    pub reads: Reads,
    makers: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn of(program: &'a Program) -> Self {
        let makers =
            program.steps.iter().enumerate().flat_map(|(number, step)| step.results.clone().map(move |_| number));
        Self { program, reads: program.reads(&program.results), makers: makers.collect() }
    }

    /// The number of the step that makes `value`, unless that is a feed.
    pub fn maker(&self, value: ValueId) -> Option<usize> {
        Some(self.makers[value.checked_sub(self.program.feeds.len())?])
    }

    /// The op that makes `value`, and its operands.
    pub fn made_by(&self, value: ValueId) -> Option<(&'a Op, &'a [ValueId])> {
        self.maker(value).map(|step| &self.program.steps[step]).map(|step| (&step.op, &step.args[..]))
    }

    /// The same, if the value is read just once, so that its reader may do without it.
    pub fn inner(&self, value: ValueId) -> Option<(&'a Op, &'a [ValueId])> {
        self.made_by(value).filter(|_| self.reads[value] == 1)
    }

    /// What `value` is a reshape of, as far as nothing else reads the values between.
    pub fn unshaped(&self, mut value: ValueId) -> ValueId {
        while let Some((Op::Reshape(_), &[whole])) = self.inner(value) {
            value = whole;
        }
        value
    }

    pub fn shape(&self, value: ValueId) -> &'a Shape {
        &self.program.metas[value].shape
    }

    /// Which values are among the feeds `from`, or come from one through steps that it `passes`.
    pub fn reached(&self, from: impl IntoIterator<Item = ValueId>, passes: impl Fn(&Op) -> bool) -> Vec<bool> {
        let mut reached = alloc::vec![false; self.program.metas.len()];
        from.into_iter().for_each(|feed| reached[feed] = true);
        for Step { op, args, results } in &self.program.steps {
            let is_reached = passes(op) && args.iter().any(|&arg| reached[arg]);
            reached[results.clone()].fill(is_reached);
        }
        reached
    }

    /// All steps, in the order of `roots`, with what each needs before it.
    ///
    /// A step needs its operands, and the nodes that `further` has for it. Nodes after the steps stand for no step.
    pub fn order(&self, roots: impl Iterator<Item = usize>, further: &[Vec<usize>]) -> Vec<usize> {
        let steps = &self.program.steps;
        let (mut order, mut is_seen, mut open) = (Vec::new(), alloc::vec![false; further.len()], Vec::new());
        for root in roots {
            open.push((root, false));
            while let Some((node, is_ready)) = open.pop() {
                if is_ready {
                    order.extend((node < steps.len()).then_some(node));
                } else if !core::mem::replace(&mut is_seen[node], true) {
                    let operands = steps.get(node).into_iter().flat_map(|step| &step.args);
                    let needs = operands.filter_map(|&arg| self.maker(arg)).chain(further[node].iter().copied());
                    open.push((node, true));
                    open.extend(needs.rev().map(|need| (need, false)));
                }
            }
        }
        order
    }

    /// The steps written anew in this `order`. `rewrite` gives the results of a step, unless it is to stay as it is.
    pub fn rewritten(
        &self,
        order: impl IntoIterator<Item = usize>,
        mut rewrite: impl FnMut(usize, &Written) -> Option<Symbols>,
    ) -> Builder {
        let Program { feeds, steps, outputs, results, metas, .. } = self.program;
        let mut written =
            Written(metas[..feeds.len()].iter().map(|meta| Some(Symbol::planned(meta.clone()))).collect());
        let mut builder = Builder::default();
        builder.feeds = feeds.iter().cloned().zip(written.0.iter().flatten().cloned()).collect();
        written.0.resize(metas.len(), None);
        for number in order {
            let Step { op, args, results } = &steps[number];
            if self.program.is_backward(number) {
                builder.begin_backward();
            }
            let new =
                rewrite(number, &written).unwrap_or_else(|| Symbol::all_from(op.clone(), written.all(args), None));
            written.0[results.clone()].iter_mut().zip(new).for_each(|(place, symbol)| *place = Some(symbol));
        }
        builder.outputs = outputs.iter().cloned().zip(written.all(results)).collect();
        builder
    }

    /// Like [`rewritten`](Self::rewritten), as a program.
    pub fn rewrite(
        &self,
        order: impl IntoIterator<Item = usize>,
        rewrite: impl FnMut(usize, &Written) -> Option<Symbols>,
    ) -> Program {
        self.rewritten(order, rewrite).assemble().expect("the feeds and outputs are those of a sound program")
    }
}

/// The symbol for each value of a program that is being written anew.
pub struct Written(Vec<Option<Symbol>>);

impl Written {
    pub fn get(&self, value: ValueId) -> Symbol {
        self[value].clone()
    }

    /// `value` with its last two axes swapped. If a step has swapped them, that is its operand.
    pub fn transposed(&self, value: ValueId) -> Symbol {
        match self[value].made_by() {
            Some((&Op::SwapDims(SwapDims(a, b)), [whole])) if [a + 2, b + 1] == [whole.rank(); 2] => whole.clone(),
            _ => self.get(value).transposed(),
        }
    }

    pub fn all(&self, values: &[ValueId]) -> Symbols {
        values.iter().map(|&value| self.get(value)).collect()
    }
}

impl Index<ValueId> for Written {
    type Output = Symbol;

    fn index(&self, value: ValueId) -> &Symbol {
        self.0[value].as_ref().expect("a value is written before it is read")
    }
}

/// The results of a step that has one.
pub fn only(result: Symbol) -> Symbols {
    [result].into_iter().collect()
}
