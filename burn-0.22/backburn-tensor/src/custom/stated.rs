//! A rule of your own for the results of a function.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::engine::graph::{Recording, Tracked};
use backburn_core::meta::Shape;
use backburn_core::ops::StopGradient;
use backburn_core::ops::machine::{Signature, Val};
use backburn_core::transform::{StatedRule, converted_rule, with_rule};
use burn_core::backend::{DispatchAutodiffContext, DispatchTensor};

use super::TENSOR;
use crate::Tensors;
use crate::backends::{Place, or_panic};
use crate::tensors::flatten;

/// `forward(x)`, whose gradient is what `rule` makes of `x`, the result, and the result's gradient.
///
/// Without autodiff it only calls `forward`. For several inputs or results, use tuples, of up to 16 tensors. The rule is
/// made of tensor ops, so it serves for higher orders and for [`jvp`](crate::jvp).
///
/// # Panics
///
/// If `forward` uses a tracked tensor that is not in `x`.
pub fn custom_vjp<X, Y>(x: X, forward: impl FnOnce(X) -> Y, rule: impl Fn(X, Y, Y) -> X + Send + Sync + 'static) -> Y
where
    X: Tensors + Send + Sync + 'static,
    Y: Tensors + Send + Sync + 'static,
{
    fn rebuild<T: Tensors>(like: &T, all: Vec<DispatchTensor>) -> T {
        like.rebuilt_from(&mut all.into_iter())
    }

    let inputs = flatten(&x);
    let y = forward(rebuild(&x, inputs.iter().map(constant).collect()));
    let (like_x, like_y) = (rebuild(&x, hollow(&x)), rebuild(&y, hollow(&y)));
    let rule = move |[x, y, grad]: [Vec<_>; 3]| {
        flatten(&rule(rebuild(&like_x, x), rebuild(&like_y, y), rebuild(&like_y, grad)))
    };
    rebuild(&y, attach(Arc::new(rule), [inputs, flatten(&y)]))
}

fn attach(rule: StatedRule<DispatchTensor>, lists: [Vec<DispatchTensor>; 2]) -> Vec<DispatchTensor> {
    let place = Place::of(lists.iter().flatten());
    if place.context == DispatchAutodiffContext::Disabled {
        let [_, results] = lists;
        return results;
    }
    or_panic(on_backend!(place, |on, S| {
        let (give, take) = (move |tracked| on.give(tracked), move |tensor| or_panic(on.float(TENSOR, tensor)));
        let lists = lists.map(|list| list.into_iter().map(take).collect());
        let results = with_rule::<_, S>(converted_rule(rule, give, take), lists, |_, [_, results]| results);
        Ok(results.into_iter().map(give).collect())
    }))
}

fn constant(float: &DispatchTensor) -> DispatchTensor {
    or_panic(on_backend!(Place::of([float]), |on, S| {
        on.float(TENSOR, float.clone()).map(|float| on.give(StopGradient.of([Val::<Recording<_, S>>(float)]).0))
    }))
}

/// For each tensor of a group, one of its rank that keeps none of its memory.
fn hollow(group: &impl Tensors) -> Vec<DispatchTensor> {
    let stand_in = |float: DispatchTensor| {
        or_panic(on_backend!(Place::of([&float]), |on| {
            let own = or_panic(on.float(TENSOR, float)).value;
            Ok(on.give(Tracked::constant(own.zeros(Shape::from_fn(own.rank(), |_| 1)))))
        }))
    };
    flatten(group).into_iter().map(stand_in).collect()
}
