//! The backward pass of a plan: the ordinary rules, and shortcuts that only a view of the whole graph allows.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::graph::Graph;
use super::norms::Norm;
use super::products::{FEW_ROWS, MANY_USES};
use super::{Rewrite, Rewrites};
use crate::NodeId;
use crate::ops::Op;
use crate::program::gradient::{active, filled};
use crate::program::symbol::{Term, history};
use crate::program::{Program, ProgramError, Sweep, Symbol, ValueId};

/// `program` with the gradient of its first output in each of the feeds `trained` that it reaches, and those feeds.
pub fn differentiated(
    program: &Program,
    trained: &[ValueId],
    rewrites: Rewrites,
) -> Result<(Program, Vec<ValueId>), ProgramError> {
    let mut builder = Graph::of(program).rewritten(0..program.steps.len(), |step, written| {
        let mut values = written.all(&program.steps[step].args).into_vec();
        program.steps[step].write_differentiably(&mut values);
        Some(values.into())
    });
    builder.begin_backward();

    let (mut sweep, loss) = (Sweep::new(), builder.outputs[0].1.clone());
    let mut terms = history([&loss]);
    let active = active(&terms, trained.iter().map(|&feed| builder.feeds[feed].1.id()).collect());
    terms.retain(|term| active.contains(&term.id));
    let mut shared = SharedLayers::among(if rewrites.has(Rewrite::Hoisting) { &terms } else { &[] });
    sweep.seed(loss.id(), filled(loss.meta(), 1.0));
    for term in terms {
        let (result, is_active) = (Symbol::sibling(term, 0), |arg: usize| active.contains(&term.args[arg].id()));
        match Norm::of(&result).filter(|_| rewrites.has(Rewrite::Norms)) {
            Some(norm) => {
                sweep.take(term.id).into_iter().for_each(|grad| sweep.seed(norm.operand.id(), norm.pull_back(grad)))
            }
            None if shared.pull_back(term, &mut sweep, &is_active) => {
                sweep.through(term, &|arg| arg == 0 && is_active(arg))?
            }
            None => sweep.through(term, &is_active)?,
        }
    }

    let mut reached = Vec::new();
    for &feed in trained {
        let (name, symbol) = &builder.feeds[feed];
        if let Some(gradient) = sweep.take(symbol.id()) {
            builder.outputs.push((format!("grad.{name}"), gradient));
            reached.push(feed);
        }
    }
    Ok((builder.assemble()?, reached))
}

/// The layers that multiply a few rows again and again. Each gets its gradient from one tall product.
struct SharedLayers(HashMap<[Option<NodeId>; 2], Uses>);

#[derive(Default)]
struct Uses {
    left: usize,
    /// The operand and the gradient of each that the pass has met.
    met: Vec<(Symbol, Symbol)>,
}

impl SharedLayers {
    fn among(terms: &[&Arc<Term>]) -> Self {
        let mut layers = HashMap::<_, Uses>::new();
        terms.iter().filter_map(|term| layer_of(term)).for_each(|layer| layers.entry(layer).or_default().left += 1);
        layers.retain(|_, uses| uses.left >= MANY_USES);
        Self(layers)
    }

    /// Sees to the weight and the bias of `term`, if it is a use of such a layer. Tells whether it is.
    fn pull_back(&mut self, term: &Term, sweep: &mut Sweep, is_active: &dyn Fn(usize) -> bool) -> bool {
        let Some(uses) = layer_of(term).and_then(|layer| self.0.get_mut(&layer)) else { return false };
        if let Some(grad) = sweep.take(term.id) {
            sweep.seed(term.id, grad.clone());
            uses.met.push((term.args[0].clone().rows(), grad.rows()));
        }
        uses.left -= 1;
        if uses.left == 0 && !uses.met.is_empty() {
            // In the order of the forward pass, the gradients are also those of a hoisted product.
            let (operands, grads) = uses.met.drain(..).rev().unzip();
            let [operands, grads] = [operands, grads].map(|rows| Symbol::cat(rows, 0));
            for arg in (1..term.args.len()).filter(|&arg| is_active(arg)) {
                let gradient =
                    if arg == 1 { operands.clone().transposed().matmul(grads.clone()) } else { grads.clone() };
                sweep.seed(term.args[arg].id(), gradient.sum_to(&term.args[arg].shape()));
            }
        }
        true
    }
}

fn layer_of(term: &Term) -> Option<[Option<NodeId>; 2]> {
    let (Some(Op::Linear(_)), [x, weight, bias @ ..]) = (&term.op, &term.args[..]) else { return None };
    let (rows, _) = x.shape().split_counts(x.rank() - 1);
    let fits = (1..=FEW_ROWS).contains(&rows) && weight.rank() == 2 && weight.shape().count() > 0;
    (fits && bias.iter().all(|bias| bias.rank() == 1)).then(|| [Some(weight.id()), bias.first().map(Symbol::id)])
}
