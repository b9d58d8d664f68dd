//! Constants and draws, from instructions to tensors and back.

use alloc::sync::Arc;

use backburn_core::meta::{self as ours, Meta};
use backburn_core::ops::Full;
use backburn_core::program::{Floats, Instruction, Integers, Law, Random};
use burn_backend::{Backend, DType, Distribution, IntDType, TensorData, get_device_settings, read_sync};

use crate::kernels::{Unwrap, Value, convert};
use crate::program::groups::Any;

pub(super) fn make<B: Backend>(instruction: &Instruction, device: &B::Device) -> Any<B> {
    let settings = || get_device_settings::<B>(device);
    match instruction {
        Instruction::Full(Full { meta, value }) => {
            let shape = convert::shape(&meta.shape);
            match meta.dtype {
                ours::DType::Int => {
                    Value::int(B::int_full(shape, (*value as i64).into(), device, settings().int_dtype))
                }
                ours::DType::Bool if *value == 0.0 => Value::mask(B::bool_zeros(shape, device, settings().bool_dtype)),
                ours::DType::Bool => Value::mask(B::bool_ones(shape, device, settings().bool_dtype)),
                dtype => Value::float(B::float_full(
                    shape,
                    dtype.saturate(*value).into(),
                    device,
                    convert::float_dtype(dtype),
                )),
            }
        }
        Instruction::Floats(Floats { meta, values }) => {
            let data = TensorData::new(values.to_vec(), convert::shape(&meta.shape));
            Value::float(B::float_from_data(data.convert_dtype(convert::float_dtype(meta.dtype).into()), device))
        }
        Instruction::Integers(Integers { meta, values }) if meta.dtype == ours::DType::Bool => {
            let data = TensorData::new(values.iter().map(|&value| value != 0).collect(), convert::shape(&meta.shape));
            Value::mask(B::bool_from_data(data.convert_dtype(settings().bool_dtype.into()), device))
        }
        Instruction::Integers(Integers { meta, values }) => {
            let dtype = wide_enough(settings().int_dtype, values);
            let data = TensorData::new(values.to_vec(), convert::shape(&meta.shape));
            Value::int(B::int_from_data(data.convert_dtype(dtype.into()), device))
        }
        Instruction::Arange(op) => Value::int(B::int_arange(0..op.len as i64, device, settings().int_dtype)),
        Instruction::Random(op) => match (convert::shape(&op.meta.shape), op.meta.dtype) {
            (shape, ours::DType::Int) => {
                Value::int(B::int_random(shape, distribution(op), device, settings().int_dtype))
            }
            (shape, dtype) => {
                Value::float(B::float_random(shape, distribution(op), device, convert::float_dtype(dtype)))
            }
        },
        _ => unreachable!("`{}` has operands", instruction.name()),
    }
}

/// The device's type, unless one of `values` would not fit into it.
fn wide_enough(dtype: IntDType, values: &[i64]) -> IntDType {
    let (bits, is_signed) = (8 * DType::from(dtype).size(), DType::from(dtype).is_int());
    let range = if is_signed { -1i128 << (bits - 1)..1 << (bits - 1) } else { 0..1 << bits };
    if values.iter().all(|&value| range.contains(&value.into())) { dtype } else { IntDType::I64 }
}

fn distribution(Random { law, parameters, .. }: &Random) -> Distribution {
    match law {
        Law::Standard => Distribution::Default,
        Law::Bernoulli => Distribution::Bernoulli(parameters[0]),
        Law::Uniform => Distribution::Uniform(parameters[0], parameters[1]),
        Law::Normal => Distribution::Normal(parameters[0], parameters[1]),
    }
}

/// The instruction that makes `data`, as a tensor of the kind of `dtype`.
pub(in crate::program) fn literal(data: &TensorData, dtype: ours::DType) -> Instruction {
    let meta = Meta { shape: data.shape.as_slice().into(), dtype };
    if meta.shape.count() == 0 {
        return Full { meta, value: 0.0 }.into();
    }
    if !dtype.is_float() {
        // The largest unsigned integers wrap, as they do again when they are cast back.
        let values = match data.dtype {
            DType::U64 => data.iter::<u64>().map(|value| value as i64).collect(),
            _ => data.iter::<i64>().collect(),
        };
        return Integers { meta, values }.into();
    }
    let values: Arc<[f64]> = data.iter::<f64>().collect();
    if values.iter().all(|value| value.to_bits() == values[0].to_bits()) {
        Full { meta, value: values[0] }.into()
    } else {
        Floats { meta, values }.into()
    }
}

pub(in crate::program) fn literal_of<B: Backend>(value: Any<B>) -> Instruction {
    let dtype = value.dtype();
    literal(&data_of(value), dtype)
}

pub(in crate::program) fn data_of<B: Backend>(value: Any<B>) -> TensorData {
    let data = match value.0 {
        Value::Int(ints) => read_sync(B::int_into_data(*ints)),
        Value::Mask(mask) => read_sync(B::bool_into_data(*mask)),
        _ => read_sync(B::float_into_data(value.float())),
    };
    data.expect("a constant can be read from the device that computed it")
}
