//! Local git repositories, for checks of what a user takes from git.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;
use crate::workspace::Workspace;

/// Commits the working tree to a new repository, and gives its URL.
pub fn working_tree(workspace: &Workspace) -> Result<String> {
    snapshot(&workspace.root, &workspace.target.join("install-check.git"), "snapshot")
}

/// Makes `repository` anew, with one commit of `tree` that has this `tag`, and gives its URL.
///
/// Cargo keeps a clone for each URL, so a check should always give the same path.
pub fn snapshot(tree: &Path, repository: &Path, tag: &str) -> Result<String> {
    if repository.exists() {
        fs::remove_dir_all(repository).with_context(|| format!("cannot clear {}", repository.display()))?;
    }
    process::run(Command::new("git").args(["init", "--quiet", "--bare"]).arg(repository))?;
    let settings = ["user.name=xtask", "user.email=xtask@localhost", "commit.gpgsign=false", "tag.gpgsign=false"];
    for arguments in [&["add", "--all"][..], &["commit", "--quiet", "--message=Snapshot"], &["tag", tag]] {
        let mut git = Command::new("git");
        git.current_dir(tree).arg("--work-tree=.").arg("--git-dir").arg(repository);
        process::run(git.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments))?;
    }
    Ok(format!("file://{}", repository.display()))
}
