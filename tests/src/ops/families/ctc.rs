//! The connectionist temporal classification loss.

use backburn_testkit::prelude::*;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::check_op;

/// What a batch should spell: padded targets, and for each sample its frames and its labels.
struct Batch<const N: usize> {
    targets: [[i64; 3]; N],
    frames: [i64; N],
    labels: [i64; N],
    blank: usize,
}

impl<const N: usize> Batch<N> {
    fn loss<B: Backend>(&self, log_probs: FloatTensor<B>) -> FloatTensor<B> {
        let targets = ints::<B>(&[N, 3], self.targets.as_flattened());
        B::ctc_loss(log_probs, targets, ints::<B>(&[N], &self.frames), ints::<B>(&[N], &self.labels), self.blank)
    }

    /// Checks the loss after a log-softmax, as models use it, and on scores that are not normalized. A gradient that
    /// assumes normalized scores passes only the first.
    fn check(&self) {
        check_op!(self.loss::<B>(B::log_softmax(logits, 2)), logits = signed([5, N, 3]));
        check_op!(self.loss::<B>(log_probs), log_probs = within(-2.5..-0.2, [5, N, 3]));
    }
}

#[test]
fn ctc_loss_is_differentiable() {
    Batch { targets: [[1, 2, 1]], frames: [5], labels: [3], blank: 0 }.check();
}

#[test]
fn ctc_loss_takes_uneven_lengths() {
    Batch { targets: [[1, 2, 1], [2, 1, 0], [1, 0, 0]], frames: [5, 3, 1], labels: [3, 2, 1], blank: 0 }.check();
}

#[test]
fn ctc_loss_takes_repeated_labels() {
    // The second sample has just enough frames for the blanks between its labels.
    Batch { targets: [[1, 1, 2], [2, 2, 2]], frames: [5, 5], labels: [3, 3], blank: 0 }.check();
}

#[test]
fn ctc_loss_takes_an_empty_target() {
    Batch { targets: [[0, 0, 0], [1, 2, 0]], frames: [4, 5], labels: [0, 2], blank: 0 }.check();
}

#[test]
fn ctc_loss_takes_any_class_as_the_blank() {
    Batch { targets: [[0, 1, 0]], frames: [5], labels: [3], blank: 2 }.check();
}

#[test]
fn ctc_loss_is_smooth_where_paths_score_the_same() {
    // Three paths spell the label in two frames, and two of them have it in any one frame.
    let batch = Batch { targets: [[1, 0, 0]], frames: [2], labels: [1], blank: 0 };
    check_op!(batch.loss::<B>(log_probs), log_probs = given([2, 1, 2], [0.5_f64.ln(); 4])).gradient_of_sum_is([
        -1.0 / 3.0,
        -2.0 / 3.0,
        -1.0 / 3.0,
        -2.0 / 3.0,
    ]);
}
