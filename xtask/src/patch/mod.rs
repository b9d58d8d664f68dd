//! `cargo xtask patch`: checks the patch for Burn 0.21, and the `[patch]` entries of both releases.

mod burn_from_git;
mod entries;
mod project;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde_json::json;

use crate::process;
use crate::workspace::Workspace;
use project::Project;

/// A release of Burn that has a patch.
struct Release {
    version: &'static str,
    /// The workspace whose lock file a new project starts from.
    dir: &'static str,
    /// Our package of the name `burn-autodiff`.
    package: &'static str,
}

const BURN_21: Release = Release { version: "0.21.0", dir: "burn-0.21", package: "burn-0.21/.burn-autodiff" };
const BURN_22: Release = Release { version: "0.22.1", dir: "burn-0.22", package: "burn-0.22/burn-autodiff" };

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// That Cargo uses the patch by path, by git, with all of Burn's features and with Burn from git. It builds nothing
    Entries,
    /// Compile a library against Burn's own burn-autodiff 0.21, and test the same source under the patch
    Library,
}

/// Runs the given parts, or all if none is given.
pub fn run(workspace: &Workspace, parts: &[Part]) -> Result<()> {
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    parts.iter().try_for_each(|part| match part {
        Part::Entries => entries::run(workspace),
        Part::Library => library(workspace),
    })
}

fn library(workspace: &Workspace) -> Result<()> {
    let dir = workspace.root.join(BURN_21.dir);
    let cargo = |arguments: &[&str]| {
        process::run(process::cargo(&dir).env("CARGO_TARGET_DIR", &workspace.target).args(arguments))
    };
    cargo(&["fmt", "--check"])?;

    // JSON's strings are valid TOML.
    let dependency = format!("[dependencies]\nlibrary.path = {}\n", json!(dir.join("library")));
    let unpatched = Project::new(workspace, &BURN_21, &dependency)?;
    ensure!(!unpatched.is_patched()?, "the library gets backburn by itself, so it shows nothing of the patch");
    process::run(unpatched.cargo().args(["check", "--target-dir"]).arg(&workspace.target))?;

    cargo(&["clippy", "--locked", "--all-targets", "--all-features", "--", "-D", "warnings"])?;
    cargo(&["test", "--locked"])
}
