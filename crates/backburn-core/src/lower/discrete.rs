//! Cures for integers, masks, comparisons and constants.

use super::prelude::*;

/// Gives the integers among the operands one width, and those of an element-wise op one shape. Few kernels for integers
/// and masks see to either on every backend.
#[inline]
pub fn align<K: Kernels, O: Signature>(_: &O, args: &mut [Concrete<K>]) {
    if args.len() > 1 && O::FACTS.operands[0] != Kind::Float && !args[0].is_float() {
        align_discrete(&O::FACTS, args);
    }
}

#[cold]
fn align_discrete<K: Kernels>(facts: &Facts, args: &mut [Concrete<K>]) {
    let is_peer =
        |arg: usize, value: &Concrete<K>| value.dtype().is_int() && (facts.shares_type(arg) || facts.is_elementwise);
    let peers = args.iter().enumerate().filter(|(arg, value)| is_peer(*arg, value));
    if let Some(widest) = peers.map(|(_, value)| value.dtype()).reduce(DType::wider_int) {
        for (_, value) in args.iter_mut().enumerate().filter(|(arg, value)| is_peer(*arg, value)) {
            *value = value.clone().to_ints(widest);
        }
    }
    if facts.is_elementwise {
        broadcast(args);
    }
}

/// The shape that `args` broadcast to. If they do not fit, the backend has its own words for that.
pub fn joint_shape<K: Kernels>(args: &[Concrete<K>]) -> Option<Shape> {
    args[1..].iter().try_fold(args[0].shape(), |all, arg| all.broadcast(&arg.shape())).ok()
}

fn broadcast<K: Kernels>(args: &mut [Concrete<K>]) {
    if let Some(shape) = joint_shape(args) {
        args.iter_mut().for_each(|arg| *arg = arg.clone().expand(&shape));
    }
}

/// `op` on masks, by way of integers.
pub fn by_way_of_ints<K: Kernels>(op: &impl Signature, args: impl IntoIterator<Item = Concrete<K>>) -> Concrete<K> {
    let counted = |arg: Concrete<K>| if arg.dtype() == DType::Bool { arg.to_ints(DType::Int) } else { arg };
    let counts = op.apply(args.into_iter().map(counted)).into_iter().next().expect("a result");
    counts.zeros_like().differs_from(counts)
}

/// Tests of order are right where tests for equality find NaN equal to everything, so they stand in.
fn by_order<K: Kernels>(test: impl Fn(Relation) -> Concrete<K>) -> Concrete<K> {
    Bitwise(Bits::And).call([test(Relation::AtMost), test(Relation::AtLeast)])
}

/// `args` in one shape.
pub fn alike<K: Kernels, const N: usize>(mut args: [Concrete<K>; N]) -> [Concrete<K>; N] {
    broadcast(&mut args);
    args
}

cures! {
    Compare => |op, x| match op.0 == Relation::Equal && K::has(Quirk::EqualNans) {
        true => by_order(|relation| Compare(relation, op.1).call([x.clone()])),
        false => op.call([x]),
    };
    Relate => |op, a, b| match op.0 == Relation::Equal && K::has(Quirk::EqualNans) && a.is_float() {
        true => by_order(|relation| Relate(relation).call(alike([a.clone(), b.clone()]))),
        false => op.call(alike([a, b])),
    };
    NotEqual => |op, a, b| match (K::has(Quirk::EqualNans) || K::has(Quirk::NansDoNotDiffer)) && a.is_float() {
        true => !Relate(Relation::Equal).of([a, b]),
        false => op.call(alike([a, b])),
    };
    Not => |op, x| op.call([if x.dtype().is_int() { x.dense_if(Quirk::ScramblesViews) } else { x }]);
    Full => |op, beside| Full { value: op.meta.dtype.saturate(op.value), ..op.clone() }.call([beside]);
    Integers => |op, beside| match op.meta.dtype {
        DType::Int => {
            let meta = op.meta.retyped(wide_enough(K::int_dtype(&beside.device()), &op.values));
            Integers { meta, values: op.values.clone() }.call([beside])
        }
        _ => op.call([beside]),
    };
}

/// `dtype`, unless one of `values` would not fit into it.
fn wide_enough(dtype: DType, values: &[i64]) -> DType {
    let bits = 8 * dtype.size();
    let range = if dtype.is_unsigned() { 0..1i128 << bits } else { -1 << (bits - 1)..1 << (bits - 1) };
    let (least, most) = values.iter().fold((0, 0), |(least, most), &value| (value.min(least), value.max(most)));
    if range.contains(&least.into()) && range.contains(&most.into()) { dtype } else { DType::I64 }
}
