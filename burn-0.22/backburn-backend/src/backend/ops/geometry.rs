//! The ops for the options of Burn's convolutions, pools and resizes, and the options for the ops.

use alloc::sync::Arc;

use backburn_core::formulas::UnevenConv;
use backburn_core::ops::*;
use burn_backend::ops::*;

pub type Pair = [usize; 2];
type Axes<const N: usize> = [usize; N];

fn sliding<const N: usize>(stride: Axes<N>, padding: Axes<N>, dilation: Axes<N>) -> Sliding {
    Sliding { stride: stride.into(), padding: padding.into(), dilation: dilation.into() }
}

pub fn conv<const N: usize>(ConvOptions { stride, padding, dilation, groups }: ConvOptions<N>) -> UnevenConv<N> {
    UnevenConv::new(stride, padding, dilation, groups)
}

pub fn conv_options<const N: usize>(ConvGeometry { sliding, groups, .. }: &ConvGeometry) -> ConvOptions<N> {
    ConvOptions::new(sliding.stride.dims(), sliding.padding.dims(), sliding.dilation.dims(), *groups)
}

pub fn transposed<const N: usize>(options: ConvTransposeOptions<N>) -> Conv {
    let sliding = sliding(options.stride, options.padding, options.dilation);
    Conv(Arc::new(ConvGeometry { sliding, groups: options.groups, padding_out: Some(options.padding_out.into()) }))
}

pub fn transposed_options<const N: usize>(geometry: &ConvGeometry) -> ConvTransposeOptions<N> {
    let Sliding { stride, padding, dilation } = &geometry.sliding;
    let padding_out = geometry.padding_out.as_ref().map_or([0; N], |padding| padding.dims());
    ConvTransposeOptions::new(stride.dims(), padding.dims(), padding_out, dilation.dims(), geometry.groups)
}

pub fn deformable(options: DeformConvOptions<2>, has_mask: bool) -> DeformConv {
    let DeformConvOptions { stride, padding, dilation, weight_groups, offset_groups } = options;
    DeformConv { sliding: Arc::new(sliding(stride, padding, dilation)), weight_groups, offset_groups, has_mask }
}

pub fn deformable_options(op: &DeformConv) -> DeformConvOptions<2> {
    let Sliding { stride, padding, dilation } = &*op.sliding;
    DeformConvOptions::new(stride.dims(), padding.dims(), dilation.dims(), op.weight_groups, op.offset_groups)
}

pub fn patches(kernel: Axes<2>, UnfoldOptions { stride, padding, dilation }: UnfoldOptions) -> Unfold4d {
    Unfold4d { kernel, sliding: Arc::new(sliding(stride, padding, dilation)) }
}

pub fn max_pool<const N: usize>([kernel, stride, padding, dilation]: [Axes<N>; 4], ceil_mode: bool) -> MaxPool {
    MaxPool(Arc::new(PoolGeometry { kernel: kernel.into(), sliding: sliding(stride, padding, dilation), ceil_mode }))
}

pub fn avg_pool<const N: usize>(
    [kernel, stride, padding]: [Axes<N>; 3],
    count_padding: bool,
    ceil_mode: bool,
) -> AvgPool {
    let geometry = PoolGeometry { kernel: kernel.into(), sliding: sliding(stride, padding, [1; N]), ceil_mode };
    AvgPool { geometry: Arc::new(geometry), count_padding }
}

/// Kernel size, stride, padding and dilation.
pub fn windows<const N: usize>(PoolGeometry { kernel, sliding, .. }: &PoolGeometry) -> [Axes<N>; 4] {
    [kernel, &sliding.stride, &sliding.padding, &sliding.dilation].map(|axes| axes.dims())
}

/// No op rounds as `NearestExact` does.
pub fn resize(size: Pair, options: InterpolateOptions) -> Option<Interpolate> {
    let filter = match options.mode {
        InterpolateMode::Nearest => Filter::Nearest,
        InterpolateMode::Bilinear => Filter::Bilinear,
        InterpolateMode::Bicubic => Filter::Bicubic,
        InterpolateMode::Lanczos3 => Filter::Lanczos3,
        InterpolateMode::NearestExact => return None,
    };
    Some(Interpolate { size, filter, align_corners: options.align_corners })
}

pub fn resize_options(op: &Interpolate) -> InterpolateOptions {
    let mode = match op.filter {
        Filter::Nearest => InterpolateMode::Nearest,
        Filter::Bilinear => InterpolateMode::Bilinear,
        Filter::Bicubic => InterpolateMode::Bicubic,
        Filter::Lanczos3 => InterpolateMode::Lanczos3,
    };
    InterpolateOptions::new(mode).with_align_corners(op.align_corners)
}

pub fn grid_sample(options: GridSampleOptions, image: &[usize]) -> GridSample {
    let nearest = match options.mode {
        InterpolateMode::Nearest => true,
        InterpolateMode::Bilinear => false,
        mode => panic!(
            "grid_sample_2d: the mode {mode:?} cannot be differentiated (image shape {image:?}). Use Bilinear or \
             Nearest, or sample untracked tensors"
        ),
    };
    let outside = match options.padding_mode {
        GridSamplePaddingMode::Zeros => Outside::Zeros,
        GridSamplePaddingMode::Border => Outside::Border,
        GridSamplePaddingMode::Reflection => Outside::Reflection,
    };
    GridSample { nearest, outside, align_corners: options.align_corners }
}

pub fn grid_sample_options(op: &GridSample) -> GridSampleOptions {
    let mode = if op.nearest { InterpolateMode::Nearest } else { InterpolateMode::Bilinear };
    let padding_mode = match op.outside {
        Outside::Zeros => GridSamplePaddingMode::Zeros,
        Outside::Border => GridSamplePaddingMode::Border,
        Outside::Reflection => GridSamplePaddingMode::Reflection,
    };
    GridSampleOptions { mode, padding_mode, align_corners: op.align_corners }
}
