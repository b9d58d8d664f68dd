//! Finds the peers that are written in Python.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::options::{Options, Peer};
use super::programs::Program;
use crate::process;

#[derive(Default)]
pub struct Python {
    /// One for each interpreter. That with the fastest product comes first.
    pub pytorch: Vec<Program>,
    pub compiled: Option<Program>,
    pub jax: Option<Program>,
    /// The floating-point operations a second of that product, on one thread.
    pub rate: f64,
    pub versions: Vec<String>,
}

#[derive(Deserialize)]
struct Description {
    version: String,
    rate: f64,
}

impl Python {
    /// An interpreter that the user named must have PyTorch. The default one need not.
    pub fn find(options: &Options, root: &Path) -> Result<Self> {
        let (wants, peers) = (|peer| !options.without.contains(&peer), root.join("benches/peers"));
        let mut interpreters = options.python.clone();
        if interpreters.is_empty() {
            interpreters.extend(env::var_os("BACKBURN_PYTHON").iter().flat_map(env::split_paths));
        }
        if interpreters.is_empty() && wants(Peer::Pytorch) {
            match version(Path::new("python3"), "torch") {
                Some(_) => interpreters.push("python3".into()),
                None => {
                    println!("python3 has no PyTorch, so that peer is left out; --python names another interpreter")
                }
            }
        }
        let script = |python: &PathBuf, script| {
            Program::new(python.clone(), options)
                .peer()
                .with(&[("PYTHONPATH", &peers)])
                .with_argument(peers.join(script))
        };

        let mut described = Vec::new();
        for python in interpreters.iter().filter(|_| wants(Peer::Pytorch)) {
            ensure!(version(python, "torch").is_some(), "{} cannot import torch and numpy", python.display());
            let program = script(python, "pytorch/worker.py");
            let description: Description =
                serde_json::from_str(&process::stdout(program.command().arg("--describe"))?)?;
            println!("PyTorch {} multiplies at {:.0} GFLOP/s", description.version, description.rate / 1e9);
            described.push((description, program));
        }
        described.sort_by(|(a, _), (b, _)| b.rate.total_cmp(&a.rate));

        let mut found = Self::default();
        if let Some((description, program)) = described.first() {
            found.rate = description.rate;
            found.compiled =
                wants(Peer::TorchCompile).then(|| program.clone().with_argument("--compile").listed()).transpose()?;
        }
        for (description, program) in described {
            found.versions.push(format!("PyTorch {}", description.version));
            found.pytorch.push(program.listed()?);
        }
        let mut with_jax = interpreters
            .iter()
            .filter(|_| wants(Peer::Jax))
            .filter_map(|python| Some((python, version(python, "jax")?)));
        if let Some((python, version)) = with_jax.next() {
            found.versions.push(format!("JAX {version}"));
            found.jax = Some(script(python, "xla/jax_worker.py").listed()?);
        }
        Ok(found)
    }
}

/// That of `package`, if `python` can import it and NumPy.
fn version(python: &Path, package: &str) -> Option<String> {
    let mut probe = Command::new(python);
    probe.args(["-c", &format!("import numpy, {package}; print({package}.__version__)")]).stderr(Stdio::null());
    let output = probe.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
