//! The conformance suite, and the recognition of the backends that it runs on.

#![expect(deprecated, reason = "ndarray is the only other backend that builds in a minute")]

use backburn_conformance::Suite;
use burn::backend::autodiff::BackendFamily;
use burn::backend::{Autodiff, Dispatch, Flex};
use burn_ndarray::NdArray;

#[test]
fn flex_conforms() {
    let report = Suite::quick().run::<Flex>(&Default::default());
    assert!(report.passed(), "{report}");
}

#[test]
fn ndarray_conforms() {
    let report = Suite::brief().run::<NdArray>(&Default::default());
    assert!(report.passed(), "{report}");
}

#[test]
fn backends_are_recognised() {
    assert_eq!(BackendFamily::of::<Flex>(), BackendFamily::Flex);
    assert_eq!(BackendFamily::of::<NdArray>(), BackendFamily::NdArray);
    assert_eq!(BackendFamily::of::<Autodiff<NdArray>>(), BackendFamily::Decorator);
    assert_eq!(BackendFamily::of::<Dispatch>(), BackendFamily::Dispatch);
}
