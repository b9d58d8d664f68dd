//! The two ops that a root is recorded with.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;
use core::any::Any;
use core::marker::PhantomData;

use portable_atomic::{AtomicBool, Ordering::Relaxed};

use super::{Limits, Live, constant, gmres};
use crate::engine::backward::Graph;
use crate::engine::graph::Tracked;
use crate::lock::Lock;
use crate::lower::{Concrete, Eager, Kernels};
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Signature, Val};
use crate::ops::rule::Needs;
use crate::ops::{Body, Custom, Point, Schema};
use crate::strategy::CheckpointStrategy;
use crate::transform::any_order;
use crate::transform::evaluation::Evaluation;
use crate::transform::stated::on_values;
use crate::{Error, Phase, scope};

type Float<K> = Tracked<Eager<K>>;
type Optionals<K> = Vec<Option<Float<K>>>;

/// That of a residual at its root, as products with vectors.
pub struct Jacobian<K: Kernels, S> {
    at: Evaluation<Eager<K>, S>,
    limits: Limits,
    /// Whether a derivative of the root has been recorded, so that a higher one may follow.
    has_derivative: AtomicBool,
}

impl<K: Kernels, S: CheckpointStrategy> Jacobian<K, S> {
    pub(super) fn new(at: Evaluation<Eager<K>, S>, limits: Limits) -> Self {
        Self { at, limits, has_derivative: AtomicBool::new(false) }
    }

    /// Zeros, with the derivative of `A⁻¹ residual`. An early step matters only to higher derivatives.
    pub fn step(self: &Arc<Self>, residual: Live<K, S>, is_early: bool) -> Live<K, S> {
        Inverse { jacobian: self.clone(), transposed: false, is_early }.record(residual.zeros_like(), residual)
    }

    fn solve(&self, side: Concrete<K>, transposed: bool) -> Result<Concrete<K>, Error> {
        let product = |vector| {
            let vector = vec![Tracked::constant(vector)];
            let products =
                if transposed { self.at.pull_back(vector, Graph::Retain) } else { self.at.push_forward(vector) };
            Ok(products?.remove(0).value)
        };
        let phase = if transposed { Phase::Backward } else { Phase::Forward };
        scope::unbudgeted(|| gmres::solve(&product, side, self.limits, phase))
    }
}

/// An op that gives its first operand, a constant, and has a derivative in its second.
trait Carrier<K: Kernels, S: CheckpointStrategy>: Sized + Send + Sync + 'static {
    const NEEDS: Needs;

    /// The vectors that a derivative takes while it runs.
    fn workspace(&self) -> usize {
        0
    }

    /// The derivative on one side of the op, from that on the other. `None` stands for zeros.
    fn carry(&self, at: Point<Float<K>>, delta: Live<K, S>, way: Way) -> Result<Option<Live<K, S>>, Error>;

    fn record(self, value: Live<K, S>, carrier: Live<K, S>) -> Live<K, S> {
        let (op, failure) = (Arc::new(self), Arc::<Lock<_>>::default());
        let body = |is_recorded| Carrying { op: op.clone(), failure: failure.clone(), is_recorded, types: PhantomData };
        let definition = any_order::<Eager<K>>("implicit", body(true), on_values(Arc::new(body(false))), body(true));
        Custom::new(Arc::new(definition)).all_of(vec![value, carrier]).remove(0)
    }
}

#[derive(Clone, Copy)]
struct Way {
    is_backward: bool,
    /// Whether the result may be differentiated again.
    is_recorded: bool,
}

struct Carrying<O, K, S> {
    op: Arc<O>,
    failure: Arc<Lock<Option<Error>>>,
    is_recorded: bool,
    types: PhantomData<fn() -> (K, S)>,
}

