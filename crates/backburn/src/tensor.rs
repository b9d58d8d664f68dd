//! The float primitive of [`Autodiff`].

use core::fmt;

use backburn_core::engine::graph::{Backing, NodeRef, Tracked};
use backburn_core::lower::{Capability, Runtime};
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Backend, DType, Shape, TensorMetadata};

use crate::runtime::{Burn, Eager, Value};
use crate::{Autodiff, Gradients};

/// A float tensor of the backend `B`, with its history. It is the same type under every strategy.
#[derive(Clone)]
pub struct AutodiffTensor<B: Backend> {
    /// The value, on the inner backend.
    pub primitive: FloatTensor<B>,
    /// Its place in the graph.
    pub node: NodeRef,
    backing: Backing<Eager<B>>,
}

impl<B: Backend> AutodiffTensor<B> {
    /// An untracked tensor with an identity of its own.
    #[inline]
    pub fn new(primitive: FloatTensor<B>) -> Self {
        Self::from_tracked(Tracked::constant(Value::float(primitive)))
    }

    /// A program that is being traced must hold the cut too, since it can be differentiated later.
    pub(crate) fn detached(mut self) -> Self {
        if Burn::<B>::can(Capability::Traces) {
            (self.primitive, self.backing) = (B::float_detach(self.primitive), Backing::NONE);
        }
        Self::from_tracked(self.into_tracked().detached())
    }

    /// Under `no_grad`, which holds for every level of nested decorators, freezing reaches every level too.
    pub(crate) fn frozen(mut self) -> Self {
        if scope::is_paused() || Burn::<B>::can(Capability::Traces) {
            self.primitive = B::float_set_require_grad(self.primitive, false);
            // What stands in for the value still has its inner history.
            if Burn::<B>::can(Capability::Differentiates) && self.backing.label().is_none() {
                self.backing = Backing::NONE;
            }
        }
        Self::from_tracked(self.into_tracked().frozen())
    }

    /// The same tensor as a leaf.
    ///
    /// # Panics
    ///
    /// If a recorded op made it.
    pub fn require_grad(self) -> Self {
        Self::from_tracked(self.into_tracked().into_leaf())
    }

    pub(crate) fn is_leaf(&self) -> bool {
        self.node.is_leaf()
    }

    /// Whether this is a leaf that requires a gradient, or was computed from one.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.node.is_tracked()
    }

    /// The value alone.
    pub fn into_primitive(self) -> FloatTensor<B> {
        self.primitive
    }

    /// The gradients of the sum of its elements.
    ///
    /// # Panics
    ///
    /// If it is not tracked, or an earlier pass consumed part of its graph.
    pub fn backward(self) -> Gradients {
        Autodiff::<B>::backward(self)
    }

    /// Its gradient, if the pass reached it.
    pub fn grad(&self, grads: &Gradients) -> Option<FloatTensor<B>> {
        grads.get(self)
    }

    /// Takes its gradient out of `grads`.
    pub fn grad_remove(&self, grads: &mut Gradients) -> Option<FloatTensor<B>> {
        grads.remove(self)
    }

    /// Makes `grad` its gradient.
    ///
    /// # Panics
    ///
    /// If that has another shape.
    pub fn grad_replace(&self, grads: &mut Gradients, grad: FloatTensor<B>) {
        grads.replace(self, grad);
    }

    #[inline]
    pub(crate) fn from_tracked(Tracked { value, node, backing }: Tracked<Eager<B>>) -> Self {
        Self { primitive: value.float(), node, backing }
    }

    /// Like `from_tracked`, with a value that every op of the inner backend reads rightly.
    pub(crate) fn for_users(Tracked { value, node, backing }: Tracked<Eager<B>>) -> Self {
        Self { primitive: value.for_users(), node, backing }
    }

    #[inline]
    pub(crate) fn into_tracked(self) -> Tracked<Eager<B>> {
        Tracked { value: Value::float(self.primitive), node: self.node, backing: self.backing }
    }
}

impl<B: Backend> TensorMetadata for AutodiffTensor<B> {
    fn dtype(&self) -> DType {
        self.primitive.dtype()
    }

    fn shape(&self) -> Shape {
        self.primitive.shape()
    }

    fn rank(&self) -> usize {
        self.primitive.rank()
    }
}

impl<B: Backend> fmt::Debug for AutodiffTensor<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AutodiffTensor").field("primitive", &self.primitive).field("node", &self.node).finish()
    }
}
