//! What the interpreter needs of Burn 0.22, where every `Tensor` is on the backend `Dispatch`.

pub use burn::backend::TensorMetadata;
pub use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Dispatch, DispatchDevice, DispatchTensor};
use burn::tensor::ops::{AvgPoolOptions, ConvOptions, InterpolateOptions, MaxPoolOptions};
use burn::tensor::{DType, Float, TensorData, module};
pub use burn::{linalg, signal};

use crate::case::Step;
use crate::interpreter::Call;
use crate::options::dims;

/// The corpus rolls the other way.
pub const ROLL: isize = -1;

pub trait Backend:
    burn::backend::Backend<
        FloatTensorPrimitive = DispatchTensor,
        IntTensorPrimitive = DispatchTensor,
        Device = DispatchDevice,
    >
{
}

impl Backend for Dispatch {}

/// Lets an alias have a parameter that it does not use.
pub trait Ignoring<T> {
    type Type;
}

impl<B, T> Ignoring<T> for B {
    type Type = T;
}

pub type Tensor<B, const D: usize, K = Float> = <B as Ignoring<burn::Tensor<D, K>>>::Type;
pub type Device<B> = <B as Ignoring<burn::tensor::Device>>::Type;

pub fn prim<const D: usize>(tensor: burn::Tensor<D>) -> DispatchTensor {
    tensor.into_dispatch()
}

pub fn floats<const D: usize>(primitive: DispatchTensor) -> burn::Tensor<D> {
    burn::Tensor::from_dispatch(primitive)
}

pub fn ints<B: Backend>(data: TensorData, device: &Device<B>) -> IntTensor<B> {
    B::int_from_data(data.convert_dtype(DType::I32), device.as_dispatch())
}

pub fn conv<const N: usize>(s: &Step) -> ConvOptions<N> {
    let end = if s.attrs.contains_key("padding_end") { "padding_end" } else { "padding" };
    let [stride, start, end, dilation] = ["stride", "padding", end, "dilation"].map(|k| dims::<N>(s, k));
    ConvOptions::new_with_padding(
        stride,
        std::array::from_fn(|axis| (start[axis], end[axis])),
        dilation,
        s.attr("groups"),
    )
}

fn interpolation(s: &Step) -> InterpolateOptions {
    InterpolateOptions::new(s.attr("mode")).with_align_corners(s.attr("align_corners")).with_output_size(s.attr("size"))
}

fn max_pool<const N: usize>(s: &Step) -> MaxPoolOptions<N> {
    let [kernel, stride, padding, dilation] = ["kernel", "stride", "padding", "dilation"].map(|k| dims(s, k));
    let options = MaxPoolOptions::new(kernel).with_stride(stride).with_padding(padding);
    options.with_dilation(dilation).with_ceil_mode(s.attr("ceil_mode"))
}

fn avg_pool<const N: usize>(s: &Step) -> AvgPoolOptions<N> {
    let [kernel, stride, padding] = ["kernel", "stride", "padding"].map(|k| dims(s, k));
    let options = AvgPoolOptions::new(kernel).with_stride(stride).with_padding(padding);
    options.with_count_include_pad(s.attr("count_include_pad")).with_ceil_mode(s.attr("ceil_mode"))
}

/// The ops that this release spells in its own way.
#[rustfmt::skip]
pub fn apply<B: Backend>(c: &mut Call<B>) -> Option<Vec<FloatTensor<B>>> {
    let s = c.step;
    Some(vec![match s.op.as_str() {
        "outer" => prim(linalg::outer::<2, 3, _>(c.arg(0), c.arg(1))),
        "matvec" => prim(linalg::matvec::<3, 2, _>(c.arg(0), c.arg(1))),
        "diag" => prim(linalg::diag::<3, 2, _>(c.arg(0))),
        "trace" => prim(linalg::trace::<3, 2>(c.arg(0))),
        "det" => prim(linalg::det::<3, 2, 1>(c.arg(0))),
        "lu" => { let (_, l, u) = linalg::lu::<3, 2>(c.arg(0)); return Some(vec![prim(l), prim(u)]); }
        "max_pool1d" => prim(module::max_pool1d(c.arg(0), max_pool(s))),
        "max_pool2d" => prim(module::max_pool2d(c.arg(0), max_pool(s))),
        "max_pool1d_with_indices" => prim(module::max_pool1d_with_indices(c.arg(0), max_pool(s)).0),
        "max_pool2d_with_indices" => prim(module::max_pool2d_with_indices(c.arg(0), max_pool(s)).0),
        "avg_pool1d" => prim(module::avg_pool1d(c.arg(0), avg_pool(s))),
        "avg_pool2d" => prim(module::avg_pool2d(c.arg(0), avg_pool(s))),
        "interpolate" => prim(module::interpolate(c.arg(0), interpolation(s))),
        "irfft" => prim(signal::irfft::<3>(c.arg(0), c.arg(1), s.dim(), s.attr("n"))),
        _ => return None,
    }])
}
