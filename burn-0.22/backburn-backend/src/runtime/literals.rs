//! From the data of a tensor to the op that makes it.

use backburn_core::meta::{self as ours, Meta};
use backburn_core::ops::{Integers, Op};
use burn_backend::{Backend, DType, TensorData, read_sync};

use super::{Concrete, Value, convert};

/// The source that makes `data`. Integers get the type of the device that runs it.
pub fn source_of(data: &TensorData) -> Op {
    let meta = Meta { shape: data.shape().as_slice().into(), dtype: convert::our_dtype(data.dtype()) };
    let meta = if meta.dtype.is_int() { meta.retyped(ours::DType::Int) } else { meta };
    match data.dtype() {
        _ if meta.shape.contains(&0) => Op::of_floats(meta, [].into()),
        _ if meta.dtype.is_float() => Op::of_floats(meta, data.iter::<f64>().collect()),
        // The largest unsigned integers wrap, as they do again when they are cast back.
        DType::U64 => Integers { meta, values: data.iter::<u64>().map(|value| value as i64).collect() }.into(),
        _ => Integers { meta, values: data.iter::<i64>().collect() }.into(),
    }
}

/// The elements of a constant.
pub fn data_of<B: Backend>(value: Concrete<B>) -> TensorData {
    let data = match value.0 {
        Value::Int(ints) => read_sync(B::int_into_data(*ints)),
        Value::Mask(mask) => read_sync(B::bool_into_data(*mask)).map(|data| data.convert::<bool>()),
        _ => read_sync(B::float_into_data(value.float())),
    };
    data.expect("a constant can be read from the device that computed it")
}
