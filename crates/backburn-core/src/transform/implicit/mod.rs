//! The derivative of a root, from its equation alone.
//!
//! A root `z` of `r` moves by `-A⁻¹ dr`, where `A` is the Jacobian of `r` in `z`. So the root is taken as a constant, and
//! one step of Newton's method is recorded from there, with the value zero. Each further step with the same `A` makes one
//! more order of derivative exact. A marker counts the orders that are taken, and refuses one too many.

mod gmres;
mod steps;

use alloc::sync::Arc;
use alloc::vec::Vec;

use steps::{Jacobian, marker};

use super::List;
use super::evaluation::Evaluation;
use crate::engine::backward::History;
use crate::engine::graph::{Recording, Tracked};
use crate::lower::{Capability, Concrete, Eager, Kernels};
use crate::meta::{DType, Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{MaxAbs, Sum};
use crate::program::ProgramError;
use crate::strategy::CheckpointStrategy;
use crate::{Error, Phase, errors, scope};

/// When the iterations of `fixed_point` and `implicit` end, and how often their result can be differentiated.
///
/// By default they go on until rounding ends their progress, for at most 10,000 steps, and two derivatives can be taken.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Convergence {
    tolerance: Option<f64>,
    iterations: usize,
    order: usize,
    basis: Option<usize>,
}

impl Default for Convergence {
    fn default() -> Self {
        Self { tolerance: None, iterations: 10_000, order: 2, basis: None }
    }
}

impl Convergence {
    /// Ends an iteration once its residual is this share of its scale: of the iterate going forward, and of the incoming
    /// gradient going backward.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Gives up after so many steps, in either direction.
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Lets GMRES keep so many vectors before it restarts. More take memory, and solve harder systems.
    pub fn with_basis(self, vectors: usize) -> Self {
        Self { basis: Some(vectors), ..self }
    }

    /// Allows so many derivatives in a row. Each keeps one more call of the function.
    pub fn with_order(self, order: usize) -> Self {
        Self { order, ..self }
    }
}

/// Those options for one problem.
#[derive(Clone, Copy)]
struct Limits {
    options: Convergence,
    /// That of the coarsest type that the function computes in.
    epsilon: f64,
    basis: usize,
}

/// The fewest vectors in a basis. Short ones fill so many entries: few for a contraction, which is quickly solved, and more
/// for any other equation.
const FEWEST_VECTORS: usize = 16;
const ENTRIES: [usize; 2] = [1 << 14, 1 << 21];

/// A function from a list of tensors to one like it.
pub type OnLists<'a, K> = &'a mut dyn FnMut(List<Eager<K>>) -> List<Eager<K>>;

type Live<K, S> = Val<Recording<Eager<K>, S>>;

/// The `z` for which `f(z)` is `z`, by iteration from `start`.
pub fn fixed_point<K: Kernels, S: CheckpointStrategy>(
    f: OnLists<K>,
    start: List<Eager<K>>,
    options: Convergence,
) -> Result<List<Eager<K>>, Error> {
    let (mut f, start) = OnVectors::<K>::new::<S>("fixed_point", f, start)?;
    let limits = f.limits(options, ENTRIES[0]);
    let root = scope::pausing(|| iterate(&mut |z| f.call::<S>(z), start, limits))?;
    let root = differentiable::<K, S>(&mut |z| Ok(f.call(z.clone())? - z), root, limits)?;
    Ok(f.split(root))
}

/// `root`, with the derivative that keeps `equation` at zero.
pub fn implicit<K: Kernels, S: CheckpointStrategy>(
    equation: OnLists<K>,
    root: List<Eager<K>>,
    options: Convergence,
) -> Result<List<Eager<K>>, Error> {
    let (mut equation, root) = OnVectors::<K>::new::<S>("implicit", equation, root)?;
    let limits = equation.limits(options, ENTRIES[1]);
    let root = differentiable::<K, S>(&mut |z| equation.call(z), root, limits)?;
    Ok(equation.split(root))
}

fn constant<K: Kernels, S: CheckpointStrategy>(value: Concrete<K>) -> Live<K, S> {
    Val(Tracked::constant(value))
}

/// Its own arithmetic goes through the decorator too, so that a budget counts it.
fn iterate<K: Kernels, S: CheckpointStrategy>(
    f: &mut dyn FnMut(Live<K, S>) -> Result<Live<K, S>, Error>,
    start: Concrete<K>,
    Limits { options, epsilon, .. }: Limits,
) -> Result<Concrete<K>, Error> {
    let tolerance = options.tolerance.unwrap_or(epsilon / 4.0);
    let rounding = options.tolerance.unwrap_or(epsilon * if epsilon > f32::EPSILON.into() { 4.0 } else { 64.0 });
    let (mut first, mut least, mut residual) = (None, (0, f64::INFINITY), f64::INFINITY);
    let mut z = constant(start);
    for iteration in 1..=options.iterations {
        let next = f(z.clone())?;
        let norms = [next.clone().widened() - z.widened(), next.clone().widened()].map(norm);
        let norms = Val::cat(norms.into(), 0).0.value.read();
        let (change, size) = (norms[0], norms[1]);
        // An iterate that goes to zero is no scale.
        residual = if change == 0.0 { 0.0 } else { change / size.max(*first.get_or_insert(change) * epsilon) };
        if !(change + size).is_finite() {
            return Err(Error::NoConvergence { phase: Phase::Forward, iterations: iteration, residual: f64::NAN });
        }
        least = if residual < least.1 { (iteration, residual) } else { least };
        if residual <= tolerance || residual <= rounding && iteration - least.0 > 2 + iteration / 16 {
            return Ok(next.0.value);
        }
        z = constant(next.0.value);
    }
    Err(Error::NoConvergence { phase: Phase::Forward, iterations: options.iterations, residual })
}

