//! Each way to select backburn by a `[patch]` entry, in a project that has already locked Burn's own autodiff.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::project::{Project, read};
use super::{BURN_21, BURN_22, Release, burn_from_git};
use crate::git;
use crate::workspace::Workspace;

const FEATURES: [&str; 3] = ["std", "flex", "autodiff"];

pub fn run(workspace: &Workspace) -> Result<()> {
    for release in [&BURN_21, &BURN_22] {
        // Cargo drops a patch that lacks a feature, and refuses one that closes a cycle.
        let ours = Workspace::at(&workspace.root.join(release.dir))?;
        let all: Vec<_> = ours.package("burn")?.features.keys().map(String::as_str).collect();
        // JSON's strings and arrays are valid TOML.
        let path = format!("path = {}", json!(workspace.root.join(release.package)));
        select(&application(workspace, release, &all)?, &path)?;

        burn_from_git::check(workspace, release)?;
    }

    let repository = format!("git = {}", json!(git::working_tree(workspace)?));
    select(&application(workspace, &BURN_22, &FEATURES)?, &repository)?;
    copied(workspace, &repository)?;
    println!("patch: Cargo uses each entry");
    Ok(())
}

fn application(workspace: &Workspace, release: &Release, features: &[&str]) -> Result<Project> {
    let (version, features) = (release.version, json!(features));
    let burn = format!("burn = {{ version = \"={version}\", default-features = false, features = {features} }}");
    Project::new(workspace, release, &format!("[dependencies]\n{burn}\n"))
}

fn select(project: &Project, source: &str) -> Result<()> {
    project.patch(source)?;
    ensure!(project.is_patched()?, "Cargo does not use the patch `burn-autodiff = {{ {source} }}`");
    Ok(())
}

/// Cargo does not see the package for Burn 0.21 in a git `repository`, so an application keeps a copy.
fn copied(workspace: &Workspace, repository: &str) -> Result<()> {
    let (project, package) = (application(workspace, &BURN_21, &FEATURES)?, workspace.root.join(BURN_21.package));
    let manifest = read(&package.join("Cargo.toml"))?;
    let (before, after) = manifest.split_once("path = \"../../crates/backburn\"").context("backburn has moved")?;
    project.write("burn-autodiff/Cargo.toml", &[before, repository, after].concat())?;
    project.write("burn-autodiff/src/lib.rs", &read(&package.join("src/lib.rs"))?)?;
    select(&project, "path = \"burn-autodiff\"")
}
