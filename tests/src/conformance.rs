//! The conformance suite on the CPU backends.

use backburn::{Autodiff, BackendFamily, Forward, Trace};
use backburn_conformance::{Report, Suite};
use burn_flex::Flex;
use burn_ndarray::NdArray;

#[track_caller]
pub fn assert_passed(report: Report) {
    println!("{report}");
    assert!(report.passed());
}

#[test]
fn flex_conforms() {
    assert_passed(Suite::quick().run::<Flex>(&Default::default()));
}

#[test]
fn ndarray_conforms() {
    assert_passed(Suite::quick().without(["fft"]).run::<NdArray>(&Default::default()));
}

/// So the suite can fail. When this test does, the backend has been mended, and the cure can go.
#[test]
fn undecorated_ndarray_still_scrambles_a_shared_transpose() {
    let report =
        Suite::quick().only(["float_abs", "float_recip", "float_exp"]).run_undecorated::<NdArray>(&Default::default());
    assert_eq!(
        Vec::from_iter(report.failures.iter().map(|failure| failure.op)),
        ["float_abs", "float_recip"],
        "{report}"
    );
}

#[test]
fn backends_are_recognised() {
    assert_eq!(BackendFamily::of::<Flex>(), BackendFamily::Flex);
    assert_eq!(BackendFamily::of::<NdArray>(), BackendFamily::NdArray);
    assert_eq!(BackendFamily::of::<NdArray<f64>>(), BackendFamily::NdArray);
    assert_eq!(BackendFamily::of::<Autodiff<NdArray>>(), BackendFamily::Decorator);
    assert_eq!(BackendFamily::of::<Forward<Flex>>(), BackendFamily::Decorator);
    assert_eq!(BackendFamily::of::<Trace<Flex>>(), BackendFamily::Trace);
}
