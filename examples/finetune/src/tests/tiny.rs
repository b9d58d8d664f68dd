//! Tests on tiny random models whose tokens are letters. They need no download.

use std::fs;
use std::io::Write;
use std::sync::MutexGuard;

use backburn::MemoryPlan;
use burn::module::AutodiffModule;
use burn_flex::Flex;
use safetensors::Dtype;
use serde_json::{Map, json};
use tempfile::TempDir;

use super::{Run, assert_a_quarter_suffices, lock_generator, options};
use crate::config::Config;
use crate::corpus::{Batch, Corpus};
use crate::loader::{Loader, Precision};
use crate::model::Model;
use crate::options::Options;
use crate::storage::{CONFIG, ModelFolder, TOKENIZER, WEIGHTS};
use crate::{Training, run, trainable_model, training, weights};

const LETTERS: &str = "abcdefgh";
const GPT2: &str =
    r#"{"vocab_size": 8, "n_positions": 16, "n_embd": 16, "n_layer": 6, "n_head": 2, "layer_norm_epsilon": 1e-5}"#;

/// Unlike SmolLM2, it has a head of its own, and attention that is wider than the rest.
const LLAMA: &str = r#"{"model_type": "llama", "vocab_size": 8, "max_position_embeddings": 16, "hidden_size": 16,
    "intermediate_size": 24, "num_hidden_layers": 12, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 6,
    "rms_norm_eps": 1e-5}"#;

/// A model folder that also holds a text, and the output.
struct Tiny {
    dir: TempDir,
    text: String,
    _alone: MutexGuard<'static, ()>,
}

impl Tiny {
    fn new(config: &str) -> Self {
        let tiny = Self { dir: TempDir::new().unwrap(), text: LETTERS.repeat(40), _alone: lock_generator() };
        let vocabulary: Map<_, _> = LETTERS.chars().zip(0..).map(|(letter, id)| (letter.into(), json!(id))).collect();
        tiny.write(TOKENIZER, json!({"model": {"type": "BPE", "vocab": vocabulary, "merges": []}}).to_string());
        tiny.write(CONFIG, config);
        tiny.write("text", &tiny.text);

        let (origins, mut rng) = (hollow(config, Precision::F32, None).origins, fastrand::Rng::with_seed(0));
        let header = origins.iter().map(|origin| (origin.name.clone(), Dtype::F32, origin.shape.clone()));
        let mut file = weights::create(&tiny.dir.path().join(WEIGHTS), header).unwrap();
        for origin in &origins {
            let mean = f32::from(origin.shape.len() == 1 && origin.name.ends_with("weight"));
            let entries: Vec<_> = (0..origin.shape.iter().product()).map(|_| mean + 0.2 * (rng.f32() - 0.5)).collect();
            weights::write_floats(&mut file, &entries).unwrap();
        }
        file.flush().unwrap();
        tiny
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.dir.path().join(file), contents).unwrap();
    }

    fn folder(&self) -> ModelFolder {
        ModelFolder::open(self.dir.path().into()).unwrap()
    }

    fn model(&self) -> Model<Flex> {
        self.folder().load(Precision::F32, None).unwrap()
    }

    /// The result replaces the model that it started from.
    fn options(&self, flags: &str) -> Options {
        let mut options = options(&format!("--sequence-length 16 --learning-rate 0.01 {flags}"));
        options.model = self.dir.path().into();
        options.text = Some(self.dir.path().join("text"));
        options.out = self.dir.path().into();
        options
    }

    fn corpus(&self) -> Corpus {
        Corpus::split(self.folder().tokenize(&self.text).unwrap(), 16).unwrap()
    }

    fn held_out_loss(&self, model: &Model<Flex>) -> f64 {
        training::held_out_loss(model, &self.corpus(), &self.options(""))
    }
}

fn hollow(config: &str, precision: Precision, lora: Option<usize>) -> Model<Training> {
    Model::load(&Config::parse(config).unwrap(), Loader::new(None, precision, lora)).unwrap()
}

/// One after the other, since each holds the generator.
fn both() -> impl Iterator<Item = Tiny> {
    [GPT2, LLAMA].into_iter().map(Tiny::new)
}

#[test]
fn a_run_saves_a_model_that_has_learnt_and_draws_its_report() {
    for tiny in both() {
        let before = tiny.held_out_loss(&tiny.model());
        let svg = tiny.dir.path().join("reports/memory.svg");
        let mut options = tiny.options("--steps 30 --budget 200KiB");
        options.report_svg = Some(svg.clone());

        run(options).unwrap();

        let after = tiny.held_out_loss(&tiny.model());
        assert!(after < before / 2.0, "{before} before, {after} after");
        assert!(fs::read_to_string(svg).unwrap().contains("<svg"));
    }
}

#[test]
fn the_loss_in_chunks_is_the_mean_surprise_at_each_next_token() {
    for tiny in both() {
        let (model, window) = (tiny.model(), [3, 1, 4, 1, 5, 2, 6, 5]);
        // Each prefix is read alone, so this also fails if a token can see its future.
        let surprise = |position: usize| {
            let logits: Vec<f64> = model.next_logits(&window[..position]).into_data().iter().collect();
            logits.iter().map(|logit| logit.exp()).sum::<f64>().ln() - logits[window[position] as usize]
        };
        let expected = (1..=7).map(surprise).sum::<f64>() / 7.0;
        for chunk in [1, 2, 100] {
            let loss = f64::from(model.loss(Batch::new(&[&window], &model.device()), chunk).into_scalar());
            assert!((loss - expected).abs() < 1e-6, "{loss} in chunks of {chunk}, against {expected}");
        }
    }
}

