//! The logits of some classes from a quantized weight, which is never converted as a whole.

use alloc::boxed::Box;

use backburn_backend::engine::{Burn, Value};
use backburn_core::training::cross_entropy::{Weight, cut_rows};
use burn_core::backend::Dispatch;
use burn_core::backend::quantization::{QuantStore, QuantValue, ScaleDtype};
use burn_core::tensor::{DType, Tensor, TensorData};

use crate::tensors::tensor;

/// A weight `[classes, width]`, as the loss takes it.
pub(super) fn weight(weight: Tensor<2>) -> Weight<Burn<Dispatch>> {
    let shape @ [_, width] = weight.dims();
    let can_be_cut = matches!(weight.dtype(), DType::QFloat(scheme) if {
        let is_int8 = matches!(scheme.value, QuantValue::Q8S | QuantValue::Q8F);
        let is_dense = scheme.store == QuantStore::Native || scheme.store == QuantStore::PackedU32(0) && width % 4 == 0;
        let has_whole_rows = scheme.block_size().is_none_or(|block| {
            block.as_slice().iter().rev().skip(1).all(|&len| len == 1) && width % block.num_elements() == 0
        });
        is_int8 && is_dense && has_whole_rows && scheme.num_levels() == 1 && scheme.scale_dtype() == ScaleDtype::F32
    });
    if !can_be_cut {
        return Weight::Floats(Value::float(weight.dequantize().into_dispatch()));
    }
    // To slice or transpose them, a backend may convert all integers and round them anew. So they are cut on the host.
    let data = weight.into_data();
    let logits = move |hidden: Tensor<2>, classes: core::ops::Range<usize>| {
        let bytes = cut_rows(data.as_bytes(), shape, classes.clone());
        let block = TensorData::from_bytes_vec(bytes, [classes.len(), width], data.dtype());
        Tensor::<2>::from_data(block, &hidden.device()).matmul(hidden.transpose()).dequantize().transpose()
    };
    Weight::Quantized(
        shape.into(),
        Box::new(move |hidden, classes| Value::float(logits(tensor(hidden.float()), classes).into_dispatch())),
    )
}
