//! The ops of layers: products, convolutions, pools, resizes, attention and losses.

use burn_backend::Backend;
use burn_backend::ops::{
    AttentionModuleOptions, ConvOptions, ConvTransposeOptions, DeformConvOptions, GridSampleOptions, InterpolateMode,
    InterpolateOptions, UnfoldOptions,
};

use super::{About, Case, Scope};

fn attending(is_causal: bool, softcap: Option<f64>) -> AttentionModuleOptions {
    AttentionModuleOptions { scale: None, softcap, is_causal }
}

fn resizing(mode: InterpolateMode) -> InterpolateOptions {
    InterpolateOptions::new(mode)
}

cases! { o, s @ [a, b, c],
    ANY, |y| y => {
        embedding (o.signed([b + 40, c]), o.indices(b + 40, [a, b]));
    }
    COSTLY, |y| y => {
        linear (o.signed(s), o.signed([c, 6]), Some(o.signed([6])));
        linear (o.signed([a * b, c]), o.signed([c, 3]), None);
        layer_norm (o.signed(s), o.signed([c]), Some(o.signed([c])), 0.1);

        attention (
            o.signed([a, b, 3, c]), o.signed([a, b, 3, c]), o.signed([a, b, 3, 4]), None, None, attending(false, None)
        );
        // A causal mask is aligned at the last key.
        attention (
            o.signed([a, 2, b, 16]), o.signed([a, 2, b + c, 16]), o.signed([a, 2, b + c, 16]),
            None, None, attending(true, None)
        );
        attention (
            o.signed([a, 2, b, 4]), o.signed([a, 2, c, 4]), o.signed([a, 2, c, 4]),
            Some(o.mask([a, 2, b, c])), None, attending(false, None)
        );
        attention (
            o.signed([a, 2, b, 4]), o.signed([a, 2, c, 4]), o.signed([a, 2, c, 4]),
            None, Some(o.signed([a, 2, b, c])), attending(false, Some(0.5))
        );

        conv1d (o.signed(s), o.signed([2, b, 3]), Some(o.signed([2])), ConvOptions::new([2], [1], [1], 1));
        conv1d (o.signed(s), o.signed([b, 1, 2]), None, ConvOptions::new([1], [0], [2], b));
        conv2d (
            o.signed([a, 2, b, c]), o.signed([3, 2, 3, 3]),
            Some(o.signed([3])), ConvOptions::new([1, 1], [1, 1], [1, 1], 1)
        );
        conv2d (o.signed([a, 2, b, c]), o.signed([4, 1, 1, 1]), None, ConvOptions::new([2, 2], [0, 0], [1, 1], 2));
        conv3d (
            o.signed([a, 1, 2, b, c]), o.signed([2, 1, 2, 1, 2]), None, ConvOptions::new([1, 1, 2], [0; 3], [1; 3], 1)
        );
        conv_transpose1d (
            o.signed(s), o.signed([b, 2, 3]), Some(o.signed([2])), ConvTransposeOptions::new([2], [1], [1], [1], 1)
        );
        conv_transpose2d (
            o.signed([a, 2, b, c]), o.signed([2, 1, 2, 2]),
            None, ConvTransposeOptions::new([1, 3], [0; 2], [0; 2], [1; 2], 2)
        );
        conv_transpose3d (
            o.signed([a, 1, 2, b, c]), o.signed([1, 2, 1, 2, 2]),
            None, ConvTransposeOptions::new([1; 3], [0; 3], [0; 3], [1; 3], 1)
        );
        deform_conv2d (
            o.signed([a, 2, b, c]), o.within(0.1..0.9, [a, 4, b, c - 1]), o.signed([2, 2, 1, 2]),
            Some(o.signed([a, 2, b, c - 1])), None, DeformConvOptions::new([1; 2], [0; 2], [1; 2], 1, 1)
        );
        unfold4d (o.signed([a, 2, b, c]), [1, 2], UnfoldOptions::new([1, 2], [1, 1], [1, 1]));

        avg_pool1d (o.signed(s), 3, 2, 1, false, false);
        avg_pool2d (o.signed([a, 2, b, c]), [1, 3], [1, 2], [0, 0], true, true);
        adaptive_avg_pool1d (o.signed(s), 3);
        adaptive_avg_pool2d (o.signed([a, 2, b, c]), [2, 3]);
        max_pool1d (o.signed(s), 3, 2, 1, 1, false);
        max_pool2d (o.signed([a, 2, b, c]), [2, 2], [2, 2], [1, 0], [1, 1], false);

        interpolate (o.signed([a, 2, b, c]), [2 * b, 2 * c], resizing(InterpolateMode::Nearest));
        interpolate (o.signed([a, 2, b, c]), [b + 2, c - 1], resizing(InterpolateMode::Bilinear));
        interpolate (o.signed([a, 1, b, c]), [b + 1, c + 3], resizing(InterpolateMode::Bicubic));
        interpolate (o.signed([a, 1, b, c]), [b + 1, c + 3], resizing(InterpolateMode::Lanczos3));
        float_grid_sample_2d (
            o.signed([a, b, 3, 4]), o.signed([a, 2, c, 2]), GridSampleOptions::new(InterpolateMode::Bilinear)
        );
    }
    COSTLY_NONEMPTY, |y| y => {
        ctc_loss (o.within(-2.5..-0.2, [6, a, c]), o.ints(1..4, [a, 2]), o.ints(4..7, [a]), o.ints(1..3, [a]), 0);
    }
}
