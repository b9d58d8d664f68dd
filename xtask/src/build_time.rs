//! `cargo xtask build-time`: how long the fashion example's own crate takes to build, on backburn and on burn-autodiff.
//!
//! A decorator is generic, so it is compiled in its user's crate, after every edit. Both variants are examples of one
//! scratch package, and so share their dependencies, features and profile. They differ in one `use` line.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::process;
use crate::source::Source;
use crate::workspace::{Dependency, Workspace};

const HIGHEST_RATIO: f64 = 1.5;

/// Each variant's fastest build counts, since a busy machine only ever adds time.
const ROUNDS: usize = 2;

const BACKBURN: Variant =
    Variant { decorator: "backburn", import: "use backburn::{Autodiff, BalancedCheckpointing, NoCheckpointing};" };
const PEER: Variant = Variant {
    decorator: "burn-autodiff",
    import: "use burn_autodiff::{Autodiff, checkpoint::strategy::{BalancedCheckpointing, NoCheckpointing}};",
};

/// The peer has no compiled step, so both variants get this in place of `compiled.rs`.
const WITHOUT_COMPILING: &str = "use backburn_examples::fashion::{Classifier, Split};
pub fn train<B: burn::prelude::Backend>(_: &Split, _: &crate::Options, _: &B::Device) -> anyhow::Result<Classifier<B>> {
    anyhow::bail!(\"this build is only timed\")
}";

struct Variant {
    decorator: &'static str,
    import: &'static str,
}

#[derive(Clone, Copy)]
struct Build {
    seconds: f64,
    binary_bytes: u64,
}

pub fn run(workspace: &Workspace) -> Result<()> {
    let scratch = Scratch::create(workspace)?;
    scratch.build_dependencies()?;
    let (mut ours, mut peers) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(scratch.time(&BACKBURN)?);
        peers.push(scratch.time(&PEER)?);
    }

    let ratio = report(&BACKBURN, &ours) / report(&PEER, &peers);
    println!("ratio          {ratio:6.2}");
    ensure!(
        ratio <= HIGHEST_RATIO,
        "the example takes {ratio:.2} times as long to build on backburn, above the limit of {HIGHEST_RATIO}; \
         look for code that is needlessly generic over the backend or the strategy"
    );
    Ok(())
}

/// Prints the fastest build and returns its time.
fn report(variant: &Variant, builds: &[Build]) -> f64 {
    let fastest = builds.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("there is a round");
    let mebibytes = fastest.binary_bytes as f64 / f64::from(1 << 20);
    println!("{:<14} {:6.1} s  {mebibytes:5.1} MiB", variant.decorator, fastest.seconds);
    fastest.seconds
}

/// A package outside the workspace, with the workspace's locked versions and its target directory.
struct Scratch<'a> {
    workspace: &'a Workspace,
    dir: PathBuf,
    original: PathBuf,
}

impl<'a> Scratch<'a> {
    fn create(workspace: &'a Workspace) -> Result<Self> {
        let dir = workspace.target.join("build-time");
        if dir.exists() {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot clear {}", dir.display()))?;
        }
        write(&dir.join("Cargo.toml"), &manifest(workspace)?)?;
        fs::copy(workspace.root.join("Cargo.lock"), dir.join("Cargo.lock")).context("cannot copy Cargo.lock")?;
        Ok(Self { workspace, dir, original: workspace.package("backburn-examples")?.dir().join("fashion") })
    }

    fn build_dependencies(&self) -> Result<()> {
        write(&self.dir.join("examples/dependencies.rs"), "fn main() {}\n")?;
        self.build("dependencies")
    }

    /// Writes the variant's sources anew, which makes cargo rebuild it, and times that.
    fn time(&self, variant: &Variant) -> Result<Build> {
        let example = format!("fashion-on-{}", variant.decorator);
        let copy = self.dir.join("examples").join(&example);
        for Source { path, text } in with_import(Source::all_under(&self.original)?, variant.import)? {
            write(&copy.join(path.strip_prefix(&self.original)?), &text)?;
        }

        let started = Instant::now();
        self.build(&example)?;
        let seconds = started.elapsed().as_secs_f64();

        let binary = self.workspace.target.join(format!("release/examples/{example}{EXE_SUFFIX}"));
        let binary_bytes = fs::metadata(&binary).with_context(|| format!("cannot find {}", binary.display()))?.len();
        Ok(Build { seconds, binary_bytes })
    }

