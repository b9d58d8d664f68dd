//! A backward pass as a value.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use backburn_backend::engine::{Eager, backward_announcing};
use backburn_core::engine::backward::{AtConsumed, GradientMaps, Graph, Listener, Request, Root};
use backburn_core::transform::RecordedGradients;
use burn_core::backend::{DispatchTensor, TensorMetadata};
use burn_core::module::Module;
use burn_core::tensor::{Device, Gradients, Tensor};

use crate::backends::{On, Place, Variant, node, or_panic};
use crate::gradients::{expect_known, taken, wrapped};
use crate::tensors::{flatten, tensor};
use crate::{Error, Parameters, Tensors};

/// A backward pass that has yet to run. It holds its graph, and can be sent to another thread.
///
/// Its roots, seeds and targets must be on one backend.
#[must_use = "a pass does nothing until it is run"]
pub struct Pass {
    /// Each with its seed.
    roots: Vec<(DispatchTensor, Option<DispatchTensor>)>,
    targets: Option<Vec<DispatchTensor>>,
    graph: Graph,
    at_consumed: AtConsumed,
    detect_anomalies: bool,
}

impl Pass {
    /// A pass from the sum of all elements of all `roots`.
    pub fn new(roots: &impl Tensors) -> Self {
        let roots = flatten(roots).into_iter().map(|root| (root, None)).collect();
        Self { roots, targets: None, graph: Graph::Consume, at_consumed: AtConsumed::Refuse, detect_anomalies: false }
    }

    /// Adds a root, so that one pass gives the gradient of the sum.
    pub fn and<const D: usize>(mut self, root: &Tensor<D>) -> Self {
        self.roots.push((root.clone().into_dispatch(), None));
        self
    }

    /// Starts the latest root from `cotangent`, instead of from ones. It must have that root's shape and type.
    pub fn seed<const D: usize>(mut self, cotangent: Tensor<D>) -> Self {
        if let Some((_, seed)) = self.roots.last_mut() {
            *seed = Some(cotangent.into_dispatch());
        }
        self
    }

    /// Computes only the gradients of these tensors, and of those named in other calls. They need not be leaves.
    ///
    /// Parts of the graph that lead to none of them are neither run nor consumed.
    pub fn wrt(mut self, tensors: &impl Tensors) -> Self {
        let (targets, mut ties) = (self.targets.get_or_insert_default(), Vec::new());
        tensors.flatten_into(targets);
        tensors.ties_into(&mut ties);
        targets.extend(ties.into_iter().map(|(_, other)| other));
        self
    }

    /// [`wrt`](Self::wrt) the tracked parameters of `module`.
    pub fn wrt_module(self, module: &impl Module) -> Self {
        self.wrt(&Parameters::of(module))
    }

    /// Leaves the saved values in the graph, so that further passes can run.
    pub fn retain(self) -> Self {
        Self { graph: Graph::Retain, ..self }
    }

    /// Treats what an earlier pass consumed as constant, instead of refusing to run.
    pub fn stop_at_consumed(self) -> Self {
        Self { at_consumed: AtConsumed::Stop, ..self }
    }

    /// Fails with the first op, forward or backward, that made a NaN or an infinity. The graph must be on one backend.
    ///
    /// It reads every gradient back from its device, so it is slow. See also
    /// [`watch_anomalies`](crate::watch_anomalies).
    pub fn detect_anomalies(self) -> Self {
        Self { detect_anomalies: true, ..self }
    }

    /// Runs the pass.
    ///
    /// # Errors
    ///
    /// If no root is tracked, a target is not, a seed does not fit, the graph is consumed, or an anomaly is found.
    // Inlined, like others that reach the engine, so that only the programs which call it compile it.
    #[inline]
    pub fn run(self) -> Result<Gradients, Error> {
        let mut gradients = self.no_gradients();
        self.run_into(&mut gradients).map(|()| gradients)
    }

    /// Runs the pass and adds its gradients to `gradients`, as for accumulating over micro-batches.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run); `gradients` is then as it was.
    #[inline]
    pub fn run_into(self, gradients: &mut Gradients) -> Result<(), Error> {
        on_backend!(self.place()?, |on| self.run_on(on, None, gradients))
    }

