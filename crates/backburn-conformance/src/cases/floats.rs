//! The ops on floats, and the activations.

use burn_backend::tensor::{FloatTensor, IndexingUpdateOp};
use burn_backend::{Backend, FloatDType};

use super::{About, Case, Scope, of_ints, of_mask, with_positions};
use crate::layout::slices;
use crate::operands::Operands;
use crate::trial::Size;

/// Numbers, infinities and NaNs.
fn special<B: Backend>(operands: &mut Operands<B>, size: Size) -> FloatTensor<B> {
    let x = operands.signed(size);
    let fill = |x, value: f64| B::float_mask_fill(x, operands.mask(size), value.into());
    [0.0, f64::NEG_INFINITY, f64::NAN].into_iter().fold(x, fill)
}

cases! { o, s @ [a, b, c],
    ANY, |y| y => {
        float_add float_sub float_mul (o.signed(s), o.signed(s));
        float_add float_sub float_mul (o.signed(s), o.signed([1, b, 1]));
        float_add float_mul (o.signed([1, 1, c]), o.signed([a, b, 1]));
        float_sub (o.signed([1, b, c]), o.signed([a, 1, c]));
        float_div float_powf float_atan2 (o.within(0.5..2.0, s), o.within(0.5..2.0, s));
        float_div (o.signed(s), o.within(0.5..2.0, [a, 1, c]));
        float_powf float_atan2 (o.within(0.5..2.0, [1, b, c]), o.within(0.5..2.0, [a, 1, c]));
        float_remainder (o.within(2.2..2.9, s), o.within(1.0..1.05, s));
        float_remainder (o.within(2.2..2.9, [1, b, c]), o.within(1.0..1.05, [a, 1, c]));
        float_powi (o.within(0.5..2.0, s), o.ints(-2..4, s));
        float_powi (o.within(0.5..2.0, [1, b, c]), o.ints(-2..4, [a, 1, c]));
        float_add_scalar float_sub_scalar float_mul_scalar float_div_scalar (o.signed(s), 1.5.into());
        float_remainder_scalar (o.signed(s), 2.0.into());
        float_powf_scalar float_powf_scalar_impl (o.within(0.5..2.0, s), 1.5.into());
        float_powi_scalar float_powi_scalar_impl (o.signed(s), 3.into());

        float_neg float_exp float_erf float_sin float_cos float_tan float_sinh float_cosh float_tanh (o.signed(s));
        float_atan float_asinh float_abs float_sign (o.signed(s));
        float_recip float_sqrt float_log float_log1p float_acosh (o.within(1.2..3.0, s));
        float_asin float_acos float_atanh (o.within(-0.9..0.9, s));
        float_round float_floor float_ceil float_trunc (o.within(-2.0..2.0, s));
        float_clamp (o.signed(s), (-0.5).into(), 0.25.into());
        float_clamp_min float_clamp_max (o.signed(s), 0.25.into());
        float_mask_fill (o.signed(s), o.mask(s), 2.0.into());
        float_mask_fill (o.signed([1, b, c]), o.mask([a, 1, c]), 2.0.into());
        float_mask_where (o.signed(s), o.mask(s), o.signed(s));
        float_mask_where (o.signed([1, b, c]), o.mask([1, b, 1]), o.signed([a, 1, c]));
        float_mask_where (o.signed([1, b, c]), o.mask(s), o.signed([1, b, c]));

        relu gelu sigmoid log_sigmoid (o.within(-3.0..3.0, s));
        leaky_relu (o.signed(s), 0.25.into());
        prelu (o.signed(s), o.signed([1, b, 1]));
        hard_sigmoid (o.within(-4.0..4.0, s), 0.25.into(), 0.5.into());
        softmax softmin log_softmax (o.signed(s), 2);
        softmax log_softmax (o.signed(s), 1);

        float_sum (o.within(0.0..1.0, s));
        float_sum_dim (o.signed(s), 0);
        float_sum_dim float_mean_dim float_cumsum float_cummax float_cummin (o.signed(s), 1);
        float_sum_dim float_mean_dim float_max_abs_dim (o.signed(s), 2);
        float_max_dim float_min_dim (o.signed(s), 1);
        float_prod_dim float_cumprod (o.within(0.9..1.1, s), 1);

        float_reshape (o.signed(s), [a * b, c].into());
        float_reshape (o.signed([a, b * c, 1]), [a, b, 1, c, 1].into());
        float_transpose (o.signed(s));
        float_swap_dims (o.signed(s), 0, 1);
        float_permute (o.signed(s), &[1, 2, 0]);
        float_flip (o.signed(s), &[0, 2]);
        float_expand (o.signed([a, 1, c]), [2, a, b, c].into());
        float_repeat_dim (o.signed(s), 1, 2);
        float_unfold (o.signed(s), 2, 3, 2);
        float_slice (o.signed(s), &slices(&s, 2, [1, c - 2, 1]));
        float_slice (o.signed([0, b, c]), &slices(&[0, b, c], 2, [1, c - 2, 1]));
        float_slice (o.signed(s), &slices(&s, 2, [1, c / 2, 2]));
        float_slice_assign (o.signed(s), &slices(&s, 2, [1, c - 2, 1]), o.signed([a, b, c - 2]));
        float_slice_assign (o.signed(s), &slices(&s, 2, [1, c / 2, 2]), o.signed([a, b, c / 2]));
        float_cat (vec![o.signed(s), o.signed(s), o.signed([a, 2, c])], 1);
        float_cross (o.signed([a, b * c, 3]), o.signed([a, b * c, 3]), 2);

        float_gather (2, o.signed(s), o.indices(c, [a, b, 5]));
        float_select (o.signed(s), 1, o.indices(b, [b + 2]));
        float_select (o.signed([b, c]), 0, o.indices(b, [a * b]));
        float_gather_nd (o.signed([b, b, c]), o.indices(b, [a, b, 2]));
        float_gather_nd (o.signed([b, b]), o.indices(b, [a * b * c, 2]));
        float_scatter_nd (o.signed([b, c]), o.indices(b, [a, b, 1]), o.signed(s), IndexingUpdateOp::Add);
        float_scatter_nd (o.signed([a * b, c]), o.distinct(a * b, [a, 1]), o.signed([a, c]), IndexingUpdateOp::Assign);
        float_scatter_nd (o.signed([a * b, c]), o.distinct(a * b, [a, 1]), o.signed([a, c]), IndexingUpdateOp::Mul);
        float_scatter_nd (o.signed([a * b, c]), o.distinct(a * b, [a, 1]), o.signed([a, c]), IndexingUpdateOp::Max);
    }
    ANY, |y| B::float_cast(y, o.float_dtype()) => {
        float_cast (o.signed(s), FloatDType::F32);
    }
    NONEMPTY, |y| y => {
        float_max float_min float_max_abs (o.within(-1.0..2.0, s));
    }
    NONEMPTY, |y| B::float_mul_scalar(y, ((a * b * c) as f64).into()) => {
        float_mean (o.within(0.0..1.0, s));
    }
    ANY, |y| with_positions::<B>(y) => {
        float_max_dim_with_indices float_min_dim_with_indices (o.signed(s), 2, o.int_dtype());
    }
    COSTLY, |y| y => {
        float_matmul (o.signed(s), o.signed([a, c, 5]));
        float_matmul (o.signed(s), o.signed([1, c, b]));
        float_matmul (o.signed([c, a]), o.signed([a, b]));
        float_sort (o.signed(s), 2, false);
        float_topk (o.signed(s), 2, 2);
    }
    COSTLY, |y| with_positions::<B>(y) => {
        float_sort_with_indices (o.signed(s), 1, true, o.int_dtype());
    }
    COSTLY_NONEMPTY, |y| y => {
        float_prod (o.within(0.99..1.01, s));
    }

    ANY, |y| of_mask(o, y) => {
        float_equal float_not_equal float_greater float_greater_equal float_lower float_lower_equal
            (o.signed(s), o.signed(s), o.bool_dtype());
        float_equal_elem float_not_equal_elem (B::float_round(o.signed(s)), 1.0.into(), o.bool_dtype());
        float_greater_elem float_greater_equal_elem float_lower_elem float_lower_equal_elem
            (o.signed(s), 0.25.into(), o.bool_dtype());
        float_is_nan float_is_inf (special(o, s), o.bool_dtype());
        float_equal_elem float_not_equal_elem (special(o, s), 0.0.into(), o.bool_dtype());
    }
    COSTLY_NONEMPTY, |y| of_mask(o, y) => {
        float_any float_all (B::relu(o.signed(s)), o.bool_dtype());
        float_any_dim float_all_dim (B::relu(o.signed(s)), 0, o.bool_dtype());
    }
    ANY, |y| of_ints(o, y) => {
        float_into_int (o.within(-4.0..4.0, s), o.int_dtype());
    }
    // The positions are looked up in their operand, since those of ties may differ.
    NONEMPTY, |y| B::float_gather(1, o.latest_float(), y) => {
        float_argmax float_argmin (o.remembered(s), 1, o.int_dtype());
    }
    COSTLY_NONEMPTY, |y| B::float_gather(2, o.latest_float(), y) => {
        float_argsort (o.remembered(s), 2, true, o.int_dtype());
        float_argtopk (o.remembered(s), 2, 2, o.int_dtype());
    }
}
