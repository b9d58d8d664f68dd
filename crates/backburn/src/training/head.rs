//! The logits of some classes from a quantized weight, which is never converted as a whole.

use alloc::boxed::Box;
use core::ops::Range;

use backburn_core::training::cross_entropy::{Weight, cut_rows};
use burn_backend::quantization::{QuantLevel, QuantParam, QuantStore, QuantValue};
use burn_backend::{Backend, Bytes, DType, TensorData};
use burn_tensor::Tensor;

use crate::runtime::{Burn, Value};
use crate::tensors::{primitive, tensor};

/// A weight `[classes, width]`, as the loss takes it.
pub(super) fn weight<B: Backend>(weight: Tensor<B, 2>) -> Weight<Burn<B>> {
    let shape @ [_, width] = weight.dims();
    let DType::QFloat(scheme) = weight.dtype() else { return Weight::Floats(Value::float(primitive(weight))) };
    let has_whole_rows = match scheme.level {
        // The backend can slice plain integers with one scale.
        QuantLevel::Tensor if scheme.store == QuantStore::Native => {
            return quantized(shape, move |hidden, classes| hidden.matmul(weight.clone().slice(classes).transpose()));
        }
        QuantLevel::Tensor => true,
        QuantLevel::Block(block) => {
            block.as_slice().iter().rev().skip(1).all(|&len| len == 1) && width % block.num_elements() == 0
        }
    };
    let is_int8 = matches!(scheme.value, QuantValue::Q8S | QuantValue::Q8F) && scheme.param == QuantParam::F32;
    if !has_whole_rows || !is_int8 {
        return Weight::Floats(Value::float(primitive(weight.dequantize())));
    }
    // To slice or transpose any others, a backend converts them all and rounds them anew, if it can at all. So they
    // are cut on the host.
    let data = weight.into_data();
    quantized(shape, move |hidden, classes| {
        let bytes = Bytes::from_elems(cut_rows(&data.bytes, shape, classes.clone()));
        let block = TensorData::from_bytes(bytes, [classes.len(), width], data.dtype);
        Tensor::from_data(block, &hidden.device()).matmul(hidden.transpose()).dequantize().transpose()
    })
}

fn quantized<B: Backend>(
    shape: [usize; 2],
    logits: impl Fn(Tensor<B, 2>, Range<usize>) -> Tensor<B, 2> + 'static,
) -> Weight<Burn<B>> {
    Weight::Quantized(
        shape.into(),
        Box::new(move |hidden, classes| Value::float(primitive(logits(tensor(hidden.float()), classes)))),
    )
}
