//! The conformance suite on burn-wgpu. `cargo xtask gpu` runs more of it, with autotuning.

use super::{Fused, Unfused};
use crate::conformance::assert_passed;
use backburn::BackendFamily;
use backburn_conformance::Suite;
use burn_backend::Backend;

#[test]
fn wgpu_conforms_without_fusion() {
    assert_passed(Suite::brief().run::<Unfused>(&Default::default()));
}

#[test]
fn wgpu_conforms_with_fusion() {
    assert_passed(Suite::brief().run::<Fused>(&Default::default()));
}

#[test]
fn it_is_recognised_with_and_without_fusion() {
    assert_eq!(BackendFamily::of::<Fused>(), BackendFamily::CubeCl);
    assert_eq!(BackendFamily::of::<Unfused>(), BackendFamily::CubeCl);
    // Transfers know CUDA by the runtime that stands in this place.
    for name in [Fused::name(&Default::default()), Unfused::name(&Default::default())] {
        assert!(name.contains("cubecl<wgpu"), "{name}");
    }
}
