//! Tests on a tiny random GPT-2 whose tokens are letters. They need no download.

use std::fs;
use std::sync::MutexGuard;

use burn::module::AutodiffModule;
use burn::prelude::*;
use burn_flex::Flex;
use serde_json::{Map, json};
use tempfile::TempDir;

use super::{Run, assert_a_quarter_suffices, lock_generator, options};
use crate::config::Gpt2Config;
use crate::corpus::{Batch, Corpus};
use crate::model::Gpt2;
use crate::options::Options;
use crate::storage::{self, CONFIG, ModelFolder, TOKENIZER, WEIGHTS};
use crate::{run, trainable_model, training};

const LETTERS: &str = "abcdefgh";
const SIZES: &str =
    r#"{"vocab_size": 8, "n_positions": 16, "n_embd": 16, "n_layer": 6, "n_head": 2, "layer_norm_epsilon": 1e-5}"#;

/// A model folder that also holds a text, and the output.
struct Tiny {
    dir: TempDir,
    text: String,
    _alone: MutexGuard<'static, ()>,
}

impl Tiny {
    fn new() -> Self {
        let tiny = Self { dir: TempDir::new().unwrap(), text: LETTERS.repeat(40), _alone: lock_generator() };
        let vocabulary: Map<_, _> = LETTERS.chars().zip(0..).map(|(letter, id)| (letter.into(), json!(id))).collect();
        tiny.write(TOKENIZER, &json!({"model": {"type": "BPE", "vocab": vocabulary, "merges": []}}).to_string());
        tiny.write(CONFIG, SIZES);
        tiny.write("text", &tiny.text);

        let device = Default::default();
        Flex::seed(&device, 0);
        let model = Gpt2::<Flex>::new(&Gpt2Config::parse(SIZES).unwrap(), 0.0, &device);
        storage::save_weights(&model, &tiny.dir.path().join(WEIGHTS)).unwrap();
        tiny
    }

    fn write(&self, file: &str, contents: &str) {
        fs::write(self.dir.path().join(file), contents).unwrap();
    }

    fn folder(&self) -> ModelFolder {
        ModelFolder::open(self.dir.path().into()).unwrap()
    }

    fn model(&self) -> Gpt2<Flex> {
        self.folder().load(0.0, &Default::default()).unwrap()
    }

    /// The result replaces the model that it started from.
    fn options(&self, flags: &str) -> Options {
        let mut options = options(&format!("--sequence-length 16 --learning-rate 0.01 {flags}"));
        options.model = Some(self.dir.path().into());
        options.text = Some(self.dir.path().join("text"));
        options.out = self.dir.path().into();
        options
    }

    fn corpus(&self) -> Corpus {
        Corpus::split(self.folder().tokenize(&self.text).unwrap(), 16).unwrap()
    }

    fn held_out_loss(&self, model: &Gpt2<Flex>) -> f64 {
        training::held_out_loss(model, &self.corpus(), &self.options(""))
    }
}

#[test]
fn a_run_saves_a_model_that_has_learnt_and_draws_its_report() {
    let tiny = Tiny::new();
    let before = tiny.held_out_loss(&tiny.model());
    let svg = tiny.dir.path().join("reports/memory.svg");
    let mut options = tiny.options("--steps 30 --budget 200KiB");
    options.report_svg = Some(svg.clone());

    run(&options).unwrap();

    let after = tiny.held_out_loss(&tiny.model());
    assert!(after < before / 2.0, "{before} before, {after} after");
    assert!(fs::read_to_string(svg).unwrap().contains("<svg"));
}

#[test]
fn the_loss_in_chunks_is_the_mean_surprise_at_each_next_token() {
    let (model, window) = (Tiny::new().model(), [3, 1, 4, 1, 5, 2, 6, 5]);
    // Each prefix is read alone, so this also fails if a token can see its future.
    let surprise = |position: usize| {
        let logits: Vec<f64> = model.next_logits(&window[..position]).into_data().iter().collect();
        logits.iter().map(|logit| logit.exp()).sum::<f64>().ln() - logits[window[position] as usize]
    };
    let expected = (1..=7).map(surprise).sum::<f64>() / 7.0;
    for chunk in [1, 3, 100] {
        let loss = f64::from(model.loss(Batch::new(&[&window], &model.device()), chunk).into_scalar());
        assert!((loss - expected).abs() < 1e-6, "{loss} in chunks of {chunk}, against {expected}");
    }
}

#[test]
fn lora_trains_only_its_adapters_and_merges_them_without_changing_the_loss() {
    let tiny = Tiny::new();
    let (options, original) = (tiny.options("--lora 2 --steps 20"), tiny.model());
    let model = trainable_model(&tiny.folder(), &options).unwrap();
    let before = tiny.held_out_loss(&original);
    assert_eq!(tiny.held_out_loss(&model.valid()), before);

    let model = training::train(model, &tiny.corpus(), &options, |_| {}).unwrap().0.valid();
    let after = tiny.held_out_loss(&model);
    assert!(after < before - 0.01, "{before} before, {after} after");
    assert_eq!(model.wte.weight.to_data(), original.wte.weight.to_data());

    tiny.folder().save_with(&model.merge_adapters(), &options.out).unwrap();
    assert!((tiny.held_out_loss(&tiny.model()) - after).abs() < 1e-5);
}

#[test]
fn a_quarter_of_the_memory_gives_the_same_losses() {
    let tiny = Tiny::new();
    for flags in ["--steps 3", "--steps 3 --lora 2"] {
        assert_a_quarter_suffices(&tiny.folder(), &tiny.text, tiny.options(&format!("--batch-size 16 {flags}")));
    }
}

#[test]
fn updates_during_the_backward_pass_give_the_same_losses() {
    let tiny = Tiny::new();
    let losses = |flags| Run::of(&tiny.folder(), &tiny.text, &tiny.options(flags)).losses;
    assert_eq!(losses("--steps 4 --budget 50KiB --update-in-backward"), losses("--steps 4"));
}

#[test]
fn a_model_that_cannot_be_used_is_refused_with_the_reason() {
    let changed = |from, to| SIZES.replace(from, to);
    let cases = [
        (CONFIG, changed("{", r#"{"model_type": "bert","#), "only \"gpt2\""),
        (CONFIG, changed(r#""n_head": 2"#, r#""n_head": 3"#), "must divide"),
        (CONFIG, changed(r#""n_positions": 16"#, r#""n_positions": 8"#), "--sequence-length"),
        (CONFIG, changed(r#""vocab_size": 8"#, r#""vocab_size": 4"#), "more tokens"),
        (CONFIG, changed(r#""n_layer": 6"#, r#""n_layer": 7"#), "h.6."),
        (TOKENIZER, String::new(), TOKENIZER),
        (WEIGHTS, "cut short".into(), WEIGHTS),
    ];
    for (file, contents, reason) in cases {
        let tiny = Tiny::new();
        tiny.write(file, &contents);
        let message = format!("{:#}", run(&tiny.options("")).unwrap_err());
        assert!(message.contains(reason), "{message}");
    }
}
