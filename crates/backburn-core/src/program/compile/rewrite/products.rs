//! Fewer and larger products with weights.
//!
//! Products of one operand with several weights are *joined*: one product with the weights side by side. Products of one
//! weight with several operands are *hoisted* if none of those depends on another's result: one product with the operands
//! stacked. So a recurrent layer multiplies its inputs all at once, and its state once in each step.

use alloc::vec::Vec;
use core::hash::Hash;

use hashbrown::HashMap;

use super::graph::{Graph, Written, only};
use super::{Rewrite, Rewrites};
use crate::ops::machine::Signature;
use crate::ops::{Linear, Op};
use crate::program::{Program, Step, Symbol, ValueId};

/// A product of more rows runs at full speed by itself.
pub const FEW_ROWS: usize = 128;

/// So many uses make a layer recurrent.
pub const MANY_USES: usize = 4;

/// A set of layers, of which only so many are tried.
type Layers = u128;

/// The products of one operand, by the numbers of their steps.
type Siblings = Vec<usize>;

/// Weights that are always used together.
struct Layer {
    uses: Vec<Siblings>,
    is_hoisted: bool,
}

/// `trained` are the feeds whose gradients are yet to be taken.
pub fn enlarged(program: &Program, trained: &[ValueId], rewrites: Rewrites) -> Program {
    let graph = &Graph::of(program);
    let mut layers = layers(graph, trained, rewrites);
    if rewrites.has(Rewrite::Hoisting) {
        choose_hoisted(graph, &mut layers);
    }
    layers.retain(|layer| layer.is_hoisted || layer.uses[0].len() > 1);

    let (steps, mut members) = (&program.steps, HashMap::new());
    let mut further = alloc::vec![Vec::new(); steps.len() + layers.len()];
    for (number, Layer { uses, is_hoisted }) in layers.iter().enumerate() {
        let weights = uses[0].iter().flat_map(|&step| &steps[step].args[1..]);
        let stacked = uses.iter().filter(|_| *is_hoisted).map(|siblings| &steps[siblings[0]].args[0]);
        further[steps.len() + number] = weights.chain(stacked).filter_map(|&value| graph.maker(value)).collect();
        let mut first_row = 0;
        for siblings in uses {
            let mut first_column = 0;
            for &step in siblings {
                further[step].push(steps.len() + number);
                members.insert(step, (number, siblings[0], [first_row, first_column]));
                first_column += size(graph, &steps[step])[1];
            }
            first_row += size(graph, &steps[siblings[0]])[0];
        }
    }

    let (mut prepared, mut products) = (HashMap::new(), HashMap::new());
    graph.rewrite(graph.order(0..steps.len(), &further), |step, written| {
        let &(number, eldest, [first_row, first_column]) = members.get(&step)?;
        let (layer, x, [rows, columns]) = (&layers[number], &written[steps[step].args[0]], size(graph, &steps[step]));
        let prepared = prepared.entry(number).or_insert_with(|| layer.prepare(steps, written));
        let product = products.entry(eldest).or_insert_with(|| match &prepared[..] {
            [all] if layer.is_hoisted => {
                all.clone().narrow(0, first_row, rows).reshape(x.shape().with(x.rank() - 1, all.shape()[1]))
            }
            weights => Linear.of([x].into_iter().chain(weights).cloned().collect()),
        });
        Some(only(product.clone().narrow(x.rank() - 1, first_column, columns)))
    })
}

impl Layer {
    /// The result for all its uses if it is hoisted, and else its weights and its biases side by side.
    fn prepare(&self, steps: &[Step], written: &Written) -> Vec<Symbol> {
        let side_by_side = |arg: usize| {
            let parts: Vec<_> = self.uses[0].iter().map(|&step| written.get(steps[step].args[arg])).collect();
            Symbol::cat(parts, 2 - arg)
        };
        let weights = (1..steps[self.uses[0][0]].args.len()).map(side_by_side);
        if !self.is_hoisted {
            return weights.collect();
        }
        let rows = self.uses.iter().map(|siblings| written.get(steps[siblings[0]].args[0]).rows());
        [Linear.of([Symbol::cat(rows.collect(), 0)].into_iter().chain(weights).collect())].into()
    }
}

