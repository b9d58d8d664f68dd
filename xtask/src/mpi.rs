//! `cargo xtask mpi`: the tests of backburn-mpi, which is outside the default build, and its example and benchmark.

use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;

use crate::workspace::Workspace;
use crate::{full, process};

/// Ranks that talk through shared memory, and to their launcher through the loopback interface.
const LAUNCH: &str = "--allow-run-as-root --oversubscribe --bind-to none --timeout 600 --mca pml ob1 \
    --mca btl self,vader --mca oob_tcp_if_include lo";

#[derive(Args)]
pub struct Options {
    /// In place of the tests, run the examples and the benchmarks, in a release build
    #[arg(long)]
    pub bench: bool,

    /// In place of the tests, run those across network namespaces. They need root and iproute2
    #[arg(long, conflicts_with = "bench")]
    pub hosts: bool,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    process::stdout(Command::new("mpirun").arg("--version"))
        .context("install OpenMPI; on Debian, the packages openmpi-bin, libopenmpi-dev and libclang-dev")?;
    let cargo = |command: &str| {
        let mut cargo = process::cargo(&workspace.root);
        cargo.args([command, "--locked", "--package", "backburn-mpi"]);
        cargo
    };
    if !options.bench {
        return process::run(
            cargo("test")
                .args(options.hosts.then_some("--test=ranks"))
                .args(["--", "--nocapture"])
                .args(options.hosts.then_some("--ignored")),
        );
    }

    let benchmark =
        ["--package", "backburn-benches", "--features", "backburn-benches/mpi", "--bin=ranks", "--bin=ranks_memory"];
    process::run(cargo("build").args(["--release", "--example", "fashion_mpi"]).args(benchmark))?;
    let launch = |ranks: &str, program: &str| {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(LAUNCH.split_whitespace()).args(["-np", ranks]).arg(workspace.target.join("release").join(program));
        mpirun.env("RAYON_NUM_THREADS", "1");
        mpirun
    };
    let output = process::stdout(&mut launch("2", "examples/fashion_mpi"))?;
    print!("{output}");
    full::check_accuracy(&output)?;
    process::run(&mut launch("2", "ranks"))?;
    process::run(&mut launch("4", "ranks_memory"))
}
