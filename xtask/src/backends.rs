//! `cargo xtask gpu` and `cargo xtask libtorch`: the checks in `tests/backends`, which need more than CI has.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use backburn_harness::units;
use clap::Args;

use crate::process;
use crate::workspace::Workspace;

const PACKAGE: &str = "tests/backends";
const PROGRAM: &str = "backburn-gpu";
const LARGEST_PACK: u64 = 50 << 20;

/// The release that burn-tch is written for.
const LIBTORCH: &str = "libtorch=2.9.1=cpu_generic*";

#[derive(Args)]
pub struct GpuOptions {
    /// Run nothing, and write the program here, for a machine that has a GPU and no Rust
    #[arg(long, value_name = "DIR", conflicts_with = "arguments")]
    pack: Option<PathBuf>,

    /// For the program; `-- --help` lists them
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn gpu(workspace: &Workspace, options: &GpuOptions) -> Result<()> {
    process::run(cargo(workspace).args(["build", "--locked", "--profile", "gpu", "--features", "gpu"]))?;
    let name = format!("{PROGRAM}{EXE_SUFFIX}");
    let program = workspace.target.join("gpu").join(&name);
    match &options.pack {
        Some(dir) => pack(&program, &dir.join(name)),
        None => process::run(Command::new(program).args(&options.arguments).current_dir(&workspace.root)),
    }
}

fn pack(program: &Path, copy: &Path) -> Result<()> {
    let bytes = fs::metadata(program)?.len();
    let size = units::bytes(bytes as isize);
    ensure!(bytes < LARGEST_PACK, "{PROGRAM} has {size}, and must stay below {}", units::bytes(LARGEST_PACK as isize));
    let written = copy.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(program, copy));
    written.with_context(|| format!("cannot write {}", copy.display()))?;
    println!("{}: {size}. Copy it to the machine with the GPU, and run it there", copy.display());
    Ok(())
}

/// Lints the package too, since that needs LibTorch as well.
pub fn libtorch(workspace: &Workspace) -> Result<()> {
    let home = match env::var_os("LIBTORCH") {
        Some(home) => home.into(),
        None => install(workspace).context("cannot install LibTorch. Set LIBTORCH to the folder of a release 2.9")?,
    };
    let run = |arguments: &[&str]| {
        let mut cargo = cargo(workspace);
        // The check reads a file that only PyTorch's own archives have.
        cargo.env("LIBTORCH", &home).env("LIBTORCH_BYPASS_VERSION_CHECK", "1").env("LD_LIBRARY_PATH", home.join("lib"));
        process::run(cargo.args(arguments))
    };
    run(&["test", "--locked", "--features", "libtorch"])?;
    run(&["fmt", "--check"])?;
    run(&["clippy", "--locked", "--all-features", "--all-targets", "--", "-D", "warnings"])
}

fn install(workspace: &Workspace) -> Result<PathBuf> {
    let prefix = workspace.target.join("libtorch");
    if !prefix.join("lib/libtorch.so").exists() {
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
        process::run(Command::new("micromamba").args(create).arg(&prefix).arg(LIBTORCH))?;
    }
    Ok(prefix)
}

fn cargo(workspace: &Workspace) -> Command {
    let mut command = process::cargo(&workspace.root.join(PACKAGE));
    command.env("CARGO_TARGET_DIR", &workspace.target);
    command
}
