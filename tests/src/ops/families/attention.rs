//! Scaled dot-product attention.

use backburn_testkit::prelude::*;
use burn_backend::ops::AttentionModuleOptions as Options;

use super::check_op;

// Batch, heads, length and width. The lengths differ, and so do the widths.
const QUERY: [usize; 4] = [1, 2, 2, 3];
const KEY: [usize; 4] = [1, 2, 4, 3];
const VALUE: [usize; 4] = [1, 2, 4, 2];
const SCORES: [usize; 4] = [1, 2, 2, 4];

const PLAIN: Options = Options { scale: None, softcap: None, is_causal: false };
const CAUSAL: Options = Options { is_causal: true, ..PLAIN };
const SOME_HIDDEN: [i64; 16] = [0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 0, 0];

#[test]
fn attention_is_differentiable() {
    check_op!(
        B::attention(q, k, v, None, None, PLAIN),
        q = signed([2, 2, 2, 3]),
        k = signed([2, 2, 4, 3]),
        v = signed([2, 2, 4, 2])
    )
    .by_own_formula();
}

#[test]
fn attention_takes_a_scale_and_a_softcap() {
    for options in [Options { scale: Some(0.9), ..PLAIN }, Options { softcap: Some(1.5), ..PLAIN }] {
        check_op!(B::attention(q, k, v, None, None, options), q = signed(QUERY), k = signed(KEY), v = signed(VALUE))
            .by_own_formula();
    }
}

#[test]
fn attention_takes_a_mask() {
    check_op!(
        B::attention(q, k, v, Some(mask::<B>(&SCORES, &SOME_HIDDEN)), None, PLAIN),
        q = signed(QUERY),
        k = signed(KEY),
        v = signed(VALUE)
    )
    .by_own_formula();
}

#[test]
fn attention_is_differentiable_in_its_bias() {
    for shape in [SCORES, [1, 1, 2, 4]] {
        check_op!(
            B::attention(q, k, v, None, Some(bias), PLAIN),
            q = signed(QUERY),
            k = signed(KEY),
            v = signed(VALUE),
            bias = signed(shape)
        )
        .by_own_formula();
    }
}

#[test]
fn causal_attention_takes_unequal_lengths() {
    // With more queries than keys, the first queries see nothing.
    for (queries, keys) in [(3, 3), (2, 4), (4, 2)] {
        check_op!(
            B::attention(q, k, v, None, None, CAUSAL),
            q = signed([1, 2, queries, 3]),
            k = signed([1, 2, keys, 3]),
            v = signed([1, 2, keys, 2])
        )
        .by_own_formula();
    }
}

#[test]
fn a_fully_masked_row_contributes_no_gradient() {
    let hidden = [1, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1];
    check_op!(
        B::attention(q, k, v, Some(mask::<B>(&SCORES, &hidden)), None, PLAIN),
        q = signed(QUERY),
        k = signed(KEY),
        v = signed(VALUE)
    )
    .by_own_formula();
}

#[test]
fn attention_takes_all_options_at_once() {
    let options = Options { scale: Some(0.7), softcap: Some(2.0), is_causal: true };
    check_op!(
        B::attention(q, k, v, Some(mask::<B>(&SCORES, &SOME_HIDDEN)), Some(bias), options),
        q = signed(QUERY),
        k = signed(KEY),
        v = signed(VALUE),
        bias = signed(SCORES)
    )
    .by_own_formula();
}
