//! The manifests that the docs give for an application that takes Burn from git.
//!
//! Burn's repository is stood in for by a local one, which is made of the sources of its published crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Release;
use super::project::{Project, read};
use crate::workspace::Workspace;
use crate::{git, process};

const DOCS: &str = "docs/migrating.md";
const BURN: &str = "https://github.com/tracel-ai/burn";

pub fn check(workspace: &Workspace, release: &Release) -> Result<()> {
    let (docs, tag) = (read(&workspace.root.join(DOCS))?, format!("v{}", release.version));
    let mut blocks = docs.split("```").filter_map(|block| block.strip_prefix("toml\n"));
    let tables = blocks.find(|block| block.contains(&tag)).with_context(|| format!("{DOCS} has no TOML for {tag}"))?;
    let tables = tables.replace(BURN, &repository(workspace, release, &tag)?);
    let project = Project::new(workspace, release, &tables.replace("../backburn", &workspace.root.to_string_lossy()))?;

    // The lock file also lists what other features would need.
    let tree = process::stdout(project.cargo().args(["tree", "--edges", "normal", "--prefix", "none"]))?;
    let has = |name: &str| tree.lines().any(|line| line.starts_with(name));
    ensure!(has("backburn-core "), "Cargo does not use the patch that {DOCS} gives for {tag}");
    let is_ours = |line: &str| line.contains(release.package);
    let burns = tree.lines().filter(|line| line.starts_with("burn") && !is_ours(line));
    let mut strays: Vec<_> = burns.filter(|line| !line.contains("file://")).collect();
    strays.sort_unstable();
    strays.dedup();
    ensure!(strays.is_empty(), "the entries for {tag} in {DOCS} leave these to the registry: {strays:?}");
    Ok(())
}

/// Holds the crates of Burn that our workspace for the release uses, and Burn's own autodiff. Gives its URL.
fn repository(workspace: &Workspace, release: &Release, tag: &str) -> Result<String> {
    let dependency = format!("[dependencies]\nburn-autodiff = \"={}\"\n", release.version);
    let theirs = Workspace::at(Project::new(workspace, release, &dependency)?.dir())?;
    let ours = Workspace::at(&workspace.root.join(release.dir))?;
    let others = ours.burn_crates().filter(|package| package.name != "burn-autodiff");
    let crates: Vec<_> = others.chain([theirs.package("burn-autodiff")?]).collect();
    let names: Vec<_> = crates.iter().map(|package| package.name.as_str()).collect();

    let tree = tempfile::tempdir().context("cannot make a temporary directory")?;
    for package in &crates {
        let copy = tree.path().join(&package.name);
        process::run(Command::new("cp").arg("-R").arg(package.dir()).arg(&copy))?;
        link(&copy.join("Cargo.toml"), &names)?;
    }
    git::snapshot(tree.path(), &workspace.target.join(format!("{}.git", release.dir)), tag)
}

/// Gives back the paths to its `siblings`, which publishing took out of a manifest.
fn link(manifest: &Path, siblings: &[&str]) -> Result<()> {
    let mut text = read(manifest)?;
    for name in siblings {
        let header = format!("dependencies.{name}]\n");
        text = text.replace(&header, &format!("{header}path = \"../{name}\"\n"));
    }
    fs::write(manifest, text).with_context(|| format!("cannot write {}", manifest.display()))
}
