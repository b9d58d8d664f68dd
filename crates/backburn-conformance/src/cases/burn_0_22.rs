//! The ops that only Burn 0.22 has, or has in this form.

use burn_backend::ops::{ConvOptions, InterpolateMode, InterpolateOptions, PadMode, UnfoldOptions};
use burn_backend::tensor::IndexingUpdateOp::{Add, Assign, Max, Mul};
use burn_backend::{Backend, read_sync};

use super::discrete::small;
use super::{About, Case, Scope, of_ints, of_mask, terms, with_positions};

cases! { o, s @ [a, b, c],
    ANY, |y| y => {
        float_hypot (o.signed(s), o.signed(s));
        float_sum_dims (o.signed(s), &[0, 2]);
        float_pad (o.signed(s), &[(0, 0), (1, 0), (2, 1)], PadMode::Constant(0.5));
        float_scatter (2, o.signed(s), o.indices(c, s), o.signed(s), Add);
        float_select_assign (o.signed(s), 1, o.indices(b, [b]), o.signed(s), Add);
        float_select_assign (o.signed([b, 2]), 0, o.indices(b, [terms(s)]), o.signed([terms(s), 2]), Add);
    }
    COSTLY_NONEMPTY, |y| y => {
        float_pad (o.signed(s), &[(0, 0), (0, 0), (2, 1)], PadMode::Reflect);
        float_scatter (2, o.signed(s), o.indices(c, s), o.within(-0.9..0.9, s), Max);
        float_select_assign (o.signed(s), 1, o.indices(b, [b]), o.signed(s), Mul);
        float_select_assign (o.signed(s), 2, o.distinct(c, [2]), o.signed([a, b, 2]), Assign);
        batch_norm (o.signed(s), o.signed([b]), o.signed([b]), o.signed([b]), o.within(0.5..2.0, [b]), 0.1);
        fold4d (o.signed([a, 2, b * c]), [b, c + 1], [1, 2], UnfoldOptions::new([1; 2], [0; 2], [1; 2]));
        adaptive_avg_pool3d (o.signed([a, 1, 3, b, c]), [2, 2, 3]);
        interpolate (o.signed([a, 2, b, c]), [b + 1, c - 1], InterpolateOptions::new(InterpolateMode::NearestExact));
        conv1d (o.signed(s), o.signed([2, b, 3]), None, ConvOptions::new_with_padding([1], [(2, 0)], [1], 1));
    }
    COSTLY_NONEMPTY, |y| y.output => {
        batch_norm_train (o.signed(s), o.signed([b]), o.signed([b]), 0.1);
    }
    COSTLY, |y| with_positions::<B>(y) => {
        float_topk_with_indices (o.signed(s), 2, 2, o.int_dtype());
    }
    COSTLY, |y| with_positions::<B>((y.output, y.indices)) => {
        max_pool1d_with_indices (o.signed(s), 2, 1, 0, 2, false, o.int_dtype());
        max_pool2d_with_indices (o.signed([a, 2, b, c]), [1, 3], [1, 2], [0, 1], [1, 1], true, o.int_dtype());
    }
    ANY, |y| of_ints(o, y) => {
        int_square (small(o, s));
        int_pad (small(o, s), &[(0, 0), (1, 0), (2, 1)], PadMode::Constant(3.0));
        int_scatter (2, small(o, s), o.indices(c, s), small(o, s), Add);
        int_select_assign (small(o, s), 1, o.indices(b, [b]), small(o, s), Add);
    }
    COSTLY_NONEMPTY, |(values, _)| of_ints(o, values) => {
        int_topk_with_indices (o.distinct(a * b * c, s), 2, 2);
    }
    COSTLY_NONEMPTY, |y| read_sync(y) => {
        float_mask_select (o.signed(s), o.mask(s));
    }
    COSTLY_NONEMPTY, |y| of_ints(o, read_sync(y)) => {
        int_mask_select (small(o, s), o.mask(s));
    }
    COSTLY_NONEMPTY, |y| of_mask(o, read_sync(y)) => {
        bool_mask_select (o.mask(s), o.mask(s));
    }
}
