//! Leaving a sum of outer products to the caller, who may never need it written out.
//!
//! For one sample, the gradient of a linear layer's weight is such a sum, with a product for each row that passed the
//! layer. So is that of a table, with a product for each lookup, whose one factor is a one-hot vector.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Program, ProgramError, Symbol};
use crate::ops::{Op, SwapDims};

/// The left and the right factors of some outer products. Each is a matrix with a row for each product, or a vector of
/// integers that stands for one-hot rows.
type Factors = [Symbol; 2];

impl Program {
    /// This program with each output `y` of `group` replaced by its factors, if it is a sum of few outer products,
    /// however reshaped. They are `left.0.y` and `right.0.y`, and so on for further terms. Gives the size of each
    /// replaced output too, as a matrix.
    pub fn factored(&self, group: &str) -> Result<(Self, BTreeMap<String, [usize; 2]>), ProgramError> {
        let (mut builder, mut sizes) = (self.builder(|step, values| self.steps[step].write(values)), BTreeMap::new());
        for place in self.outputs.select(&[group])?.into_iter().rev() {
            let Some((size, terms)) = factors(&builder.outputs[place].1) else { continue };
            let (name, _) = builder.outputs.swap_remove(place);
            for (term, [left, right]) in terms.into_iter().enumerate() {
                let named = |side: &str, factor| (format!("{side}.{term}.{name}"), factor);
                builder.outputs.extend([named("left", left), named("right", right)]);
            }
            sizes.insert(name, size);
        }
        Ok((builder.assemble()?, sizes))
    }
}

fn factors(mut value: &Symbol) -> Option<([usize; 2], Vec<Factors>)> {
    while let Some((Op::Reshape(_), [whole])) = value.made_by() {
        value = whole;
    }
    let size @ [height, width] = matrix_size(value)?;
    let terms = joined(terms(value, height.max(width))?);
    let products: usize = terms.iter().map(|[left, _]| left.shape()[0]).sum();
    let entries: usize = terms.iter().flatten().map(|factor| factor.shape().count()).sum();
    // A norm takes a number for each pair of products.
    let are_few = products == 1 || products > 0 && 2 * (entries + products * products) <= height * width;
    are_few.then_some((size, terms))
}

/// The terms that `sum` adds up, if all are products or lookups, and it has at most so many `parts`. The limit is for a
/// value that was added to itself again and again.
fn terms(sum: &Symbol, parts: usize) -> Option<Vec<Factors>> {
    let (mut terms, mut open) = (Vec::new(), Vec::from([(sum, false)]));
    while let Some((value, is_transposed)) = open.pop() {
        if is_zero(value) {
            continue;
        }
        let size = matrix_size(value).filter(|_| terms.len() < parts)?;
        let (is_alike, first_axis) = (|other| matrix_size(other) == Some(size), value.rank() - 2);
        let mut add = |[left, right]: Factors| terms.push(if is_transposed { [right, left] } else { [left, right] });
        match value.made_by()? {
            (Op::Reshape(_) | Op::Add(_), args) if args.iter().all(is_alike) => {
                open.extend(args.iter().map(|arg| (arg, is_transposed)));
            }
            (&Op::SwapDims(SwapDims(a, b)), [matrix]) if a != b && a.min(b) == first_axis => {
                open.push((matrix, !is_transposed));
            }
            (Op::Matmul(_), [left, right]) => add([left.clone().rows().transposed(), right.clone().rows()]),
            (Op::SelectAdd(op), [base, indices, values]) if op.dim >= first_axis => {
                let values = values.clone().expand(base.shape().with(op.dim, indices.shape()[0])).rows();
                let indices = indices.clone();
                add(if op.dim == first_axis { [indices, values] } else { [values.transposed(), indices] });
                open.push((base, is_transposed));
            }
            _ => return None,
        }
    }
    Some(terms)
}

/// One term for all those with factors of the same types, since a norm takes kernels for each pair of terms.
fn joined(mut terms: Vec<Factors>) -> Vec<Factors> {
    let (mut joined, types) = (Vec::new(), |term: &Factors| term.each_ref().map(Symbol::dtype));
    while let Some(first) = terms.first().map(types) {
        let (lefts, rights) = terms.extract_if(.., |term| types(term) == first).map(<(_, _)>::from).unzip();
        joined.push([lefts, rights].map(|factors| Symbol::cat(factors, 0)));
    }
    joined
}

/// The last two lengths, if it holds one matrix that is not empty.
fn matrix_size(value: &Symbol) -> Option<[usize; 2]> {
    let shape = value.shape();
    let (batch, &size) = shape.split_last_chunk()?;
    (batch.iter().all(|&len| len == 1) && !size.contains(&0)).then_some(size)
}

fn is_zero(mut value: &Symbol) -> bool {
    loop {
        match (&value.0.term.op, &value.0.term.args[..]) {
            (Some(Op::Reshape(_) | Op::Expand(_) | Op::Spread(_) | Op::RepeatDim(_)), [whole]) => value = whole,
            (op, _) => return matches!(op, Some(Op::Full(full)) if full.value == 0.0),
        }
    }
}
