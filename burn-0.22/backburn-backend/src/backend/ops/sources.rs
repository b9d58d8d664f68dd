//! The kernels that make constants and draws.

use burn_backend::DType;

use super::prelude::*;

kernels! {
    values:
    Full => |Full { meta, value }, [beside]| {
        let (shape, device) = (convert::shape(&meta.shape), &beside.device());
        // A fused kernel that takes its size from an empty tensor leaves its other results unwritten.
        let is_empty = Self::has(Quirk::RefusesEmptyMaps) && shape.contains(&0);
        let is_int = meta.dtype.is_int();
        [match convert::dtype::<B>(meta.dtype, device) {
            DType::Bool(dtype) if is_empty => Value::mask(B::bool_empty(shape, device, dtype)),
            DType::Bool(dtype) if *value == 0.0 => Value::mask(B::bool_zeros(shape, device, dtype)),
            DType::Bool(dtype) => Value::mask(B::bool_ones(shape, device, dtype)),
            dtype if is_int && is_empty => Value::int(B::int_empty(shape, device, dtype.into())),
            dtype if is_int => Value::int(B::int_full(shape, Scalar::Int(*value as i64), device, dtype.into())),
            dtype if is_empty => Value::float(B::float_empty(shape, device, dtype.into())),
            dtype if value.to_bits() == 0 => Value::float(B::float_zeros(shape, device, dtype.into())),
            dtype => Value::float(B::float_full(shape, Scalar::Float(*value), device, dtype.into())),
        }]
    };
    Integers => |Integers { meta, values }, [beside]| {
        let (shape, device) = (convert::shape(&meta.shape), &beside.device());
        [match convert::dtype::<B>(meta.dtype, device) {
            dtype @ DType::Bool(_) => {
                let data = TensorData::new(values.iter().map(|&value| value != 0).collect(), shape);
                Value::mask(B::bool_from_data(data.convert_dtype(dtype), device))
            }
            dtype => Value::int(B::int_from_data(TensorData::new(values.to_vec(), shape).convert_dtype(dtype), device)),
        }]
    };
    Random => |Random { meta, law, parameters }, [beside]| {
        let (shape, device) = (convert::shape(&meta.shape), &beside.device());
        let distribution = match law {
            Law::Standard => Distribution::Default,
            Law::Bernoulli => Distribution::Bernoulli(parameters[0]),
            Law::Uniform => Distribution::Uniform(parameters[0], parameters[1]),
            Law::Normal => Distribution::Normal(parameters[0], parameters[1]),
        };
        [match convert::dtype::<B>(meta.dtype, device) {
            dtype if meta.dtype.is_int() => Value::int(B::int_random(shape, distribution, device, dtype.into())),
            dtype => Value::float(B::float_random(shape, distribution, device, dtype.into())),
        }]
    };
}

kernels! {
    Floats => |Floats { meta, values }, device: device| {
        let data = TensorData::new(values.to_vec(), convert::shape(&meta.shape));
        B::float_from_data(data.convert_dtype(convert::exact_dtype(meta.dtype)), &device)
    };
    Arange as int => |op, device: device| B::int_arange(0..op.len as i64, &device, convert::int_dtype::<B>(&device));
}