    fn build(&self, example: &str) -> Result<()> {
        let mut cargo = process::cargo(&self.dir);
        cargo.args(["build", "--release", "--example", example, "--target-dir"]).arg(&self.workspace.target);
        // Either cache would hide the time that is being measured.
        process::run(cargo.env("CARGO_INCREMENTAL", "0").env("RUSTC_WRAPPER", ""))
    }
}

/// Leaves out the compiled step, and puts `import` in place of the one other line that names backburn.
fn with_import(mut sources: Vec<Source>, import: &str) -> Result<Vec<Source>> {
    for source in sources.iter_mut().filter(|source| source.path.ends_with("compiled.rs")) {
        source.text = WITHOUT_COMPILING.into();
    }
    let count = |phrase| sources.iter().map(|source| source.text.matches(phrase).count()).sum::<usize>();
    ensure!(
        count(BACKBURN.import) == 1 && count("backburn::") == 1,
        "the example must name backburn once, as `{}`, or {} must follow its change",
        BACKBURN.import,
        file!()
    );
    for source in &mut sources {
        source.text = source.text.replace(BACKBURN.import, import);
    }
    Ok(sources)
}

fn manifest(workspace: &Workspace) -> Result<String> {
    let examples = workspace.package("backburn-examples")?;
    let needed = examples.dependencies.iter().filter(|dependency| !dependency.optional);
    let root_manifest = Source::read(workspace.root.join("Cargo.toml"))?.text;
    Ok(format!(
        r#"[workspace]

[package]
name = "build-time"
edition = "{edition}"

[lints.rust]
unexpected_cfgs = "allow"

[dependencies]
backburn-examples.path = {library}
burn-autodiff = "={peer_version}"
{dependencies}
{profiles}"#,
        edition = examples.edition,
        library = json!(examples.dir()),
        peer_version = workspace.package(PEER.decorator)?.version,
        dependencies = needed.map(manifest_line).collect::<String>(),
        profiles = profile_tables(&root_manifest),
    ))
}

/// JSON's strings and arrays are valid TOML.
fn manifest_line(dependency: &Dependency) -> String {
    let Dependency { name, uses_default_features, features, .. } = dependency;
    let origin = match &dependency.path {
        Some(path) => format!("path = {}", json!(path)),
        None => format!("version = {}", json!(dependency.requirement)),
    };
    format!("{name} = {{ {origin}, default-features = {uses_default_features}, features = {} }}\n", json!(features))
}

fn profile_tables(manifest: &str) -> String {
    let mut in_profile = false;
    let belongs_to_profile = |line: &&str| {
        if line.starts_with('[') {
            in_profile = line.starts_with("[profile.");
        }
        in_profile
    };
    manifest.split_inclusive('\n').filter(belongs_to_profile).collect()
}

fn write(path: &Path, text: &str) -> Result<()> {
    let dir = path.parent().expect("a file lies in a directory");
    fs::create_dir_all(dir)
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_swapped_example_no_longer_uses_backburn() {
        let example = Source::all_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/fashion")).unwrap();
        let text: String = with_import(example, PEER.import).unwrap().into_iter().map(|source| source.text).collect();
        assert!(text.contains(PEER.import) && !text.contains("backburn::"));
    }

    #[test]
    fn an_example_that_cannot_be_swapped_in_one_line_is_refused() {
        for text in ["use backburn::Autodiff;", &format!("{} use backburn::prelude::*;", BACKBURN.import)] {
            assert!(with_import(vec![Source::sample(text)], PEER.import).is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_profiles_of_the_root_manifest_carry_over() {
        let manifest = "[workspace]\nresolver = \"3\"\n[profile.release]\nlto = true\n[workspace.package]\n";
        assert_eq!(profile_tables(manifest), "[profile.release]\nlto = true\n");
    }
}
