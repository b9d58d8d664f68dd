//! An empty project outside the checkout, as a user would have it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Release;
use crate::process;
use crate::workspace::Workspace;

const HEAD: &str = "[package]\nname = \"application\"\nedition = \"2024\"\n\n[profile.dev]\ndebug = false\n\n";

pub struct Project(TempDir);

impl Project {
    /// One whose manifest ends with `tables`. It keeps the versions that are locked for the release.
    pub fn new(workspace: &Workspace, release: &Release, tables: &str) -> Result<Self> {
        let project = Self(tempfile::tempdir().context("cannot make a temporary directory")?);
        project.write("Cargo.toml", &format!("{HEAD}{tables}"))?;
        project.write("Cargo.lock", &read(&workspace.root.join(release.dir).join("Cargo.lock"))?)?;
        project.write("src/lib.rs", "")?;
        process::run(project.cargo().args(["update", "--quiet", "--workspace"]))?;
        Ok(project)
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn cargo(&self) -> Command {
        process::cargo(self.dir())
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.dir().join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(self.dir())).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Takes `burn-autodiff` from `source`, by the steps that the docs give.
    pub fn patch(&self, source: &str) -> Result<()> {
        let manifest = read(&self.dir().join("Cargo.toml"))?;
        self.write("Cargo.toml", &format!("{manifest}\n[patch.crates-io]\nburn-autodiff = {{ {source} }}\n"))?;
        process::run(self.cargo().args(["update", "--quiet", "burn-autodiff"]))
    }

    /// Whether ours is the only `burn-autodiff` in the lock file.
    pub fn is_patched(&self) -> Result<bool> {
        Ok(locks_only_ours(&read(&self.dir().join("Cargo.lock"))?))
    }
}

pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn locks_only_ours(lock: &str) -> bool {
    let entries = lock.split("\n\n").filter(|entry| entry.starts_with("[[package]]\nname = \"burn-autodiff\"\n"));
    matches!(entries.collect::<Vec<_>>()[..], [entry] if entry.contains("\"backburn"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_that_is_unused_or_stands_beside_burns_package_does_not_count() {
        let entry = |table, uses| format!("[[{table}]]\nname = \"burn-autodiff\"\ndependencies = [\"{uses}\"]\n\n");
        let (ours, theirs) = (entry("package", "backburn"), entry("package", "burn-backend"));
        assert!(locks_only_ours(&ours));
        for lock in [String::new(), theirs.clone() + &entry("patch.unused", "backburn"), ours + &theirs] {
            assert!(!locks_only_ours(&lock), "{lock}");
        }
    }
}
