//! `cargo xtask tidy`: the repository's rules that neither rustfmt nor clippy enforces.

mod layers;

use anyhow::Result;
use layers::Layers;
use proc_macro2::TokenTree;
use syn::punctuated::Punctuated;
use syn::{Attribute, Path, Token};

use crate::source::Source;
use crate::workspace::{Dependency, Package, Workspace};

/// A package holds only what lies in its own directory, so each links to these.
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// The crate that needs `std` and `unsafe` throughout.
const KERNELS: &str = "backburn-cpu";

const STUBS: [&str; 2] = ["todo", "unimplemented"];

/// The libraries replace the first, and must work on each of the others without it. burn-flex may be an optional
/// dependency, for a faster way on its tensors.
const FORBIDDEN_DEPENDENCIES: [&str; 10] = [
    "burn-autodiff",
    "burn-candle",
    "burn-cpu",
    "burn-cubecl",
    "burn-cuda",
    "burn-flex",
    "burn-ndarray",
    "burn-rocm",
    "burn-tch",
    "burn-wgpu",
];

pub fn run(workspace: &Workspace) -> Result<()> {
    let mut problems = Vec::new();
    let mut report = |path: &std::path::Path, faults: Vec<String>| {
        let path = path.strip_prefix(&workspace.root).unwrap_or(path);
        problems.extend(faults.iter().map(|fault| format!("{}: {fault}", path.display())));
    };

    let sources = Source::all_under(&workspace.root)?;
    let layers = Layers::of_core(&workspace.root)?;
    for source in &sources {
        report(&source.path, layers.faults(source)?);
        report(&source.path, missing_module_doc(source).into_iter().collect());
        if source.path.starts_with(workspace.root.join("crates")) {
            report(&source.path, stubs(source)?);
        }
    }
    for package in workspace.published() {
        let crate_root = Source::read(package.dir().join("src/lib.rs"))?;
        if package.name != KERNELS {
            report(&crate_root.path, missing_attributes(&crate_root, package.features.contains_key("std"))?);
        }
        report(&package.dir().join("Cargo.toml"), forbidden_dependencies(&package.dependencies));
        report(&package.dir().join("Cargo.toml"), missing_metadata(package));
        report(package.dir(), missing_licences(package.dir()));
    }

    crate::refuse_any(&problems)?;
    println!("tidy: {} files and {} published crates are in order", sources.len(), workspace.published().count());
    Ok(())
}

fn missing_module_doc(source: &Source) -> Option<String> {
    let purpose = source.text.lines().next().and_then(|line| line.strip_prefix("//!"));
    let is_missing = purpose.is_none_or(|purpose| purpose.trim().is_empty());
    is_missing.then(|| "open the file with a `//!` line that says what it is for".to_owned())
}

fn stubs(source: &Source) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    source.for_each_token_pair(|first, second| {
        if let (TokenTree::Ident(name), TokenTree::Punct(mark)) = (first, second)
            && STUBS.iter().any(|stub| name == stub)
            && mark.as_char() == '!'
            // Joined to what follows, it is the start of `!=`.
            && mark.spacing() == proc_macro2::Spacing::Alone
        {
            faults.push(format!("replace `{name}!` by an implementation, or by an error with a remedy"));
        }
    })?;
    Ok(faults)
}

/// A crate with the feature `std` promises to work without it.
fn missing_attributes(crate_root: &Source, has_std_feature: bool) -> Result<Vec<String>> {
    let attributes = crate_root.syntax()?.attrs;
    let required = [
        ("#![no_std]", !has_std_feature || attributes.iter().any(|attribute| attribute.path().is_ident("no_std"))),
        ("#![forbid(unsafe_code)]", attributes.iter().any(forbids_unsafe_code)),
    ];
    Ok(required.iter().filter(|(_, present)| !present).map(|(attribute, _)| format!("add `{attribute}`")).collect())
}

fn forbids_unsafe_code(attribute: &Attribute) -> bool {
    // Burn's traits for foreign buffers and for `distributed` cannot be implemented without it.
    let exception = r#"not(any(feature="cpu",feature="distributed")),forbid(unsafe_code)"#;
    let arguments = attribute.meta.require_list().map(|list| list.tokens.to_string().replace(' ', ""));
    if attribute.path().is_ident("cfg_attr") {
        return arguments.is_ok_and(|arguments| arguments == exception);
    }
    attribute.path().is_ident("forbid")
        && attribute
            .parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
            .is_ok_and(|lints| lints.iter().any(|lint| lint.is_ident("unsafe_code")))
}