    /// Runs the pass while recording it, so that its gradients can be differentiated again. The graph is retained.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), except that an untracked root outside `no_grad` only gives no gradients; and if a hook
    /// that replaces, a move between backends, or a custom op without a second-order rule lies on the way.
    #[inline]
    pub fn create_graph(self) -> Result<TrackedGradients, Error> {
        let place = self.place()?.lifted();
        on_backend!(place, |on, S| {
            Ok(TrackedGradients { gradients: Arc::new(RecordedGradients::of::<S>(self.request(on)?)?), place })
        })
    }

    pub(super) fn place(&self) -> Result<Place, Error> {
        if self.roots.is_empty() {
            Err(Error::Untracked)
        } else {
            Ok(Place::of(self.roots.iter().map(|(root, _)| root)))
        }
    }

    pub(super) fn no_gradients(&self) -> Gradients {
        wrapped(GradientMaps::default(), self.device().as_ref())
    }

    fn device(&self) -> Option<Device> {
        self.roots.first().map(|(root, _)| Device::new(root.device()))
    }

    pub(super) fn run_on<B: Variant>(
        self,
        on: On<B>,
        listener: Option<&mut dyn Listener<Eager<B>>>,
        gradients: &mut Gradients,
    ) -> Result<(), Error> {
        let near = self.device();
        let targets: Vec<_> = self.targets.iter().flatten().map(node).collect();
        let mut more = backward_announcing(self.request(on)?, listener)?;
        targets.iter().for_each(|target| target.note_target());
        let mut sums = taken(gradients, near.as_ref());
        let added = if sums.machines() == 0 {
            sums = more;
            Ok(())
        } else {
            expect_known(&more).map(|()| each_backend!(|Each| sums.accumulate::<Eager<Each>>(&mut more)))
        };
        *gradients = wrapped(sums, near.as_ref());
        added
    }

    fn request<B: Variant>(self, on: On<B>) -> Result<Request<Eager<B>>, Error> {
        let mut request = Request::new(Vec::new());
        for (root, seed) in self.roots {
            let seed = seed.map(|seed| on.float("backward: the seed", seed)).transpose()?;
            request.roots.push(Root { tensor: on.float("backward: a root", root)?, seed });
        }
        if let Some(targets) = self.targets {
            let targets = targets.into_iter().map(|target| on.float("backward: a target", target));
            request.target(&targets.collect::<Result<Vec<_>, _>>()?);
        }
        (request.graph, request.at_consumed) = (self.graph, self.at_consumed);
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

/// Gradients that have a graph of their own.
#[derive(Clone, Debug)]
pub struct TrackedGradients {
    /// The [`RecordedGradients`] on the backend of the pass.
    gradients: Arc<dyn Any + Send + Sync>,
    place: Place,
}

impl TrackedGradients {
    /// The gradient of `x`, if the pass reached it.
    pub fn get<const D: usize>(&self, x: &Tensor<D>) -> Option<Tensor<D>> {
        let id = node(&x.clone().into_dispatch()).id;
        or_panic(on_backend!(self.place, |on| Ok(self.on(on).get(id).map(|gradient| tensor(on.give(gradient))))))
    }

    /// The gradient of each of `x`, with zeros for those that the pass did not reach.
    ///
    /// # Panics
    ///
    /// If one is on another backend than the pass.
    pub fn of<X: Tensors>(&self, x: &X) -> X {
        or_panic(self.try_of(x))
    }

    fn try_of<X: Tensors>(&self, x: &X) -> Result<X, Error> {
        const WHAT: &str = "backward: a target";
        on_backend!(self.place, |on, S| Ok(on.group(x, self.on(on).whole::<S>(&on.list(WHAT, x)?, &on.ties(WHAT, x)?))))
    }

    fn on<B: Variant>(&self, _: On<B>) -> &RecordedGradients<Eager<B>> {
        self.gradients.downcast_ref().expect("they are on the backend of their place")
    }
}
