//! Lints and tests the package that runs burn-wgpu 0.22, which no other build compiles.

use anyhow::Result;

use super::cargo;
use crate::process;
use crate::workspace::Workspace;

const PACKAGE: &str = "burn-0.22/wgpu";

pub fn run(workspace: &Workspace) -> Result<()> {
    process::run(cargo(workspace, PACKAGE).args(["fmt", "--check"]))?;
    process::run(cargo(workspace, PACKAGE).args(["clippy", "--locked", "--all-targets", "--", "-D", "warnings"]))?;
    process::run(cargo(workspace, PACKAGE).args(["test", "--locked"]))
}
