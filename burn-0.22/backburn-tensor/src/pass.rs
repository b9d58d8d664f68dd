//! A backward pass as a value.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

use burn_core::backend::autodiff::checkpoint::strategy::{BalancedCheckpointing, NoCheckpointing};
use burn_core::backend::{DispatchAutodiffContext, DispatchTensor, GradientCheckpointingStrategy};
use burn_core::module::{Module, ModuleVisitor, Param};
use burn_core::tensor::Tensor;

use crate::backends::{self, Job, Variant};
use crate::engine::backward::{Graph, Request, Root, backward, differentiate};
use crate::engine::{self, Eager, scope};
use crate::{Error, Gradients, TrackedGradients};

/// The gradient of the sum of `y` with respect to `x`, from which `y` was computed. It has a history of its own, so it
/// can be differentiated again. The graph is retained.
///
/// An `x` that `y` does not depend on gets zeros.
///
/// # Errors
///
/// If `x` is not tracked, or as [`Pass::create_graph`].
pub fn grad<const Y: usize, const X: usize>(y: &Tensor<Y>, x: &Tensor<X>) -> Result<Tensor<X>, Error> {
    Ok(y.pass().wrt(x).create_graph()?.get(x).unwrap_or_else(|| x.zeros_like()))
}

mod sealed {
    pub trait Sealed {}
}

/// Methods of Burn's float tensors.
pub trait DifferentiableTensor: sealed::Sealed {
    /// A backward pass from the sum of this tensor's elements, to be configured and run.
    fn pass(&self) -> Pass;
}

impl<const D: usize> sealed::Sealed for Tensor<D> {}

impl<const D: usize> DifferentiableTensor for Tensor<D> {
    fn pass(&self) -> Pass {
        Pass { roots: Vec::new(), targets: None, graph: Graph::Consume, detect_anomalies: false }.and(self)
    }
}

/// A backward pass that has yet to run. It holds its graph, and can be sent to another thread.
///
/// Its roots, seeds and targets must be on one backend.
#[must_use = "a pass does nothing until it is run"]
pub struct Pass {
    /// Each with its seed. There is at least one.
    roots: Vec<(DispatchTensor, Option<DispatchTensor>)>,
    targets: Option<Vec<DispatchTensor>>,
    graph: Graph,
    detect_anomalies: bool,
}

impl Pass {
    /// Adds a root, so that one pass gives the gradient of the sum.
    pub fn and<const D: usize>(mut self, root: &Tensor<D>) -> Self {
        self.roots.push((root.clone().into_dispatch(), None));
        self
    }

    /// Starts the latest root from `cotangent`, instead of from ones. It must have that root's shape and type.
    pub fn seed<const D: usize>(mut self, cotangent: Tensor<D>) -> Self {
        self.roots.last_mut().expect("a pass has a root").1 = Some(cotangent.into_dispatch());
        self
    }

    /// Computes only the gradient of `tensor`, and of those named in other calls. It need not be a leaf.
    ///
    /// Parts of the graph that lead to none of them are neither run nor consumed.
    pub fn wrt<const D: usize>(mut self, tensor: &Tensor<D>) -> Self {
        self.targets.get_or_insert_default().push(tensor.clone().into_dispatch());
        self
    }

    /// [`wrt`](Self::wrt) the tracked parameters of `module`.
    pub fn wrt_module(mut self, module: &impl Module) -> Self {
        module.visit(&mut TrackedParameters(self.targets.get_or_insert_default()));
        self
    }

    /// Leaves the saved values in the graph, so that further passes can run.
    pub fn retain(mut self) -> Self {
        self.graph = Graph::Retain;
        self
    }

    /// Fails with the first op, forward or backward, that made a NaN or an infinity. The graph must be on one backend.
    ///
    /// It reads every gradient back from its device, so it is slow. See also
    /// [`watch_anomalies`](crate::watch_anomalies).
    pub fn detect_anomalies(mut self) -> Self {
        self.detect_anomalies = true;
        self
    }

    /// Runs the pass.
    ///
    /// # Errors
    ///
    /// If no root is tracked, a target is not, a seed does not fit, the graph is consumed, or an anomaly is found.
    // Inlined, like the next, so that only the programs which call it compile it.
    #[inline]
    pub fn run(self) -> Result<Gradients, Error> {
        backends::run(&self.roots[0].0, Plain(&self))
    }

    /// Runs the pass while recording it, so that its gradients can be differentiated again. The graph is retained.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), except that an untracked root only gives no gradients; and if a custom kernel, an FFT or
    /// a move between backends lies on the way.
    #[inline]
    pub fn create_graph(self) -> Result<TrackedGradients, Error> {
        backends::run(&self.roots[0].0, Recorded(&self))
    }

    fn request<B: Variant>(&self) -> Result<Request<Eager<B>>, Error> {
        let tracked = |what, tensor| B::primitive(what, tensor).map(engine::tracked);
        let mut request = Request::new(Vec::new());
        for (root, seed) in &self.roots {
            let seed = seed.as_ref().map(|seed| tracked("backward: the seed", seed)).transpose()?;
            request.roots.push(Root { tensor: tracked("backward: a root", root)?, seed });
        }
        if let Some(targets) = &self.targets {
            let targets = targets.iter().map(|target| tracked("backward: a target", target));
            request.target(&targets.collect::<Result<Vec<_>, _>>()?);
        }
        request.graph = self.graph;
        if self.detect_anomalies {
            request.detect_anomalies();
        }
        Ok(request)
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass").field("roots", &self.roots.len()).finish_non_exhaustive()
    }
}

struct Plain<'a>(&'a Pass);

impl Job for Plain<'_> {
    type Output = Gradients;

    fn on<B: Variant>(self) -> Result<Gradients, Error> {
        Ok(Gradients(engine::gradients(backward(self.0.request::<B>()?)?)))
    }
}

struct Recorded<'a>(&'a Pass);

impl Job for Recorded<'_> {
    type Output = TrackedGradients;

    /// The new graph is kept as the device of the roots has chosen.
    fn on<B: Variant>(self) -> Result<TrackedGradients, Error> {
        let mut contexts = self.0.roots.iter().map(|(root, _)| root.autodiff);
        let context = contexts.find(|context| *context != DispatchAutodiffContext::Disabled).unwrap_or_default();
        let request = self.0.request::<B>()?;
        let gradients = scope::recording(|| match context {
            DispatchAutodiffContext::Enabled(GradientCheckpointingStrategy::Balanced) => {
                differentiate::<_, BalancedCheckpointing>(request)
            }
            _ => differentiate::<_, NoCheckpointing>(request),
        })?;
        let gradients = gradients.into_iter().map(|(id, grad)| (id, B::dispatch(engine::tensor(grad), context)));
        let identify = |tensor: &DispatchTensor| B::primitive("a tensor", tensor).ok().map(|tensor| tensor.id());
        Ok(TrackedGradients { gradients: BTreeMap::from_iter(gradients), identify })
    }
}

struct TrackedParameters<'a>(&'a mut Vec<DispatchTensor>);

impl ModuleVisitor for TrackedParameters<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.0.extend(Some(param.val()).filter(Tensor::is_tracked).map(Tensor::into_dispatch));
    }
}
