//! The backward pass of attention works through blocks of queries.

use super::{A, check};
use crate::support::varied;
use backburn_testkit::alloc::measure;
use burn::tensor::module::attention;
use burn::tensor::ops::AttentionModuleOptions;

fn options(is_causal: bool) -> AttentionModuleOptions {
    AttentionModuleOptions { is_causal, ..Default::default() }
}

#[test]
fn blocks_see_their_own_part_of_the_mask_and_the_bias() {
    let (queries, keys) = (70, 4000);
    check([queries, keys, keys, queries * keys], |[query, key, value, bias]| {
        let [query, key, value] = [query, key, value].map(|x| x.reshape([1, 1, -1, 1]));
        let mask = varied::<A, 4>([1, 1, queries, keys]).greater_elem(0.8);
        attention(query, key, value, Some(mask), Some(bias.reshape([1, 1, queries, keys])), options(true))
    });
}

#[test]
fn causal_blocks_are_right_with_more_queries_than_keys() {
    check([1000, 300, 300], |inputs| {
        let [query, key, value] = inputs.map(|x| x.reshape([1, 1, -1, 1]));
        attention(query, key, value, None, None, options(true))
    });
}

#[test]
fn the_scores_are_never_whole() {
    let len = 1536;
    let [query, key, value] = [(); 3].map(|()| varied::<A, 4>([1, 1, len, 1]).require_grad());
    let (output, forward) = measure(|| attention(query, key, value, None, None, options(false)));
    let (_, backward) = measure(|| output.sum().backward());
    let scores = (len * len * size_of::<f32>()) as isize;
    assert!(forward.live < scores / 100 && backward.peak < scores / 2, "{forward:?}, {backward:?}");
}
