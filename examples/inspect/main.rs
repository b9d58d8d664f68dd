//! A training step as a program: `cargo run --release --example inspect -- --out DIR`.

mod model;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use backburn::Program;
use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Parser};

#[derive(Parser)]
#[command(name = "inspect", about = "Traces a step of a small transformer and draws it, or lists a stored program")]
#[command(group = ArgGroup::new("task").required(true).multiple(true))]
struct Options {
    /// Where to write program.txt, graph.dot, report.html and program.json
    #[arg(long, value_name = "DIR", group = "task")]
    out: Option<PathBuf>,

    /// A stored program to take in place of the transformer. Without --out, its listing is printed
    #[arg(long, value_name = "FILE", group = "task")]
    load: Option<PathBuf>,

    /// The blocks of the transformer
    #[arg(long, default_value_t = 2, conflicts_with = "load", value_parser = RangedU64ValueParser::<usize>::from(1..=1000))]
    blocks: usize,

    /// The sequences in a batch
    #[arg(long, default_value_t = 4, conflicts_with = "load", value_parser = RangedU64ValueParser::<usize>::from(1..=1_000_000))]
    batch: usize,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let program = match &options.load {
        Some(file) => Program::load(file).with_context(|| format!("cannot load {}", file.display()))?,
        None => model::step(options.blocks, options.batch)?,
    };
    let Some(dir) = &options.out else { return print(&program) };
    write(&program, dir)?;
    println!("{} steps: {}\nwrote {}", program.ops().len(), program.infer(&[])?, dir.join("report.html").display());
    Ok(())
}

/// A reader such as `head` may stop early.
fn print(program: &Program) -> Result<()> {
    match io::stdout().write_all(program.to_string().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn write(program: &Program, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot make the directory {}", dir.display()))?;
    let pictures = [
        ("program.txt", program.to_string()),
        ("graph.dot", program.dot().to_string()),
        ("report.html", program.html().to_string()),
    ];
    for (name, picture) in pictures {
        let path = dir.join(name);
        fs::write(&path, picture).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(program.save(dir.join("program.json"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_step_has_the_listing_that_was_written() {
        let dir = tempfile::tempdir().unwrap();
        write(&model::step(2, 4).unwrap(), &dir.path().join("new")).unwrap();
        let read = |name| fs::read_to_string(dir.path().join("new").join(name)).unwrap();

        let listing = read("program.txt");
        assert_eq!(Program::load(dir.path().join("new/program.json")).unwrap().to_string(), listing);
        assert!(
            ["# saved", "# recomputes", "random(", "\"grad.model.head.weight\""]
                .iter()
                .all(|part| listing.contains(part))
        );
        assert!(read("graph.dot").starts_with("digraph") && read("report.html").starts_with("<!doctype html>"));
    }
}
