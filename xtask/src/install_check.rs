//! `cargo xtask install-check`: a new project outside the checkout gets backburn as a user would, and trains a model.
//!
//! It checks the working tree, committed or not. It keeps the workspace's locked versions and its target directory.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::workspace::Workspace;
use crate::{git, process};

const PROGRAM: &str = include_str!("../install/main.rs");

#[derive(Args, Default)]
pub struct Options {
    /// Run one check, and leave out cargo's own build of each package [default: both, and those builds]
    #[arg(long, value_enum, value_name = "SOURCE")]
    only: Option<Source>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Source {
    /// The archives that `cargo package` makes
    Packages,
    /// A local git repository
    Git,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    for &source in Source::value_variants().iter().filter(|&&source| options.only.is_none_or(|only| only == source)) {
        let project = tempfile::tempdir().context("cannot make a temporary directory")?;
        let dependency = match source {
            Source::Packages => unpack(workspace, project.path(), options.only.is_none())?,
            // JSON's strings are valid TOML.
            Source::Git => format!("backburn.git = {}\n", json!(git::working_tree(workspace)?)),
        };
        train(workspace, project.path(), &dependency)?;
    }
    println!("install-check: passed");
    Ok(())
}

/// Packages every published crate, and unpacks it in `project`. Gives the end of a manifest that uses these copies.
fn unpack(workspace: &Workspace, project: &Path, verify: bool) -> Result<String> {
    let mut cargo = process::cargo(&workspace.root);
    cargo.args(["package", "--allow-dirty"]).args((!verify).then_some("--no-verify"));
    cargo.args(workspace.published().map(|package| format!("--package={}", package.name)));
    process::run(cargo.arg("--target-dir").arg(&workspace.target))?;

    let mut manifest = format!("backburn = \"{}\"\n\n[patch.crates-io]\n", workspace.package("backburn")?.version);
    for name in ["backburn", "backburn-core", "backburn-cpu", "backburn-linalg"] {
        let stem = format!("{name}-{}", workspace.package(name)?.version);
        let archive = workspace.target.join(format!("package/{stem}.crate"));
        process::run(Command::new("tar").arg("-xzf").arg(archive).current_dir(project))?;
        manifest += &format!("{name}.path = \"{stem}\"\n");
    }
    Ok(manifest)
}

fn train(workspace: &Workspace, project: &Path, dependency: &str) -> Result<()> {
    let burn = &workspace.package("burn")?.version;
    let manifest = format!(
        r#"[package]
name = "install-check"
edition = "2024"

[profile.dev]
debug = false

[dependencies]
burn = {{ version = "{burn}", default-features = false, features = ["std"] }}
burn-flex = "{burn}"
{dependency}"#
    );
    let write = || {
        fs::create_dir(project.join("src"))?;
        fs::write(project.join("src/main.rs"), PROGRAM)?;
        fs::write(project.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.root.join("Cargo.lock"), project.join("Cargo.lock"))
    };
    write().with_context(|| format!("cannot write a project in {}", project.display()))?;
    process::run(process::cargo(project).args(["run", "--target-dir"]).arg(&workspace.target))
}
