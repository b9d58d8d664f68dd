//! One spelling for what has several, and one step for what is computed twice.

use core::iter;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::graph::{Graph, Symbols, only};
use crate::NodeId;
use crate::meta::Shape;
use crate::ops::attributes::Entries;
use crate::ops::*;
use crate::program::{Program, Symbol, ValueId};

/// The results of the steps that have been written, by what makes two steps the same.
type Made = HashMap<(&'static str, Entries, SmallVec<[NodeId; 3]>, bool), Symbols>;

/// A larger constant of one number is a broadcast, and takes no memory.
const LARGEST_FILLED: usize = 1 << 12;

/// Whether a derivative is yet to be taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Derivatives {
    Pending,
    Taken,
}

/// `same` names for each feed the first that holds the same tensor.
pub fn canonical(program: &Program, same: &[ValueId], derivatives: Derivatives) -> Program {
    let mut speller = Speller { derivatives, is_backward: false, known: HashMap::new() };
    Graph::of(program).rewrite(0..program.steps.len(), |number, written| {
        let step = &program.steps[number];
        speller.is_backward = program.is_backward(number);
        let args = step.args.iter().map(|&arg| written.get(same.get(arg).copied().unwrap_or(arg))).collect();
        Some(speller.spell(&step.op, args))
    })
}

struct Speller {
    derivatives: Derivatives,
    /// What a backward pass computes again stays apart, since that is done to save memory.
    is_backward: bool,
    known: Made,
}

impl Speller {
    fn spell(&mut self, op: &Op, args: Symbols) -> Symbols {
        let is_final = self.derivatives == Derivatives::Taken;
        match (op, &args[..]) {
            (Op::Alias(_), [x]) => only(x.clone()),
            (Op::StopGradient(_) | Op::CustomRule(_), [x, ..]) if is_final => only(x.clone()),
            (Op::Cast(Cast(dtype)), [x]) if x.dtype() == *dtype => only(x.clone()),
            (Op::Expand(Expand(shape)) | Op::Spread(Spread(shape)), [x]) if x.shape() == *shape => only(x.clone()),
            (Op::Reshape(Reshape(shape)), [x]) => {
                // The first reshape of a strided view is a copy, which the later ones share.
                let source = forms(x).take_while(|form| !is_strided(form)).last().unwrap_or(x);
                let same = forms(x).filter(|form| form.shape() == *shape).last();
                same.map_or_else(|| self.once(op.clone(), [source.clone()]), |same| only(same.clone()))
            }
            (&Op::SwapDims(SwapDims(a, b)), [x]) => match x.made_by() {
                Some((&Op::SwapDims(SwapDims(c, d)), [whole])) if [c, d] == [a.min(b), a.max(b)] => only(whole.clone()),
                _ => self.once(SwapDims(a.min(b), a.max(b)), args),
            },
            (Op::Matmul(_) | Op::Linear(_), [x, weight, bias @ ..]) if let Some(matrix) = matrix(weight) => {
                self.once(Linear, [x, matrix].into_iter().chain(bias).cloned())
            }
            (Op::Full(full), []) if full.meta.dtype.is_float() && full.meta.shape.count() > LARGEST_FILLED => {
                let meta = full.meta.reshaped(Shape::from_fn(full.meta.shape.len(), |_| 1));
                let one = self.once(Full { meta, value: full.value }, []);
                self.once(Expand(full.meta.shape.clone()), one)
            }
            (&Op::MaskFill(MaskFill(0.0)), [product, spoiled])
                if is_final && let Some(zeros) = zeros(product, spoiled) =>
            {
                self.once(op.clone(), [product.clone(), zeros.clone()])
            }
            _ => self.once(op.clone(), args),
        }
    }

    /// The results of `op`, which is written down only the first time.
    fn once(&mut self, op: impl Into<Op>, args: impl IntoIterator<Item = Symbol>) -> Symbols {
        let (op, args): (Op, Symbols) = (op.into(), args.into_iter().collect());
        // An op that is not stored does not spell its attributes.
        if matches!(op, Op::Random(_)) || !op.facts().is_stored && !op.facts().is_elementwise {
            return Symbol::all_from(op, args, None);
        }
        let key = (op.name(), op.attributes(), args.iter().map(Symbol::id).collect(), self.is_backward);
        self.known.entry(key).or_insert_with(|| Symbol::all_from(op, args, None)).clone()
    }
}

/// `x`, what it is a reshape of, and so on.
fn forms(x: &Symbol) -> impl Iterator<Item = &Symbol> {
    iter::successors(Some(x), |x| if let (Op::Reshape(_), [whole]) = x.made_by()? { Some(whole) } else { None })
}

fn is_strided(x: &Symbol) -> bool {
    x.made_by().is_some_and(|(op, _)| op.facts().aliasing.is_strided())
}

/// The one matrix of floats that `weight` is, perhaps behind axes of length one.
fn matrix(weight: &Symbol) -> Option<&Symbol> {
    let (shape, is_matrix) = (weight.shape(), |x: &&Symbol| x.rank() == 2 && x.dtype().is_float());
    let matrix = forms(weight).find(is_matrix)?;
    (matrix.shape().padded_to(shape.len()) == shape && shape.count() > 0).then_some(matrix)
}

/// The mask of the zeros that `spoiled` restores in `product`. A rule spells that at length, for its own derivative.
fn zeros<'a>(product: &Symbol, spoiled: &'a Symbol) -> Option<&'a Symbol> {
    let (Op::Not(_), [is_zero]) = spoiled.made_by()? else { return None };
    let (Op::Compare(Compare(Relation::Equal, 0.0)), [masked]) = is_zero.made_by()? else { return None };
    let (Op::MaskFill(MaskFill(0.0)), [same, others]) = masked.made_by()? else { return None };
    let (Op::Not(_), [zeros]) = others.made_by()? else { return None };
    (same.id() == product.id()).then_some(zeros)
}
