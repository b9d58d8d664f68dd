//! The command line of `cargo xtask bench`.

use std::path::PathBuf;
use std::thread;

use backburn_harness::turns::Clock;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
pub struct Options {
    /// The inner backends
    #[arg(long, value_delimiter = ',', default_value = "flex")]
    pub backends: Vec<Backend>,

    /// Only the workloads whose name contains one of these
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub workloads: Vec<String>,

    /// [default: time and memory, but launches on wgpu]
    #[arg(long, value_delimiter = ',')]
    pub measures: Vec<Measure>,

    /// The threads that the kernels of a timed step may use
    #[arg(long, value_delimiter = ',', default_value = "one,all")]
    pub threads: Vec<Threads>,

    /// Peers to leave out
    #[arg(long, value_delimiter = ',', value_name = "PEERS")]
    pub without: Vec<Peer>,

    /// Interpreters that have PyTorch, of which the fastest counts, and perhaps JAX [default: $BACKBURN_PYTHON, or else
    /// python3 if it has PyTorch]
    #[arg(long, value_delimiter = ':', value_name = "FILES")]
    pub python: Vec<PathBuf>,

    /// Hold backburn and PyTorch to AVX2. Implies --print
    #[arg(long)]
    pub avx2: bool,

    /// How long the sides take turns on one row
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub seconds: u64,

    /// Only print the tables, and leave the docs as they are
    #[arg(long)]
    pub print: bool,

    /// Use unoptimised builds, to try the harness. Implies --print
    #[arg(long)]
    pub debug: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Backend {
    Flex,
    Ndarray,
    Wgpu,
    WgpuFusion,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    /// The time of a step
    Time,
    /// The peak of the heap, on flex and ndarray
    Memory,
    /// Kernels launched and bytes reserved, on wgpu
    Launches,
    /// `hvp`, `Forward<B>`, a PINN step and a marginal likelihood, on flex
    Derivatives,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Threads {
    One,
    All,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Peer {
    BurnAutodiff,
    Candle,
    Pytorch,
    TorchCompile,
    Jax,
}

impl Options {
    pub fn selects(&self, workload: &str) -> bool {
        self.workloads.is_empty() || self.workloads.iter().any(|part| workload.contains(part))
    }

    /// Whether `measure` is asked for, and exists on `backend`.
    pub fn takes(&self, measure: Measure, backend: Backend) -> bool {
        let (exists, by_default) = match measure {
            Measure::Time => (true, !backend.is_gpu()),
            Measure::Memory => (!backend.is_gpu(), true),
            Measure::Launches => (backend.is_gpu(), true),
            Measure::Derivatives => (backend == Backend::Flex, false),
        };
        exists && if self.measures.is_empty() { by_default } else { self.measures.contains(&measure) }
    }
}

impl Backend {
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().to_owned()
    }

    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Wgpu | Self::WgpuFusion)
    }

    pub fn features(self) -> &'static str {
        match self {
            Self::Flex => "",
            Self::Ndarray => "backburn-workloads/ndarray",
            Self::Wgpu => "backburn-benches/wgpu",
            Self::WgpuFusion => "backburn-benches/wgpu,burn-wgpu/fusion",
        }
    }

    /// burn-ndarray has no FFT. Only burn-flex is fast enough for the largest model, and has fused optimizers.
    pub fn can_run(self, workload: &str) -> bool {
        match workload {
            "audio" => self != Self::Ndarray,
            "distilgpt2" | "transformer-adamw" => self == Self::Flex,
            _ => true,
        }
    }
}

impl Threads {
    pub fn clock(self) -> Clock {
        if self == Self::One { Clock::Cpu } else { Clock::Wall }
    }

    pub fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::All => thread::available_parallelism().map_or(1, usize::from),
        }
    }
}
