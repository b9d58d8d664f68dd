//! In double precision, the gradients of a convolution are made from blocks of patches.

use super::check;
use burn::tensor::module::{conv_transpose2d, conv1d, conv2d};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};

/// With nine taps, a block then has 64 patches.
const CHANNELS: usize = 64;

#[test]
fn a_last_block_may_have_fewer_images() {
    check([5 * CHANNELS * 25, CHANNELS * 9], |[x, w]| {
        let options = ConvOptions::new([1, 1], [1, 2], [1, 2], 1);
        conv2d(x.reshape([5, CHANNELS, 5, 5]), w.reshape([1, CHANNELS, 3, 3]), None, options)
    });
}

#[test]
fn an_image_may_take_several_blocks() {
    check([2 * CHANNELS * 600, CHANNELS * 9], |[x, w]| {
        let options = ConvOptions::new([2], [3], [2], 1);
        conv1d(x.reshape([2, CHANNELS, 600]), w.reshape([1, CHANNELS, 9]), None, options)
    });
}

#[test]
fn a_transposed_convolution_takes_blocks_of_its_input() {
    check([17 * 17, CHANNELS * 9], |[x, w]| {
        let options = ConvTransposeOptions::new([2, 1], [1, 0], [1, 0], [1, 1], 1);
        conv_transpose2d(x.reshape([1, 1, 17, 17]), w.reshape([1, CHANNELS, 3, 3]), None, options)
    });
}

#[test]
fn the_gradient_of_the_input_is_put_together_from_blocks() {
    for [batch, side] in [[5, 5], [2, 9]] {
        check([batch * 2 * side * side, CHANNELS * 2 * 9], |[x, w]| {
            let options = ConvOptions::new([1, 1], [0, 2], [1, 2], 1);
            conv2d(x.reshape([batch, 2, side, side]), w.reshape([CHANNELS, 2, 3, 3]), None, options)
        });
    }
}
