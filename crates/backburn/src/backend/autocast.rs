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
        "asin" | "acos" | "acosh" | "atanh" | "rfft" | "irfft" => Precision::Full,
        // A probability near one keeps no digit of its complement, of which a cross-entropy takes the logarithm.
        "sigmoid" => Precision::Full,
        // Positions among the operands.
        "grid_sample_2d" | "deform_conv2d" | "interpolate" => Precision::Full,
        _ => Precision::Common,
    }
}

/// Casts the float arguments of a method for the rest of its body, in an `autocast` scope or if their types differ.
/// They must be mutable.
macro_rules! autocast {
    // The gate of a SiLU is wider than `x`, and must still be found behind it.
    (float_mul($a:ident: Float, $b:ident: Float)) => {
        if Self::is_gate(&$b, &$a) {
            return Self::tensor(Self::product(Self::live($a), Self::live($b)));
        }
        autocast!(float_mul, [Some(&mut $a), Some(&mut $b)]);
    };
    ($method:ident($($arg:ident: $type:tt),+)) => {
        autocast!($method, [$(autocast!(@float $arg: $type)),+]);
    };
    ($method:ident, $floats:expr) => {
        let _casts = super::autocast::cast_if_needed::<Self>(stringify!($method), &mut $floats);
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

#[inline]
pub(super) fn cast_if_needed<D: Backend<FloatTensorPrimitive: Operand>>(
    method: &str,
    floats: &mut [Option<&mut D::FloatTensorPrimitive>],
) -> Option<Casts> {
    let mut dtypes = floats.iter().flatten().map(|float| float.dtype());
    let first = dtypes.next()?;
    (dtypes.any(|dtype| dtype != first) || autocast::current().is_some()).then(|| cast::<D>(method, floats))
}

/// Gives `floats` the type that `method` runs in.
///
/// Some casts cost more to keep than their operands: those of parameters, and those that widen. They share a
/// checkpoint region with the method. So no weight is kept twice, and a softmax keeps half-precision scores in place
/// of single-precision results.
#[cold]
fn cast<D: Backend<FloatTensorPrimitive: Operand>>(
    method: &str,
    floats: &mut [Option<&mut D::FloatTensorPrimitive>],
) -> Casts {
    let reduced = autocast::current();
    let _suspended = autocast::suspend();
    let given = floats.iter().flatten().map(|float| convert::our_dtype(float.dtype()));
    let target = convert::float_dtype(precision_of(method).dtype(reduced, given));
    let (dtype, mut _region) = (DType::from(target), None);
    if let ("attention", [.., Some(bias), _]) = (method, &mut *floats) {
        **bias = saturate::<D>(bias.clone(), dtype);
    }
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

/// Brings the finite entries of `x` into the range of `dtype`. A bias of -1e9 is to make a key unlikely, and as minus
/// infinity it would hide it.
fn saturate<D: Backend>(x: D::FloatTensorPrimitive, dtype: DType) -> D::FloatTensorPrimitive {
    if dtype != DType::F16 || x.dtype() == dtype {
        return x;
    }
    let [min, max] = [f64::MIN, f64::MAX].map(|limit| convert::saturated(limit, dtype));
    let is_infinite = D::float_is_inf(x.clone(), convert::bool_dtype::<D>(&x));
    D::float_mask_where(D::float_clamp(x.clone(), min, max), is_infinite, x)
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
