//! `cargo xtask bench`: measures backburn beside its peers, and writes the tables and the chart of
//! `docs/performance.md`, which also gives the method.

mod cells;
mod chart;
mod derivatives;
mod files;
mod options;
mod page;
mod programs;
mod python;
mod report;
mod steps;

use anyhow::Result;

use crate::workspace::Workspace;
use files::Files;
use options::Measure;
pub use options::Options;
use programs::Builder;
use python::Python;
use report::Report;

/// What all measures of one run share.
struct Run<'a> {
    options: &'a Options,
    builder: Builder<'a>,
    python: Python,
    files: Files,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let python = Python::find(options, &workspace.root)?;
    let docs = (!options.print && !options.debug && !options.avx2).then(|| workspace.root.join("docs"));
    let mut report = Report::new(docs, python.versions.clone());
    let files = Files::under(&workspace.target.join("bench"))?;
    let run = Run { options, builder: Builder { workspace, options }, python, files };

    for &backend in &options.backends {
        if [Measure::Time, Measure::Memory, Measure::Launches].into_iter().any(|own| options.takes(own, backend)) {
            steps::measure(&run, backend, &mut report)?;
        }
        if options.takes(Measure::Derivatives, backend) {
            derivatives::measure(&run, &mut report)?;
        }
    }
    report.finish()
}
