//! The files through which tensors pass between workers.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use backburn_harness::arrays::{self, Array};
use backburn_harness::worker::Worker;

pub struct Files {
    /// The inputs and weights of the current workload.
    pub tensors: String,
    results: String,
}

impl Files {
    pub fn under(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
        let [tensors, results] = ["tensors", "results"].map(|name| dir.join(name).display().to_string());
        Ok(Self { tensors, results })
    }

    /// Has `worker` write its inputs and weights, for a peer to start from.
    pub fn share_tensors(&self, worker: &mut Worker) -> Result<(), String> {
        worker.ask(&format!("tensors {}", self.tensors))
    }

    /// The loss and the gradients of one step.
    pub fn results(&self, worker: &mut Worker) -> Result<Vec<Array>, String> {
        worker.ask::<()>(&format!("results {}", self.results))?;
        arrays::read(Path::new(&self.results)).map_err(|error| error.to_string())
    }
}
