//! Builds and starts the workers.

use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use backburn_harness::worker::Worker;

use super::options::{Backend, Options};
use crate::process;
use crate::workspace::Workspace;

/// The CPU seconds that one request may take. Software Vulkan compiles shaders on them.
const CPU_LIMIT: f64 = 300.0;

/// backburn has glibc keep freed memory for the next step, so the peers get the same.
const KEPT_HEAP: [(&str, &str); 2] = [("MALLOC_TRIM_THRESHOLD_", "4294967296"), ("MALLOC_MMAP_THRESHOLD_", "33554432")];

const ONLY_AVX2: [(&str, &str); 5] = [
    ("BACKBURN_ISA", "avx2"),
    ("OPENBLAS_CORETYPE", "Haswell"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
];

#[derive(Clone, Default)]
pub struct Program {
    executable: PathBuf,
    /// What comes before the workload.
    arguments: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    pub workloads: Vec<String>,
}

impl Program {
    pub fn new(executable: PathBuf, options: &Options) -> Self {
        Self { executable, ..Self::default() }.with(if options.avx2 { &ONLY_AVX2 } else { &[] })
    }

    pub fn with(mut self, variables: &[(&'static str, impl AsRef<OsStr>)]) -> Self {
        self.variables.extend(variables.iter().map(|(name, value)| (*name, value.as_ref().to_owned())));
        self
    }

    pub fn with_argument(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn peer(self) -> Self {
        self.with(&KEPT_HEAP)
    }

    /// Asks for its workloads.
    pub fn listed(mut self) -> Result<Self> {
        self.workloads = process::stdout(&mut self.command())?.lines().map(str::to_owned).collect();
        Ok(self)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        // These would keep OpenBLAS from choosing its best kernels.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        command.args(&self.arguments).envs(self.variables.clone());
        command
    }

    pub fn start(&self, arguments: &[&str], threads: usize) -> Result<Worker, String> {
        let worker = Worker::start(self.command().args(arguments), threads, CPU_LIMIT);
        worker.map_err(|error| format!("cannot start {}: {error}", self.executable.display()))
    }
}

pub struct Builder<'a> {
    pub workspace: &'a Workspace,
    pub options: &'a Options,
}

impl Builder<'_> {
    /// The packages are always selected together, so that they share one build of Burn.
    pub fn on_burn<const N: usize>(&self, binaries: [&str; N], backend: Backend) -> Result<[Program; N]> {
        self.build(&["backburn-benches", "backburn-workloads", "peer-burn-autodiff"], binaries, backend.features())
    }

    pub fn candle(&self) -> Result<Program> {
        self.build(&["peer-candle"], ["peer-candle"], "candle").map(|[program]| program.peer())
    }

    fn build<const N: usize>(&self, packages: &[&str], binaries: [&str; N], features: &str) -> Result<[Program; N]> {
        let mut cargo = process::cargo(&self.workspace.root);
        cargo.arg("build").args((!self.options.debug).then_some("--release"));
        cargo.args(packages.iter().flat_map(|package| ["--package", package]));
        cargo.args(binaries.iter().flat_map(|binary| ["--bin", binary]));
        process::run(cargo.args((!features.is_empty()).then(|| format!("--features={features}"))))?;

        let dir = self.workspace.target.join(if self.options.debug { "debug" } else { "release" });
        let built = binaries
            .iter()
            .map(|binary| Program::new(dir.join(format!("{binary}{EXE_SUFFIX}")), self.options).listed());
        Ok(built.collect::<Result<Vec<_>>>()?.try_into().unwrap_or_else(|_| unreachable!("one for each binary")))
    }
}