/// The rows and the columns of the result of a product.
fn size(graph: &Graph, step: &Step) -> [usize; 2] {
    let shape = graph.shape(step.results.start);
    shape.split_counts(shape.last_dim()).into()
}

/// `items` by their keys, in the order in which those first come.
fn grouped<T, Key: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> Key) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

fn layers(graph: &Graph, trained: &[ValueId], rewrites: Rewrites) -> Vec<Layer> {
    let steps = &graph.program.steps;
    let is_weight = graph.reached(0..graph.program.feeds.len(), |op| op.facts().is_view());
    let is_trained = graph.reached(trained.iter().copied(), Op::has_rule);
    let is_candidate = |&step: &usize| {
        let (Step { op, args, .. }, fits) =
            (&steps[step], |size: [usize; 2], bias: &ValueId| graph.shape(*bias)[..] == size[1..]);
        matches!(op, Op::Linear(_))
            && graph.shape(args[1]).len() == 2
            && args.iter().all(|&arg| graph.shape(arg).count() > 0)
            && args[1..].iter().all(|&arg| is_weight[arg])
            && args[2..].iter().all(|bias| fits(size(graph, &steps[step]), bias))
    };
    // A frozen weight beside a trained one would get a gradient.
    let operand =
        |&step: &usize| (steps[step].args[0], Vec::from_iter(steps[step].args[1..].iter().map(|&arg| is_trained[arg])));
    let weights = |siblings: &Siblings| Vec::from_iter(siblings.iter().map(|&step| &steps[step].args[1..]));

    let mut uses = Vec::new();
    for alike in grouped(grouped((0..steps.len()).filter(is_candidate), operand), weights) {
        let (first, columns) = (&steps[alike[0][0]], alike[0].iter().map(|&step| size(graph, &steps[step])[1]));
        // Joining copies the weights and their gradients. That is paid for by many uses, or by many rows.
        let has_many_rows = rewrites.is_native && size(graph, first)[0] >= 2 * columns.sum::<usize>();
        match rewrites.has(Rewrite::Joining) && (alike.len() >= MANY_USES || has_many_rows) {
            true => uses.extend(alike),
            false => uses.extend(alike.into_iter().flatten().map(|step| Vec::from([step]))),
        }
    }
    grouped(uses, weights).into_iter().map(|uses| Layer { uses, is_hoisted: false }).collect()
}

fn choose_hoisted(graph: &Graph, layers: &mut [Layer]) {
    let steps = &graph.program.steps;
    let has_few_rows = |siblings: &Siblings| size(graph, &steps[siblings[0]])[0] <= FEW_ROWS;
    let is_worth_it = |layer: &&mut Layer| layer.uses.len() >= MANY_USES && layer.uses.iter().all(has_few_rows);
    let tried: Vec<_> = layers.iter_mut().filter(is_worth_it).take(Layers::BITS as usize).collect();

    // The layers that took part in each value, and then in the operands of each layer.
    let mut behind: Vec<Layers> = alloc::vec![0; graph.program.metas.len()];
    for (number, layer) in tried.iter().enumerate() {
        layer.uses.iter().flatten().for_each(|&step| behind[steps[step].results.start] = 1 << number);
    }
    for Step { args, results, .. } in steps {
        let all = args.iter().fold(0, |all, &arg| all | behind[arg]);
        behind[results.clone()].iter_mut().for_each(|own| *own |= all);
    }
    let of_operands =
        |layer: &&mut Layer| layer.uses.iter().fold(0, |all, siblings| all | behind[steps[siblings[0]].args[0]]);
    let mut needs: Vec<Layers> = tried.iter().map(of_operands).collect();

    // A hoisted layer waits for all its operands, so two of them can come to wait for each other.
    let has = |layers: Layers, number: usize| layers >> number & 1 == 1;
    for through in Vec::from_iter((0..needs.len()).filter(|&number| !has(needs[number], number))) {
        let further = needs[through];
        needs.iter_mut().filter(|own| has(**own, through)).for_each(|own| *own |= further);
    }
    tried.into_iter().enumerate().for_each(|(number, layer)| layer.is_hoisted = !has(needs[number], number));
}
