//! Products of a function's derivative with a vector.

use super::List;
use super::evaluation::Evaluation;
use crate::engine::backward::Graph;
use crate::engine::graph::{Recording, Tracked};
use crate::ops::StraightThrough;
use crate::ops::machine::{Machine, Signature, Val};
use crate::strategy::CheckpointStrategy;
use crate::{Error, errors};

/// `f(x)`, and its derivative when `x` moves along `v`.
pub fn jvp<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
    v: List<M>,
) -> Result<[List<M>; 2], Error> {
    expect_like("jvp: the direction", &x, &v)?;
    let at = Evaluation::<M, S>::of(f, x);
    Ok([at.results(), at.push_forward(v)?])
}

/// `f(x)`, and the gradient in `x` of its product with `u`.
pub fn vjp<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
    u: List<M>,
) -> Result<[List<M>; 2], Error> {
    let at = Evaluation::<M, S>::of(f, x);
    expect_like("vjp: the cotangent", &at.outputs, &u)?;
    Ok([at.results(), at.pull_back(u, Graph::Consume)?])
}

/// The Hessian of `f` at `x`, times `v`.
pub fn hvp<M: Machine, S: CheckpointStrategy>(
    f: impl FnOnce(List<M>) -> List<M>,
    x: List<M>,
    v: List<M>,
) -> Result<List<M>, Error> {
    expect_like("hvp: the direction", &x, &v)?;
    Evaluation::<M, S>::of(f, x).into_gradient("hvp: the function's result")?.pull_back(v, Graph::Consume)
}

/// Exactly `value`, with the history of `carrier`.
///
/// # Panics
///
/// If the two differ in shape or type.
pub fn straight_through<M: Machine, S: CheckpointStrategy>(value: Val<M>, carrier: Tracked<M>) -> Tracked<M> {
    if let Err(error) = errors::expect_like("with_history_of: the carrier", &value.meta(), &carrier.value.meta()) {
        panic!("{error}");
    }
    StraightThrough.of([Tracked::constant(value), carrier].map(Val::<Recording<M, S>>)).0
}

/// Fails unless each of `given` is like the one in its place in `expected`.
fn expect_like<M: Machine>(what: &'static str, expected: &[Tracked<M>], given: &[Tracked<M>]) -> Result<(), Error> {
    let (wanted, found) = (expected.len(), given.len());
    if found != wanted {
        return Err(errors::mismatch(what, format_args!("{wanted} tensors"), format_args!("{found} tensors")));
    }
    let mut pairs = expected.iter().zip(given);
    pairs.try_for_each(|(expected, given)| errors::expect_like(what, &expected.value.meta(), &given.value.meta()))
}
