//! The ops on integers and masks, which give the indices and the conditions of ops with gradients.

use burn_backend::tensor::{IndexingUpdateOp, IntTensor};
use burn_backend::{Backend, IntDType, read_sync};

use super::{About, Case, Scope, of_ints, of_mask};
use crate::layout::slices;
use crate::operands::Operands;

pub(super) fn small<B: Backend>(operands: &mut Operands<B>, shape: impl AsRef<[usize]>) -> IntTensor<B> {
    operands.ints(-9..10, shape)
}

cases! { o, s @ [a, b, c],
    ANY, |y| of_ints(o, y) => {
        int_add int_sub int_mul bitwise_and bitwise_or bitwise_xor (small(o, s), small(o, s));
        int_add (small(o, s), small(o, [1, b, 1]));
        int_div int_remainder int_powi bitwise_left_shift bitwise_right_shift (o.ints(1..9, s), o.ints(1..3, s));
        int_add_scalar int_sub_scalar int_mul_scalar int_clamp_min int_clamp_max (small(o, s), 3.into());
        int_div_scalar int_remainder_scalar int_powi_scalar int_powi_scalar_impl (o.ints(1..7, s), 3.into());
        bitwise_and_scalar bitwise_or_scalar bitwise_xor_scalar bitwise_left_shift_scalar bitwise_right_shift_scalar
            (o.ints(0..20, s), 3.into());
        int_powi (o.ints(-3..4, s), o.ints(0..12, s));
        int_neg int_abs int_sign bitwise_not (small(o, s));
        int_clamp (small(o, s), (-2).into(), 5.into());
        int_cast (small(o, s), IntDType::I32);
        int_mask_fill (small(o, s), o.mask(s), 11.into());
        int_mask_where (small(o, s), o.mask(s), small(o, s));

        int_reshape (small(o, [a, b * c, 1]), [a, b, 1, c, 1].into());
        int_transpose (small(o, s));
        int_swap_dims (small(o, s), 0, 1);
        int_permute (small(o, s), &[1, 2, 0]);
        int_flip (small(o, s), &[0, 2]);
        int_expand (small(o, [a, 1, c]), [2, a, b, c].into());
        int_repeat_dim (small(o, s), 1, 2);
        int_unfold (small(o, s), 2, 3, 2);
        int_slice (small(o, s), &slices(&s, 2, [1, c / 2, 2]));
        int_slice_assign (small(o, s), &slices(&s, 2, [1, c / 2, 2]), small(o, [a, b, c / 2]));
        int_cat (vec![small(o, s), small(o, [a, 2, c])], 1);
        bool_into_int (o.mask(s), o.int_dtype());
    }
    NONEMPTY, |y| of_ints(o, y) => {
        int_sum int_max int_min int_max_abs (small(o, s));
        int_mean (o.ints(0..1000, s));
        int_prod (B::int_sub_scalar(B::int_mul_scalar(o.ints(0..2, s), 2.into()), 1.into()));
        int_sum_dim int_max_dim int_min_dim int_max_abs_dim int_cumsum int_cummin int_cummax (small(o, s), 1);
        int_mean_dim int_prod_dim int_cumprod (o.ints(1..3, s), 0);

        int_gather (2, small(o, s), o.indices(c, [a, b, 5]));
        int_select (small(o, s), 1, o.indices(b, [b + 2]));
        int_gather_nd (small(o, [b, b, c]), o.indices(b, [a, b, 2]));
        int_scatter_nd (small(o, [b, c]), o.indices(b, [a, b, 1]), small(o, s), IndexingUpdateOp::Add);
        int_scatter_nd (small(o, [a * b, c]), o.distinct(a * b, [a, 1]), small(o, [a, c]), IndexingUpdateOp::Assign);
    }
    NONEMPTY, |(values, _)| of_ints(o, values) => {
        int_max_dim_with_indices int_min_dim_with_indices (small(o, s), 2);
    }
    COSTLY_NONEMPTY, |y| of_ints(o, y) => {
        int_matmul (small(o, s), small(o, [a, c, 5]));
        int_argmax int_argmin (o.distinct(a * b * c, s), 2);
        int_sort int_argsort (o.distinct(a * b * c, s), 2, true);
        int_topk int_argtopk (o.distinct(a * b * c, s), 2, 2);
    }
    COSTLY_NONEMPTY, |(_, positions)| of_ints(o, positions) => {
        int_sort_with_indices (o.distinct(a * b * c, s), 1, false);
    }
    COSTLY_NONEMPTY, |places| of_ints(o, read_sync(places)) => {
        bool_argwhere (o.mask(s), o.int_dtype());
    }
    ANY, |y| y => {
        int_into_float (small(o, s), o.float_dtype());
        bool_into_float (o.mask(s), o.float_dtype());
    }

    ANY, |y| of_mask(o, y) => {
        int_equal int_not_equal int_greater int_greater_equal int_lower int_lower_equal
            (small(o, s), small(o, s), o.bool_dtype());
        int_equal_elem int_not_equal_elem int_greater_elem int_greater_equal_elem int_lower_elem int_lower_equal_elem
            (small(o, s), 2.into(), o.bool_dtype());

        bool_and bool_or bool_xor bool_equal bool_not_equal (o.mask(s), o.mask(s));
        bool_equal_elem bool_not_equal_elem (o.mask(s), true.into());
        bool_not bool_transpose (o.mask(s));
        bool_mask_fill (o.mask(s), o.mask(s), true.into());
        bool_mask_where (o.mask(s), o.mask(s), o.mask(s));

        bool_reshape (o.mask([a, b * c, 1]), [a, b, 1, c, 1].into());
        bool_swap_dims (o.mask(s), 0, 1);
        bool_permute (o.mask(s), &[1, 2, 0]);
        bool_flip (o.mask(s), &[0, 2]);
        bool_expand (o.mask([a, 1, c]), [2, a, b, c].into());
        bool_repeat_dim (o.mask(s), 1, 2);
        bool_unfold (o.mask(s), 2, 3, 2);
        bool_slice (o.mask(s), &slices(&s, 2, [1, c / 2, 2]));
        bool_slice_assign (o.mask(s), &slices(&s, 2, [1, c / 2, 2]), o.mask([a, b, c / 2]));
        bool_cat (vec![o.mask(s), o.mask([a, 2, c])], 1);
    }
    NONEMPTY, |y| of_mask(o, y) => {
        bool_gather (2, o.mask(s), o.indices(c, [a, b, 5]));
        bool_select (o.mask(s), 1, o.indices(b, [b + 2]));
        bool_scatter_or (2, o.mask(s), o.indices(c, s), o.mask(s));
        bool_select_or (o.mask(s), 1, o.indices(b, [b]), o.mask(s));
    }
    COSTLY_NONEMPTY, |y| of_mask(o, y) => {
        int_any int_all (o.ints(0..2, s), o.bool_dtype());
        int_any_dim int_all_dim (o.ints(0..2, s), 0, o.bool_dtype());
        bool_any bool_all (o.mask(s));
        bool_any_dim bool_all_dim (o.mask(s), 0);
    }
}
