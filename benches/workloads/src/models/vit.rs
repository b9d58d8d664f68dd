//! A vision transformer: patches cut by a convolution, a class token, learned positions and burn-nn's encoder.

use super::transformer::encoder;
use crate::parts::{Task, cross_entropy, labels, linear, noise};
use burn::module::{Module, Param};
use burn::nn::LayerNormConfig;
use burn::nn::conv::Conv2dConfig;
use burn::nn::transformer::TransformerEncoderInput;
use burn::tensor::{Tensor, backend::Backend};

pub fn task<B: Backend>(
    batch: usize,
    side: usize,
    patch: usize,
    width: usize,
    layers: usize,
) -> Task<B, impl Module<B>> {
    let device = &Default::default();
    let cut = Conv2dConfig::new([3, width], [patch, patch]).with_stride([patch, patch]).init(device);
    let learned = |tokens| Param::from_tensor(noise::<B, 3>([1, tokens, width]) * 0.02);
    let (class, positions) = (learned(1), learned(1 + (side / patch).pow(2)));
    let module =
        (cut, class, positions, encoder(width, layers), LayerNormConfig::new(width).init(device), linear(width, 10));
    let (images, y) = (noise([batch, 3, side, side]), labels(batch, 10));
    Task::new((images, y), module, move |(cut, class, positions, encoder, norm, head), (images, y)| {
        let patches = cut.forward(images).flatten::<3>(2, 3).swap_dims(1, 2);
        let x = Tensor::cat(vec![class.val().expand([batch, 1, width]), patches], 1) + positions.val();
        let x = norm.forward(encoder.forward(TransformerEncoderInput::new(x)));
        cross_entropy(head.forward(x.narrow(1, 0, 1).reshape([batch, width])), &y)
    })
}
