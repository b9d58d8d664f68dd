//! The conformance suite on burn-wgpu. `cargo xtask gpu` runs more of it, with autotuning.

use super::{Fused, Unfused};
use crate::conformance::assert_passed;
use backburn_conformance::Suite;

#[test]
fn wgpu_conforms_without_fusion() {
    assert_passed(Suite::brief().run::<Unfused>(&Default::default()));
}

#[test]
fn wgpu_conforms_with_fusion() {
    assert_passed(Suite::brief().run::<Fused>(&Default::default()));
}
