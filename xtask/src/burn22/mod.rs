//! `cargo xtask burn22`: checks and measures the packages for Burn 0.22, which have a workspace of their own.

mod bench;
mod examples;
mod wgpu;

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use crate::audit::{self, Exemption};
use crate::process;
use crate::source::Source;
use crate::workspace::Workspace;

const PACKAGES: &str = "burn-0.22";
const EXAMPLE: &str = "examples/burn-0.22";

const WITH_MPI: &str = "--features=tests-0-22/mpi";

const METHODS: &str = "burn-0.22/backburn-backend/src/backend";

const COMPOSED: &str = "it is made of methods that are recorded, and no backend but tch has a kernel for it";
const NO_CAPTURE: &str = "a replayed capture would record nothing, so the default's refusal is right";

const EXEMPTIONS: [Exemption; 7] = [
    Exemption { method: "batch_norm_train_backward", reason: "`batch_norm_train` is recorded without it" },
    Exemption { method: "float_mask_select", reason: COMPOSED },
    Exemption { method: "fold4d", reason: COMPOSED },
    Exemption { method: "graph_prepare", reason: NO_CAPTURE },
    Exemption { method: "graph_start_capture", reason: NO_CAPTURE },
    Exemption { method: "graph_stop_capture", reason: NO_CAPTURE },
    Exemption { method: "graph_replay", reason: NO_CAPTURE },
];

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// rustfmt, the audit of default methods, clippy and rustdoc. It builds no machine code for Burn
    Lint,
    /// The suite of both releases with the PyTorch corpus, the tests of this one, and the examples of its page
    Test,
    /// The tests on several ranks. They need OpenMPI
    Mpi,
    /// `cargo package` of backburn-backend, and a build of that archive
    Package,
    /// Install examples/burn-0.22 outside the checkout from a local git URL, and run each of its programs
    Example,
    /// The conformance suite on burn-wgpu, with and without fusion. It needs an adapter, which may be a software one
    Wgpu,
    /// Time the transformer, the LSTM and the chain with and without the patch, and fail unless it is faster
    Bench,
}

/// Runs the given parts, or all if none is given.
pub fn run(workspace: &Workspace, parts: &[Part]) -> Result<()> {
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    parts.iter().try_for_each(|part| match part {
        Part::Lint => lint(workspace),
        Part::Test => process::run(cargo(workspace, PACKAGES).args(["test", "--locked"])),
        Part::Mpi => process::run(cargo(workspace, PACKAGES).args(["test", "--locked", WITH_MPI, "--test=ranks"])),
        Part::Package => package(workspace),
        Part::Example => examples::run(workspace),
        Part::Wgpu => wgpu::run(workspace),
        Part::Bench => bench::run(workspace),
    })
}

/// Cargo in one of the other workspaces. They all build in the repository's target directory, to share what they can.
fn cargo(workspace: &Workspace, dir: &str) -> Command {
    let mut command = process::cargo(&workspace.root.join(dir));
    command.env("CARGO_TARGET_DIR", &workspace.target);
    command
}

fn lint(workspace: &Workspace) -> Result<()> {
    for dir in [PACKAGES, EXAMPLE] {
        process::run(cargo(workspace, dir).args(["fmt", "--check"]))?;
    }
    let release = Workspace::at(&workspace.root.join(PACKAGES))?;
    audit::check(&release, &Source::all_under(&workspace.root.join(METHODS))?, &EXEMPTIONS)?;
    audit::coverage::check(&release, &workspace.root)?;
    let clippy = |what: &[&str]| {
        process::run(cargo(workspace, PACKAGES).args(["clippy", "--locked"]).args(what).args(["--", "-D", "warnings"]))
    };
    clippy(&["--workspace", "--all-targets", WITH_MPI])?;
    // burn-optim does not compile without `std`.
    clippy(&["--package=backburn-tensor", "--no-default-features", "--features=flex,burn-optim/std"])?;
    clippy(&["--package=backburn-tensor"])?;
    let doc = ["doc", "--locked", "--workspace", WITH_MPI, "--no-deps"];
    process::run(cargo(workspace, PACKAGES).args(doc).env("RUSTDOCFLAGS", "-D warnings"))
}

fn package(workspace: &Workspace) -> Result<()> {
    let mut package = cargo(workspace, PACKAGES);
    package.args(["package", "--allow-dirty", "--package", "backburn-backend"]);
    // The archive asks the registry for these, which may not have this version yet. JSON's strings are valid TOML.
    for name in ["backburn-core", "backburn-cpu", "backburn-linalg"] {
        package.arg("--config").arg(format!("patch.crates-io.{name}.path={}", json!(workspace.package(name)?.dir())));
    }
    process::run(&mut package)
}

/// Whether the `burn-autodiff` that is built in `dir` is ours.
fn is_patched(workspace: &Workspace, dir: &str) -> Result<bool> {
    let tree = ["tree", "--package", "burn-autodiff", "--depth", "1"];
    Ok(process::stdout(cargo(workspace, dir).args(tree))?.contains("backburn-backend"))
}