fn missing_metadata(package: &Package) -> Vec<String> {
    let fields = [
        ("description", package.description.is_some()),
        ("license", package.license.is_some()),
        ("readme", package.readme.is_some()),
        ("rust-version", package.rust_version.is_some()),
        ("keywords", !package.keywords.is_empty()),
        ("categories", !package.categories.is_empty()),
    ];
    fields
        .iter()
        .filter(|(_, present)| !present)
        .map(|(field, _)| format!("set `{field}`, or `publish = false`"))
        .collect()
}

fn missing_licences(dir: &std::path::Path) -> Vec<String> {
    let missing = LICENCES.iter().filter(|licence| !dir.join(licence).is_file());
    missing.map(|licence| format!("link the repository's {licence} here")).collect()
}

fn forbidden_dependencies(dependencies: &[Dependency]) -> Vec<String> {
    dependencies
        .iter()
        .filter(|dependency| dependency.is_normal() && FORBIDDEN_DEPENDENCIES.contains(&dependency.name.as_str()))
        .filter(|dependency| !(dependency.optional && dependency.name == "burn-flex"))
        .map(|dependency| format!("a published crate must not depend on {}; remove it", dependency.name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_must_open_with_its_purpose() {
        assert_eq!(missing_module_doc(&Source::sample("//! Adds.\nfn add() {}")), None);
        for text in ["", "//!\nfn add() {}", "// Adds.", "/// Adds.\nfn add() {}", "#![no_std]\n//! Adds."] {
            assert!(missing_module_doc(&Source::sample(text)).is_some(), "{text:?}");
        }
    }

    #[test]
    fn stubs_are_found_in_functions_and_macros() {
        let text = r#"fn f() { if true { core::todo!() } } macro_rules! m { () => { unimplemented!("later") } }"#;
        assert_eq!(stubs(&Source::sample(text)).unwrap().len(), 2);
    }

    #[test]
    fn a_mention_of_a_stub_is_no_stub() {
        let text = "/// No todo!() here.\nfn f(todo: &str) -> bool { todo != \"unimplemented!()\" }";
        assert!(stubs(&Source::sample(text)).unwrap().is_empty());
    }

    #[test]
    fn a_crate_root_must_be_no_std_and_forbid_unsafe_code() {
        let missing = |text| missing_attributes(&Source::sample(text), true).unwrap();
        assert!(missing("#![no_std] #![forbid(missing_docs, unsafe_code)]").is_empty());
        assert_eq!(missing("// #![no_std]\n#![forbid(unsafe_code)]"), ["add `#![no_std]`"]);
        assert_eq!(missing("#![no_std] #![deny(unsafe_code)]"), ["add `#![forbid(unsafe_code)]`"]);
    }

    #[test]
    fn a_crate_without_the_feature_std_may_need_std() {
        assert!(missing_attributes(&Source::sample("#![forbid(unsafe_code)]"), false).unwrap().is_empty());
    }

    #[test]
    fn a_package_must_describe_itself_and_carry_both_licences() {
        let mut package = Package::default();
        package.description = Some("Adds.".into());
        let faults = missing_metadata(&package).concat();
        assert!(faults.contains("rust-version") && !faults.contains("description"), "{faults}");

        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("LICENSE-MIT"), "").unwrap();
        assert_eq!(missing_licences(dir.path()), ["link the repository's LICENSE-APACHE here"]);
    }

    #[test]
    fn a_backend_may_be_a_dev_dependency_only() {
        let faults = |name: &str, kind: Option<&str>| {
            let dependency = Dependency { name: name.into(), kind: kind.map(Into::into), ..Dependency::default() };
            forbidden_dependencies(&[dependency]).len()
        };
        assert_eq!(faults("burn-flex", None), 1);
        assert_eq!(faults("burn-autodiff", None), 1);
        assert_eq!(faults("burn-flex", Some("dev")), 0);
        assert_eq!(faults("burn-backend", None), 0);
    }
}
