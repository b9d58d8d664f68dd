//! Reads and writes a model as a folder in Hugging Face's layout, with the tensor names of `transformers`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use burn::prelude::*;
use tokenizers::Tokenizer;

use crate::config::Config;
use crate::loader::{Loader, Precision};
use crate::model::Model;
use crate::saving::save_weights;
use crate::weights::WeightFile;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

pub struct ModelFolder {
    path: PathBuf,
    pub config: Config,
    tokenizer: Tokenizer,
    weights: WeightFile,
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
        let config = parse_file(&path.join(CONFIG), Config::parse)?;
        let tokenizer = parse_file(&path.join(TOKENIZER), whole_text_tokenizer)?;
        ensure!(
            tokenizer.get_vocab_size(true) <= config.vocabulary,
            "the tokenizer in {} has more tokens than the model; use the model's own {TOKENIZER}",
            path.display()
        );
        let weights = WeightFile::open(&path.join(WEIGHTS)).with_context(|| cannot_load(&path))?;
        Ok(Self { path, config, tokenizer, weights })
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(Error::from_boxed);
        Ok(encoding.context("cannot tokenize the text")?.get_ids().to_vec())
    }

    pub fn detokenize(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, false).map_err(Error::from_boxed).context("cannot decode the sample")
    }

    /// With adapters of the rank `lora` and all else frozen, if that is given.
    pub fn load<B: Backend>(&self, precision: Precision, lora: Option<usize>) -> Result<Model<B>> {
        let loader = Loader::new(Some(&self.weights), precision, lora);
        Model::load(&self.config, loader).with_context(|| cannot_load(&self.path))
    }

    /// Writes a copy of this folder that has the weights of `model`.
    pub fn save_with<B: Backend>(&self, model: &Model<B>, out: &Path) -> Result<()> {
        self.replace_files(model, out).with_context(|| format!("cannot save the model in {}", out.display()))
    }

    /// Files are renamed into place only when all are complete, so an interrupted save leaves no partial file there.
    fn replace_files<B: Backend>(&self, model: &Model<B>, out: &Path) -> Result<()> {
        let staging = tempfile::tempdir_in(out)?;
        let staged = |file| staging.path().join(file);
        for file in [CONFIG, TOKENIZER] {
            fs::write(staged(file), fs::read(self.path.join(file))?)?;
        }
        save_weights(model, &self.weights, &staged(WEIGHTS))?;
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

fn cannot_load(folder: &Path) -> String {
    format!("cannot load {}", folder.join(WEIGHTS).display())
}
