//! The core's modules are layers: each may name only those that the code map lists before it.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{Item, UseTree};

use crate::source::Source;

const CORE: &str = "crates/backburn-core";
const CODE_MAP: &str = "docs/architecture.md";

pub struct Layers {
    /// The directory of the crate's root.
    src: PathBuf,
    /// The lowest first.
    order: Vec<String>,
    /// The module behind each name that the crate's root exports.
    exports: HashMap<String, String>,
}

impl Layers {
    pub fn of_core(root: &Path) -> Result<Self> {
        let map = fs::read_to_string(root.join(CODE_MAP)).with_context(|| format!("cannot read {CODE_MAP}"))?;
        Self::new(&map, &Source::read(root.join(CORE).join("src/lib.rs"))?)
    }

    /// The modules are the rows of `map` that branch off the core's own row.
    fn new(map: &str, crate_root: &Source) -> Result<Self> {
        let cells = map.lines().filter_map(|row| row.split('|').nth(1));
        let rows = cells.skip_while(|cell| !cell.contains(CORE)).skip(1).take_while(|cell| cell.contains(['├', '└']));
        let words = rows.flat_map(|cell| cell.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'));
        let order = words.filter(|word| !["", "rs"].contains(word)).map(String::from).collect();

        let mut exports = HashMap::new();
        for item in crate_root.syntax()?.items {
            let Item::Use(syn::ItemUse { tree: UseTree::Path(path), .. }) = item else { continue };
            let names =
                if let UseTree::Group(group) = *path.tree { Vec::from_iter(group.items) } else { vec![*path.tree] };
            for name in names {
                if let UseTree::Name(name) = name {
                    exports.insert(name.ident.to_string(), path.ident.to_string());
                }
            }
        }
        Ok(Self { src: crate_root.path.with_file_name(""), order, exports })
    }

    pub fn faults(&self, source: &Source) -> Result<Vec<String>> {
        let Ok(file) = source.path.strip_prefix(&self.src).map(|path| path.with_extension("")) else {
            return Ok(Vec::new());
        };
        let modules: Vec<_> = file.iter().map(|part| part.to_string_lossy()).filter(|part| part != "mod").collect();
        let own = &*modules[0];
        let Some(rank) = self.order.iter().position(|module| module == own) else {
            return Ok(Vec::from_iter((own != "lib").then(|| format!("add `{own}` to the code map in {CODE_MAP}"))));
        };
        let named = named_at_root(source.tokens()?, modules.len());
        let above = named.iter().filter_map(|name| {
            let module = self.exports.get(name).unwrap_or(name);
            self.order[rank + 1..].contains(module).then_some(module)
        });
        let fault =
            |module| format!("`{own}` must not know `{module}`, which the code map in {CODE_MAP} puts above it");
        Ok(above.map(fault).collect())
    }
}

/// What a file that lies `depth` modules down names at the root of its crate, by `crate::` or by enough `super::`.
fn named_at_root(file: TokenStream, depth: usize) -> BTreeSet<String> {
    let is_word = |token: &TokenTree, word: &str| matches!(token, TokenTree::Ident(ident) if ident == word);
    let is_mark = |token: &TokenTree, mark: char| matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark);
    let (mut named, mut pending) = (BTreeSet::new(), vec![(file, depth)]);
    while let Some((stream, depth)) = pending.pop() {
        let tokens: Vec<_> = stream.into_iter().filter(|token| !is_mark(token, ':')).collect();
        for (place, token) in tokens.iter().enumerate() {
            let before = &tokens[..place];
            let climbs = before.iter().rev().take_while(|token| is_word(token, "super")).count();
            let is_at_root = climbs == depth || before.last().is_some_and(|token| is_word(token, "crate"));
            match token {
                TokenTree::Ident(name) if is_at_root => _ = named.insert(name.to_string()),
                TokenTree::Group(group) if is_at_root && group.delimiter() == Delimiter::Brace => {
                    let list = Vec::from_iter(group.stream());
                    let paths = list.split(|token| is_mark(token, ','));
                    named.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
                }
                TokenTree::Group(group) => {
                    let is_module = matches!(before, [.., keyword, _] if is_word(keyword, "mod"));
                    pending.push((group.stream(), depth + usize::from(is_module)));
                }
                _ => {}
            }
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAP: &str = "| `crates/backburn-core` | The engine |\n| `├ id.rs`, `meta/` | Basics |\n| `├ ops/` | Rules |\n\
                       | `└ error.rs` | Errors |\n| `crates/backburn` | The adapter |\n| `└ kernels/` | Calls |";

    fn faults(path: &str, text: &str) -> Vec<String> {
        let source = |path: &str, text: &str| Source { path: Path::new("src").join(path), text: text.into() };
        Layers::new(MAP, &source("lib.rs", "pub use error::{Error, errors};"))
            .unwrap()
            .faults(&source(path, text))
            .unwrap()
    }

    #[test]
    fn a_module_may_name_itself_and_those_below() {
        let text = "//! Not [`crate::Error`].\nuse crate::{id, meta::{error, Shape}, ops::Add}; use super::error;";
        assert_eq!(faults("ops/add.rs", text), [""; 0]);
        assert_eq!(faults("meta/mod.rs", "mod inner { use super::ops; } pub(crate) fn ops() {}"), [""; 0]);
    }

    #[test]
    fn a_module_above_is_found_however_it_is_named() {
        for text in [
            "use crate::error::Error;",
            "use crate::{id, Error};",
            "use super::super::errors;",
            "fn f() { crate::errors::refuse() }",
            "macro_rules! m { () => { $crate::Error } }",
        ] {
            let faults = faults("ops/add.rs", text);
            assert!(matches!(&faults[..], [fault] if fault.contains("`ops` must not know `error`")), "{text}");
        }
    }

    #[test]
    fn a_module_must_be_on_the_map() {
        assert!(faults("kernels/mod.rs", "")[0].contains("add `kernels`"));
    }
}
