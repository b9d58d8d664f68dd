//! The conformance suite on LibTorch, and on each CPU backend behind Dispatch.

use backburn::BackendFamily;
use backburn_conformance::{Report, Suite};
use burn_dispatch::{Dispatch, DispatchDevice};
use burn_tch::{LibTorch, LibTorchDevice};

#[track_caller]
fn assert_passed(report: Report) {
    println!("{report}");
    assert!(report.passed());
}

/// burn-tch refuses these.
fn on_libtorch() -> Suite {
    Suite::quick().without(["deform_conv2d", "Lanczos3", "IndexingUpdateOp::Mul", "IndexingUpdateOp::Max"])
}

#[test]
fn libtorch_conforms() {
    assert_passed(on_libtorch().run::<LibTorch>(&LibTorchDevice::Cpu));
}

#[test]
fn dispatch_conforms_on_libtorch() {
    assert_passed(on_libtorch().run::<Dispatch>(&DispatchDevice::LibTorch(LibTorchDevice::Cpu)));
}

#[test]
fn dispatch_conforms_on_flex() {
    assert_passed(Suite::quick().run::<Dispatch>(&DispatchDevice::Flex(Default::default())));
}

#[test]
fn dispatch_conforms_on_ndarray() {
    assert_passed(Suite::quick().without(["fft"]).run::<Dispatch>(&DispatchDevice::NdArray(Default::default())));
}

/// When this test fails, the backend has been mended, and the cure can go.
#[test]
fn undecorated_libtorch_still_writes_through_a_transpose_and_inverts_the_mask_of_attention() {
    let report = Suite::quick().only(["float_exp", "attention"]).run_undecorated::<LibTorch>(&LibTorchDevice::Cpu);
    let problem = |op| report.failures.iter().find(|failure| failure.op == op).map(|failure| &failure.problem);
    assert!(problem("float_exp").is_some_and(|problem| problem.contains("overwritten")), "{report}");
    assert!(problem("attention").is_some(), "{report}");
}

#[test]
fn backends_are_recognised() {
    assert_eq!(BackendFamily::of::<LibTorch>(), BackendFamily::LibTorch);
    assert_eq!(BackendFamily::on::<Dispatch>(&DispatchDevice::LibTorch(LibTorchDevice::Cpu)), BackendFamily::LibTorch);
    assert_eq!(BackendFamily::on::<Dispatch>(&DispatchDevice::Flex(Default::default())), BackendFamily::Dispatch);
}
