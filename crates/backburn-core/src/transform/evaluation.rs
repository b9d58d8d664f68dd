//! One recorded call of a function, from which its derivatives at that point follow.

use alloc::vec::Vec;
use core::marker::PhantomData;

use super::List;
use crate::engine::backward::{Graph, History, Request, Root, backward, depends_only_on, differentiate, sweep_forward};
use crate::engine::graph::{Recording, Tracked};
use crate::ops::Alias;
use crate::ops::machine::{Machine, Signature, Val};
use crate::strategy::CheckpointStrategy;
use crate::{Error, errors, scope};

pub(super) struct Evaluation<M: Machine, S> {
    /// The arguments under identities of their own. Derivatives are taken in these, so they cannot be confused with
    /// those of an enclosing transform, even if the function also captures its argument.
    pub inputs: List<M>,
    /// The results, with their histories.
    pub outputs: List<M>,
    /// Whether the point or the function depends on a tensor that the caller tracks. If not, nothing can ask for the
    /// function's graph, and no result keeps it.
    pub history: History,
    strategy: PhantomData<S>,
}

impl<M: Machine, S: CheckpointStrategy> Evaluation<M, S> {
    /// Calls `f` on `x`.
    pub fn of(f: impl FnOnce(List<M>) -> List<M>, x: List<M>) -> Self {
        let paused = scope::is_paused();
        let private = |x: Tracked<M>| match x.node.is_tracked() && !paused {
            true => Alias.of([Val::<Recording<M, S>>(x)]).0,
            false => Tracked::constant(x.value).into_leaf(),
        };
        let (outputs, inputs) = scope::recording(|| {
            let inputs: List<M> = x.into_iter().map(private).collect();
            (f(inputs.clone()), inputs)
        });
        let involved: Vec<_> = inputs.iter().chain(&outputs).map(|tensor| tensor.node.clone()).collect();
        let private: Vec<_> = inputs.iter().map(|input| input.node.id).collect();
        let history = if paused || depends_only_on(&involved, &private) { History::Detached } else { History::Joined };
        Self { inputs, outputs, history, strategy: PhantomData }
    }

    /// The function's results, as the caller gets them.
    pub fn results(&self) -> List<M> {
        let released = |y: Tracked<M>| if self.history == History::Joined { y } else { Tracked::constant(y.value) };
        self.outputs.iter().cloned().map(released).collect()
    }

    /// The evaluation of the function's gradient at the same point. `what` names its result, which must be one number.
    pub fn into_gradient(mut self, what: &'static str) -> Result<Self, Error> {
        let count = elements(&self.outputs);
        if count != 1 {
            return Err(errors::mismatch(what, "one element", format_args!("{count} elements")));
        }
        let roots = self.outputs.drain(..).map(|tensor| Root { tensor, seed: None }).collect();
        Ok(Self { outputs: self.record(self.request(roots), History::Joined)?, ..self })
    }

    /// The gradients of the inputs, from those of the outputs. Only the function's own part of the graph is ever
    /// consumed.
    pub fn pull_back(&self, seeds: List<M>, graph: Graph) -> Result<List<M>, Error> {
        let has_tracked_seed = !scope::is_paused() && seeds.iter().any(|seed| seed.node.is_tracked());
        let roots = self.outputs.iter().cloned().zip(seeds).map(|(tensor, seed)| Root { tensor, seed: Some(seed) });
        let mut request = self.request(roots.collect());
        if self.history == History::Joined
            || has_tracked_seed
            || !self.outputs.iter().any(|output| output.node.is_tracked())
        {
            return self.record(request, self.history);
        }
        request.graph = graph;
        let mut gradients = backward(request)?;
        Ok(self.inputs.iter().map(|x| gradients.remove(&x.node).map_or_else(|| x.zeros(), Tracked::constant)).collect())
    }

    /// The tangents of the outputs, from those of the inputs.
    pub fn push_forward(&self, directions: List<M>) -> Result<List<M>, Error> {
        let released = |v: Tracked<M>| if scope::is_paused() { Tracked::constant(v.value) } else { v };
        let directions = directions.into_iter().map(released);
        let inputs = self.inputs.iter().cloned().zip(directions).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|output| output.node.clone()).collect();
        let tangents = sweep_forward::<M, S>(inputs, &outputs, self.history)?;
        Ok(tangents.into_iter().zip(&self.outputs).map(|(tangent, y)| tangent.unwrap_or_else(|| y.zeros())).collect())
    }

    fn request(&self, roots: Vec<Root<M>>) -> Request<M> {
        let mut request = Request::new(roots);
        request.target(&self.inputs);
        request
    }

    fn record(&self, request: Request<M>, history: History) -> Result<List<M>, Error> {
        let mut gradients = scope::recording(|| differentiate::<M, S>(request, history))?;
        Ok(self.inputs.iter().map(|x| gradients.remove(&x.node.id).unwrap_or_else(|| x.zeros())).collect())
    }
}

impl<M: Machine> Tracked<M> {
    /// The derivative that this value gets where none has reached it.
    pub fn zeros(&self) -> Self {
        Self::constant(self.value.zeros_like())
    }
}

pub(super) fn elements<M: Machine>(list: &[Tracked<M>]) -> usize {
    list.iter().map(|tensor| tensor.value.shape().count()).sum()
}
