//! What can be trusted of each inner backend, and where it is known to be slow.
//!
//! Overrides of trait methods cannot be detected, so backends are recognised by the name of their float primitive.
//! Any other backend gets the wary profile, which applies every cure: a name that is not recognised costs speed,
//! never correctness.

use core::any::type_name;

use backburn_core::ops::Filter;
use burn_backend::Backend;

/// LibTorch gives a permuted view a reference count of its own. The next op then takes it for unshared, and works in
/// place on the memory of its base. It does the same to windows that overlap, and in `scatter_nd` to any target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aliasing {
    /// The backend sees to that.
    Tracked,
    /// Axes are moved by `unfold`, whose views do share the count. The others are copied.
    Unfolded,
    /// As one of those two, by the device.
    ByDevice,
    /// All such views are copied.
    Copied,
}

#[derive(Clone, Copy)]
pub struct Profile {
    /// Its floats may have a history or a tangent of their own.
    pub differentiates: bool,
    /// Reductions read transposed and expanded tensors rightly.
    pub reduces_views: bool,
    /// `abs`, `recip` and `bitwise_not` keep the order of a shared operand that is not row-major.
    pub maps_views: bool,
    /// NaN is equal to nothing.
    pub unequal_nans: bool,
    /// How a view is kept from being written over while its base is still in use.
    pub aliasing: Aliasing,
    /// `gather_nd` and `scatter_nd` take operands that are not contiguous.
    pub indexes_views: bool,
    /// `scatter_nd` adds every value of a tuple that is repeated.
    pub repeats_tuples: bool,
    /// Any view will do as the weight of a convolution, the grid of `grid_sample_2d`, the indices of `select` and the
    /// operand of `argtopk`, and `matmul` takes windows that overlap.
    pub minds_strides: bool,
    /// Element-wise kernels take empty operands, and broadcast an axis to the length zero.
    pub maps_empty: bool,
    /// Small powers of integers are exact.
    pub int_powers: bool,
    /// `sigmoid` and `hard_sigmoid` keep the digits of an `f64`. Burn's defaults compute in `f32`.
    pub double_sigmoids: bool,
    /// `prelu` takes a slope of the rank of its input.
    pub prelu: bool,
    /// `reshape` splits the axes of any view rightly.
    pub splits_views: bool,
    /// Transposed convolution, and so the gradient of a convolution's input, is right when the stride is longer than
    /// the kernel.
    pub long_strides: bool,
    /// `attention` masks, aligns and caps as Burn says, and computes in at least the precision of its operands.
    pub attention: bool,
    /// `gelu` is the exact function, and not the tanh approximation.
    pub exact_gelu: bool,
    /// `avg_pool*_backward` divides a window that overhangs by the same count as the forward kernel.
    pub overhanging_averages: bool,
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
    /// Convolutions, pools and resizes give views of buffers that have the channels last.
    pub channels_last: bool,
    /// `select_add` has one thread for each place across the other axes, and no more.
    pub serial_scatters: bool,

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
    reduces_views: false,
    maps_views: false,
    unequal_nans: false,
    aliasing: Aliasing::Copied,
    attention: false,
    exact_gelu: false,
    overhanging_averages: false,
    indexes_views: false,
    repeats_tuples: false,
    minds_strides: false,
    maps_empty: false,
    int_powers: false,
    double_sigmoids: false,
    prelu: false,
    splits_views: false,
    long_strides: false,
    exact_gelu_backward: false,
    deform_backward: false,
    interpolate_backward: &[],
    on_host: false,
    exact_products: false,
    argtopk: false,
    transfers: false,
    channels_last: false,
    serial_scatters: false,
    scalar_loops: false,
    copies_zeros: false,
    copies_targets: false,
    wasteful_products: false,
    default_conv_gradients: false,
    default_log_softmax: false,
    scalar_erf: false,
    wide_casts: false,
};

/// What holds for each of Burn's own backends, and so for `Dispatch`, which may run on any of them. Its floats have
/// a history on an autodiff device.
const DISPATCH: Profile =
    Profile { aliasing: Aliasing::ByDevice, exact_gelu: true, interpolate_backward: &[Filter::Nearest], ..WARY };

const FLEX: Profile = Profile {
    double_sigmoids: true,
    prelu: true,
    on_host: true,
    exact_products: true,
    differentiates: false,
    maps_views: true,
    unequal_nans: true,
    aliasing: Aliasing::Tracked,
    attention: true,
    transfers: true,
    repeats_tuples: true,
    minds_strides: true,
    maps_empty: true,
    int_powers: true,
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
    ..DISPATCH
};

const NDARRAY: Profile = Profile {
    prelu: true,
    default_conv_gradients: true,
    on_host: true,
    exact_products: true,
    differentiates: false,
    reduces_views: true,
    aliasing: Aliasing::Tracked,
    repeats_tuples: true,
    minds_strides: true,
    maps_empty: true,
    int_powers: true,
    splits_views: true,
    long_strides: true,
    transfers: true,
    ..DISPATCH
};

const CUBECL: Profile = Profile {
    prelu: true,
    differentiates: false,
    reduces_views: true,
    maps_views: true,
    unequal_nans: true,
    aliasing: Aliasing::Tracked,
    indexes_views: true,
    argtopk: true,
    channels_last: true,
    serial_scatters: true,
    ..DISPATCH
};

const LIBTORCH: Profile = Profile {
    differentiates: false,
    reduces_views: true,
    maps_views: true,
    unequal_nans: true,
    aliasing: Aliasing::Unfolded,
    indexes_views: true,
    repeats_tuples: true,
    minds_strides: true,
    maps_empty: true,
    int_powers: true,
    splits_views: true,
    long_strides: true,
    exact_gelu_backward: true,
    interpolate_backward: &[Filter::Nearest, Filter::Bilinear, Filter::Bicubic],
    argtopk: true,
    transfers: true,
    ..DISPATCH
};

/// One of our own backends. A decorator applies the cures of its inner backend itself, and a trace holds the ops as
/// they are meant, for the backend that evaluates it to cure.
const OURS: Profile = Profile {
    double_sigmoids: true,
    prelu: true,
    reduces_views: true,
    maps_views: true,
    unequal_nans: true,
    aliasing: Aliasing::Tracked,
    indexes_views: true,
    repeats_tuples: true,
    minds_strides: true,
    maps_empty: true,
    int_powers: true,
    splits_views: true,
    long_strides: true,
    attention: true,
    exact_gelu: true,
    overhanging_averages: true,
    exact_gelu_backward: true,
    deform_backward: true,
    interpolate_backward: &[Filter::Nearest, Filter::Bilinear, Filter::Bicubic, Filter::Lanczos3],
    argtopk: true,
    transfers: true,
    ..WARY
};

/// Whether `B` is one of our decorators, or a trace.
#[inline]
pub fn is_ours<B: Backend>() -> bool {
    type_name::<B::FloatTensorPrimitive>().starts_with(concat!(env!("CARGO_CRATE_NAME"), "::"))
}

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
            Profile { transfers: name.contains("cubecl_cuda::"), ..CUBECL }
        } else if name.starts_with("burn_tch::") {
            LIBTORCH
        } else if name.starts_with("burn_dispatch::") {
            DISPATCH
        } else if is_ours::<B>() {
            OURS
        } else {
            WARY
        }
    }

    /// Whether every op of the backend reads any view rightly.
    pub fn reads_views(&self) -> bool {
        self.reduces_views
            && self.maps_views
            && self.indexes_views
            && self.splits_views
            && self.minds_strides
            && self.aliasing == Aliasing::Tracked
    }
}
