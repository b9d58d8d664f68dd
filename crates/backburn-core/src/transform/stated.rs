//! A rule that is stated for the results of a function, in place of the function's own derivative.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::marker::PhantomData;

use super::evaluation::Evaluation;
use super::{Converted, List, any_order};
use crate::engine::backward::{Graph, steps_between};
use crate::engine::graph::{Recording, Tracked};
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::Needs;
use crate::ops::{Body, Custom, OpKind, Point, Schema};
use crate::scope;
use crate::strategy::CheckpointStrategy;

pub(super) const NAME: &str = "custom_vjp";

/// From the inputs, the results and the gradients of those, to the gradients of the inputs.
pub type StatedRule<T> = Arc<dyn Fn([Vec<T>; 3]) -> Vec<T> + Send + Sync>;

/// The same rule for tensors of another type.
pub fn converted_rule<T: 'static, U: 'static>(
    rule: StatedRule<T>,
    give: impl Fn(U) -> T + Send + Sync + 'static,
    take: impl Fn(T) -> U + Send + Sync + 'static,
) -> StatedRule<U> {
    Arc::new(move |lists| {
        rule(lists.map(|list| list.into_iter().map(&give).collect())).into_iter().map(&take).collect()
    })
}

/// Gives results `T` a rule in their inputs, on a backend that takes derivatives of its own.
pub type Attach<T> = fn(StatedRule<T>, [Vec<T>; 2]) -> Vec<T>;

/// The constants `results`, with the derivative in `inputs` that `rule` states. `inner` does the same on `M`.
///
/// # Panics
///
/// If a result is tracked, or there are too many tensors.
pub fn with_rule<M: Machine, S: CheckpointStrategy>(
    rule: StatedRule<Tracked<M>>,
    [inputs, results]: [List<M>; 2],
    inner: Attach<M::Repr>,
) -> List<M> {
    assert!(
        !results.iter().any(|result| result.node.is_tracked()),
        "custom_vjp: the forward function uses a tracked tensor that is none of its inputs, which would get no gradient. \
         Give it as an input, or call `stop_gradient` on it"
    );
    let counts = [inputs.len(), results.len()];
    assert!(
        counts.iter().all(|count| (1..=16).contains(count)),
        "custom_vjp: there are {counts:?} inputs and results. Give 1 to 16 of each"
    );
    let metas: Metas = results.iter().map(|result| result.value.meta()).collect();
    let stated = || Stated::<M, S> {
        rule: rule.clone(),
        inputs: inputs.len(),
        results: metas.clone(),
        inner,
        strategy: PhantomData,
    };
    let definition = any_order::<M>(NAME, stated(), on_values(Arc::new(stated())), stated());
    let operands = inputs.into_iter().chain(results).map(Val::<Recording<M, S>>).collect();
    Custom::new(Arc::new(definition)).all_of(operands).into_iter().map(Val::into_repr).collect()
}

/// Code for tracked values, on plain ones.
pub(super) fn on_values<M: Machine>(body: Arc<dyn Body<Tracked<M>>>) -> Converted<Tracked<M>, M::Repr> {
    Converted { body, give: Arc::new(|value| Tracked::constant(Val(value))), take: Arc::new(|tracked| tracked.value.0) }
}

/// The op of the inputs and the results, which gives the latter.
struct Stated<M: Machine, S> {
    rule: StatedRule<Tracked<M>>,
    inputs: usize,
    results: Metas,
    inner: Attach<M::Repr>,
    strategy: PhantomData<fn() -> S>,
}

type Optionals<M> = Vec<Option<Tracked<M>>>;

impl<M: Machine, S> Schema for Stated<M, S> {
    fn needs(&self, _: usize) -> Needs {
        (0..self.results.len()).map(Needs::output).fold(Needs::inputs(self.inputs), |all, one| all | one)
    }

    fn infer(&self, _: &[Meta]) -> Option<Metas> {
        Some(self.results.clone())
    }
}

impl<M: Machine, S: CheckpointStrategy> Body<Tracked<M>> for Stated<M, S> {
    fn forward(&self, mut inputs: List<M>) -> List<M> {
        let results = inputs.split_off(self.inputs);
        let (give, take) = (|value| Tracked::constant(Val(value)), |tracked: Tracked<M>| tracked.value.0);
        let lists = [inputs, results].map(|list| list.into_iter().map(take).collect());
        (self.inner)(converted_rule(self.rule.clone(), give, take), lists).into_iter().map(give).collect()
    }

    fn vjp(&self, at: Point<Tracked<M>>, grads: Optionals<M>) -> Optionals<M> {
        let [inputs, results] = saved(at);
        let grads = filled(grads, &results);
        let gradients = self.pull_back([inputs, results, grads]);
        gradients.into_iter().map(Some).chain(self.results.iter().map(|_| None)).collect()
    }

    /// If the rule is linear in the gradients, its own gradient in them is the forward rule. One that clips them is not.
    fn jvp(&self, at: Point<Tracked<M>>, tangents: Optionals<M>) -> Option<Optionals<M>> {
        let [inputs, results] = saved(at);
        let ones = results.iter().map(|like| Tracked::constant(like.value.full(like.value.shape(), 1.0))).collect();
        let tangents = filled(tangents, &inputs);
        let at = Evaluation::<M, S>::of(|grads| self.pull_back([inputs, results, grads]), ones);
        let jumps = |op| matches!(op, OpKind::Sign | OpKind::Round | OpKind::Floor | OpKind::Ceil | OpKind::Trunc);
        let is_linear = steps_between(&at.inputs, &at.outputs).into_iter().all(|(op, bends)| !bends && !jumps(op));
        let is_recorded = at.outputs.iter().any(|gradient| gradient.node.is_tracked());
        let tangents = (is_linear && is_recorded).then(|| at.pull_back(tangents, Graph::Consume).ok())??;
        Some(tangents.into_iter().map(Some).collect())
    }
}

impl<M: Machine, S: CheckpointStrategy> Stated<M, S> {
    /// To a strategy with a budget, the rule's ops would look like the start of the next step.
    fn pull_back(&self, lists: [List<M>; 3]) -> List<M> {
        // Under `autocast` the results may be of another type than the inputs.
        let dtypes = Vec::from_iter(lists[0].iter().map(|input| input.value.dtype()));
        let cast = |(gradient, dtype)| Val::<Recording<M, S>>(gradient).cast(dtype).0;
        scope::unbudgeted(|| (self.rule)(lists).into_iter().zip(dtypes).map(cast).collect())
    }
}

fn saved<M: Machine>(Point { inputs, outputs, .. }: Point<Tracked<M>>) -> [List<M>; 2] {
    [inputs, outputs].map(|list| list.into_iter().flatten().collect())
}

/// One derivative for each of `like`, with zeros for those that are absent.
fn filled<M: Machine>(derivatives: Optionals<M>, like: &[Tracked<M>]) -> List<M> {
    derivatives.into_iter().zip(like).map(|(own, like)| own.unwrap_or_else(|| like.zeros())).collect()
}
