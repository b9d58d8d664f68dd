//! The float primitive of [`Autodiff`](crate::Autodiff).

use alloc::sync::Arc;
use core::any::Any;
use core::fmt;

use backburn_core::engine::backward::{Request, Root};
use backburn_core::engine::graph::Tracked;
use backburn_core::lower::{Capability, Runtime};
use backburn_core::ops::StopGradient;
use backburn_core::ops::machine::Signature;
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, BackendTypes, DType, Shape, TensorMetadata};

use crate::engine::{Satchel, backward_announcing};
use crate::ops::NodeGuard;
use crate::runtime::{Burn, Eager, Value};
use crate::{Gradients, NodeId, NodeRef};

/// A float tensor of the backend `B`, with its history. It is the same type under every strategy.
#[derive(Clone)]
pub struct AutodiffTensor<B: BackendTypes> {
    pub(crate) primitive: FloatTensor<B>,
    pub(crate) node: NodeRef,
    /// A `Backing<Eager<B>>`. That type exists only for a `Backend`, and Burn names this one for mere `BackendTypes`.
    /// A courier has its [`Satchel`] here.
    backing: Option<Arc<dyn Any + Send + Sync>>,
}

impl<B: BackendTypes> AutodiffTensor<B> {
    /// Its place in the graph, for [`Backward::prepare`](crate::ops::Backward::prepare).
    pub fn node(&self) -> NodeGuard {
        self.node.clone()
    }

    /// Its identity, which its clones share.
    pub fn id(&self) -> NodeId {
        self.node.id
    }

    /// The value, on the inner backend.
    pub fn primitive(&self) -> &FloatTensor<B> {
        &self.primitive
    }

    /// The value alone.
    pub fn into_primitive(self) -> FloatTensor<B> {
        self.primitive
    }

    /// The value and the place in the graph.
    pub fn into_parts(self) -> (FloatTensor<B>, NodeGuard) {
        (self.primitive, self.node)
    }

    /// Whether this is a leaf that requires a gradient, or was computed from one.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.node.is_tracked()
    }
}

impl<B: Backend> AutodiffTensor<B> {
    /// An untracked tensor with an identity of its own.
    #[inline]
    pub fn new(primitive: FloatTensor<B>) -> Self {
        Self::from_tracked(Tracked::constant(Value::float(primitive)))
    }

    pub(crate) fn courier(value: FloatTensor<B>, satchel: Arc<Satchel>) -> Self {
        Self { backing: Some(satchel), ..Self::new(value).require_grad() }
    }

    fn satchel(&self) -> Option<&Satchel> {
        self.backing.as_ref()?.downcast_ref()
    }

    /// A program that is being traced must hold a cut of the history too, since it can be differentiated later.
    #[inline]
    pub(crate) fn cut_in_trace(mut self) -> Self {
        if Burn::<B>::can(Capability::Traces) {
            (self.primitive, self.backing) = (StopGradient.of([Value::<B>::float(self.primitive)]).float(), None);
        }
        self
    }

    /// Under `no_grad` a program must hold that a result has no derivative.
    #[inline]
    pub(crate) fn cut_if_paused(self) -> Self {
        if Burn::<B>::can(Capability::Traces) && scope::is_paused() { self.cut_in_trace() } else { self }
    }

    /// Under `no_grad`, which holds for every level of nested decorators, freezing reaches every level too.
    pub(crate) fn frozen(mut self) -> Self {
        self = self.cut_in_trace();
        if scope::is_paused() {
            self.primitive = B::float_set_require_grad(self.primitive, false);
            // What stands in for the value still has its inner history.
            self.backing.take_if(|_| Burn::<B>::can(Capability::Differentiates));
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

    /// The gradients of the sum of its elements.
    ///
    /// # Panics
    ///
    /// If it is not tracked, or an earlier pass consumed part of its graph.
    pub fn backward(self) -> Gradients {
        if let Some(satchel) = self.satchel() {
            return Gradients(satchel.take());
        }
        let request = Request::new([Root { tensor: self.into_tracked(), seed: None }].into());
        Gradients(backward_announcing(request, None).unwrap_or_else(|error| panic!("{error}")))
    }

    /// Its gradient, if the pass reached it.
    pub fn grad(&self, grads: &Gradients) -> Option<FloatTensor<B>> {
        self.satchel().inspect(|satchel| satchel.copy_from(&grads.0));
        grads.get(self)
    }

    /// Takes its gradient out of `grads`.
    pub fn grad_remove(&self, grads: &mut Gradients) -> Option<FloatTensor<B>> {
        self.satchel().inspect(|satchel| satchel.exchange(&mut grads.0));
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
        Self { primitive: value.float(), node, backing: backing.is_some().then(|| Arc::new(backing) as _) }
    }

    /// Like `from_tracked`, with a value that every op of the inner backend reads rightly.
    pub(crate) fn for_users(tracked: Tracked<Eager<B>>) -> Self {
        Self::from_tracked(Tracked { value: Value::float(tracked.value.for_users()), ..tracked })
    }

    #[inline]
    pub(crate) fn into_tracked(self) -> Tracked<Eager<B>> {
        let mut tracked = Tracked { node: self.node, ..Tracked::anonymous(Value::float(self.primitive)) };
        if let Some(backing) = self.backing {
            tracked.backing = Arc::unwrap_or_clone(backing.downcast().expect("a backing of this machine"));
        }
        tracked
    }
}

impl<B: BackendTypes> TensorMetadata for AutodiffTensor<B> {
    type Device = B::Device;

    fn dtype(&self) -> DType {
        self.primitive.dtype()
    }

    fn shape(&self) -> Shape {
        self.primitive.shape()
    }

    fn rank(&self) -> usize {
        self.primitive.rank()
    }

    fn device(&self) -> B::Device {
        self.primitive.device()
    }

    fn can_mut(&self) -> bool {
        self.primitive.can_mut()
    }
}

impl<B: BackendTypes> fmt::Debug for AutodiffTensor<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AutodiffTensor").field("primitive", &self.primitive).field("node", &self.node).finish()
    }
}
