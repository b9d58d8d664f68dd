//! Tests on distilgpt2 and SmolLM2 themselves: `cargo test --release -p finetune -- --ignored`.

use std::collections::BTreeMap;
use std::path::Path;

use backburn_testkit::alloc::measure;
use burn::module::{ModuleMapper, Param};
use burn::optim::{GradientsParams, SgdConfig};
use burn::prelude::*;
use burn_flex::Flex;
use serde::Deserialize;

use super::{assert_a_quarter_suffices, lock_generator, options};
use crate::budget::Budget;
use crate::corpus::Batch;
use crate::loader::{Precision, Role};
use crate::model::Model;
use crate::storage::ModelFolder;
use crate::{Training, hub, text, training};

const DISTILGPT2: &str = include_str!("../../reference/distilgpt2.json");
const SMOLLM2: &str = include_str!("../../reference/smollm2.json");
const SMOLLM2_LORA: &str = include_str!("../../reference/smollm2_lora.json");

const TOLERANCE: f64 = 1e-3;

/// What `reference/first_step.py` wrote.
#[derive(Deserialize)]
struct Reference {
    format_version: u32,
    model: String,
    sequence_length: usize,
    rank: Option<usize>,
    tokens: Vec<u32>,
    loss: f64,
    gradient_norms: BTreeMap<String, f64>,
}

impl Reference {
    fn parse(fixture: &str) -> Self {
        let reference: Self = serde_json::from_str(fixture).unwrap();
        assert_eq!(reference.format_version, 1, "the fixture's format has changed; update this reader");
        reference
    }

    fn model(&self, precision: Precision) -> Model<Training> {
        let source = open(&self.model);
        assert!(source.tokenize(&text::load(None).unwrap()).unwrap().starts_with(&self.tokens));
        let model = source.load(precision, self.rank).unwrap();
        if self.rank.is_some() { model.map(&mut Waves) } else { model }
    }

    /// The relative differences of the loss and of the gradient norm that differs most, and the step's report.
    fn differences(&self, model: &Model<Training>, budget: Budget) -> ([f64; 2], backburn::MemoryReport) {
        let windows: Vec<_> = self.tokens.chunks(self.sequence_length + 1).collect();
        // A chunk of 13 tokens leaves a short block of classes at the end.
        let batch = Batch::new(&windows, &model.device());
        let (loss, gradients, report) = training::differentiate(model, batch, 13, budget);
        let norms = norms(model, &gradients);
        assert_eq!(norms.len(), self.gradient_norms.len());

        let difference = |ours: f64, expected: f64| (ours / expected - 1.0).abs();
        let of_norm = |(name, &norm): (&String, &f64)| difference(norms[name.trim_start_matches("transformer.")], norm);
        let worst = self.gradient_norms.iter().map(of_norm).max_by(f64::total_cmp).unwrap();
        println!("{}: loss {loss:.6} against {:.6}; norms differ by {worst:.1e}", self.model, self.loss);
        ([difference(loss, self.loss), worst], report)
    }
}

/// Gives the adapters the entries that they have in `reference/peer.py`.
struct Waves;

impl ModuleMapper<Training> for Waves {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<Training, D>>) -> Param<Tensor<Training, D>> {
        let wave = |old: Tensor<Training, D>| {
            let entries = (1..=old.shape().num_elements()).map(|place| 0.02 * (place as f64).sin()).collect();
            Tensor::from_data(TensorData::new(entries, old.shape()), &old.device()).require_grad()
        };
        param.map(|old| if old.is_require_grad() { wave(old) } else { old })
    }
}

/// Each gradient's norm, under PyTorch's name for the parameter.
fn norms(model: &Model<Training>, gradients: &GradientsParams) -> BTreeMap<String, f64> {
    let norm = |id, rank| {
        let gradient = match rank {
            1 => gradients.get::<Flex, 1>(id).unwrap().into_data(),
            _ => gradients.get::<Flex, 2>(id).unwrap().into_data(),
        };
        gradient.iter::<f64>().map(|x| x * x).sum::<f64>().sqrt()
    };
    let mut norms = BTreeMap::new();
    for origin in &model.origins {
        match origin.role {
            Role::Frozen => {}
            Role::Trained => norms.extend([(origin.name.clone(), norm(origin.id, origin.shape.len()))]),
            Role::Adapted([down, up], _) => {
                norms.extend(
                    [("down", down), ("up", up)].map(|(part, id)| (origin.name.replace("weight", part), norm(id, 2))),
                );
            }
        }
    }
    norms
}

fn open(model: &str) -> ModelFolder {
    ModelFolder::open(hub::locate(Path::new(model)).unwrap()).unwrap()
}

fn distilgpt2() -> ModelFolder {
    open(hub::DISTILGPT2)
}

#[test]
#[ignore = "downloads distilgpt2 and SmolLM2"]
fn the_first_step_agrees_with_pytorch_with_and_without_a_budget() {
    let _alone = lock_generator();
    for reference in [DISTILGPT2, SMOLLM2, SMOLLM2_LORA].map(Reference::parse) {
        let model = reference.model(Precision::F32);
        let check = |budget| {
            let (differences, report) = reference.differences(&model, budget);
            assert!(differences.iter().all(|&difference| difference <= TOLERANCE), "{differences:?}");
            report
        };
        let free = check(Budget::NONE);
        let held = check(Budget { bytes: free.peak_bytes() / 4 * 3 });
        assert!(held.recomputed_ops() > 0 && held.overshoot_bytes() == 0, "{held}");
    }
}

#[test]
#[ignore = "downloads SmolLM2"]
fn with_narrow_weights_the_first_step_stays_near_pytorchs() {
    let (reference, _alone) = (Reference::parse(SMOLLM2_LORA), lock_generator());
    for precision in [Precision::Bf16, Precision::Int8] {
        let ([loss, norms], _) = reference.differences(&reference.model(precision), Budget { bytes: 160 << 20 });
        assert!(loss < 5e-3 && norms < 0.5, "{loss} and {norms} in {precision:?}");
    }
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
    let mut model = source.load::<Training>(Precision::F32, None).unwrap();
    let tokens = source.tokenize(&text::load(None).unwrap()).unwrap();
    let batch = || Batch::new(&[&tokens[..19]], &device);
    let (embedding, block) = (model.embedding.num_params(), (model.num_params() - model.embedding.num_params()) / 6);

    let (_, ordinary) = measure(|| training::differentiate(&model, batch(), options.loss_chunk, Budget::NONE));
    let step = || training::update_in_backward(&mut model, &mut SgdConfig::new().init(), batch(), &options).unwrap();
    let (_, early) = measure(step);

    let [ordinary, early, limit] = [ordinary.peak as usize, early.peak as usize, 4 * (2 * embedding + block)]
        .map(|bytes| bytes as f64 / 1_048_576.0);
    println!("peak {early:.1} MiB, against {ordinary:.1} MiB for the ordinary pass; the limit is {limit:.1} MiB");
    assert!(early <= limit && limit < ordinary);
}
