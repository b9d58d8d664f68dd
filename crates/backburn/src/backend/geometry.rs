//! The ops for the options of Burn's convolutions, pools and resizes.

use alloc::sync::Arc;

use backburn_core::ops::*;
use burn_backend::ops::{ConvOptions, ConvTransposeOptions, DeformConvOptions, InterpolateOptions, UnfoldOptions};

use crate::release;

type Axes<const N: usize> = [usize; N];

fn sliding<const N: usize>(stride: Axes<N>, padding: Axes<N>, dilation: Axes<N>) -> Sliding {
    Sliding { stride: stride.into(), padding: padding.into(), dilation: dilation.into() }
}

only_in_0_21! {
    pub fn conv<const N: usize>(ConvOptions { stride, padding, dilation, groups }: ConvOptions<N>) -> Conv {
        symmetric(stride, padding, dilation, groups)
    }
}

pub fn symmetric<const N: usize>(stride: Axes<N>, padding: Axes<N>, dilation: Axes<N>, groups: usize) -> Conv {
    Conv(Arc::new(ConvGeometry { sliding: sliding(stride, padding, dilation), groups, padding_out: None }))
}

pub fn transposed<const N: usize>(options: ConvTransposeOptions<N>) -> Conv {
    let sliding = sliding(options.stride, options.padding, options.dilation);
    Conv(Arc::new(ConvGeometry { sliding, groups: options.groups, padding_out: Some(options.padding_out.into()) }))
}

pub fn deformable(options: DeformConvOptions<2>, has_mask: bool) -> DeformConv {
    let DeformConvOptions { stride, padding, dilation, weight_groups, offset_groups } = options;
    DeformConv { sliding: Arc::new(sliding(stride, padding, dilation)), weight_groups, offset_groups, has_mask }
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

pub fn resize(size: Axes<2>, options: InterpolateOptions) -> Interpolate {
    Interpolate { size, filter: release::filter(&options.mode), align_corners: options.align_corners }
}
