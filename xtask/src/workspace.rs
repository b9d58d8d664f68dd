//! The part of `cargo metadata` that the tasks need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::process;

#[derive(Deserialize)]
pub struct Workspace {
    #[serde(rename = "workspace_root")]
    pub root: PathBuf,
    #[serde(rename = "target_directory")]
    pub target: PathBuf,
    #[serde(rename = "workspace_members")]
    members: Vec<String>,
    /// The members and everything they depend on.
    packages: Vec<Package>,
}

#[derive(Default, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub edition: String,
    pub dependencies: Vec<Dependency>,
    pub features: BTreeMap<String, Vec<String>>,
    pub description: Option<String>,
    pub license: Option<String>,
    pub readme: Option<PathBuf>,
    pub rust_version: Option<String>,
    pub keywords: Vec<String>,
    pub categories: Vec<String>,
    id: String,
    /// The registries that it may go to; absent for any.
    publish: Option<Vec<String>>,
    manifest_path: PathBuf,
}

#[derive(Default, Deserialize)]
pub struct Dependency {
    /// The package's own name, even where the manifest renames it.
    pub name: String,
    #[serde(rename = "req")]
    pub requirement: String,
    /// `dev` or `build`, and absent for a normal dependency.
    pub kind: Option<String>,
    pub optional: bool,
    pub uses_default_features: bool,
    pub features: Vec<String>,
    pub path: Option<PathBuf>,
}

impl Workspace {
    pub fn load() -> Result<Self> {
        Self::at(Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    /// The workspace that `dir` belongs to.
    pub fn at(dir: &Path) -> Result<Self> {
        // Without the filter, cargo downloads the dependencies of every platform.
        let arguments = ["metadata", "--format-version", "1", "--filter-platform", "host-tuple"];
        let json = process::stdout(process::cargo(dir).args(arguments))?;
        serde_json::from_str(&json).context("cannot parse the output of `cargo metadata`")
    }

    /// The members that go to a registry.
    pub fn published(&self) -> impl Iterator<Item = &Package> {
        let may_go = |package: &Package| package.publish.as_ref().is_none_or(|registries| !registries.is_empty());
        self.packages.iter().filter(move |package| self.members.contains(&package.id) && may_go(package))
    }

    /// The crates of Burn that it uses.
    pub fn burn_crates(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.name.split('-').next() == Some("burn"))
    }

    pub fn package(&self, name: &str) -> Result<&Package> {
        match self.packages.iter().filter(|package| package.name == name).collect::<Vec<_>>()[..] {
            [package] => Ok(package),
            [] => bail!("the workspace neither has nor uses a package named {name}"),
            _ => bail!("the workspace uses several versions of {name}; `cargo tree --duplicates` shows why"),
        }
    }
}

impl Package {
    pub fn dir(&self) -> &Path {
        self.manifest_path.parent().expect("a manifest lies in a directory")
    }
}

impl Dependency {
    pub fn is_normal(&self) -> bool {
        self.kind.is_none()
    }
}
