//! Collects the rows and the problems of a run. A row goes into the docs at once, so that a run may be cut short.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::chart;
use super::options::Threads;
use super::page::{self, Table};

/// The table that the chart shows.
const CHARTED: &str = "flex-one-thread";

/// How the ids start of the tables that the page does not keep, since they depend on the GPU.
const ONLY_PRINTED: [&str; 2] = ["wgpu-fusion-", "wgpu-time"];

pub struct Report {
    /// `None` if the docs are to be left alone.
    docs: Option<PathBuf>,
    machine: String,
    versions: Vec<String>,
    tables: BTreeMap<String, Table>,
    pub problems: Vec<String>,
}

impl Report {
    pub fn new(docs: Option<PathBuf>, versions: Vec<String>) -> Self {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let model = model.map_or(std::env::consts::ARCH, |(_, name)| name.trim());
        let machine = format!("{} cores of {model}", Threads::All.count());
        Self { docs, machine, versions, tables: BTreeMap::new(), problems: Vec::new() }
    }

    /// `order` names all rows of the table `id`.
    pub fn add(&mut self, id: &str, columns: &[&str], name: &str, cells: Vec<String>, order: &[String]) -> Result<()> {
        println!("  {id}: {}", cells.join(" | "));
        let table = self.tables.entry(id.to_owned()).or_default();
        table.heading = ["Workload"].iter().chain(columns).map(|&label| label.to_owned()).collect();
        table.rows.push([vec![name.to_owned()], cells].concat());
        let Some(docs) = self.docs.as_ref().filter(|_| !ONLY_PRINTED.iter().any(|start| id.starts_with(start))) else {
            return Ok(());
        };

        let is_shown = |version: &&String| columns.iter().any(|column| version.starts_with(column));
        let versions: String = self.versions.iter().filter(is_shown).map(|version| format!("; {version}")).collect();
        let file = docs.join("performance.md");
        let mut text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let merged = page::update(&mut text, id, table, order, &format!("Measured on {}{versions}.", self.machine));
        let merged = merged.with_context(|| format!("cannot update {}", file.display()))?;
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        if id == CHARTED {
            fs::create_dir_all(docs.join("images")).context("cannot make a directory for the chart")?;
            fs::write(docs.join("images/speed.svg"), chart::svg(&merged)?).context("cannot write the chart")?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        for (id, table) in &self.tables {
            print!("\n{id}\n\n{}", table.markdown());
        }
        crate::refuse_any(&self.problems)?;
        ensure!(!self.tables.is_empty(), "no workload has such a name and such a measure on these backends");
        Ok(())
    }
}
