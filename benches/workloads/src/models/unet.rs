//! A denoising U-Net of three levels: convolutions, group norm, SiLU, max pooling, upsampling and skip connections.

use crate::parts::{Task, noise};
use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::interpolate::Interpolate2dConfig;
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::{GroupNorm, GroupNormConfig, PaddingConfig2d};
use burn::tensor::activation::silu;
use burn::tensor::{Tensor, backend::Backend};

const GROUPS: usize = 4;

#[derive(Module, Debug)]
struct Stage<B: Backend> {
    units: Vec<(Conv2d<B>, GroupNorm<B>)>,
}

impl<B: Backend> Stage<B> {
    fn new(from: usize, to: usize, device: &B::Device) -> Self {
        let unit = |from| {
            let conv = Conv2dConfig::new([from, to], [3, 3]).with_padding(PaddingConfig2d::Same);
            (conv.init(device), GroupNormConfig::new(GROUPS, to).init(device))
        };
        Self { units: vec![unit(from), unit(to)] }
    }

    fn forward(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        self.units.iter().fold(x, |x, (conv, norm)| silu(norm.forward(conv.forward(x))))
    }
}

pub fn task<B: Backend>(batch: usize, side: usize, channels: usize) -> Task<B, impl Module<B>> {
    let device = &Default::default();
    let stage = |from, to| Stage::<B>::new(from, to, device);
    let down = [stage(3, channels), stage(channels, 2 * channels)];
    let bottom = stage(2 * channels, 4 * channels);
    let up = [stage(6 * channels, 2 * channels), stage(3 * channels, channels)];
    let head = Conv2dConfig::new([channels, 3], [1, 1]).init(device);
    let halve = MaxPool2dConfig::new([2, 2]).with_strides([2, 2]).init();
    let double = Interpolate2dConfig::new().with_scale_factor(Some([2.0, 2.0])).init();
    let (noisy, clean) = (noise([batch, 3, side, side]), noise([batch, 3, side, side]));
    Task::new((noisy, clean), (down, bottom, up, head), move |(down, bottom, up, head), (noisy, clean)| {
        let (mut x, mut skips) = (noisy, Vec::new());
        for stage in down {
            x = stage.forward(x);
            skips.push(x.clone());
            x = halve.forward(x);
        }
        x = bottom.forward(x);
        for (stage, skip) in up.iter().zip(skips.into_iter().rev()) {
            x = stage.forward(Tensor::cat(vec![double.forward(x), skip], 1));
        }
        MseLoss::new().forward(head.forward(x), clean, Reduction::Mean)
    })
}
