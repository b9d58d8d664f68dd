//! Reads the attributes of a step as Burn's option types.

use burn::tensor::ops::{ConvTransposeOptions, DeformConvOptions, PadMode};
use burn::tensor::{FloatDType, IndexingUpdateOp, Slice};

use crate::case::{MALFORMED, Step};
use crate::release::signal;

pub fn dims<const N: usize>(s: &Step, key: &str) -> [usize; N] {
    s.attr::<Vec<usize>>(key).try_into().expect(MALFORMED)
}

pub fn transposed<const N: usize>(s: &Step) -> ConvTransposeOptions<N> {
    let [stride, pad, out, dil] = ["stride", "padding", "padding_out", "dilation"].map(|k| dims(s, k));
    ConvTransposeOptions::new(stride, pad, out, dil, s.attr("groups"))
}

pub fn deform(s: &Step) -> DeformConvOptions<2> {
    let [stride, padding, dilation] = ["stride", "padding", "dilation"].map(|k| dims(s, k));
    DeformConvOptions::new(stride, padding, dilation, s.attr("groups"), s.attr("offset_groups"))
}

pub fn stft(s: &Step) -> signal::StftOptions {
    let (hop_length, center) = (s.attr("hop"), s.attr("center"));
    signal::StftOptions { hop_length, center, ..signal::StftOptions::new(s.attr("n")) }
}

pub fn slices(s: &Step) -> Vec<Slice> {
    let ranges: Vec<(isize, Option<isize>, isize)> = s.attr("ranges");
    ranges.into_iter().map(|(start, end, step)| Slice::new(start, end, step)).collect()
}

pub fn update(s: &Step) -> IndexingUpdateOp {
    match s.attr::<String>("update").as_str() {
        "Add" => IndexingUpdateOp::Add,
        "Assign" => IndexingUpdateOp::Assign,
        "Mul" => IndexingUpdateOp::Mul,
        "Min" => IndexingUpdateOp::Min,
        "Max" => IndexingUpdateOp::Max,
        _ => s.unknown("update"),
    }
}

pub fn pad_mode(s: &Step) -> PadMode {
    match s.attr::<String>("mode").as_str() {
        "Constant" => PadMode::Constant(s.num("s") as f32),
        "Reflect" => PadMode::Reflect,
        "Edge" => PadMode::Edge,
        _ => s.unknown("mode"),
    }
}

pub fn dtype(s: &Step) -> FloatDType {
    match s.attr::<String>("dtype").as_str() {
        "f64" => FloatDType::F64,
        "f32" => FloatDType::F32,
        "f16" => FloatDType::F16,
        "bf16" => FloatDType::BF16,
        _ => s.unknown("dtype"),
    }
}