#[test]
fn lora_trains_only_its_adapters_and_merges_them_into_the_original_weights() {
    for config in [GPT2, LLAMA] {
        for (weights, tolerance) in [("f32", 1e-5), ("bf16", 1e-2), ("int8", 1e-2)] {
            let tiny = Tiny::new(config);
            let (options, original) = (tiny.options(&format!("--lora 2 --steps 20 --weights {weights}")), tiny.model());
            let model = trainable_model(&tiny.folder(), &options).unwrap();
            let (before, loss) =
                (tiny.held_out_loss(&original), |model: &_| training::held_out_loss(model, &tiny.corpus(), &options));
            assert!((loss(&model) - before).abs() < tolerance, "{weights}");

            let model = training::train(model, &tiny.corpus(), &options, |_| {}).unwrap().0;
            let after = loss(&model);
            assert!(after < before - 0.05, "{before} before, {after} after, in {weights}");

            tiny.folder().save_with(&model.valid(), &options.out).unwrap();
            assert!((tiny.held_out_loss(&tiny.model()) - after).abs() < tolerance, "{weights}");
            assert_eq!(tiny.model().embedding.rows.values.to_data(), original.embedding.rows.values.to_data());
        }
    }
}

#[test]
fn a_quarter_of_the_memory_gives_the_same_losses() {
    for tiny in both() {
        for flags in ["", "--lora 2", "--lora 2 --weights bf16", "--lora 2 --weights int8"] {
            let options = tiny.options(&format!("--batch-size 16 --steps 3 {flags}"));
            assert_a_quarter_suffices(&tiny.folder(), &tiny.text, options);
        }
    }
}

#[test]
fn updates_during_the_backward_pass_give_the_same_losses() {
    for tiny in both() {
        let losses = |flags| Run::of(&tiny.folder(), &tiny.text, &tiny.options(flags)).losses;
        assert_eq!(losses("--steps 4 --budget 50KiB --update-in-backward"), losses("--steps 4"));
    }
}

#[test]
fn a_model_without_its_weights_has_the_plan_of_the_loaded_one() {
    for config in [GPT2, LLAMA] {
        let tiny = Tiny::new(config);
        for (precision, lora) in [(Precision::F32, None), (Precision::Bf16, Some(2)), (Precision::Int8, Some(2))] {
            let loaded = tiny.folder().load::<Training>(precision, lora).unwrap();
            assert_eq!(MemoryPlan::of(&hollow(config, precision, lora), 2), MemoryPlan::of(&loaded, 2));
        }
    }
}

#[test]
fn a_limit_that_is_too_low_is_refused_with_the_least_and_nothing_is_trained() {
    let tiny = Tiny::new(LLAMA);
    let before = tiny.held_out_loss(&tiny.model());
    let message = run(tiny.options("--fit 1MiB")).unwrap_err().to_string();
    assert!(message.contains("the least is --fit") && message.contains("--batch-size"), "{message}");
    assert_eq!(tiny.held_out_loss(&tiny.model()), before);

    run(tiny.options("--fit 1000GiB")).unwrap();
    assert!(tiny.held_out_loss(&tiny.model()) < before);
}

#[test]
fn a_model_that_cannot_be_used_is_refused_with_the_reason() {
    let changed = |config: &'static str, from, to, reason| (config, CONFIG, config.replace(from, to), reason);
    let cases = [
        changed(GPT2, "{", r#"{"model_type": "bert","#, "only \"gpt2\" and \"llama\""),
        changed(GPT2, r#""n_head": 2"#, r#""n_head": 3"#, "must divide"),
        changed(GPT2, r#""n_positions": 16"#, r#""n_positions": 8"#, "--sequence-length"),
        changed(GPT2, r#""vocab_size": 8"#, r#""vocab_size": 4"#, "more tokens"),
        changed(GPT2, r#""n_layer": 6"#, r#""n_layer": 7"#, "h.6."),
        changed(LLAMA, "{", r#"{"rope_scaling": {"rope_type": "llama3"},"#, "rope_scaling"),
        changed(LLAMA, "{", r#"{"rope_parameters": {"rope_type": "yarn"},"#, "yarn"),
        changed(LLAMA, "{", r#"{"attention_bias": true,"#, "attention_bias"),
        changed(LLAMA, r#"value_heads": 2"#, r#"value_heads": 0"#, "must divide"),
        changed(LLAMA, r#""head_dim": 6"#, r#""head_dim": 4"#, "q_proj.weight is [24, 16]"),
        (GPT2, TOKENIZER, String::new(), TOKENIZER),
        (GPT2, WEIGHTS, "cut short".into(), "not a safetensors file"),
    ];
    for (config, file, contents, reason) in cases {
        let tiny = Tiny::new(config);
        tiny.write(file, &contents);
        let message = format!("{:#}", run(tiny.options("")).unwrap_err());
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn weights_that_are_cut_short_are_refused() {
    let tiny = Tiny::new(LLAMA);
    let whole = fs::read(tiny.dir.path().join(WEIGHTS)).unwrap();
    tiny.write(WEIGHTS, &whole[..whole.len() - 1]);
    assert!(format!("{:#}", run(tiny.options("")).unwrap_err()).contains("cut short"));
}
