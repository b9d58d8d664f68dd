//! One recorded call of a function, from which its derivatives at that point follow.

use alloc::vec::Vec;

use backburn_core::engine::backward::{Graph, History, depends_only_on, sweep_forward};
use backburn_core::ops::Alias;
use backburn_core::ops::machine::{Signature, Val};
use backburn_core::scope;
use burn_backend::tensor::FloatTensor;

use crate::differentiable::Live;
use crate::tensors::{flatten, full_like, rebuild};
use crate::{AutodiffTensor, Differentiable, Error, Pass, Tensors};

pub(super) type Group<A> = Vec<FloatTensor<A>>;

pub(super) struct Evaluation<A: Differentiable> {
    /// The arguments under identities of their own. Derivatives are taken in these, so they cannot be confused with
    /// those of an enclosing transform, even if the function also captures its argument.
    inputs: Group<A>,
    outputs: Group<A>,
    /// Whether results depend on a tensor that the caller tracks. If not, they are constants, and cheaper.
    history: History,
}

impl<A: Differentiable> Evaluation<A> {
    /// Calls `f` on `x`. `others` will take part in the derivatives too.
    pub fn of<X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
        f: impl FnOnce(X) -> Y,
        x: X,
        others: &[FloatTensor<A>],
    ) -> (Y, Self) {
        let paused = scope::is_paused();
        let (y, inputs) = scope::recording(|| {
            let inputs: Group<A> = flatten(&x).into_iter().map(|x| Self::private(x, paused)).collect();
            (f(rebuild(&x, inputs.clone())), inputs)
        });
        let outputs = flatten(&y);
        let involved: Vec<_> = inputs.iter().chain(&outputs).chain(others).map(|tensor| tensor.node.clone()).collect();
        let private: Vec<_> = inputs.iter().map(|input| input.node.id).collect();
        let history = if paused || depends_only_on(&involved, &private) { History::Detached } else { History::Joined };
        (y, Self { inputs, outputs, history })
    }

    fn private(x: FloatTensor<A>, paused: bool) -> FloatTensor<A> {
        if x.is_tracked() && !paused {
            let alias: Live<A> = Alias.of([Val(x.into_tracked())]);
            AutodiffTensor::from_tracked(alias.0)
        } else {
            AutodiffTensor::from_tracked(AutodiffTensor::new(x.primitive).into_tracked().into_leaf())
        }
    }

    pub fn inputs(&self) -> &[FloatTensor<A>] {
        &self.inputs
    }

    /// The function's results, with their histories.
    pub fn roots(&self) -> &[FloatTensor<A>] {
        &self.outputs
    }

    pub fn history(&self) -> History {
        self.history
    }

    /// The function's results, as the caller gets them.
    pub fn outputs(&self) -> Group<A> {
        self.outputs.iter().cloned().map(|output| self.released(output)).collect()
    }

    fn released(&self, result: FloatTensor<A>) -> FloatTensor<A> {
        if self.history == History::Joined { result } else { AutodiffTensor::new(result.primitive) }
    }

    /// The evaluation of the function's gradient at the same point.
    pub fn into_gradient(self) -> Result<Self, Error> {
        let gradients = Pass::<A>::from_roots(self.outputs.into_iter().map(|y| (y, None)))
            .targeting(self.inputs.clone())
            .record()?;
        Ok(Self { outputs: self.inputs.iter().map(|x| gradients.or_zeros(x)).collect(), ..self })
    }

    /// The gradients of the inputs, from those of the outputs. Only the function's own part of the graph is ever
    /// consumed.
    pub fn pull_back(&self, seeds: Group<A>, graph: Graph) -> Result<Group<A>, Error> {
        let pass = Pass::<A>::from_roots(self.outputs.iter().cloned().zip(seeds.into_iter().map(Some)))
            .targeting(self.inputs.clone());
        if self.history == History::Joined || !self.outputs.iter().any(AutodiffTensor::is_tracked) {
            let gradients = pass.record()?;
            return Ok(self.inputs.iter().map(|x| gradients.or_zeros(x)).collect());
        }
        let mut gradients = if graph == Graph::Retain { pass.retain() } else { pass }.run()?;
        let gradient = |x| gradients.remove(x).map_or_else(|| full_like::<A>(x, 0.0), AutodiffTensor::new);
        Ok(self.inputs.iter().map(gradient).collect())
    }

    /// The tangents of the outputs, from those of the inputs.
    pub fn push_forward(&self, directions: Group<A>) -> Result<Group<A>, Error> {
        let directions = directions.into_iter().map(|direction| self.released(direction).into_tracked());
        let inputs = self.inputs.iter().map(|input| input.clone().into_tracked()).zip(directions).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|output| output.node.clone()).collect();
        let tangents = sweep_forward::<_, A::Strategy>(inputs, &outputs, self.history)?;
        let tangent = |(tangent, output): (Option<_>, _)| {
            tangent.map_or_else(|| full_like::<A>(output, 0.0), AutodiffTensor::for_users)
        };
        Ok(tangents.into_iter().zip(&self.outputs).map(tangent).collect())
    }
}
