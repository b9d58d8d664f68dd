//! Whole Jacobians, of which each row is one backward pass.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use backburn_core::engine::backward::{Captured, Graph, capture};
use backburn_core::engine::graph::Tracked;
use backburn_core::errors;
use backburn_core::ops::machine::Val;
use burn_backend::tensor::FloatTensor;
use burn_backend::{FloatDType, TensorMetadata};
use burn_tensor::{Int, Tensor};

use super::evaluation::{Evaluation, Group};
use super::{elements, slope_of};
use crate::differentiable::Machine;
use crate::program::{Feeds, Program, numbered};
use crate::runtime::{Eager, Value};
use crate::tensors::{primitive, tensor};
use crate::{AutodiffTensor, Differentiable, Error, Tensors};

/// The memory that the passes of one batch may take together.
const BATCH_BYTES: usize = 64 << 20;

/// The highest rank that every backend has.
const HIGHEST_RANK: usize = 6;

/// The derivative of each element of `f(x)` in each element of `x`: `[elements of y, elements of x]`.
///
/// Elements are in row-major order, tensor after tensor. The backward passes for the rows run in batches, unless `f`
/// has a custom op, a hook or a second device.
///
/// # Errors
///
/// As [`Pass::create_graph`](crate::Pass::create_graph).
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let jacobian = backburn::jacobian(Vector::square, Vector::from([1.0, 2.0]))?;
/// assert_eq!(jacobian.into_data(), [[2.0f32, 0.0], [0.0, 4.0]].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn jacobian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    matrix(Evaluation::of(f, x, &[]).1)
}

/// The second derivatives of `f` in each pair of elements of `x`, ordered as by [`jacobian`].
///
/// # Errors
///
/// If `f` does not give one element, or as [`Pass::create_graph`](crate::Pass::create_graph).
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let hessian = backburn::hessian(|x: Vector| x.sum().square(), Vector::from([1.0, 2.0]))?;
/// assert_eq!(hessian.into_data(), [[2.0f32, 2.0], [2.0, 2.0]].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn hessian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    matrix(slope_of("hessian: the function's result", f, x, &[])?)
}

fn matrix<A: Differentiable>(at: Evaluation<A>) -> Result<Tensor<A, 2>, Error> {
    let (outputs, columns) = (at.outputs(), elements::<A>(at.inputs()));
    let Some(first) = at.inputs().first() else {
        return Err(errors::mismatch("jacobian: the input", "a tensor", "empty"));
    };
    let (rows, dtype) = (elements::<A>(&outputs), first.dtype().into());
    if rows * columns == 0 {
        return Ok(tensor(A::float_zeros([rows, columns].into(), &A::float_device(first), dtype)));
    }
    let batched = Batched::of(&at, rows);
    let size = batched.as_ref().map_or(1, |batched| batched.size);
    let mut blocks = Vec::new();
    for start in (0..rows).step_by(size) {
        let block = start..rows.min(start + size);
        let seeds = unit_vectors::<A>(&outputs, block.clone());
        let gradients = match &batched {
            Some(batched) => batched.pull_back(block.len(), seeds)?,
            None => at.pull_back(
                seeds.into_iter().zip(&outputs).map(|(seed, y)| A::float_reshape(seed, y.shape())).collect(),
                Graph::Retain,
            )?,
        };
        blocks.push(side_by_side::<A>(gradients, block.len(), dtype));
    }
    Ok(tensor(A::float_cat(blocks, 0)))
}

