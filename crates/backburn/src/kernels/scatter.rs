//! Kernels that write through indices.

use backburn_core::meta::Shape;
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};

use super::layout::{self, indexable};
use super::prelude::*;
use super::spread::Compact;

type Operands<B> = [Val<Eager<B>>; 3];

/// Runs `kernel` on `(x, indices, values)`, unless there are no values. Indices may repeat, so half precision is
/// widened for it: a sum of ones stops at 256 in `bf16`.
fn accumulate<B: Backend>(args: Operands<B>, kernel: impl FnOnce(Operands<B>) -> FloatTensor<B>) -> [Val<Eager<B>>; 1] {
    let [x, indices, values] = args;
    let dtype = x.dtype();
    [match super::profile::is_ours::<B>() {
        true => Value::float(kernel([x, indices, values])),
        false if super::empty::is_empty(&values) => x,
        false => Value::float(kernel([x.widened(), indices, values.widened()])).cast(dtype),
    }]
}

impl<B: Backend> Runs<ScatterAdd> for Eager<B> {
    fn run(op: &ScatterAdd, args: Operands<B>) -> [Val<Self>; 1] {
        accumulate(args, |[x, indices, values]| B::float_scatter_add(op.dim, x.float(), indices.int(), values.float()))
    }
}

impl<B: Backend> Runs<ScatterNd> for Eager<B> {
    fn run(op: &ScatterNd, args: Operands<B>) -> [Val<Self>; 1] {
        let update = match op.0 {
            Update::Add if !Profile::of::<B>().repeats_tuples => {
                let (shape, [x, indices, values]) = (args[0].shape(), args);
                return [add_at_tuples(x, &shape, indices, values)];
            }
            Update::Assign => IndexingUpdateOp::Assign,
            Update::Add => IndexingUpdateOp::Add,
            Update::Mul => IndexingUpdateOp::Mul,
            Update::Min => IndexingUpdateOp::Min,
            Update::Max => IndexingUpdateOp::Max,
        };
        accumulate(args, |[x, indices, values]| {
            let (x, indices, values) = listed::<B, Floats>(x.float(), indices.int(), values.float());
            B::float_scatter_nd(x, indices, values, update)
        })
    }
}

/// `int_scatter_nd`, with the same cures.
pub fn ints<B: Backend>(
    x: IntTensor<B>,
    indices: IntTensor<B>,
    values: IntTensor<B>,
    update: IndexingUpdateOp,
) -> IntTensor<B> {
    let (x, tuples, values) = listed::<B, Ints>(x, indices, values);
    if Profile::of::<B>().repeats_tuples || !matches!(update, IndexingUpdateOp::Add) {
        return B::int_scatter_nd(x, tuples, values, update);
    }
    let (shape, [count, len]) = (Shape::from(&x.shape()[..]), tuples.shape().dims());
    let ((blocks, block), rows) = (shape.split_counts(len), rows_of(Value::<B>::int(tuples), &shape).int());
    let [x, values] = [(x, blocks), (values, count)].map(|(ints, rows)| B::int_reshape(ints, [rows, block].into()));
    views::reshape::<B, Ints>(B::int_select_add(x, 0, rows, values), convert::shape(&shape))
}

/// The operands of `scatter_nd` as every backend reads them. CubeCL misreads the values unless the tuples form a list.
fn listed<B: Backend, K: views::Kind<B>>(
    x: K::Tensor,
    indices: IntTensor<B>,
    values: K::Tensor,
) -> (K::Tensor, IntTensor<B>, K::Tensor) {
    let (count, len) = Shape::from(&indices.shape()[..]).split_counts(indices.rank() - 1);
    let list = [count].into_iter().chain(x.shape()[len..].iter().copied()).into();
    (
        views::unaliased::<B, K>(indexable::<B, K>(x)),
        layout::tuples::<B>(B::int_reshape(indices, [count, len].into())),
        indexable::<B, K>(K::reshape(values, list)),
    )
}

impl<B: Backend> Runs<SelectAdd> for Eager<B> {
    fn run(&SelectAdd { dim }: &SelectAdd, args: Operands<B>) -> [Val<Self>; 1] {
        accumulate(args, |[x, indices, values]| {
            let (profile, shape, lookups) = (Profile::of::<B>(), x.shape(), indices.shape().count());
            if let Some(groups) = groups(&shape, lookups).filter(|_| profile.serial_scatters && dim == 0) {
                return add_in_groups(groups, [x, indices, values.expand(shape.with(0, lookups))]).float();
            }
            let (x, indices, values) = (Compact::of(x), indices.int(), values.float());
            match x.values.shape()[..] {
                [1, width] if profile.copies_targets && dim == 0 && width == shape[1] && shape[0] > 2 * lookups => {
                    add_to_equal_rows::<B>(x.values, shape[0], indices, values)
                }
                _ => B::float_select_add(x.into_value().float(), dim, indices, values),
            }
        })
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
fn add_in_groups<B: Backend>(groups: usize, [x, indices, values]: Operands<B>) -> Val<Eager<B>> {
    let (shape, lookups) = (x.shape(), indices.shape().count());
    let ((rows, width), len) = (shape.split_counts(1), lookups.div_ceil(groups));
    let missing = groups * len - lookups;
    let filler = (missing > 0).then(|| OnInts(MulScalar(0.0)).of([values.arange(missing)]));
    let indices = OnInts(Cat { dim: 0 }).of([indices].into_iter().chain(filler).collect());
    let indices = indices.reshape_indices([groups, len, 1]).expand_indices([groups, len, width]);
    let values = values.resize(0, groups * len).reshape([groups, len, width]);
    x + values.zeros([groups, rows, width]).scatter_add(1, indices, values).sum_dim(0).reshape(shape)
}

/// Adds `values` to a few of `rows` copies of `row`, as for a large embedding, and writes the result only once.
///
/// Each row that is looked up gets the slot of one of its lookups in a small table, and the others share a last slot.
fn add_to_equal_rows<B: Backend>(
    row: FloatTensor<B>,
    rows: usize,
    indices: IntTensor<B>,
    values: FloatTensor<B>,
) -> FloatTensor<B> {
    let (lookups, device, dtype) =
        (indices.shape().num_elements(), B::float_device(&row), convert::int_dtype::<B>(&row));
    let slots = B::int_scatter_nd(
        B::int_full([rows].into(), (lookups as i64).into(), &device, dtype),
        B::int_reshape(indices.clone(), [lookups, 1].into()),
        B::int_arange(0..lookups as i64, &device, dtype),
        IndexingUpdateOp::Assign,
    );
    let table = B::float_repeat_dim(row, 0, lookups + 1);
    B::float_select(B::float_select_add(table, 0, B::int_select(slots.clone(), 0, indices), values), 0, slots)
}
