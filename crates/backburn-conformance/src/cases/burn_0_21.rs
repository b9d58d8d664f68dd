//! The ops that only Burn 0.21 has, or has in this form.

use burn_backend::Backend;

use super::discrete::small;
use super::{About, Case, Scope, of_ints, terms, with_positions};

cases! { o, s @ [a, b, c],
    ANY, |y| y => {
        float_scatter_add (2, o.signed(s), o.indices(c, s), o.signed(s));
        float_select_add (o.signed(s), 1, o.indices(b, [b]), o.signed(s));
        float_select_add (o.signed([b, 2]), 0, o.indices(b, [terms(s)]), o.signed([terms(s), 2]));
    }
    ANY, |y| of_ints(o, y) => {
        int_scatter_add (2, small(o, s), o.indices(c, s), small(o, s));
        int_select_add (small(o, s), 1, o.indices(b, [b]), small(o, s));
    }
    COSTLY, |y| y => {
        irfft (o.signed([a, b, 9]), o.signed([a, b, 9]), 2, None);
    }
    COSTLY, |y| with_positions::<B>((y.output, y.indices)) => {
        max_pool1d_with_indices (o.signed(s), 2, 1, 0, 2, false);
        max_pool2d_with_indices (o.signed([a, 2, b, c]), [1, 3], [1, 2], [0, 1], [1, 1], true);
    }
    COSTLY, |(re, im)| B::float_sub(re, B::float_mul_scalar(im, 0.5.into())) => {
        rfft (o.signed([a, b, c.next_power_of_two()]), 2, None);
    }
}
