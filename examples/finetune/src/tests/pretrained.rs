//! Tests on distilgpt2 itself: `cargo test --release -p finetune -- --ignored`.

use std::collections::BTreeMap;

use backburn_testkit::alloc::measure;
use burn::module::{ModuleVisitor, Param};
use burn::optim::{GradientsParams, SgdConfig};
use burn::prelude::*;
use burn_flex::Flex;
use serde::Deserialize;

use super::{assert_a_quarter_suffices, lock_generator, options};
use crate::budget::Budget;
use crate::corpus::Batch;
use crate::storage::ModelFolder;
use crate::{Training, hub, text, training};

const TOLERANCE: f64 = 1e-3;

/// What `reference/first_step.py` wrote.
#[derive(Deserialize)]
struct Reference {
    format_version: u32,
    sequence_length: usize,
    tokens: Vec<u32>,
    loss: f64,
    gradient_norms: BTreeMap<String, f64>,
}

impl Reference {
    fn load() -> Self {
        let reference: Self = serde_json::from_str(include_str!("../../reference/first_step.json")).unwrap();
        assert_eq!(reference.format_version, 1, "the fixture's format has changed; update this reader");
        reference
    }

    #[track_caller]
    fn assert_matches(&self, loss: f64, norms: &BTreeMap<String, f64>) {
        assert!(norms.keys().eq(self.gradient_norms.keys()), "{:?}", norms.keys());
        let norms = norms.iter().map(|(name, &norm)| (name.as_str(), norm, self.gradient_norms[name]));
        let mut worst = 0.0_f64;
        for (name, ours, expected) in norms.chain([("the loss", loss, self.loss)]) {
            let error = (ours / expected - 1.0).abs();
            assert!(error <= TOLERANCE, "{name}: {ours}, and {expected} in PyTorch");
            worst = worst.max(error);
        }
        println!("loss {loss:.6} against {:.6}; largest relative difference {worst:.1e}", self.loss);
    }
}

/// Collects each gradient's norm under PyTorch's name for the parameter.
struct Norms {
    gradients: GradientsParams,
    path: Vec<String>,
    by_name: BTreeMap<String, f64>,
}

impl ModuleVisitor<Training> for Norms {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.replace("gamma", "weight").replace("beta", "bias"));
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<Training, D>>) {
        let gradient = self.gradients.remove::<Flex, D>(param.id).expect("every parameter has a gradient");
        let squares = gradient.into_data().iter::<f64>().map(|x| x * x).sum::<f64>();
        self.by_name.insert(self.path.join("."), squares.sqrt());
    }
}

fn distilgpt2() -> ModelFolder {
    ModelFolder::open(hub::download().unwrap()).unwrap()
}

#[test]
#[ignore = "downloads distilgpt2"]
fn the_first_step_agrees_with_pytorch_with_and_without_a_budget() {
    let (reference, source, device) = (Reference::load(), distilgpt2(), Default::default());
    assert!(source.tokenize(&text::load(None).unwrap()).unwrap().starts_with(&reference.tokens));
    let windows: Vec<_> = reference.tokens.chunks(reference.sequence_length + 1).collect();
    let model = source.load::<Training>(0.0, &device).unwrap();

    let check = |budget| {
        // Chunks of 12 tokens straddle the sequences, and leave a short one at the end.
        let (loss, gradients, report) = training::differentiate(&model, Batch::new(&windows, &device), 12, budget);
        let mut norms = Norms { gradients, path: vec!["transformer".into()], by_name: BTreeMap::new() };
        model.visit(&mut norms);
        reference.assert_matches(loss, &norms.by_name);
        report
    };
    let free = check(Budget::NONE);
    let held = check(Budget { bytes: free.peak_bytes() / 2 });
    assert!(held.recomputed_ops() > 0 && held.overshoot_bytes() == 0, "{held}");
}

#[test]
#[ignore = "downloads distilgpt2 and trains it for a minute"]
fn distilgpt2_has_the_same_losses_in_a_quarter_of_the_memory() {
    let _alone = lock_generator();
    assert_a_quarter_suffices(&distilgpt2(), &text::load(None).unwrap(), options("--steps 3"));
}

/// It measures a whole step, which bounds the gradients from above: plain SGD needs no memory of its own, and the
/// activations of so few tokens need little.
#[test]
#[ignore = "downloads distilgpt2"]
fn with_updates_in_backward_the_gradients_take_at_most_two_embeddings_and_a_block() {
    let (source, options, device) = (distilgpt2(), options("--loss-chunk 6"), Default::default());
    let mut model = source.load::<Training>(0.0, &device).unwrap();
    let tokens = source.tokenize(&text::load(None).unwrap()).unwrap();
    let batch = || Batch::new(&[&tokens[..19]], &device);
    let (embedding, block) = (model.wte.num_params(), model.h[0].num_params());

    let (_, ordinary) = measure(|| training::differentiate(&model, batch(), options.loss_chunk, Budget::NONE));
    let step = || training::update_in_backward(&mut model, &mut SgdConfig::new().init(), batch(), &options).unwrap();
    let (_, early) = measure(step);

    let [ordinary, early, limit] = [ordinary.peak as usize, early.peak as usize, 4 * (2 * embedding + block)]
        .map(|bytes| bytes as f64 / 1_048_576.0);
    println!("peak {early:.1} MiB, against {ordinary:.1} MiB for the ordinary pass; the limit is {limit:.1} MiB");
    assert!(early <= limit && limit < ordinary);
}
