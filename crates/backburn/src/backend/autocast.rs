//! What `autocast` does to the operands of each of Burn's methods.

use backburn_core::memory::OpenRegion;
use backburn_core::scope::autocast::{self, Guard, Precision};
use burn_backend::{Backend, DType, TensorMetadata};

use crate::kernels::convert;
use crate::{AutodiffTensor, DualTensor};

fn precision_of(method: &str) -> Precision {
    match method.strip_prefix("float_").unwrap_or(method) {
        "matmul" | "linear" | "attention" => Precision::Reduced,
        "conv1d" | "conv2d" | "conv3d" | "conv_transpose1d" | "conv_transpose2d" | "conv_transpose3d" => {
            Precision::Reduced
        }
        // Many terms.
        "sum" | "sum_dim" | "mean" | "mean_dim" | "prod" | "prod_dim" | "cumsum" | "cumprod" => Precision::Full,
        "avg_pool1d" | "avg_pool2d" | "adaptive_avg_pool1d" | "adaptive_avg_pool2d" => Precision::Full,
        "softmax" | "softmin" | "log_softmax" | "log_sigmoid" | "layer_norm" | "ctc_loss" => Precision::Full,
        // A wide range.
        "exp" | "log" | "log1p" | "recip" | "sinh" | "cosh" | "tan" | "powf" | "powi" => Precision::Full,
        "powf_scalar" | "powf_scalar_impl" | "powi_scalar" | "powi_scalar_impl" => Precision::Full,
        // Positions among the operands.
        "grid_sample_2d" | "deform_conv2d" => Precision::Full,
        _ => Precision::Common,
    }
}

/// In an `autocast` scope, casts the float arguments of a method for the rest of its body. They must be mutable.
macro_rules! autocast {
    ($method:ident($($arg:ident: $type:tt),+)) => {
        autocast!($method, [$(autocast!(@float $arg: $type)),+]);
    };
    ($method:ident, $floats:expr) => {
        let _casts = match backburn_core::scope::autocast::current() {
            None => None,
            Some(_) => Some(super::autocast::cast::<Self>(stringify!($method), &mut $floats)),
        };
    };
    (@float $arg:ident: Float) => { Some(&mut $arg) };
    (@float $arg:ident: MaybeFloat) => { $arg.as_mut() };
    (@float $arg:ident: $type:tt) => { None };
}

/// Like [`autocast`], for a method without a derivative. Only comparisons have two floats that must agree.
macro_rules! autocast_comparison {
    ($method:ident($a:ident: Float, $b:ident: Float, $($rest:tt)+)) => {
        let (mut $a, mut $b) = ($a, $b);
        autocast!($method($a: Float, $b: Float));
    };
    ($($other:tt)+) => {};
}

/// A decorator's float tensor.
pub(super) trait Operand {
    /// Whether its module holds it, so that a backward step can have it for nothing.
    fn is_parameter(&self) -> bool;
}

impl<B: Backend> Operand for AutodiffTensor<B> {
    fn is_parameter(&self) -> bool {
        self.node.is_parameter()
    }
}

impl<B: Backend> Operand for DualTensor<B> {
    fn is_parameter(&self) -> bool {
        false
    }
}

/// Lasts while the method runs.
pub(super) struct Casts {
    _region: Option<OpenRegion>,
    _suspended: Guard,
}

/// Gives `floats` the type that `method` runs in.
///
/// Some casts cost more to keep than their operands: those of parameters, and those that widen. They share a
/// checkpoint region with the method. So no weight is kept twice, and a softmax keeps half-precision scores in place
/// of single-precision results.
#[cold]
pub(super) fn cast<D: Backend<FloatTensorPrimitive: Operand>>(
    method: &str,
    floats: &mut [Option<&mut D::FloatTensorPrimitive>],
) -> Casts {
    let reduced = autocast::current().expect("called only in the scope");
    let _suspended = autocast::suspend();
    let given = floats.iter().flatten().map(|float| convert::our_dtype(float.dtype()));
    let target = convert::float_dtype(precision_of(method).dtype(reduced, given));
    let (dtype, mut _region) = (DType::from(target), None);
    for recomputed in [false, true] {
        for float in floats.iter_mut().flatten().filter(|float| float.dtype() != dtype) {
            if recomputed {
                _region.get_or_insert_with(OpenRegion::enter);
            } else if float.is_parameter() || float.dtype().size() < dtype.size() {
                continue;
            }
            expect_support::<D>(method, float, dtype);
            **float = D::float_cast(float.clone(), target);
        }
    }
    Casts { _region, _suspended }
}

fn expect_support<D: Backend>(method: &str, operand: &D::FloatTensorPrimitive, dtype: DType) {
    let device = D::float_device(operand);
    assert!(
        D::supports_dtype(&device, dtype),
        "autocast: `{}` on shape {:?} is to run in {}, and {} cannot compute in that type on {device:?}. Choose a type \
         for which `supports_dtype` holds, or leave `autocast` out",
        method.strip_prefix("float_").unwrap_or(method),
        operand.shape().as_slice(),
        dtype.name(),
        D::name(&device),
    );
}
