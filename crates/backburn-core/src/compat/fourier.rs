//! Fourier transforms that come as custom kernels, whose own rules run once and only on plain values.
//!
//! They are linear, so our rules need none of their operands, of which only the nodes are known. The kernel's own rule
//! still serves the first plain pass, because it runs the backend's own transform.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;
use core::marker::PhantomData;

use super::{KernelCall, KernelRule};
use crate::NodeId;
use crate::engine::graph::{Provenance, Recording, Tracked};
use crate::engine::once::Pullback;
use crate::lock::Lock;
use crate::lower::{Concrete, Eager, Kernels, Value};
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::Needs;
use crate::ops::{Body, Custom, Definition, Irfft, Order, Point, Rfft, Schema};
use crate::strategy::{CheckpointStrategy, Internal};

/// A transform, with the length that its operands have along its axis.
#[derive(Clone)]
pub enum Fourier {
    /// Its one result is the real part, and then along the first axis the imaginary one.
    Forward(Rfft, usize),
    /// Of the two parts of a spectrum.
    Inverse(Irfft, usize),
}

type Optionals<R> = Vec<Option<R>>;

impl Fourier {
    fn transpose<M: Machine>(&self, mut grads: Optionals<M::Repr>) -> Optionals<M::Repr> {
        let grad = Val::<M>(grads.swap_remove(0).expect("a gradient has reached the only result"));
        let like = |x: &Val<M>, dim, len| x.meta().reshaped(x.shape().with(dim, len));
        let gradients = match self {
            Self::Forward(op, len) => {
                let rows = grad.shape()[0] / 2;
                let spectrum = [0, rows].map(|start| grad.clone().narrow(0, start, rows));
                vec![op.transpose(&like(&spectrum[0], op.dim, *len), spectrum)]
            }
            Self::Inverse(op, len) => op.transpose(&like(&grad, op.dim, *len), grad).into(),
        };
        gradients.into_iter().map(|gradient| Some(gradient.0)).collect()
    }

    fn push_forward<M: Machine>(&self, tangents: Optionals<M::Repr>) -> Optionals<M::Repr> {
        let mut tangents = tangents.into_iter().map(|tangent| tangent.map(Val::<M>));
        let tangent = match (self, tangents.next().flatten(), tangents.next().flatten()) {
            (Self::Forward(op, _), Some(signal), _) => Some(Val::cat(op.all_of([signal]).into(), 0)),
            (Self::Inverse(op, _), Some(re), Some(im)) => Some(op.of([re, im])),
            (Self::Inverse(op, _), Some(re), None) => Some(op.of([re.clone(), re.zeros_like()])),
            (Self::Inverse(op, _), None, Some(im)) => Some(op.of([im.zeros_like(), im])),
            _ => None,
        };
        vec![tangent.map(Val::into_repr)]
    }
}

impl<K: Kernels, const N: usize> KernelCall<K, N> {
    /// Like [`record`](Self::record), for a kernel that is known to be `transform`. It has derivatives of all orders.
    pub fn record_fourier<S: CheckpointStrategy>(
        self,
        transform: Fourier,
        output: K::Float,
        rule: impl KernelRule<N>,
    ) -> Tracked<Eager<K>> {
        let name = if let Fourier::Forward(..) = transform { "rfft" } else { "irfft" };
        let Tracked { value: output, backing, .. } =
            Recording::<_, S>::receive(Value::<K>::float(output), Provenance::New);
        let plain: Box<dyn Body<Value<K>>> = Box::new(Plain {
            transform: transform.clone(),
            operands: self.nodes.each_ref().map(|node| node.id).into(),
            result: Lock::new(Some(output.clone())),
            rule: Lock::new(Some(self.pullback(rule).1)),
        });
        let recorded: Box<dyn Body<Tracked<Eager<K>>>> = Box::new(Recorded::<S>(transform.clone(), PhantomData));
        let bodies: Vec<Box<dyn core::any::Any + Send + Sync>> = vec![Box::new(plain), Box::new(recorded)];
        let op = Custom::new(Arc::new(Definition { name, schema: Box::new(transform), bodies, order: Order::Any }));

        // No region or budget may hear of the op, which they would replay on these.
        let stand_in = |node| Val::<Recording<_, Internal>>(Tracked { node, ..Tracked::anonymous(output.clone()) });
        Tracked { backing, ..op.all_of(self.nodes.into_iter().map(stand_in).collect()).remove(0).0 }
    }
}

impl Schema for Fourier {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn infer(&self, _: &[Meta]) -> Option<Metas> {
        None
    }

    fn has_stand_ins(&self) -> bool {
        true
    }

    fn is_traced(&self) -> bool {
        true
    }
}

struct Plain<K: Kernels> {
    transform: Fourier,
    operands: Vec<NodeId>,
    /// Held only until the op has been recorded.
    result: Lock<Option<Concrete<K>>>,
    rule: Lock<Option<Box<Pullback<Eager<K>>>>>,
}

impl<K: Kernels> Body<Value<K>> for Plain<K> {
    fn forward(&self, _: Vec<Value<K>>) -> Vec<Value<K>> {
        vec![self.result.lock().take().expect("the op is never replayed").0]
    }

    fn vjp(&self, _: Point<Value<K>>, mut grads: Optionals<Value<K>>) -> Optionals<Value<K>> {
        let Some(rule) = self.rule.lock().take() else { return self.transform.transpose::<Eager<K>>(grads) };
        let mut sums = rule(Val(grads.swap_remove(0).expect("a gradient has reached the only result")), Vec::new());
        // One tensor in both places has one sum, which its first takes.
        let take = |id: &NodeId| Some(sums.swap_remove(sums.iter().position(|(owner, _)| owner == id)?).1.0);
        self.operands.iter().map(take).collect()
    }

    fn jvp(&self, _: Point<Value<K>>, tangents: Optionals<Value<K>>) -> Option<Optionals<Value<K>>> {
        Some(self.transform.push_forward::<Eager<K>>(tangents))
    }
}

struct Recorded<S>(Fourier, PhantomData<S>);

impl<M: Machine, S: CheckpointStrategy> Body<Tracked<M>> for Recorded<S> {
    fn forward(&self, _: Vec<Tracked<M>>) -> Vec<Tracked<M>> {
        unreachable!("a custom op is recorded as one node")
    }

    fn vjp(&self, _: Point<Tracked<M>>, grads: Optionals<Tracked<M>>) -> Optionals<Tracked<M>> {
        self.0.transpose::<Recording<M, S>>(grads)
    }

    fn jvp(&self, _: Point<Tracked<M>>, tangents: Optionals<Tracked<M>>) -> Option<Optionals<Tracked<M>>> {
        Some(self.0.push_forward::<Recording<M, S>>(tangents))
    }
}
