//! Each op of Burn's backend traits has a case in the conformance suite.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use proc_macro2::TokenTree;

use super::methods;
use crate::source::Source;
use crate::workspace::Workspace;

const TRAITS: [&str; 5] = ["FloatTensorOps", "IntTensorOps", "BoolTensorOps", "ModuleOps", "ActivationOps"];

const CASES_DIR: &str = "crates/backburn-conformance/src/cases";

/// How the names end of the methods that read no element of a tensor, and of those that a case reaches by itself:
/// through its gradients, or on the way to the host.
const NEED_NO_CASE: [&str; 12] = [
    "_backward",
    "_data",
    "_device",
    "_detach",
    "_require_grad",
    "_empty",
    "_zeros",
    "_ones",
    "_full",
    "_random",
    "_arange",
    "_arange_step",
];

/// Holds the suite under `root` to the release of Burn that `workspace` uses.
pub fn check(workspace: &Workspace, root: &Path) -> Result<()> {
    let burn = Source::all_under(&workspace.package("burn-backend")?.dir().join("src"))?;
    let mut named = BTreeSet::new();
    for source in Source::all_under(&root.join(CASES_DIR))? {
        source.for_each_token_pair(|token, _| {
            if let TokenTree::Ident(name) = token {
                named.insert(name.to_string());
            }
        })?;
    }
    let mut ops = methods(&burn, &TRAITS)?;
    ops.retain(|op| !NEED_NO_CASE.iter().any(|end| op.name.ends_with(end)));
    let missing = ops.iter().filter(|op| !named.contains(&op.name));
    crate::refuse_any(&Vec::from_iter(missing.map(|op| format!("{} has no case; add one in {CASES_DIR}", op.name))))?;
    println!("audit: the conformance suite has all {} ops", ops.len());
    Ok(())
}
