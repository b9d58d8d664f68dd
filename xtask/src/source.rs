//! Finds Rust files and reads them as tokens or syntax, so that comments and strings never pass for code.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use proc_macro2::{TokenStream, TokenTree};

pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, text })
    }

    /// Every Rust file below `dir`, by path, but for those in hidden directories and in cargo's output.
    pub fn all_under(dir: &Path) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        let mut pending = vec![dir.to_owned()];
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(&dir).with_context(|| format!("cannot list {}", dir.display()))? {
                let entry = entry?;
                let path = entry.path();
                if entry.file_type()?.is_dir() {
                    pending.extend(holds_sources(&path).then_some(path));
                } else if path.extension().is_some_and(|extension| extension == "rs") {
                    files.push(path);
                }
            }
        }
        files.sort();
        files.into_iter().map(Self::read).collect()
    }

    pub fn syntax(&self) -> Result<syn::File> {
        syn::parse_file(&self.text).with_context(|| format!("cannot parse {}", self.path.display()))
    }

    pub fn tokens(&self) -> Result<TokenStream> {
        self.text.parse().map_err(|error| anyhow!("cannot parse {}: {error}", self.path.display()))
    }

    /// Calls `visit` on each token and its successor, at any depth, macro bodies included.
    pub fn for_each_token_pair(&self, mut visit: impl FnMut(&TokenTree, &TokenTree)) -> Result<()> {
        let mut pending = vec![self.tokens()?];
        while let Some(stream) = pending.pop() {
            let tokens: Vec<TokenTree> = stream.into_iter().collect();
            tokens.windows(2).for_each(|pair| visit(&pair[0], &pair[1]));
            pending.extend(tokens.iter().filter_map(|token| match token {
                TokenTree::Group(group) => Some(group.stream()),
                _ => None,
            }));
        }
        Ok(())
    }

    #[cfg(test)]
    pub fn sample(text: &str) -> Self {
        Self { path: "sample.rs".into(), text: text.to_owned() }
    }
}

fn holds_sources(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && name != "target" && !dir.join("CACHEDIR.TAG").exists()
}
