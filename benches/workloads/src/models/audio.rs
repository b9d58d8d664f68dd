//! A denoiser that masks the spectrum of each frame, with a loss on both the waveform and its spectrum.

use crate::parts::{Task, linear, noise};
use burn::module::Module;
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::signal::{hann_window, irfft, rfft};
use burn::tensor::{Tensor, backend::Backend};

/// Keeps the logarithm of a silent bin finite.
const FLOOR: f64 = 1.0;

fn log_power<B: Backend>((re, im): (Tensor<B, 3>, Tensor<B, 3>)) -> Tensor<B, 3> {
    (re.square() + im.square() + FLOOR).log()
}

pub fn task<B: Backend>(batch: usize, frames: usize, frame: usize, hidden: usize) -> Task<B, impl Module<B>> {
    let bins = frame / 2 + 1;
    let layers = [linear(bins, hidden), linear(hidden, hidden), linear(hidden, bins)];
    let window = hann_window::<B>(frame, true, &B::Device::default()).unsqueeze::<3>();
    let clean = noise::<B, 3>([batch, frames, frame]);
    let noisy = clean.clone() + noise([batch, frames, frame]) * 0.5;
    Task::new((noisy, clean, window), layers, move |[first, second, last], (noisy, clean, window)| {
        let spectrum = |signal: Tensor<B, 3>| rfft(signal * window.clone(), 2, None);
        let (re, im) = spectrum(noisy.clone());
        let features = relu(first.forward(log_power((re.clone(), im.clone()))));
        let mask = sigmoid(last.forward(relu(second.forward(features))));
        let denoised = irfft(re * mask.clone(), im * mask, 2, None);
        let spectral = log_power(spectrum(denoised.clone())) - log_power(spectrum(clean.clone()));
        (denoised - clean.clone()).square().mean() + spectral.square().mean()
    })
}