impl<O: Carrier<K, S>, K: Kernels, S: CheckpointStrategy> Carrying<O, K, S> {
    fn carry(&self, at: Point<Float<K>>, delta: Option<Float<K>>, is_backward: bool) -> Option<Optionals<K>> {
        let way = Way { is_backward, is_recorded: self.is_recorded };
        let carried = delta.map_or(Ok(None), |delta| self.op.carry(at, Val(delta), way));
        carried.map(|delta| vec![delta.map(Val::into_repr)]).map_err(|error| *self.failure.lock() = Some(error)).ok()
    }
}

impl<O: Carrier<K, S>, K: Kernels, S: CheckpointStrategy> Schema for Carrying<O, K, S> {
    fn needs(&self, _: usize) -> Needs {
        O::NEEDS
    }

    fn infer(&self, args: &[Meta]) -> Option<Metas> {
        Some(args[..1].iter().cloned().collect())
    }

    fn scratch(&self, args: &[Meta]) -> usize {
        self.op.workspace() * args[0].retyped(args[0].dtype.widened()).bytes()
    }

    fn take_failure(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.failure.lock().take()?))
    }
}

impl<O: Carrier<K, S>, K: Kernels, S: CheckpointStrategy> Body<Float<K>> for Carrying<O, K, S> {
    fn forward(&self, mut args: Vec<Float<K>>) -> Vec<Float<K>> {
        args.truncate(1);
        args
    }

    fn vjp(&self, at: Point<Float<K>>, mut grads: Optionals<K>) -> Optionals<K> {
        vec![None, self.carry(at, grads.remove(0), true).and_then(|mut carried| carried.remove(0))]
    }

    fn jvp(&self, at: Point<Float<K>>, mut tangents: Optionals<K>) -> Option<Optionals<K>> {
        self.carry(at, tangents.remove(1), false)
    }
}

/// The linear map `A⁻¹`, or its transpose.
struct Inverse<K: Kernels, S> {
    jacobian: Arc<Jacobian<K, S>>,
    transposed: bool,
    is_early: bool,
}

impl<K: Kernels, S: CheckpointStrategy> Carrier<K, S> for Inverse<K, S> {
    const NEEDS: Needs = Needs::NOTHING;

    fn workspace(&self) -> usize {
        self.jacobian.limits.basis + gmres::FURTHER_VECTORS
    }

    fn carry(&self, _: Point<Float<K>>, delta: Live<K, S>, way: Way) -> Result<Option<Live<K, S>>, Error> {
        let Self { jacobian, transposed, is_early } = self;
        // In a first gradient, all that reaches an early step is the residual of the last one's system.
        if !(jacobian.has_derivative.fetch_or(way.is_recorded, Relaxed) || way.is_recorded) && *is_early {
            return Ok(None);
        }
        let next = Self { jacobian: jacobian.clone(), transposed: *transposed != way.is_backward, is_early: false };
        let solution = constant(jacobian.solve(delta.0.value.clone(), next.transposed)?);
        Ok(Some(if delta.0.node.is_tracked() { next.record(solution, delta) } else { solution }))
    }
}

/// Zeros that depend on `anchor`. So do those that they add to each derivative, and so on for `left` orders.
pub fn marker<K: Kernels, S: CheckpointStrategy>(anchor: Live<K, S>, left: usize, order: usize) -> Live<K, S> {
    Marker { left, order }.record(anchor.zeros_like(), anchor)
}

struct Marker {
    left: usize,
    order: usize,
}

impl<K: Kernels, S: CheckpointStrategy> Carrier<K, S> for Marker {
    const NEEDS: Needs = Needs::OUTPUT;

    fn carry(&self, mut at: Point<Float<K>>, delta: Live<K, S>, _: Way) -> Result<Option<Live<K, S>>, Error> {
        let left = self.left.checked_sub(1).ok_or(Error::OrderTooHigh { order: self.order })?;
        // `delta` may hold a marker with fewer orders left, which the next pass must still reach. A sweep reaches later
        // markers only with a tangent, so even one that records nothing gets zeros.
        let next =
            |own: Float<K>| if own.node.is_tracked() { marker(Val(own) + delta, left, self.order) } else { Val(own) };
        Ok(at.outputs.remove(0).map(next))
    }
}
