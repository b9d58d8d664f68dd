//! Cuts a text's tokens into windows to train on and windows to hold out.
//!
//! A window has one token more than the model reads, since each token's target is its successor.

use std::fmt;

use anyhow::{Result, ensure};
use burn::prelude::*;
use fastrand::Rng;

/// A tenth of the text is held out, up to this many windows, so that a long text is as quick to score as a short one.
const MOST_HELD_OUT_WINDOWS: usize = 8;

const PROMPT_TOKENS: usize = 8;

#[derive(Debug)]
pub struct Corpus {
    training: Vec<u32>,
    /// The end of the text: a whole number of windows.
    held_out: Vec<u32>,
    window: usize,
}

/// Both are `[sequences, tokens]`.
#[derive(Clone)]
pub struct Batch<B: Backend> {
    pub inputs: Tensor<B, 2, Int>,
    pub targets: Tensor<B, 2, Int>,
}

impl Corpus {
    pub fn split(mut tokens: Vec<u32>, sequence_length: usize) -> Result<Self> {
        let (count, window) = (tokens.len(), sequence_length + 1);
        ensure!(
            count >= 2 * window,
            "the text is too short: it has {count} tokens, and one sequence to train on and one to hold out take {}; \
             give a longer text or a smaller --sequence-length",
            2 * window
        );
        let held_out_windows = (count / 10 / window).clamp(1, MOST_HELD_OUT_WINDOWS);
        let held_out = tokens.split_off(count - held_out_windows * window);
        Ok(Self { training: tokens, held_out, window })
    }

    pub fn random_window(&self, rng: &mut Rng) -> &[u32] {
        &self.training[rng.usize(..=self.training.len() - self.window)..][..self.window]
    }

    pub fn held_out_windows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.held_out.chunks(self.window)
    }

    /// The text's first tokens.
    pub fn prompt(&self) -> &[u32] {
        &self.training[..PROMPT_TOKENS.min(self.window)]
    }
}

impl fmt::Display for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens to train on, {} held out", self.training.len(), self.held_out.len())
    }
}

impl<B: Backend> Batch<B> {
    /// Of one or more windows of equal length.
    pub fn new(windows: &[&[u32]], device: &B::Device) -> Self {
        let length = windows[0].len() - 1;
        let starting_at = |start: usize| {
            let tokens: Vec<u32> = windows.iter().flat_map(|window| &window[start..][..length]).copied().collect();
            Tensor::from_data(TensorData::new(tokens, [windows.len(), length]), device)
        };
        Self { inputs: starting_at(0), targets: starting_at(1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn training_windows_reach_the_held_out_tokens_and_stop() {
        let corpus = Corpus::split((0..100).collect(), 4).unwrap();
        assert_eq!(corpus.held_out_windows().collect::<Vec<_>>(), [[90, 91, 92, 93, 94], [95, 96, 97, 98, 99]]);

        let mut rng = Rng::with_seed(0);
        assert_eq!((0..2000).flat_map(|_| corpus.random_window(&mut rng)).max(), Some(&89));
    }

    #[test]
    fn a_text_must_fill_two_windows() {
        assert!(Corpus::split(vec![0; 10], 4).is_ok());
        let message = Corpus::split(vec![0; 9], 4).unwrap_err().to_string();
        assert!(message.contains("9 tokens") && message.contains("--sequence-length"), "{message}");
    }

    #[test]
    fn each_target_is_the_next_token() {
        let batch = Batch::<burn_flex::Flex>::new(&[&[1, 2, 3], &[7, 8, 9]], &Default::default());
        assert_eq!(batch.inputs.into_data().iter::<u32>().collect::<Vec<_>>(), [1, 2, 7, 8]);
        assert_eq!(batch.targets.into_data().iter::<u32>().collect::<Vec<_>>(), [2, 3, 8, 9]);
    }
}
