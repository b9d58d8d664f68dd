//! The applications of `examples/burn-0.22`, as a user has them: outside the checkout, with backburn from git.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{EXAMPLE, cargo, is_patched};
use crate::workspace::Workspace;
use crate::{full, git, process};

/// DP-SGD pays for its noise.
const LOWEST_PRIVATE_ACCURACY: f64 = 0.65;

pub fn run(workspace: &Workspace) -> Result<()> {
    let (outside, url) = (tempfile::tempdir()?, git::working_tree(workspace)?);
    // The application finds its data beside itself.
    let parts = [EXAMPLE, "examples/fashion"].map(|part| workspace.root.join(part));
    process::run(Command::new("cp").arg("-R").args(parts).arg(outside.path()))?;
    let project = outside.path().join("burn-0.22");
    let manifest = project.join("Cargo.toml");
    fs::write(&manifest, from_git(&fs::read_to_string(&manifest)?, &url))?;

    let project = project.to_string_lossy();
    ensure!(is_patched(workspace, &project)?, "{EXAMPLE} is built on Burn's own burn-autodiff: its patch is unused");
    let output_of = |program| {
        let output = process::stdout(cargo(workspace, &project).args(["run", "--release", "--bin", program]))?;
        println!("{program}: {}", output.lines().last().unwrap_or_default());
        anyhow::Ok(output)
    };
    full::check_accuracy(&output_of("fashion")?)?;
    full::check_accuracy(&output_of("budget")?)?;
    full::check_accuracy_of(LOWEST_PRIVATE_ACCURACY, &output_of("dp_sgd")?)?;
    output_of("pinn").map(drop)
}

/// `manifest` with each package that it takes from the checkout taken from `url`.
fn from_git(manifest: &str, url: &str) -> String {
    // JSON's strings are valid TOML.
    ["backburn-tensor", "burn-autodiff"].iter().fold(manifest.into(), |manifest: String, name| {
        manifest.replace(&format!(r#"path = "../../burn-0.22/{name}""#), &format!("git = {}", json!(url)))
    })
}
