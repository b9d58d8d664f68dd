//! Reads and writes a model as a folder in Hugging Face's layout, with the tensor names of `transformers`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use burn::prelude::*;
use burn::tensor::DType;
use burn_store::{ModuleSnapshot, SafetensorsStore};
use tokenizers::Tokenizer;

use crate::config::Gpt2Config;
use crate::model::Gpt2;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

pub struct ModelFolder {
    path: PathBuf,
    pub config: Gpt2Config,
    tokenizer: Tokenizer,
}

impl ModelFolder {
    /// Reads all but the weights.
    pub fn open(path: PathBuf) -> Result<Self> {
        for file in [CONFIG, TOKENIZER, WEIGHTS] {
            ensure!(
                path.join(file).is_file(),
                "there is no {file} in {}; --model takes a folder with {CONFIG}, {TOKENIZER} and {WEIGHTS}",
                path.display()
            );
        }
        let config = parse_file(&path.join(CONFIG), Gpt2Config::parse)?;
        let tokenizer = parse_file(&path.join(TOKENIZER), whole_text_tokenizer)?;
        ensure!(
            tokenizer.get_vocab_size(true) <= config.vocabulary,
            "the tokenizer in {} has more tokens than the model; use the model's own {TOKENIZER}",
            path.display()
        );
        Ok(Self { path, config, tokenizer })
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(Error::from_boxed);
        Ok(encoding.context("cannot tokenize the text")?.get_ids().to_vec())
    }

    pub fn detokenize(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, false).map_err(Error::from_boxed).context("cannot decode the sample")
    }

    pub fn load<B: Backend>(&self, dropout: f64, device: &B::Device) -> Result<Gpt2<B>> {
        let mut model = Gpt2::new(&self.config, dropout, device);
        let file = self.path.join(WEIGHTS);
        load_weights(&mut model, &file).with_context(|| format!("cannot load {}", file.display()))?;
        Ok(model)
    }

    /// Writes a copy of this folder that has the weights of `model`.
    pub fn save_with<B: Backend>(&self, model: &Gpt2<B>, out: &Path) -> Result<()> {
        self.replace_files(model, out).with_context(|| format!("cannot save the model in {}", out.display()))
    }

    /// Files are renamed into place only when all are complete, so an interrupted save leaves no partial file there.
    fn replace_files<B: Backend>(&self, model: &Gpt2<B>, out: &Path) -> Result<()> {
        let staging = tempfile::tempdir_in(out)?;
        let staged = |file| staging.path().join(file);
        for file in [CONFIG, TOKENIZER] {
            fs::write(staged(file), fs::read(self.path.join(file))?)?;
        }
        save_weights(model, &staged(WEIGHTS))?;
        for file in [CONFIG, TOKENIZER, WEIGHTS] {
            File::options().write(true).open(staged(file))?.sync_all()?;
        }
        for file in [CONFIG, TOKENIZER, WEIGHTS] {
            fs::rename(staged(file), out.join(file))?;
        }
        Ok(())
    }
}

/// Makes the folder if need be, and checks that it can be written to.
pub fn prepare_folder(path: &Path) -> Result<()> {
    // The parent of a bare file name is the empty path.
    let folder = Path::new(".").join(path);
    let probe = fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| format!("cannot write in the folder {}", path.display()))
}

fn parse_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = fs::read_to_string(path).map_err(Error::from);
    text.and_then(|text| parse(&text)).with_context(|| format!("cannot use {}", path.display()))
}

/// A saved tokenizer may be set to cut or pad what it is given.
fn whole_text_tokenizer(json: &str) -> Result<Tokenizer> {
    let mut tokenizer: Tokenizer = json.parse().map_err(Error::from_boxed)?;
    tokenizer.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
    Ok(tokenizer)
}

/// GPT-2 stores its matrices as Burn does, `[inputs, outputs]`, so only the names differ.
fn load_weights<B: Backend>(model: &mut Gpt2<B>, file: &Path) -> Result<()> {
    let mut store = SafetensorsStore::from_file(file)
        .with_key_remapping(r"^transformer\.", "")
        .with_key_remapping(r"(ln_.)\.weight$", "$1.gamma")
        .with_key_remapping(r"(ln_.)\.bias$", "$1.beta");
    model.load_from(&mut store)?;
    let dtype = model.wte.weight.dtype();
    ensure!(dtype == DType::F32, "its weights are {}; convert them to f32", dtype.name());
    Ok(())
}

pub fn save_weights<B: Backend>(model: &Gpt2<B>, file: &Path) -> Result<()> {
    let mut store = SafetensorsStore::from_file(file)
        .with_key_remapping("^", "transformer.")
        .with_key_remapping(r"\.gamma$", ".weight")
        .with_key_remapping(r"\.beta$", ".bias")
        .metadata("format", "pt");
    Ok(model.save_into(&mut store)?)
}
