//! Control over the backward pass: passes as values, hooks, what is recorded, and anomalies.

mod anomalies;
mod hooks;
mod param_hooks;
mod passes;
mod ready;
mod recording;

use std::sync::{Arc, Mutex};

use crate::support::values;
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

/// The gradients that observers were shown, in order.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Vec<f64>>>>);

impl Seen {
    fn observer<B: Backend, const D: usize>(&self) -> impl Fn(Tensor<B, D>) + Send + Sync + use<B, D> {
        let seen = self.clone();
        move |grad| seen.0.lock().unwrap().push(values(grad))
    }

    fn all(&self) -> Vec<Vec<f64>> {
        self.0.lock().unwrap().clone()
    }
}
