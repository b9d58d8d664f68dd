//! The conformance suite, and the recognition of the backend.

use backburn_backend::BackendFamily;
use backburn_conformance::Suite;
use burn_backend::Backend;

use crate::{Fused, Unfused};

fn assert_conforms<B: Backend>() {
    let report = Suite::brief().run::<B>(&Default::default());
    println!("{report}");
    assert!(report.passed());
}

#[test]
fn wgpu_conforms_without_fusion() {
    assert_conforms::<Unfused>();
}

#[test]
fn wgpu_conforms_with_fusion() {
    assert_conforms::<Fused>();
}

#[test]
fn it_is_recognised_with_and_without_fusion() {
    assert_eq!(BackendFamily::of::<Fused>(), BackendFamily::CubeCl);
    assert_eq!(BackendFamily::of::<Unfused>(), BackendFamily::CubeCl);
}
