//! Cargo drops a patch with only a warning, if Burn asks for a later version of it or of one of its dependencies.

const WORKSPACE: &str = include_str!("../../Cargo.toml");
const PATCH: &str = include_str!("../../burn-autodiff/Cargo.toml");

#[test]
fn the_patch_accepts_later_patch_releases_of_burn() {
    assert!(PATCH.lines().any(|line| line == r#"version = "0.22.99""#));
    let parts_of_burn: Vec<_> =
        WORKSPACE.lines().filter(|line| line.starts_with("burn-") && line.contains("version")).collect();
    assert!(
        !parts_of_burn.is_empty() && parts_of_burn.iter().all(|line| line.contains(r#"version = "0.22."#)),
        "{parts_of_burn:?}"
    );
}
