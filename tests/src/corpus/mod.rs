//! backburn's derivatives against PyTorch's, on the programs of `tests/corpus/`.

mod compiled;
mod judge;
#[cfg(feature = "linalg")]
mod linalg;
mod programs;

use crate::support::{OnFlex, OnNdArray, without_autodiff};
use backburn::Autodiff;
use backburn_corpus::case::{self, Case};
use backburn_testkit::strategy::{Mode, Switched};
use burn::tensor::backend::Backend;
use burn_flex::Flex;
use burn_ndarray::NdArray;

use judge::{Kind, Verdict, first_order, guarded, recorded_second_order, swept_forward};
#[cfg(not(burn_0_22))]
use judge::{carried_forward, second_order};

#[cfg(feature = "linalg")]
use linalg::linalg_step;

#[cfg(not(feature = "linalg"))]
fn linalg_step<B: Backend>(
    step: &case::Step,
    _: Vec<burn::tensor::ops::FloatTensor<B>>,
) -> Vec<burn::tensor::ops::FloatTensor<B>> {
    step.unknown("op without the feature `linalg`")
}

fn assert_all_pass<B: Backend>(cases: impl Iterator<Item = Case>, count: usize, check: fn(&Case) -> Verdict) {
    assert_all_pass_in::<B>(&Mode::ALL, cases, count, check);
}

/// Runs `check`, in each of the modes, on each case whose output the plain backend `B` gets right.
///
/// The caller states how many cases that is at least, so that a corpus cannot pass by being skipped. On ndarray the
/// exact number is not the same everywhere.
fn assert_all_pass_in<B: Backend>(
    modes: &[Mode],
    cases: impl Iterator<Item = Case>,
    count: usize,
    check: fn(&Case) -> Verdict,
) {
    let cases: Vec<_> =
        cases.filter(|case| without_autodiff(|| guarded(|| judge::forward::<B>(case))).is_ok()).collect();
    let failure = |case: &Case| {
        modes.iter().find_map(|mode| {
            let fault = mode.run(|| guarded(|| check(case))).err().filter(|fault| !fault.is_excused(case))?;
            Some(format!("{} in mode {mode:?}: {}", case.name, fault.message))
        })
    };
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} of {} cases failed:\n{}", failures.len(), cases.len(), failures.join("\n"));
    assert!(cases.len() >= count, "only {} cases were judged, and not {count}", cases.len());
}

#[test]
fn gradients_agree_with_pytorch_on_flex() {
    assert_all_pass::<Flex>(case::all(), 2222, first_order::<OnFlex>);
}

#[test]
#[cfg(not(burn_0_22))]
fn gradients_agree_with_pytorch_on_ndarray() {
    assert_all_pass::<NdArray>(case::all(), 2130, first_order::<OnNdArray>);
}

#[test]
#[cfg(not(burn_0_22))]
fn nested_second_derivatives_agree_with_pytorch_on_flex() {
    let cases = case::all().filter(Case::has_second_order);
    assert_all_pass::<Flex>(cases, 2117, second_order::<Autodiff<OnFlex, Switched>>);
}

#[test]
#[cfg(not(burn_0_22))]
fn nested_second_derivatives_agree_with_pytorch_on_ndarray() {
    let cases = case::all().filter(Case::has_second_order);
    assert_all_pass::<NdArray>(cases, 2030, second_order::<Autodiff<OnNdArray, Switched>>);
}

#[test]
fn recorded_second_derivatives_agree_with_pytorch_on_flex() {
    assert_all_pass::<Flex>(case::all().filter(Case::has_second_order), 2117, recorded_second_order::<OnFlex>);
}

#[test]
#[cfg(not(burn_0_22))]
fn recorded_second_derivatives_agree_with_pytorch_on_ndarray() {
    assert_all_pass::<NdArray>(case::all().filter(Case::has_second_order), 2030, recorded_second_order::<OnNdArray>);
}

#[test]
fn jvp_agrees_with_pytorch_on_flex() {
    assert_all_pass::<Flex>(case::all(), 2222, swept_forward::<OnFlex>);
}

#[test]
#[cfg(not(burn_0_22))]
fn jvp_agrees_with_pytorch_on_ndarray() {
    assert_all_pass::<NdArray>(case::all(), 2130, swept_forward::<OnNdArray>);
}

#[test]
#[cfg(not(burn_0_22))]
fn the_forward_backend_agrees_with_pytorch_on_flex() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], case::all(), 2222, carried_forward::<Flex>);
}

#[test]
#[cfg(not(burn_0_22))]
fn the_forward_backend_agrees_with_pytorch_on_ndarray() {
    assert_all_pass_in::<NdArray>(&[Mode::Keep], case::all(), 2130, carried_forward::<NdArray>);
}

#[test]
fn the_judge_refuses_a_tangent_that_is_off_by_a_thousandth() {
    for check in [
        swept_forward::<OnFlex>,
        #[cfg(not(burn_0_22))]
        carried_forward::<Flex>,
    ] {
        let mut case = case::named("sin#0");
        check(&case).unwrap();

        case.output.jvp[0] += 1e-3;
        assert_eq!(check(&case).unwrap_err().kind, Kind::Derivative);
    }
}

#[test]
fn the_judge_refuses_a_gradient_that_is_off_by_a_thousandth() {
    let mut case = case::named("sin#0");
    first_order::<OnFlex>(&case).unwrap();

    case.inputs[0].grad.as_mut().unwrap()[0] += 1e-3;
    let fault = first_order::<OnFlex>(&case).unwrap_err();
    assert_eq!(fault.kind, Kind::Derivative);
    assert!(!fault.is_excused(&case));
}

#[test]
fn the_judge_refuses_a_second_derivative_that_is_off_by_a_thousandth() {
    for check in [
        recorded_second_order::<OnFlex>,
        #[cfg(not(burn_0_22))]
        second_order::<Autodiff<OnFlex, Switched>>,
    ] {
        let mut case = case::named("sin#0");
        check(&case).unwrap();

        case.inputs[0].hvp.as_mut().unwrap()[0] += 1e-3;
        assert_eq!(check(&case).unwrap_err().kind, Kind::Derivative);
    }
}

#[test]
fn a_convention_does_not_excuse_a_wrong_output() {
    let mut case = case::named("relu.kink#0");
    case.output.values[0] += 1e-3;
    assert!(case.is_convention());
    assert!(!first_order::<OnFlex>(&case).unwrap_err().is_excused(&case));
}
