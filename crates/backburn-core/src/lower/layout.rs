//! Cures for the ops that move elements: reshaping, slicing and indexing.

use super::discrete;
use super::prelude::*;
use super::spread::Compact;

cures! {
    Reshape => |op, x| match &x.0 {
        Value::Spread(compact) if let Some(small) = compact.regrouped(&op.0) => {
            Compact::spreading(views::reshape(&Reshape(small), Compact::sample(x)), op.0.clone())
        }
        _ => views::reshape(op, x),
    };
    SwapDims => |op, x| match x.0 {
        Value::Spread(compact) => {
            let axes = op.axes(compact.shape.len());
            compact.permute(&axes, &|x| views::swap_dims(op, x))
        }
        _ => views::swap_dims(op, x),
    };
    Permute => |op, x| match x.0 {
        Value::Spread(compact) => compact.permute(&op.0, &|x| views::permute(op, x)),
        _ => views::permute(op, x),
    };
    Flip => |op, x| if x.is_empty() && !K::can(Capability::Cures) { x } else { op.call([x]) };
    Slice => |op, x| match x.0 {
        // An empty view may start past the end of its buffer, which the next kernel would refuse.
        _ if op.0.iter().any(|span| span.len == 0) && !K::can(Capability::Cures) => {
            Full { meta: x.meta().reshaped(Shape::from_iter(op.0.iter().map(|span| span.len))), value: 0.0 }.call([x])
        }
        Value::Spread(compact) => compact.slice(&op.0),
        _ => op.call([x]),
    };
    Unfold4d => |op, x| {
        let Sliding { padding, dilation, .. } = &*op.sliding;
        let takes_views = padding.dims() == [0; 2] && dilation.dims() == [1; 2] && views::is_counted(&x);
        if takes_views || K::can(Capability::Cures) { op.call([x]) } else { op.formula(x) }
    };
    Gather => |op, x, indices| op.call([looked_up(x), indices]);
    Select => |op, x, indices| op.call([looked_up(x), indices.dense_if(Quirk::IgnoresStrides)]);
    Embedding => |op, table, indices| op.call([table, indices.dense_if(Quirk::IgnoresStrides)]);
    GatherNd => |op, x, indices| match x.dtype() {
        DType::Bool => discrete::by_way_of_ints(op, [x, indices]),
        _ => op.call([x.dense_if(Quirk::RefusesIndexedViews), tuples(indices)]),
    };
}

/// The operand of `gather` or `select`. A view that moves no axis is another tensor to fusion, which nothing reduces.
#[inline]
fn looked_up<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    if K::has(Quirk::MisfusesLookups) { Permute((0..x.rank()).collect()).call([x.materialised()]) } else { x }
}

/// The indices of `gather_nd` or `scatter_nd`. LibTorch takes no narrow ones.
pub fn tuples<K: Kernels>(indices: Concrete<K>) -> Concrete<K> {
    let must_be_wide = !views::is_counted(&indices) && K::lacks(&indices.device(), DType::I64).is_none();
    if must_be_wide { indices.to_ints(DType::I64) } else { indices }.dense_if(Quirk::RefusesIndexedViews)
}
