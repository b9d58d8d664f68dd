//! Builds, finds and starts the workers.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use backburn_harness::worker::Worker;

use super::options::{Backend, Options, Peer};
use crate::process;
use crate::workspace::Workspace;

/// The CPU seconds that one request may take. Software Vulkan compiles shaders on them.
const CPU_LIMIT: f64 = 300.0;

#[derive(Clone)]
pub struct Program {
    executable: PathBuf,
    script: Option<PathBuf>,
    pub workloads: Vec<String>,
}

impl Program {
    fn new(executable: PathBuf, script: Option<PathBuf>) -> Result<Self> {
        let mut program = Self { executable, script, workloads: Vec::new() };
        program.workloads = process::stdout(&mut program.command())?.lines().map(str::to_owned).collect();
        Ok(program)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(&self.script);
        command
    }

    pub fn start(&self, arguments: &[&str], threads: usize) -> Result<Worker, String> {
        let worker = Worker::start(self.command().args(arguments), threads, CPU_LIMIT);
        worker.map_err(|error| format!("cannot start {}: {error}", self.executable.display()))
    }
}

pub struct Builder<'a> {
    pub workspace: &'a Workspace,
    pub debug: bool,
}

impl Builder<'_> {
    /// The packages are always selected together, so that they share one build of Burn.
    pub fn on_burn<const N: usize>(&self, binaries: [&str; N], backend: Backend) -> Result<[Program; N]> {
        self.build(&["backburn-benches", "backburn-workloads", "peer-burn-autodiff"], binaries, backend.features())
    }

    pub fn candle(&self) -> Result<Program> {
        self.build(&["peer-candle"], ["peer-candle"], "candle").map(|[program]| program)
    }

    fn build<const N: usize>(&self, packages: &[&str], binaries: [&str; N], features: &str) -> Result<[Program; N]> {
        let mut cargo = process::cargo(&self.workspace.root);
        cargo.arg("build").args((!self.debug).then_some("--release"));
        cargo.args(packages.iter().flat_map(|package| ["--package", package]));
        cargo.args(binaries.iter().flat_map(|binary| ["--bin", binary]));
        process::run(cargo.args((!features.is_empty()).then(|| format!("--features={features}"))))?;

        let dir = self.workspace.target.join(if self.debug { "debug" } else { "release" });
        let built = binaries.iter().map(|binary| Program::new(dir.join(format!("{binary}{EXE_SUFFIX}")), None));
        Ok(built.collect::<Result<Vec<_>>>()?.try_into().unwrap_or_else(|_| unreachable!("one for each binary")))
    }
}

pub struct PyTorch {
    pub program: Program,
    pub version: String,
}

impl PyTorch {
    /// An interpreter that the user named must have it. The default one need not.
    pub fn find(options: &Options, root: &Path) -> Result<Option<Self>> {
        if options.without.contains(&Peer::Pytorch) {
            return Ok(None);
        }
        let named = options.python.clone().or_else(|| env::var_os("BACKBURN_PYTHON").map(PathBuf::from));
        let python = named.clone().unwrap_or_else(|| "python3".into());
        let mut probe = Command::new(&python);
        probe.args(["-c", "import numpy, torch; print(torch.__version__)"]).stderr(Stdio::null());
        let output = probe.output().ok().filter(|output| output.status.success());
        if output.is_none() && named.is_none() {
            println!("python3 has no PyTorch, so that peer is left out; --python names another interpreter");
            return Ok(None);
        }
        let output = output.with_context(|| format!("{} cannot import torch and numpy", python.display()))?;
        let program = Program::new(python, Some(root.join("benches/peers/pytorch/worker.py")))?;
        Ok(Some(Self { program, version: String::from_utf8(output.stdout)?.trim().to_owned() }))
    }
}
