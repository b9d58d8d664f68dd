//! Scatters that assign, multiply, or keep the least or the greatest value.
//!
//! Several values may land on one place, as in a graph network. `scatter_nd` races on those on a GPU, so the result
//! comes from the backend's own kernel, and its derivatives from sums, which do not race.

use backburn_core::ops::machine::{Machine, Signature, Val};
use backburn_core::ops::*;
use burn_backend::Backend;
use burn_backend::tensor::{FloatTensor, IntTensor};

use super::decorator::Decorator;
use crate::kernels::{Unwrap, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy};

/// What the kernel `write` makes of `x` and `values`. `read` picks from a tensor like `x` the places that it writes.
pub(super) fn apply<B: Backend, S: CheckpointStrategy>(
    update: Update,
    x: AutodiffTensor<B>,
    values: AutodiffTensor<B>,
    read: &dyn Fn(IntTensor<B>) -> IntTensor<B>,
    write: &dyn Fn(FloatTensor<B>, FloatTensor<B>) -> FloatTensor<B>,
) -> AutodiffTensor<B> {
    if !x.is_tracked() && !values.is_tracked() {
        return AutodiffTensor::new(write(x.primitive, values.primitive));
    }
    let (bare, fixed) = (Autodiff::<B, S>::bare, Autodiff::<B, S>::fixed);
    let [x, values] = [x, values].map(Autodiff::<B, S>::live);
    let shape = x.shape();
    let flat = |x: Val<_>| x.clone().reshape([x.shape().count()]);
    let written = |x, values| flat(fixed(Value::float(write(bare(x).float(), bare(values).float()))));
    let places = fixed(Value::int(read(bare(x.arange(shape.count()).reshape_indices(&shape)).int())));
    let (listed, count) = (flat(values.clone().expand(places.shape())), places.shape().count());
    let places = places.reshape_indices([count]);

    let result = match update {
        Update::Add | Update::Assign => ScatterNd(update).of([flat(x), places.reshape_indices([count, 1]), listed]),
        Update::Min | Update::Max => extreme(written(x.clone(), values), flat(x), places, listed),
        Update::Mul => {
            let factor = written(x.full(&shape, 1.0), values.clone().zeros_as(1.0));
            let carrier = flat(x.clone()) * product(factor, places, listed.clone(), fixed(bare(listed)));
            StraightThrough.of([written(x, values), carrier])
        }
    };
    Autodiff::<B, S>::tensor(result.reshape(shape))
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
