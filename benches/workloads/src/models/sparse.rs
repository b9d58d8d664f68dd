//! Models that read a large table a little at a time.

use crate::parts::{Task, labels, noise};
use burn::module::{Module, Param};
use burn::nn::EmbeddingConfig;
use burn::tensor::backend::Backend;

/// One table looked up three times, as in triplet training.
pub fn embedding<B: Backend>(batch: usize, seq: usize, width: usize, vocab: usize) -> Task<B, impl Module<B>> {
    let embed = EmbeddingConfig::new(vocab, width).init(&Default::default());
    let tokens: (_, _, _) = [0, 1, 2].map(|i| labels(batch * seq, vocab - i).reshape([batch, seq])).into();
    Task::new(tokens, embed, |embed, tokens| {
        let [anchor, near, far] = <[_; 3]>::from(tokens).map(|t| embed.forward(t).mean_dim(1));
        (anchor * (far - near)).tanh().mean()
    })
}

/// One table read row by row.
pub fn slices<B: Backend>(rows: usize, width: usize) -> Task<B, impl Module<B>> {
    Task::new((), Param::from_tensor(noise([rows, width])), move |table, ()| {
        let rows = table.val().iter_dim(0);
        let sums = rows.map(|row| row.square().sum());
        sums.reduce(|a, b| a + b).expect("a row")
    })
}
