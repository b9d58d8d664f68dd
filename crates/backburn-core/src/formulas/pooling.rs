//! Pools whose `ceil_mode` is PyTorch's: a last window that begins after the input does not count.
//!
//! The ops count that window, and a stored program must mean the same on every release. So such an axis is pooled in a
//! stage of its own, without `ceil_mode`.

use alloc::sync::Arc;

use crate::meta::Shape;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{AvgPool, MaxPool, PoolGeometry, Relate, Relation, Sliding};

/// The maxima, and their positions among the flattened spatial axes.
pub fn max_pool<M: Machine>(pool: MaxPool, x: Val<M>) -> [Val<M>; 2] {
    let Some(mut stages) = stages(&pool.0, &x.shape()) else { return pool.all_of([x]) };
    let first = MaxPool(stages.next().expect("a pool has an axis")).all_of([x]);
    stages.fold(first, |[values, earlier], stage| {
        let [values, later] = MaxPool(stage).all_of([values]);
        // A dilated window may miss the input, and then it has no position.
        let later = later.clone().zero_where(Relate(Relation::Below).of([later.clone(), later.zeros_like()]));
        let planes = |positions: Val<M>| {
            let shape = positions.shape();
            positions.reshape([shape[0], shape[1], shape[2] * shape[3]])
        };
        let positions = planes(earlier).gather(2, planes(later)).reshape(values.shape());
        [values, positions]
    })
}

/// The means.
pub fn avg_pool<M: Machine>(pool: AvgPool, x: Val<M>) -> Val<M> {
    let Some(stages) = stages(&pool.geometry, &x.shape()) else { return pool.of([x]) };
    stages.fold(x, |x, geometry| AvgPool { geometry, ..pool }.of([x]))
}

/// A pool for each axis, unless the whole one will do. The last axis is first, so that ties go to the same entries.
fn stages(pool: &Arc<PoolGeometry>, input: &Shape) -> Option<impl Iterator<Item = Arc<PoolGeometry>> + use<>> {
    let (pool, input) = (pool.ceil_mode.then(|| pool.clone())?, input.clone());
    let (axes, counts) = (0..pool.kernel.len(), pool.sliding.places_with_overhang(&input, &pool.kernel).ok()?);
    let Sliding { stride, padding, .. } = pool.sliding.clone();
    let ends_outside = move |axis: usize| (counts[axis + 2] - 1) * stride[axis] >= input[axis + 2] + padding[axis];
    axes.clone().any(&ends_outside).then(|| {
        axes.rev().map(move |axis| {
            let only = |all: &Shape, neutral| {
                Shape::from_iter((0..all.len()).map(|own| if own == axis { all[own] } else { neutral }))
            };
            let Sliding { stride, padding, dilation } = &pool.sliding;
            let sliding = Sliding { stride: only(stride, 1), padding: only(padding, 0), dilation: only(dilation, 1) };
            Arc::new(PoolGeometry { kernel: only(&pool.kernel, 1), sliding, ceil_mode: !ends_outside(axis) })
        })
    })
}