/// The `rows` of the identity matrix, cut into one `[rows, elements]` for each of `outputs`.
fn unit_vectors<A: Differentiable>(outputs: &[FloatTensor<A>], rows: Range<usize>) -> Group<A> {
    let mut first = 0;
    let part = |output: &FloatTensor<A>| {
        let (device, shape) = (A::float_device(output), [rows.len(), output.shape().num_elements()]);
        first += shape[1];
        if shape[1] == 0 {
            return A::float_zeros(shape.into(), &device, output.dtype().into());
        }
        let count = |range: Range<usize>| Tensor::<A, 1, Int>::arange(range.start as i64..range.end as i64, &device);
        let (own, places) =
            (count(rows.clone()).reshape([shape[0], 1]), count(first - shape[1]..first).reshape([1, shape[1]]));
        A::bool_into_float(own.expand(shape).equal(places.expand(shape)).into_primitive(), output.dtype().into())
    };
    outputs.iter().map(part).collect()
}

fn side_by_side<A: Differentiable>(gradients: Group<A>, rows: usize, dtype: FloatDType) -> FloatTensor<A> {
    let as_rows = |gradient: FloatTensor<A>| {
        let columns = gradient.shape().num_elements() / rows;
        (columns > 0).then(|| tensor::<A, 2>(A::float_cast(A::float_reshape(gradient, [rows, columns].into()), dtype)))
    };
    primitive(Tensor::cat(gradients.into_iter().filter_map(as_rows).collect(), 1))
}

/// The backward pass as a program, for many seeds at once. It runs on `A`, so its results have a history.
struct Batched<A: Differentiable> {
    pass: Program,
    saved: Feeds<A>,
    /// The name and the shape of each seed.
    seeds: Vec<(String, Vec<usize>)>,
    size: usize,
    /// The program for a batch of that size.
    whole: Program,
}

impl<A: Differentiable> Batched<A> {
    /// `None` if the rows must go one by one, which also finds what is wrong with a pass that cannot be captured.
    fn of(at: &Evaluation<A>, rows: usize) -> Option<Self> {
        let (roots, targets) = (numbered::<A>("seed", at.roots().into()), numbered::<A>("grad", at.inputs().into()));
        let Captured { program, saved: values, is_whole } =
            capture::<_, A::Strategy>(&roots, &targets, at.history()).ok()?;
        let pass = Program(Arc::new(program));
        let for_one = pass.infer(&[]).map(|inferred| inferred.peak_bytes() - inferred.feed_bytes()).ok()?;
        let seed_bytes: usize = roots.iter().map(|(_, root)| root.value.meta().bytes()).sum();
        let size = Some((BATCH_BYTES / (for_one + seed_bytes)).min(rows)).filter(|&size| is_whole && size > 1)?;
        let whole = pass.batched(size, &["seed"]).ok().filter(|whole| whole.0.highest_rank() <= HIGHEST_RANK)?;

        let mut saved = Feeds::new();
        values.into_iter().for_each(|(name, value)| saved.push(&name, lifted::<A>(value)));
        let seeds = roots.into_iter().map(|(name, root)| (name, root.value.shape().to_vec())).collect();
        Some(Self { pass, saved, seeds, size, whole })
    }

    fn pull_back(&self, size: usize, seeds: Group<A>) -> Result<Group<A>, Error> {
        let mut feeds = self.saved.clone();
        for ((name, shape), seed) in self.seeds.iter().zip(seeds) {
            feeds.push(name, Value::float(A::float_reshape(seed, [size].iter().chain(shape).copied().into())));
        }
        let program = if size == self.size { &self.whole } else { &self.pass.batched(size, &["seed"])? };
        Ok(program.eval_all(feeds)?.into_values().map(Val::float).collect())
    }
}

/// A saved value as a tensor of `A`.
fn lifted<A: Differentiable>(saved: Tracked<Machine<A>>) -> Val<Eager<A>> {
    match saved.value.0 {
        Value::Int(ints) => Value::int(A::int_from_inner(*ints)),
        Value::Mask(mask) => Value::mask(A::bool_from_inner(*mask)),
        Value::Quantized(quantized) => Value::quantized(A::q_from_inner(*quantized)),
        _ => Value::float(AutodiffTensor::from_tracked(saved)),
    }
}
