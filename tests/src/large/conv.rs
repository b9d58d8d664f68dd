//! The gradient of a convolution's weight is added up over blocks of patches.

use super::check;
use burn::tensor::module::{conv_transpose2d, conv1d, conv2d};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};

#[test]
fn a_last_block_may_have_fewer_images() {
    let options = || ConvOptions::new([1, 1], [1, 2], [1, 2], 1);
    check([5 * 2 * 20 * 20, 36], |[x, w]| conv2d(x.reshape([5, 2, 20, 20]), w.reshape([2, 2, 3, 3]), None, options()));
}

#[test]
fn an_image_may_take_several_blocks() {
    let options = || ConvOptions::new([2], [3], [2], 1);
    check([2 * 2 * 4500, 18], |[x, w]| conv1d(x.reshape([2, 2, 4500]), w.reshape([3, 2, 3]), None, options()));
}

#[test]
fn a_transposed_convolution_takes_blocks_of_its_input() {
    let options = || ConvTransposeOptions::new([2, 1], [1, 0], [1, 0], [1, 1], 1);
    check([2 * 35 * 35, 12], |[x, w]| {
        conv_transpose2d(x.reshape([2, 1, 35, 35]), w.reshape([1, 2, 3, 2]), None, options())
    });
}
