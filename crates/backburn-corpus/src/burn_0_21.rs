//! What the interpreter needs of Burn 0.21.

pub use burn::tensor::backend::Backend;
pub use burn::tensor::ops::{FloatTensor, IntTensor};
use burn::tensor::ops::{InterpolateOptions, PaddedConvOptions};
pub use burn::tensor::{Device, Tensor, TensorMetadata, linalg, signal};
use burn::tensor::{TensorData, TensorPrimitive, module};

use crate::case::Step;
use crate::interpreter::Call;
use crate::options::dims;

/// The direction in which the corpus rolls.
pub const ROLL: isize = 1;

pub fn prim<B: Backend, const D: usize>(t: Tensor<B, D>) -> FloatTensor<B> {
    t.into_primitive().tensor()
}

pub fn floats<B: Backend, const D: usize>(primitive: FloatTensor<B>) -> Tensor<B, D> {
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

pub fn ints<B: Backend>(data: TensorData, device: &Device<B>) -> IntTensor<B> {
    B::int_from_data(data.convert::<B::IntElem>(), device)
}

pub fn conv<const N: usize>(s: &Step) -> PaddedConvOptions<N> {
    let end = if s.attrs.contains_key("padding_end") { "padding_end" } else { "padding" };
    let [stride, start, end, dilation] = ["stride", "padding", end, "dilation"].map(|k| dims(s, k));
    PaddedConvOptions::asymmetric(stride, start, end, dilation, s.attr("groups"))
}

/// The ops that this release spells in its own way.
#[rustfmt::skip]
pub fn apply<B: Backend>(c: &mut Call<B>) -> Option<Vec<FloatTensor<B>>> {
    let s = c.step;
    let one = |key: &str| s.attr::<[usize; 1]>(key)[0];
    Some(vec![match s.op.as_str() {
        "outer" => prim(linalg::outer::<B, 2, 3, _>(c.arg(0), c.arg(1))),
        "matvec" => prim(linalg::matvec::<B, 3, 2, _>(c.arg(0), c.arg(1))),
        "diag" => prim(linalg::diag::<B, 3, 2, _>(c.arg(0))),
        "trace" => prim(linalg::trace::<B, 3, 2>(c.arg(0))),
        "det" => prim(linalg::det::<B, 3, 2, 1>(c.arg(0))),
        "lu" => { let (_, l, u) = linalg::lu::<B, 3, 2>(c.arg(0)); return Some(vec![prim(l), prim(u)]); }
        "max_pool1d" => prim(module::max_pool1d(c.arg(0), one("kernel"), one("stride"), one("padding"), one("dilation"), s.attr("ceil_mode"))),
        "max_pool2d" => prim(module::max_pool2d(c.arg(0), s.attr("kernel"), s.attr("stride"), s.attr("padding"), s.attr("dilation"), s.attr("ceil_mode"))),
        "max_pool1d_with_indices" => prim(module::max_pool1d_with_indices(c.arg(0), one("kernel"), one("stride"), one("padding"), one("dilation"), s.attr("ceil_mode")).0),
        "max_pool2d_with_indices" => prim(module::max_pool2d_with_indices(c.arg(0), s.attr("kernel"), s.attr("stride"), s.attr("padding"), s.attr("dilation"), s.attr("ceil_mode")).0),
        "avg_pool1d" => prim(module::avg_pool1d(c.arg(0), one("kernel"), one("stride"), one("padding"), s.attr("count_include_pad"), s.attr("ceil_mode"))),
        "avg_pool2d" => prim(module::avg_pool2d(c.arg(0), s.attr("kernel"), s.attr("stride"), s.attr("padding"), s.attr("count_include_pad"), s.attr("ceil_mode"))),
        "interpolate" => prim(module::interpolate(c.arg(0), s.attr("size"), InterpolateOptions { mode: s.attr("mode"), align_corners: s.attr("align_corners") })),
        "irfft" => prim(signal::irfft::<B, 3>(c.arg(0), c.arg(1), s.dim(), s.attr("n"))),
        _ => return None,
    }])
}
