//! `cargo xtask no-std`: the libraries compile for a target that has no `std`. A check on the host would prove nothing.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;
use crate::workspace::Workspace;

/// A Cortex-M3, which also has no 64-bit atomics.
const TARGET: &str = "thumbv7m-none-eabi";

/// The features that must work without `std`, if the crate has them.
const FEATURES: [&str; 1] = ["serde"];

pub fn run(workspace: &Workspace) -> Result<()> {
    let library = workspace.package("backburn")?;
    let features = FEATURES.into_iter().filter(|feature| library.features.contains_key(*feature));
    for feature in [None].into_iter().chain(features.map(Some)) {
        let mut cargo = process::cargo(&workspace.root);
        cargo.args(["check", "--package", &library.name, "--no-default-features", "--target", TARGET]);
        cargo.args(feature.map(|feature| format!("--features={feature}")));
        process::run(for_target(workspace, &mut cargo, TARGET, "core,alloc")?)?;
    }
    println!("no-std: {} compiles for {TARGET}", library.name);
    Ok(())
}

/// Lets `cargo` build for `target`, which takes these `crates` of the standard library.
pub fn for_target<'a>(
    workspace: &Workspace,
    cargo: &'a mut Command,
    target: &str,
    crates: &str,
) -> Result<&'a mut Command> {
    if let Some(source) = prepare(workspace, target).with_context(|| format!("cannot get the target {target}"))? {
        // Cargo has no stable way to build `core` from a source outside the toolchain.
        cargo
            .arg(format!("-Zbuild-std={crates}"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
    }
    Ok(cargo)
}

/// Installs what is missing. Gives the source of the standard library if that is to be built.
///
/// conda-forge comes before rustup where both are at hand, since it leaves the toolchain as it is.
fn prepare(workspace: &Workspace, target: &str) -> Result<Option<PathBuf>> {
    let rustc = |arguments: &[&str]| process::stdout(Command::new("rustc").args(arguments));
    if Path::new(rustc(&["--print", "target-libdir", "--target", target])?.trim()).exists() {
        return Ok(None);
    }
    let banner = rustc(&["--version"])?;
    let version = banner.split(' ').nth(1).with_context(|| format!("rustc gives its version as {banner:?}"))?;
    let prefix = workspace.target.join(format!("rust-src-{version}"));
    let source = prefix.join("lib/rustlib/src/rust/library");
    if source.exists() {
        return Ok(Some(source));
    }
    if Command::new("micromamba").arg("--version").output().is_err() {
        return process::run(Command::new("rustup").args(["target", "add", target])).map(|()| None);
    }
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--no-deps", "--prefix"];
    process::run(Command::new("micromamba").args(create).arg(&prefix).arg(format!("rust-src={version}")))?;
    Ok(Some(source))
}
