//! Kernels that make constants, masks and indices.

use burn_backend::tensor::IntTensor;
use burn_backend::{DType, Scalar, TensorData};

use super::prelude::*;

kernels! {
    Full => |op, beside: sample| {
        let (shape, dtype) = (convert::shape(&op.meta.shape), convert::float_dtype(op.meta.dtype));
        match op.value {
            // A fused kernel that takes its size from an empty tensor leaves its other results unwritten.
            _ if !Profile::of::<B>().maps_empty && shape.contains(&0) => {
                B::float_empty(shape, &B::float_device(&beside), dtype)
            }
            0.0 if !Profile::of::<B>().copies_zeros => B::float_zeros(shape, &B::float_device(&beside), dtype),
            value => B::float_full(shape, convert::saturated(value, dtype.into()), &B::float_device(&beside), dtype),
        }
    };
    Constant => |op, beside: sample| {
        let data = TensorData::new(op.values.to_vec(), convert::shape(&op.shape));
        B::float_from_data(data.convert_dtype(beside.dtype()), &B::float_device(&beside))
    };
    Indices as int => |op, beside: sample| {
        B::int_from_data(index_data(&op.0, convert::int_dtype::<B>(&beside).into()), &B::float_device(&beside))
    };
    Arange as int => |op, beside: sample| {
        B::int_arange(0..op.len as i64, &B::float_device(&beside), convert::int_dtype::<B>(&beside))
    };
    ToFloat => |op, x: int| B::int_into_float(x, convert::float_dtype(op.0));
    ToIndex as int => |_, x| {
        let dtype = convert::int_dtype::<B>(&x);
        B::float_into_int(x, dtype)
    };
    Dequantize => |op, x: quantized| B::dequantize(x, convert::float_dtype(op.0));

    Compare as mask => |op, x| {
        let (scalar, dtype) = (op.1.into(), convert::bool_dtype::<B>(&x));
        match op.0 {
            Relation::Equal => super::compare::equal_elem::<B>(x, scalar, dtype),
            Relation::Below => B::float_lower_elem(x, scalar, dtype),
            Relation::AtMost => B::float_lower_equal_elem(x, scalar, dtype),
            Relation::Above => B::float_greater_elem(x, scalar, dtype),
            Relation::AtLeast => B::float_greater_equal_elem(x, scalar, dtype),
        }
    };
    NotEqual as mask => |_, a, b| {
        let dtype = convert::bool_dtype::<B>(&a);
        super::compare::not_equal::<B>(a, b, dtype)
    };
    Not as mask => |_, mask: mask| B::bool_not(mask);

    OnMasks<Slice> as mask => |OnMasks(op), mask: mask| B::bool_slice(mask, &convert::slices(&op.0));

    OnInts<Add> as int => |_, a: int, b: int| B::int_add(a, b);
    OnInts<MulScalar> as int => |OnInts(op), x: int| B::int_mul_scalar(x, whole(op.0));
    OnInts<MaskFill> as int => |OnInts(op), x: int, mask: mask| B::int_mask_fill(x, mask, whole(op.0));
    OnInts<CumMax> as int => |OnInts(op), x: int| B::int_cummax(x, op.0);
    OnInts<Reshape> as int => |OnInts(op), x: int| views::reshape::<B, Ints>(x, convert::shape(&op.0));
    OnInts<Slice> as int => |OnInts(op), x: int| B::int_slice(x, &convert::slices(&op.0));
    OnInts<Expand> as int => |OnInts(op), x: int| B::int_expand(x, convert::shape(&op.0));
}

impl<B: Backend> Runs<OnInts<Cat>> for Eager<B> {
    /// Indices come from the user, and may differ in width.
    fn run(OnInts(op): &OnInts<Cat>, parts: Vec<Val<Self>>) -> [Val<Self>; 1] {
        let parts: Vec<IntTensor<B>> = parts.into_iter().map(Unwrap::int).collect();
        let widest = parts.iter().map(TensorMetadata::dtype).max_by_key(|dtype| (dtype.size(), dtype.is_uint()));
        let widest = widest.expect("a part");
        let widen = |part: IntTensor<B>| if part.dtype() == widest { part } else { B::int_cast(part, widest.into()) };
        [Value::int(B::int_cat(parts.into_iter().map(widen).collect(), op.dim))]
    }
}

fn whole(value: f64) -> Scalar {
    Scalar::Int(value as i64)
}

fn index_data(positions: &[usize], dtype: DType) -> TensorData {
    let values: Vec<i64> = positions.iter().map(|&position| position as i64).collect();
    TensorData::new(values, [positions.len()]).convert_dtype(dtype)
}
