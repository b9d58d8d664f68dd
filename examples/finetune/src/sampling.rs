//! Continues a prompt, drawing each token from the model's likeliest few.

use burn::prelude::*;
use fastrand::Rng;

use crate::model::Model;

const NEW_TOKENS: usize = 32;
const CANDIDATES: usize = 20;
const TEMPERATURE: f32 = 0.8;

/// The prompt and what follows it.
pub fn continuation<B: Backend>(model: &Model<B>, prompt: &[u32], seed: u64) -> Vec<u32> {
    let mut rng = Rng::with_seed(seed);
    let mut tokens = prompt.to_vec();
    for _ in 0..NEW_TOKENS {
        tokens.push(draw(backburn::no_grad(|| model.next_logits(&tokens)).into_data().iter(), &mut rng));
    }
    tokens
}

/// The largest logit after Gumbel noise is added is a draw from the softmax.
fn draw(logits: impl Iterator<Item = f32>, rng: &mut Rng) -> u32 {
    let mut candidates: Vec<(u32, f32)> = (0..).zip(logits).collect();
    candidates.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    candidates.truncate(CANDIDATES);
    let noisy = candidates.into_iter().map(|(token, logit)| (token, logit / TEMPERATURE - (-rng.f32().ln()).ln()));
    noisy.max_by(|(_, a), (_, b)| a.total_cmp(b)).expect("the vocabulary is not empty").0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_drawn_as_often_as_the_softmax_says() {
        let three_to_one = [0.0, TEMPERATURE * 3.0_f32.ln()];
        let mut rng = Rng::with_seed(0);
        let ones: u32 = (0..4000).map(|_| draw(three_to_one.into_iter(), &mut rng)).sum();
        assert!((2900..3100).contains(&ones), "{ones}");
    }
}
