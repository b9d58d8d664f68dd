//! A backward pass as a value.

use alloc::vec::Vec;
use core::fmt;

#[cfg(not(feature = "distributed"))]
use backburn_core::engine::backward::backward_announcing;
use backburn_core::engine::backward::{AtConsumed, Graph, Listener, Request, Root};
use backburn_core::engine::graph::Tracked;
use backburn_core::transform::RecordedGradients;
use burn_core::module::Module;
use burn_tensor::Tensor;

use crate::differentiable::{Inner, Machine, tracked};
#[cfg(feature = "distributed")]
use crate::distributed::backward_announcing;
use crate::runtime::Value;
use crate::tensors::{primitive, tensor, tracked_list, tracked_ties, with_derivatives};
use crate::{AutodiffTensor, Differentiable, Error, Gradients, Parameters, Tensors};

/// A backward pass that has yet to run. It holds its graph, and can be sent to another thread.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// use backburn::prelude::*;
///
/// let x = Vector::from([3.0]).require_grad();
/// let grads = x.clone().square().pass().seed(x.ones_like().inner() * 10.0).wrt(&x).run()?;
/// assert_eq!(x.grad(&grads).unwrap().into_scalar(), 60.0);
/// # Ok::<(), backburn::Error>(())
/// ```
#[must_use = "a pass does nothing until it is run"]
pub struct Pass<A: Differentiable>(Request<Machine<A>>);

impl<A: Differentiable> Pass<A> {
    /// A pass from the sum of all elements of all `roots`.
    pub fn new(roots: &impl Tensors<Backend = A>) -> Self {
        Self::from_roots(tracked_list(roots))
    }

    pub(crate) fn from_roots(roots: impl IntoIterator<Item = Tracked<Machine<A>>>) -> Self {
        Self(Request::new(roots.into_iter().map(|tensor| Root { tensor, seed: None }).collect()))
    }

    /// Adds a root, so that one pass gives the gradient of the sum.
    pub fn and<const D: usize>(mut self, root: &Tensor<A, D>) -> Self {
        self.0.roots.push(Root { tensor: tracked(root), seed: None });
        self
    }

    /// Starts the latest root from `cotangent`, instead of from ones. It must have that root's shape and type.
    pub fn seed<const D: usize>(mut self, cotangent: Tensor<Inner<A>, D>) -> Self {
        if let Some(root) = self.0.roots.last_mut() {
            root.seed = Some(Tracked::constant(Value::float(primitive(cotangent))));
        }
        self
    }

    /// Computes only the gradients of these tensors, and of those named in other calls. They need not be leaves.
    ///
    /// Parts of the graph that lead to none of them are neither run nor consumed.
    pub fn wrt(mut self, tensors: &impl Tensors<Backend = A>) -> Self {
        self.0.target(&tracked_list(tensors));
        self.0.target(tracked_ties(tensors).iter().map(|(_, other)| other));
        self
    }

    /// [`wrt`](Self::wrt) the tracked parameters of `module`.
    pub fn wrt_module(self, module: &impl Module<A>) -> Self {
        self.wrt(&Parameters::of(module))
    }

    /// Leaves the saved values in the graph, so that further passes can run.
    pub fn retain(mut self) -> Self {
        self.0.graph = Graph::Retain;
        self
    }

    /// Treats what an earlier pass consumed as constant, instead of refusing to run.
    ///
    /// This is for programs that relied on burn-autodiff to cut recurrent state that they did not detach.
    pub fn stop_at_consumed(mut self) -> Self {
        self.0.at_consumed = AtConsumed::Stop;
        self
    }

    /// Fails with the first op, forward or backward, that made a NaN or an infinity.
    ///
    /// It reads every gradient back from its device, so it is slow. See also
    /// [`watch_anomalies`](crate::watch_anomalies).
    pub fn detect_anomalies(mut self) -> Self {
        self.0.detect_anomalies();
        self
    }

    /// Runs the pass.
    ///
    /// # Errors
    ///
    /// If no root is tracked, a target is not, a seed does not fit, the graph is consumed, or an anomaly is found.
    pub fn run(self) -> Result<Gradients, Error> {
        self.run_for_listener(None)
    }

    pub(super) fn run_for_listener(self, listener: Option<&mut dyn Listener<Machine<A>>>) -> Result<Gradients, Error> {
        backward_announcing(self.0, listener).map(Gradients)
    }

    /// Runs the pass and adds its gradients to `gradients`, as for accumulating over micro-batches.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run); `gradients` is then as it was.
    pub fn run_into(self, gradients: &mut Gradients) -> Result<(), Error> {
        self.run().map(|more| gradients.accumulate::<Inner<A>>(more))
    }

    /// Runs the pass while recording it, so that its gradients can be differentiated again. The graph is retained.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), except that an untracked root outside `no_grad` only gives no gradients; and if a hook
    /// that replaces, or a custom op without a second-order rule, lies on the way.
    pub fn create_graph(self) -> Result<TrackedGradients<A>, Error> {
        RecordedGradients::of::<A::Strategy>(self.0).map(TrackedGradients)
    }
}

impl<A: Differentiable> fmt::Debug for Pass<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roots: Vec<_> = self.0.roots.iter().map(|root| &root.tensor.node).collect();
        f.debug_struct("Pass").field("roots", &roots).finish_non_exhaustive()
    }
}

/// Gradients that have a graph of their own.
#[derive(Clone, Debug)]
pub struct TrackedGradients<A: Differentiable>(RecordedGradients<Machine<A>>);

impl<A: Differentiable> TrackedGradients<A> {
    /// The gradient of `x`, if the pass reached it.
    pub fn get<const D: usize>(&self, x: &Tensor<A, D>) -> Option<Tensor<A, D>> {
        self.0.get(tracked(x).node.id).map(AutodiffTensor::for_users).map(tensor)
    }

    /// The gradient of each of `x`, with zeros for those that the pass did not reach.
    pub fn of<X: Tensors<Backend = A>>(&self, x: &X) -> X {
        with_derivatives(x, self.0.whole::<A::Strategy>(&tracked_list(x), &tracked_ties(x)))
    }
}
