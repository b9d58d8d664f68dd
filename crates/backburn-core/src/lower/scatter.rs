//! Cures for the ops that write through indices.

use super::prelude::*;
use super::views::plain_reshape;
use super::{discrete, layout};

type ScatterArgs<K> = [Concrete<K>; 3];

cures! {
    ScatterAdd => |op, x, indices, values| accumulate([x, indices, values], |args| op.call(args));
    ScatterNd => |op, x, indices, values| match x.shape() {
        _ if x.dtype() == DType::Bool => discrete::by_way_of_ints(op, [x, indices, values]),
        shape if op.0 == Update::Add && K::has(Quirk::RacesOnTuples) => add_at_tuples(x, &shape, indices, values),
        _ => accumulate([x, indices, values], |args| op.call(listed(args))),
    };
    SelectAdd => |op, x, indices, values| accumulate([x, indices, values], |args| select_add(op, args));
}

/// Runs `kernel` on `(x, indices, values)`, unless there are no values. Indices may repeat, so half precision is
/// widened for it: a sum of ones stops at 256 in `bf16`.
fn accumulate<K: Kernels>(
    [x, indices, values]: ScatterArgs<K>,
    kernel: impl FnOnce(ScatterArgs<K>) -> Concrete<K>,
) -> Concrete<K> {
    match x.dtype() {
        _ if K::can(Capability::Cures) => kernel([x, indices, values]),
        _ if values.is_empty() => x,
        dtype if dtype.is_float() => kernel([x.widened(), indices, values.widened()]).cast(dtype),
        _ => kernel([x, indices, values]),
    }
}

/// The operands of `scatter_nd` as every backend reads them. CubeCL misreads the values unless the tuples form a list.
fn listed<K: Kernels>([x, indices, values]: ScatterArgs<K>) -> ScatterArgs<K> {
    let (count, len) = indices.shape().split_counts(indices.rank() - 1);
    let list = Shape::join(&[count], &x.shape()[len..]);
    [
        views::unaliased(x.dense_if(Quirk::RefusesIndexedViews)),
        layout::tuples(plain_reshape(indices, [count, len])),
        plain_reshape(values, list).dense_if(Quirk::RefusesIndexedViews),
    ]
}

fn select_add<K: Kernels>(op: &SelectAdd, [x, indices, values]: ScatterArgs<K>) -> Concrete<K> {
    let (shape, lookups) = (x.shape(), indices.shape().count());
    match groups(&shape, lookups) {
        _ if op.dim != 0 || !x.is_float() => op.call([x, indices, values]),
        Some(groups) if K::is_slow_at(Slow::NarrowScatters) => {
            add_in_groups(groups, [x, indices, values.expand(shape.with(0, lookups))])
        }
        _ => op.call([x, indices, values]),
    }
}

/// Into how many groups so many lookups in narrow rows are worth splitting. Each group needs a copy of the table.
fn groups(table: &[usize], lookups: usize) -> Option<usize> {
    const ENOUGH_THREADS: usize = 4096;
    const FEWEST_LOOKUPS: usize = 256;
    const MOST_ELEMENTS: usize = 1 << 24;
    let width = table[1..].iter().product::<usize>().max(1);
    let groups = (ENOUGH_THREADS / width).min(lookups / FEWEST_LOOKUPS).min(MOST_ELEMENTS / (table[0].max(1) * width));
    (groups >= 16).then_some(groups)
}

/// Each group of lookups adds into a table of its own, which gives it threads of its own.
fn add_in_groups<K: Kernels>(groups: usize, [x, indices, values]: ScatterArgs<K>) -> Concrete<K> {
    let (shape, lookups) = (x.shape(), indices.shape().count());
    let ((rows, width), len) = (shape.split_counts(1), lookups.div_ceil(groups));

    let indices = indices.resize(0, groups * len).reshape([groups, len, 1]).expand([groups, len, width]);
    let values = values.resize(0, groups * len).reshape([groups, len, width]);
    x + values.zeros([groups, rows, width]).scatter_add(1, indices, values).sum_dim(0).reshape(shape)
}
