//! `cargo xtask audit`: backburn overrides every default method of Burn's backend traits, or says why not.
//!
//! The compiler accepts a default left in place. But the default composes other ops, so the inner backend's own fused
//! or GPU kernel would silently never run.

pub mod coverage;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use proc_macro2::TokenTree;
use syn::{Item, TraitItem};

use crate::source::Source;
use crate::workspace::Workspace;

const TRAITS: [&str; 9] = [
    "Backend",
    "AutodiffBackend",
    "FloatTensorOps",
    "IntTensorOps",
    "BoolTensorOps",
    "QTensorOps",
    "ModuleOps",
    "ActivationOps",
    "TransactionOps",
];

const OVERRIDES_DIR: &str = "crates/backburn/src/backend";

const EXEMPTIONS: [Exemption; 0] = [];

/// A default that is kept on purpose.
pub struct Exemption {
    pub method: &'static str,
    pub reason: &'static str,
}

struct Method {
    owner: &'static str,
    name: String,
    has_default: bool,
}

pub fn run(workspace: &Workspace) -> Result<()> {
    check(workspace, &Source::all_under(&workspace.root.join(OVERRIDES_DIR))?, &EXEMPTIONS)?;
    coverage::check(workspace, &workspace.root)
}

/// Holds `sources` to the release of Burn that `workspace` uses.
pub fn check(workspace: &Workspace, sources: &[Source], exemptions: &[Exemption]) -> Result<()> {
    let burn = workspace.package("burn-backend")?;
    let defaults = default_methods(&Source::all_under(&burn.dir().join("src"))?, &TRAITS)?;
    crate::refuse_any(&problems(&defaults, &function_names(sources)?, exemptions))?;

    let (all, kept) = (defaults.len(), exemptions.len());
    println!("audit: {} of the {all} default methods of burn-backend {} are overridden", all - kept, burn.version);
    for Exemption { method, reason } in exemptions {
        println!("  kept {method}: {reason}");
    }
    Ok(())
}

fn default_methods(sources: &[Source], traits: &[&'static str]) -> Result<Vec<Method>> {
    Ok(methods(sources, traits)?.into_iter().filter(|method| method.has_default).collect())
}

/// Refuses what it cannot see into, so that a change in Burn's layout cannot empty the audit.
fn methods(sources: &[Source], traits: &[&'static str]) -> Result<Vec<Method>> {
    let files = sources.iter().map(Source::syntax).collect::<Result<Vec<_>>>()?;
    let mut methods = Vec::new();
    for &owner in traits {
        let declaration = files.iter().flat_map(|file| &file.items).find_map(|item| match item {
            Item::Trait(declaration) if declaration.ident == owner => Some(declaration),
            _ => None,
        });
        let declaration = declaration.with_context(|| format!("Burn has no trait {owner}; update the audit's list"))?;
        for item in &declaration.items {
            match item {
                TraitItem::Fn(method) => {
                    methods.push(Method {
                        owner,
                        name: method.sig.ident.to_string(),
                        has_default: method.default.is_some(),
                    });
                }
                TraitItem::Macro(_) => bail!("a macro declares part of {owner}; teach the audit to expand it"),
                _ => {}
            }
        }
    }
    Ok(methods)
}

/// Goes by tokens, since most definitions are rows of macro tables.
fn function_names(sources: &[Source]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for source in sources {
        source.for_each_token_pair(|first, second| {
            if let (TokenTree::Ident(keyword), TokenTree::Ident(name)) = (first, second)
                && keyword == "fn"
            {
                names.insert(name.to_string());
            }
        })?;
    }
    Ok(names)
}

fn problems(defaults: &[Method], defined: &BTreeSet<String>, exemptions: &[Exemption]) -> Vec<String> {
    let mut problems = Vec::new();
    for Method { owner, name, .. } in defaults {
        if !defined.contains(name) && !exemptions.iter().any(|exemption| exemption.method == name) {
            problems.push(format!(
                "{owner}::{name} keeps its default; define it in {OVERRIDES_DIR} or exempt it in {}",
                file!()
            ));
        }
    }
    for &Exemption { method, reason } in exemptions {
        if defined.contains(method) {
            problems.push(format!("{method} is exempt but defined; remove its stale exemption"));
        } else if !defaults.iter().any(|default| default.name == method) {
            problems.push(format!("{method} is exempt but is no default method; remove its stale exemption"));
        } else if reason.trim().is_empty() {
            problems.push(format!("{method} is exempt without a reason; give one"));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    const BURN: &str = "
        pub trait Ops { fn required(); fn softmax() {} }
        pub trait Unrelated { fn other() {} }";

    fn audit(ours: &str, exemptions: &[Exemption]) -> Vec<String> {
        let defaults = default_methods(&[Source::sample(BURN)], &["Ops"]).unwrap();
        problems(&defaults, &function_names(&[Source::sample(ours)]).unwrap(), exemptions)
    }

    #[track_caller]
    fn assert_only_problem(problems: &[String], phrase: &str) {
        assert!(matches!(problems, [problem] if problem.contains(phrase)), "{problems:?}");
    }

    #[test]
    fn a_default_left_in_place_is_named() {
        assert_only_problem(&audit("fn required() {} fn softmax_backward() {}", &[]), "Ops::softmax");
    }

    #[test]
    fn a_row_of_a_macro_table_counts_as_a_definition() {
        assert!(audit("impl Ops for Ours { forward! { fn softmax(x: Float) -> Float; } }", &[]).is_empty());
    }

    #[test]
    fn comments_strings_and_calls_do_not_count_as_definitions() {
        let ours = r#"
            // fn softmax
            /* fn softmax */
            /// fn softmax
            fn required() { softmax("fn softmax") }"#;
        assert_only_problem(&audit(ours, &[]), "Ops::softmax");
    }

    #[test]
    fn an_exemption_needs_a_reason() {
        assert!(audit("", &[Exemption { method: "softmax", reason: "no backend has a kernel" }]).is_empty());
        assert_only_problem(&audit("", &[Exemption { method: "softmax", reason: " " }]), "without a reason");
    }

    #[test]
    fn an_exemption_of_a_defined_or_unknown_method_is_stale() {
        for method in ["softmax", "removed"] {
            assert_only_problem(&audit("fn softmax() {}", &[Exemption { method, reason: "it was right" }]), "stale");
        }
    }

    #[test]
    fn a_trait_that_cannot_be_read_is_an_error() {
        for (burn, phrase) in [("trait Renamed {}", "no trait Ops"), ("trait Ops { methods!(); }", "macro")] {
            let error = default_methods(&[Source::sample(burn)], &["Ops"]).err().expect("the trait is unreadable");
            assert!(error.to_string().contains(phrase), "{error}");
        }
    }
}