fn differentiable<K: Kernels, S: CheckpointStrategy>(
    residual: &mut dyn FnMut(Live<K, S>) -> Result<Live<K, S>, Error>,
    root: Concrete<K>,
    limits @ Limits { options, .. }: Limits,
) -> Result<Live<K, S>, Error> {
    let mut z = constant::<K, S>(root.clone());
    let mut first = Some(residual(z.clone())?);
    if !first.iter().any(|residual| residual.0.node.is_tracked()) {
        return Ok(z);
    }
    // This call is apart from the others, since a pass claims the saved values of all that it reaches.
    let mut failure = None;
    let once = |z: List<Eager<K>>| {
        let results = z.into_iter().map(|z| residual(Val(z)).map_err(|error| failure = Some(error)));
        results.flatten().map(Val::into_repr).collect()
    };
    let mut at = Evaluation::<_, S>::of(once, [Tracked::constant(root)].into());
    failure.map_or(Ok(()), Err)?;
    at.history = History::Detached;
    let jacobian = Arc::new(Jacobian::new(at, limits));
    for step in 1..=options.order {
        let residual = first.take().map_or_else(|| residual(z.clone()), Ok)?;
        z = z - jacobian.step(residual, step < options.order);
    }
    let anchor = first.unwrap_or_else(|| z.clone());
    Ok(z + marker(anchor, options.order, options.order))
}

/// A function of a list of tensors, as one of a vector.
struct OnVectors<'a, K: Kernels> {
    function: OnLists<'a, K>,
    metas: Metas,
}

impl<'a, K: Kernels> OnVectors<'a, K> {
    /// The function, and the value of `point` as a vector.
    fn new<S: CheckpointStrategy>(
        name: &'static str,
        function: OnLists<'a, K>,
        point: List<Eager<K>>,
    ) -> Result<(Self, Concrete<K>), Error> {
        if K::can(Capability::Cures) {
            let remedy = "It reads its residuals, so it cannot run in a trace or under a second decorator. Unroll the iteration there";
            return Err(ProgramError::unsupported(name, remedy).into());
        }
        let this = Self { function, metas: point.iter().map(|part| part.value.meta()).collect() };
        if this.metas.iter().all(|meta| meta.shape.count() == 0) {
            return Err(errors::mismatch("an implicit function: the point", "at least one number", "empty"));
        }
        let point = this.join::<S>(point.into_iter().map(|part| Tracked::constant(part.value)).collect())?;
        Ok((this, point.0.value))
    }

    fn limits(&self, options: Convergence, entries: usize) -> Limits {
        let reduced = scope::autocast::current().filter(|_| self.metas.iter().any(|meta| meta.dtype != DType::F64));
        let dtypes = self.metas.iter().map(|meta| meta.dtype).chain(reduced);
        let len: usize = self.metas.iter().map(|meta| meta.shape.count()).sum();
        let basis = options.basis.unwrap_or((entries / len).max(FEWEST_VECTORS)).clamp(1, len);
        Limits { options, epsilon: dtypes.map(epsilon).fold(0.0, f64::max), basis }
    }

    fn call<S: CheckpointStrategy>(&mut self, vector: Live<K, S>) -> Result<Live<K, S>, Error> {
        let arguments = self.split(vector);
        let results = (self.function)(arguments);
        self.join(results)
    }

    fn join<S: CheckpointStrategy>(&self, parts: List<Eager<K>>) -> Result<Live<K, S>, Error> {
        let (given, wanted) =
            (parts.iter().map(|part| part.value.shape()), self.metas.iter().map(|meta| meta.shape.clone()));
        if !given.clone().eq(wanted.clone()) {
            let [given, wanted] = [Vec::from_iter(given), Vec::from_iter(wanted)];
            return Err(errors::mismatch(
                "an implicit function: the result",
                format_args!("{wanted:?}"),
                format_args!("{given:?}"),
            ));
        }
        let dtype = self.metas.iter().map(|meta| meta.dtype).min_by(|&a, &b| epsilon(a).total_cmp(&epsilon(b)));
        let flat = |(part, meta): (_, &Meta)| Val(part).reshape([meta.shape.count()]).cast(dtype.unwrap_or(meta.dtype));
        Ok(Val::cat(parts.into_iter().zip(&self.metas).map(flat).collect(), 0))
    }

    fn split<S: CheckpointStrategy>(&self, vector: Live<K, S>) -> List<Eager<K>> {
        let mut end = 0;
        let part = |meta: &Meta| {
            end += meta.shape.count();
            vector
                .clone()
                .narrow(0, end - meta.shape.count(), meta.shape.count())
                .reshape(&meta.shape)
                .cast(meta.dtype)
                .0
        };
        self.metas.iter().map(part).collect()
    }
}

/// The distance from one to the next number of this type.
fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => f64::EPSILON,
        DType::F16 | DType::Flex32 => 1.0 / 1024.0,
        DType::BF16 => 1.0 / 128.0,
        _ => f32::EPSILON.into(),
    }
}

/// The entries are scaled first, since their squares may leave the type's range.
fn norm<M: Machine>(vector: Val<M>) -> Val<M> {
    let scale = MaxAbs.of([vector.clone()]).zeros_as(1.0);
    Sum.of([(vector / scale.clone()).square()]).sqrt() * scale
}
