//! Burn's trait for booleans. Those of its methods that are no op are here.

use super::ops::prelude::*;

decorate! { BoolTensorOps {
    forwarded! {
        fn bool_from_data(data: TensorData, device: Device) -> Mask;
        fn bool_empty(shape: Shape, device: Device, dtype: BoolDType) -> Mask;
        fn bool_zeros(shape: Shape, device: Device, dtype: BoolDType) -> Mask;
        fn bool_ones(shape: Shape, device: Device, dtype: BoolDType) -> Mask;
        fn bool_into_data(x: Mask) -> Data;
        fn bool_into_int(x: Mask, dtype: IntDType) -> Int;
        fn bool_into_float(x: Mask, dtype: FloatDType) -> Float;
        fn bool_any(x: Mask) -> Mask;
        fn bool_all(x: Mask) -> Mask;
        fn bool_any_dim(x: Mask, dim: usize) -> Mask;
        fn bool_all_dim(x: Mask, dim: usize) -> Mask;
        fn bool_mask_select(x: Mask, mask: Mask) -> {impl Future<Output = BoolTensor<B>> + 'static + Send};
        fn bool_argwhere(x: Mask, dtype: IntDType) -> {impl Future<Output = IntTensor<B>> + 'static + Send};
    }

    fn bool_to_device(x: BoolTensor<B>, device: &B::Device) -> BoolTensor<B> {
        super::moved(x, device, B::bool_to_device)
    }
}}
