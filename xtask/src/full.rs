//! `cargo xtask full`: CI's checks, and then those that need release builds or a quiet machine.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::workspace::Workspace;
use crate::{backends, bench, build_time, burn22, install_check, kernels, mpi, patch, process};

const LOWEST_ACCURACY: f64 = 0.80;

const BENCHMARKS: [(&str, &[&str]); 7] = [
    ("programs", &[]),
    ("autocast", &[]),
    ("stress", &["--alone"]),
    ("stress", &["--alone", "--balanced"]),
    ("budget", &["chain"]),
    ("budget", &["networks"]),
    ("budget", &["strategies"]),
];

pub fn run(workspace: &Workspace) -> Result<()> {
    process::run(Command::new("bash").arg(".ci/run").current_dir(&workspace.root))?;
    for backend in ["flex", "ndarray"] {
        for strategy in ["none", "balanced"] {
            train(workspace, backend, strategy)
                .with_context(|| format!("fashion on {backend}, strategy {strategy}"))?;
        }
    }
    // Each exits with an error if its own check fails.
    for example in ["pinn", "penalty", "maml", "mixed_precision", "simulation"] {
        process::run(process::cargo(&workspace.root).args(["run", "--release", "--example", example]))?;
    }
    let process = ["run", "--release", "--example", "gaussian_process", "--features", "backburn-examples/linalg"];
    process::run(process::cargo(&workspace.root).args(process))?;
    kernels::run(workspace, &[])?;
    programs(workspace)?;
    finetune(workspace)?;
    learner(workspace)?;
    process::run(process::cargo(&workspace.root).args(["test", "--package", "backburn-records"]))?;
    install_check::run(workspace, &install_check::Options::default())?;
    patch::run(workspace, &[])?;
    process::run(process::cargo(&workspace.root.join("tests/distributed")).args(["test", "--locked"]))?;
    backends::libtorch(workspace)?;
    mpi::run(workspace, &mpi::Options { bench: true, hosts: false })?;
    mpi::run(workspace, &mpi::Options { bench: false, hosts: true })?;
    build_time::run(workspace)?;
    burn22::run(workspace, &[])?;
    for (binary, arguments) in BENCHMARKS {
        let run = ["run", "--release", "--package", "backburn-benches", "--bin", binary, "--"];
        process::run(process::cargo(&workspace.root).args(run).args(arguments))?;
    }
    bench::run(workspace, &bench::Options::try_parse_from(["bench", "--measures=derivatives", "--print"])?)?;
    println!("full: all checks passed");
    Ok(())
}

fn train(workspace: &Workspace, backend: &str, strategy: &str) -> Result<()> {
    let build = ["run", "--release", "--example", "fashion", "--features", "backburn-examples/ndarray"];
    let arguments = ["--", "--backend", backend, "--strategy", strategy];
    let output = process::stdout(process::cargo(&workspace.root).args(build).args(arguments))?;
    print!("{output}");
    check_accuracy(&output)
}

fn programs(workspace: &Workspace) -> Result<()> {
    let example = |name| {
        let mut command = process::cargo(&workspace.root);
        command.args(["run", "--release", "--example", name, "--"]);
        command
    };
    let dir = tempfile::tempdir()?;
    process::run(example("inspect").arg("--out").arg(dir.path()))?;
    let listing = process::stdout(example("inspect").arg("--load").arg(dir.path().join("program.json")))?;
    ensure!(listing == fs::read_to_string(dir.path().join("program.txt"))?, "the stored program has another listing");
    process::run(&mut example("dp_sgd"))
}

/// The package is outside the default build, so its tests run only here. Those marked as ignored download distilgpt2.
fn finetune(workspace: &Workspace) -> Result<()> {
    let tests = ["test", "--release", "--package", "finetune", "--", "--include-ignored"];
    process::run(process::cargo(&workspace.root).args(tests))
}

/// It starts in an empty directory, since it would resume an earlier run.
fn learner(workspace: &Workspace) -> Result<()> {
    process::run(process::cargo(&workspace.root).args(["test", "--release", "--package", "learner"]))?;
    let (dir, run) = (tempfile::tempdir()?, ["run", "--release", "--package", "learner", "--", "--dir"]);
    let output = process::stdout(process::cargo(&workspace.root).args(run).arg(dir.path()))?;
    print!("{output}");
    check_accuracy(&output)
}

pub fn check_accuracy(output: &str) -> Result<()> {
    check_accuracy_of(LOWEST_ACCURACY, output)
}

pub fn check_accuracy_of(lowest: f64, output: &str) -> Result<()> {
    let last = output.lines().last().unwrap_or_default();
    let accuracy = last.strip_prefix("test accuracy: ").and_then(|number| number.parse::<f64>().ok());
    let accuracy = accuracy.with_context(|| format!("the last line is {last:?}, and should give the test accuracy"))?;
    ensure!(accuracy >= lowest, "the test accuracy is {accuracy:.3}, below {lowest:.2}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_must_give_a_high_enough_accuracy() {
        assert!(check_accuracy("epoch 1/1\ntest accuracy: 0.800\n").is_ok());
        for output in ["", "test accuracy: 0.799\n", "test accuracy: NaN\n", "test accuracy: 0.900\ndone\n"] {
            assert!(check_accuracy(output).is_err(), "{output:?}");
        }
    }
}
