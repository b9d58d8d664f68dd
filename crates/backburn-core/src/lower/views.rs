//! Cures for backends that misread a view, or write through one. They serve floats, integers and masks alike.

use super::prelude::*;
use super::{Primitive, Sharing};

/// The plain kernel of `reshape`. Unlike the method of a value, it runs even if the shape stays the same.
#[inline]
pub fn plain_reshape<K: Kernels>(x: Concrete<K>, shape: impl Into<Shape>) -> Concrete<K> {
    rearrange(&Reshape(shape.into()), x)
}

/// Our own kernel always copies, so a tensor that needs no copy is left to the backend.
#[inline]
fn rearrange<K: Kernels>(op: &Reshape, x: Concrete<K>) -> Concrete<K> {
    let is_dense = matches!(&x.0, Value::Float(float) if K::is_dense(Primitive::Float(float)));
    let [result] = if is_dense { K::call(op, [x]) } else { op.kernel([x]) };
    result
}

impl<K: Kernels> Concrete<K> {
    /// The same value, in row-major order if the backend has `quirk`.
    #[inline]
    pub fn dense_if(self, quirk: Quirk) -> Self {
        if K::has(quirk) { dense(self) } else { self }
    }
}

/// `x` in row-major order. Backends have no call for this, but must copy a view in another order to make it a vector.
fn dense<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    let x = x.materialised();
    if x.0.primitive().is_some_and(K::is_dense) || x.is_empty() {
        return x;
    }
    let shape = x.shape();
    let [dense] = Reshape(shape.clone()).ours_or([x], |[x]| {
        let x = if shape.len() == 1 { plain_reshape(x, [1, shape[0]]) } else { x };
        [plain_reshape(plain_reshape(x, [shape.count()]), &shape)]
    });
    dense
}

/// `x` for code that is not ours, and so applies no cure.
pub fn for_users<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    use Quirk::*;
    let of_views = [MisreducesViews, ScramblesViews, RefusesIndexedViews, IgnoresStrides, MissplitsViews];
    if of_views.into_iter().any(K::has) || K::has(WritesThroughViews) { dense(x) } else { x }
}

/// Without its axes of length one a view is split rightly, and so it is when axes are only put in front.
#[inline]
pub fn reshape<K: Kernels>(op: &Reshape, mut x: Concrete<K>) -> Concrete<K> {
    if K::has(Quirk::MissplitsViews) && op.0.len() > x.rank() {
        let from = x.shape();
        if from.contains(&1) && !op.0.ends_with(&from) && from.count() != 1 {
            x = plain_reshape(x, Shape::from_iter(from.iter().copied().filter(|&len| len != 1)));
        }
    }
    rearrange(op, x)
}

#[inline]
fn sharing<K: Kernels>(x: &Concrete<K>) -> Sharing {
    if K::has(Quirk::WritesThroughViews) { K::sharing(&x.device()) } else { Sharing::Counted }
}

/// Whether views of `x` need no care to keep their base from being written over.
#[inline]
pub fn is_counted<K: Kernels>(x: &Concrete<K>) -> bool {
    sharing(x) == Sharing::Counted
}

/// `x` in memory of its own, if the backend might write over memory that it shares.
pub fn unaliased<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    if is_counted(&x) || x.is_empty() { x } else { RepeatDim { dim: 0, times: 1 }.call([x]) }
}

/// Whether the first result of such an op may be a view of a buffer that has the channels last.
pub const fn gives_images(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Conv | ConvInputGrad | ConvWeightGrad | DeformConv | Interpolate | InterpolateGrad)
        || matches!(kind, MaxPool | MaxPoolGrad | AvgPool | AvgPoolGrad | AdaptiveAvgPool | AdaptiveAvgPoolGrad)
}

/// Gives images of one channel the strides of row-major order. Their elements lie in that order already.
pub fn restride_single_channel<K: Kernels>(images: &mut Concrete<K>) {
    if images.shape()[1] == 1 {
        *images = dense(images.clone());
    }
}

/// Whether moving the axis `source` of `x` to the end would leave an axis of length one with the last one's stride.
#[inline]
fn would_be_misfused<K: Kernels>(x: &Concrete<K>, source: impl FnOnce(usize) -> usize) -> bool {
    K::has(Quirk::MisfusesUnitAxes) && {
        let shape = x.shape();
        shape.last() == Some(&1) && shape[source(shape.len() - 1)] > 1
    }
}

pub fn permute<K: Kernels>(op: &Permute, x: Concrete<K>) -> Concrete<K> {
    if would_be_misfused(&x, |last| op.0[last]) { dense(move_axes(op, x)) } else { move_axes(op, x) }
}

fn move_axes<K: Kernels>(op: &Permute, x: Concrete<K>) -> Concrete<K> {
    if sharing(&x) != Sharing::Unfolded || x.is_empty() {
        return unaliased(op.call([x]));
    }
    // One window as long as its axis moves that axis to the end. Those that are in order already can stay.
    let axes = &op.0;
    let in_order = (1..axes.len()).find(|&place| axes[place] < axes[place - 1]).unwrap_or(axes.len());
    let mut order: Vec<usize> = (0..axes.len()).collect();
    axes[in_order..].iter().fold(x, |x, axis| {
        let dim = order.iter().position(|own| own == axis).expect("each axis is named once");
        order[dim..].rotate_left(1);
        let mut shape = x.shape();
        let windows = Unfold { dim, size: shape[dim], step: 1 }.call([x]);
        shape[dim..].rotate_left(1);
        plain_reshape(windows, shape)
    })
}

#[inline]
pub fn swap_dims<K: Kernels>(op: &SwapDims, x: Concrete<K>) -> Concrete<K> {
    let is_plain = is_counted(&x) && !would_be_misfused(&x, |last| op.axes(last + 1)[last]);
    if is_plain { op.call([x]) } else { permute(&Permute(op.axes(x.rank())), x) }
}

cures! {
    Unfold => |op, x| match op.call([x]) {
        windows if op.step < op.size => unaliased(windows).dense_if(Quirk::IgnoresStrides),
        windows => windows,
    };
}

cures! {
    // If a slice has steps, LibTorch takes only values that it can view as a vector, and at least one.
    SliceAssign => |op, x, values| match is_counted(&values) {
        _ if values.is_empty() => x,
        true => op.call([x, values]),
        false => op.call([x, dense(values)]),
    };
}
