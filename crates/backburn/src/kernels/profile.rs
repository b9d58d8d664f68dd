//! What can be trusted of each inner backend, and where it is known to be slow.
//!
//! Overrides of trait methods cannot be detected, so backends are recognised by the name of their float primitive.
//! Any other backend gets the wary profile, which is right everywhere: a name that is not recognised costs speed,
//! never correctness.

use core::any::type_name;

use backburn_core::ops::Filter;
use burn_backend::Backend;

#[derive(Clone, Copy)]
pub struct Profile {
    /// Its floats may have a history or a tangent of their own.
    pub differentiates: bool,
    /// `sum`, `sum_dim` and the means read transposed and expanded tensors rightly.
    pub sums_views: bool,
    /// `gather_nd` and `scatter_nd` take operands that are not contiguous.
    pub indexes_views: bool,
    /// `reshape` splits the axes of any view rightly.
    pub splits_views: bool,
    /// Transposed convolution, and so the gradient of a convolution's input, is right when the stride is longer than
    /// the kernel.
    pub long_strides: bool,
    /// `gelu_backward` differentiates the exact GELU. Burn's default differentiates the tanh approximation.
    pub exact_gelu_backward: bool,
    /// `deform_conv2d_backward` is right for any offset groups and layouts.
    pub deform_backward: bool,
    /// The filters for which `interpolate_backward` exists and is the transpose of `interpolate`.
    pub interpolate_backward: &'static [Filter],
    /// Its tensors are in the memory of the process.
    pub on_host: bool,
    /// `matmul` computes in the precision of its operands.
    pub exact_products: bool,
    /// `float_argtopk` exists.
    pub argtopk: bool,
    /// `to_device` reaches another device.
    pub transfers: bool,

    /// Views and most broadcasts are read element by element. See [`strided`](super::strided).
    pub scalar_loops: bool,
    /// `float_zeros` allocates twice, and `float_full` once.
    pub copies_zeros: bool,
    /// A scatter never works in place.
    pub copies_targets: bool,
    /// A product of a batch with one matrix is made item by item, and every result is allocated twice.
    pub wasteful_products: bool,
    /// The gradients of convolutions are Burn's defaults, far slower than the forward kernel.
    pub default_conv_gradients: bool,
    /// `log_softmax` is Burn's default, which makes a temporary of the full size.
    pub default_log_softmax: bool,
    /// `erf` costs as much as dozens of arithmetic kernels on data in the cache.
    pub scalar_erf: bool,
    /// `float_cast` goes through a whole copy in `f64`.
    pub wide_casts: bool,
}

const WARY: Profile = Profile {
    differentiates: true,
    sums_views: false,
    indexes_views: false,
    splits_views: false,
    long_strides: false,
    exact_gelu_backward: false,
    deform_backward: false,
    interpolate_backward: &[],
    on_host: false,
    exact_products: false,
    argtopk: false,
    transfers: true,
    scalar_loops: false,
    copies_zeros: false,
    copies_targets: false,
    wasteful_products: false,
    default_conv_gradients: false,
    default_log_softmax: false,
    scalar_erf: false,
    wide_casts: false,
};

const FLEX: Profile = Profile {
    on_host: true,
    exact_products: true,
    differentiates: false,
    splits_views: true,
    long_strides: true,
    indexes_views: true,
    exact_gelu_backward: true,
    deform_backward: true,
    interpolate_backward: &[Filter::Nearest, Filter::Bilinear, Filter::Bicubic],
    scalar_loops: true,
    copies_zeros: true,
    copies_targets: true,
    wasteful_products: true,
    default_conv_gradients: true,
    default_log_softmax: true,
    scalar_erf: true,
    wide_casts: true,
    ..WARY
};

const NDARRAY: Profile = Profile {
    default_conv_gradients: true,
    on_host: true,
    exact_products: true,
    differentiates: false,
    sums_views: true,
    splits_views: true,
    long_strides: true,
    interpolate_backward: &[Filter::Nearest],
    ..WARY
};

const CUBECL: Profile = Profile {
    differentiates: false,
    sums_views: true,
    indexes_views: true,
    interpolate_backward: &[Filter::Nearest],
    argtopk: true,
    ..WARY
};

/// A trace holds the ops as they are meant. The backend that evaluates it gets its own cures then.
const TRACE: Profile = Profile {
    sums_views: true,
    indexes_views: true,
    splits_views: true,
    long_strides: true,
    exact_gelu_backward: true,
    deform_backward: true,
    interpolate_backward: &[Filter::Nearest, Filter::Bilinear, Filter::Bicubic, Filter::Lanczos3],
    argtopk: true,
    ..WARY
};

/// Whether `B` writes its ops down as a program, and runs none.
#[inline]
pub fn is_traced<B: Backend>() -> bool {
    type_name::<B::FloatTensorPrimitive>().starts_with("backburn::program::")
}

impl Profile {
    /// The name is a constant, so an optimised build settles this when it compiles.
    #[inline]
    pub fn of<B: Backend>() -> Self {
        let name = type_name::<B::FloatTensorPrimitive>();
        if name.starts_with("burn_flex::") {
            FLEX
        } else if name.starts_with("burn_ndarray::") {
            NDARRAY
        } else if name.starts_with("burn_cubecl::")
            || name.starts_with("burn_fusion::tensor::FusionTensor<burn_cubecl::")
        {
            Profile { transfers: !name.contains("cubecl_wgpu::"), ..CUBECL }
        } else if is_traced::<B>() {
            TRACE
        } else {
            WARY
        }
    }
}
