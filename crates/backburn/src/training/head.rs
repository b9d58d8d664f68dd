//! The logits of some classes, from a weight that is never converted as a whole.

use alloc::vec::Vec;
use core::ops::Range;

use burn_backend::quantization::{QuantLevel, QuantParam, QuantStore, QuantValue};
use burn_backend::{Backend, Bytes, DType, TensorData};
use burn_tensor::Tensor;

/// Hidden rows `[rows, width]`, and a weight `[classes, width]`.
pub(super) struct Head<B: Backend> {
    /// Of the type that the product runs in.
    hidden: Tensor<B, 2>,
    weight: Weight<B>,
}

enum Weight<B: Backend> {
    /// Floats, or plain integers with one scale. The backend can slice these.
    Whole(Tensor<B, 2>),
    /// Integers with a scale for each run within a row, or packed ones. To slice or transpose them, a backend converts
    /// them all and rounds them anew, if it can at all. So they are cut on the host.
    /// In Burn's format, the integers are followed by the scales.
    Integers(TensorData),
}

impl<B: Backend> Head<B> {
    pub fn new(hidden: Tensor<B, 2>, weight: Tensor<B, 2>) -> Self {
        let hidden = hidden.dequantize();
        let dtype = match (hidden.dtype(), weight.dtype()) {
            (own, DType::QFloat(_)) => own,
            (own, other) if own == other => own,
            (DType::F64, _) | (_, DType::F64) => DType::F64,
            _ => DType::F32,
        };
        Self { hidden: converted(hidden, dtype), weight: Weight::new(weight) }
    }

    pub fn dtype(&self) -> DType {
        self.hidden.dtype()
    }

    /// `[rows, classes]`.
    pub fn logits(&self, classes: Range<usize>) -> Tensor<B, 2> {
        let hidden = self.hidden.clone();
        match &self.weight {
            Weight::Whole(weight) => {
                let block = weight.clone().slice(classes);
                let block = if block.dtype().is_float() { converted(block, self.dtype()) } else { block };
                hidden.matmul(block.transpose()).dequantize()
            }
            Weight::Integers(data) => {
                let block = cut(data, classes);
                Tensor::from_data(block, &hidden.device()).matmul(hidden.transpose()).dequantize().transpose()
            }
        }
    }
}

impl<B: Backend> Weight<B> {
    fn new(weight: Tensor<B, 2>) -> Self {
        let (DType::QFloat(scheme), [_, width]) = (weight.dtype(), weight.dims()) else { return Self::Whole(weight) };
        let has_whole_rows = match scheme.level {
            QuantLevel::Tensor if scheme.store == QuantStore::Native => return Self::Whole(weight),
            QuantLevel::Tensor => true,
            QuantLevel::Block(block) => {
                block.as_slice().iter().rev().skip(1).all(|&len| len == 1) && width % block.num_elements() == 0
            }
        };
        let is_int8 = matches!(scheme.value, QuantValue::Q8S | QuantValue::Q8F) && scheme.param == QuantParam::F32;
        if has_whole_rows && is_int8 { Self::Integers(weight.into_data()) } else { Self::Whole(weight.dequantize()) }
    }
}

/// Some rows of a matrix of 8-bit integers, with their scales.
fn cut(matrix: &TensorData, rows: Range<usize>) -> TensorData {
    let (width, (integers, scales)) = (matrix.shape[1], matrix.bytes.split_at(matrix.num_elements()));
    let (own, (scales, _)) = (rows.start * width..rows.end * width, scales.as_chunks::<4>());
    let run = integers.len() / scales.len();
    let scales = scales[own.start / run..own.end.div_ceil(run)].as_flattened();
    let bytes: Vec<u8> = [&integers[own], scales].concat();
    TensorData::from_bytes(Bytes::from_elems(bytes), [rows.len(), width], matrix.dtype)
}

/// `x` in this float type, with no op if it has it already.
pub(super) fn converted<B: Backend, const D: usize>(x: Tensor<B, D>, dtype: DType) -> Tensor<B, D> {
    if x.dtype() == dtype { x } else { x.cast(dtype) }
}
