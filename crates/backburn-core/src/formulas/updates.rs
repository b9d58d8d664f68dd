//! Scatters that assign, multiply, or keep the least or the greatest value.
//!
//! Several values may land on one place, as in a graph network. `scatter_nd` races on those on a GPU, so the result
//! comes from the backend's own kernel, and its derivatives from sums, which do not race.

use crate::engine::graph::{Recording, Tracked};
use crate::lower::{Capability, Eager, Kernels, Value};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::*;
use crate::strategy::CheckpointStrategy;

/// What the kernel `write` makes of `x` and `values`. `read` picks from a tensor like `x` the places that it writes.
pub fn scatter<K: Kernels, S: CheckpointStrategy>(
    update: Update,
    [x, values]: [Val<Recording<Eager<K>, S>>; 2],
    read: &dyn Fn(K::Int) -> K::Int,
    write: &dyn Fn(K::Float, K::Float) -> K::Float,
) -> Val<Recording<Eager<K>, S>> {
    // A trace can be differentiated later, whatever is tracked now.
    let is_traced = K::can(Capability::Traces);
    if !x.0.node.is_tracked() && !values.0.node.is_tracked() && !is_traced {
        return Val(Tracked::constant(Value::float(write(x.0.value.float(), values.0.value.float()))));
    }
    let bare = |x: Val<Recording<Eager<K>, S>>| x.0.value;
    let fixed = |value: Val<Eager<K>>| {
        let value = if is_traced && value.dtype().is_float() { StopGradient.of([value]) } else { value };
        Val::<Recording<Eager<K>, S>>(Tracked::anonymous(value))
    };
    let shape = x.shape();
    let flat = |x: Val<_>| x.clone().reshape([x.shape().count()]);
    let written = |x, values| flat(fixed(Value::float(write(bare(x).float(), bare(values).float()))));
    let places = fixed(Value::int(read(bare(x.arange(shape.count()).reshape(&shape)).int())));
    let (listed, count) = (flat(values.clone().expand(places.shape())), places.shape().count());
    let places = places.reshape([count]);

    let result = match update {
        Update::Add | Update::Assign => ScatterNd(update).of([flat(x), places.reshape([count, 1]), listed]),
        Update::Min | Update::Max => extreme(written(x.clone(), values), flat(x), places, listed),
        Update::Mul => {
            let factor = written(x.full(&shape, 1.0), values.clone().zeros_as(1.0));
            let carrier = flat(x.clone()) * product(factor, places, listed.clone(), fixed(bare(listed)));
            StraightThrough.of([written(x, values), carrier])
        }
    };
    result.reshape(shape)
}

/// Such a scatter without that kernel, for a trace. `read` is as above.
pub fn scatter_to_places<M: Machine>(
    update: Update,
    [x, values]: [Val<M>; 2],
    read: impl Fn(Val<M>) -> Val<M>,
) -> Val<M> {
    let shape = x.shape();
    let places = read(x.arange(shape.count()).reshape(&shape));
    let (listed, count) = (values.expand(places.shape()), places.shape().count());
    ScatterNd(update)
        .of([x.reshape([shape.count()]), places.reshape([count, 1]), listed.reshape([count])])
        .reshape(shape)
}

fn add<M: Machine>(x: Val<M>, places: &Val<M>, values: Val<M>) -> Val<M> {
    SelectAdd { dim: 0 }.of([x, places.clone(), values])
}

/// Exactly `best`, with the derivatives of the mean of the elements that tie for it.
fn extreme<M: Machine>(best: Val<M>, x: Val<M>, places: Val<M>, values: Val<M>) -> Val<M> {
    let lost = NotEqual.of([x.clone(), best.clone()]);
    let beaten = NotEqual.of([values.clone(), Select { dim: 0 }.of([best.clone(), places.clone()])]);
    let winners =
        |x: Val<M>, values: Val<M>| add(x.zero_where(lost.clone()), &places, values.zero_where(beaten.clone()));
    let ties = winners(x.full(x.shape(), 1.0), values.full(values.shape(), 1.0));
    StraightThrough.of([best, winners(x, values) / ties.zeros_as(1.0)])
}

/// The product of the `values` at each place. `of_nonzero` is that of those which are not zero, and `now` is `values`,
/// both as constants. It is exact to any order where at most two of them are zero, and to second order elsewhere.
fn product<M: Machine>(of_nonzero: Val<M>, places: Val<M>, values: Val<M>, now: Val<M>) -> Val<M> {
    let total = |terms| add(of_nonzero.zeros_like(), &places, terms);
    let is_zero = now.clone().equals(0.0);
    let change = total((values.clone().fill(is_zero.clone(), 1.0) / now.zeros_as(1.0)).log()).exp();
    let count = total(values.zeros_like().fill(is_zero.clone(), 1.0));
    let zeros = values.zero_where(!is_zero);
    let sum = total(zeros.clone());
    let pair = (sum.clone().square() - total(zeros.square())) / 2.0;
    let of_zeros = sum.replace_where(count.clone().equals(2.0), pair).zero_where(count.clone().above(2.0));
    of_nonzero.clone() * change * of_zeros.fill(count.equals(0.0), 1.0)
}
