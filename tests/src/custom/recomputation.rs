//! Custom ops under regions and budgets.

use super::ops::{Exp, ProductAndSum, cube};
use super::{Vector, call};
use crate::support::{OnFlex, assert_grad, filled, values};
use backburn::custom::{Custom, CustomOp, Needs, Saved, TensorList};
use backburn::{Autodiff, Budget, checkpoint, with_budget};
use backburn_testkit::alloc::measure;
use burn::tensor::{Shape, Tensor};
use burn_flex::Flex;

const LEN: usize = 8192;
const LINK: usize = 4 * LEN;
const LINKS: usize = 24;

/// The gradient of a chain, and the bytes that were live between its two passes.
fn step(chain: impl FnOnce(Vector) -> Vector) -> (f64, usize) {
    let x = filled::<OnFlex, 1>([LEN], 0.5).require_grad();
    let (loss, usage) = measure(|| chain(x.clone()).sum());
    (values(x.grad(&loss.backward()).unwrap().narrow(0, 0, 1))[0], usage.live as usize)
}

/// Checks that a region and a budget each keep a fraction of what a chain of `link` saves, for the same gradient.
fn assert_recomputed(link: impl Fn(Vector) -> Vector) {
    let chain = |x| (0..LINKS).fold(x, |x, _| link(x));
    let (want, everything) = step(chain);
    assert!(want != 0.0 && everything >= (LINKS - 1) * LINK, "{want}, from {everything} bytes");

    let (got, kept) = step(|x| checkpoint(|| chain(x)));
    assert!(got == want && kept < everything / 4, "in a region: {got} for {want}, from {kept} bytes");

    let ((got, kept), report) = with_budget(everything / 2, || step(chain));
    assert!(got == want && kept < everything * 2 / 3, "in a budget: {got} for {want}, from {kept} bytes\n{report}");
    assert_eq!(report.overshoot_bytes(), 0, "{report}");
}

#[test]
fn a_saved_result_is_recomputed() {
    let op = Custom::new(Exp);
    assert_recomputed(|x| call(&op, -x));
}

#[test]
fn each_of_several_results_is_recomputed() {
    let op = Custom::new(ProductAndSum);
    assert_recomputed(|x| {
        let mut results = op.apply((x.clone(), x));
        (results.take::<2>(1).reshape([LEN]) - results.take::<1>(0)).sin()
    });
}

#[test]
fn the_saved_input_of_an_op_that_tells_no_shapes_is_recomputed() {
    let (op, x) = (cube(), filled::<OnFlex, 1>([LEN], 0.5));
    let heads = |w: Vector| (0..LINKS).map(|_| call(&op, w.clone() + x.clone()).sum()).reduce(Vector::add).unwrap();
    let (got, kept) = step(|w| checkpoint(|| heads(w)));
    assert!(got == 3.0 * LINKS as f64 && kept < 4 * LINK, "{got}, from {kept} bytes");
}

#[test]
fn a_region_recomputes_an_op_that_tells_no_shapes() {
    let op = cube();
    let chain = |x: Vector| (0..LINKS).fold(x, |x, _| call(&op, x) * 4.0);
    let (got, kept) = step(|x| checkpoint(|| chain(x)));
    assert!(got == step(chain).0 && kept < 4 * LINK, "{got}, from {kept} bytes");
}

#[test]
fn only_what_the_tracked_inputs_need_is_saved() {
    let (op, other) = (Custom::new(ProductAndSum), filled::<OnFlex, 1>([LEN], 3.0));
    let (got, kept) = step(|x| op.apply((x * 2.0, other.clone())).take(0));
    assert!(got == 6.0 && kept < LINK, "{got}, from {kept} bytes");
}

/// Its forward pass differentiates a sine, on the strategy of the graph that replays it.
#[cfg(not(burn_0_22))]
struct Cosine;

#[cfg(not(burn_0_22))]
type Budgeted = Tensor<Autodiff<Flex, Budget<1>>, 1>;

#[cfg(not(burn_0_22))]
impl CustomOp<Flex> for Cosine {
    fn name(&self) -> &'static str {
        "cosine"
    }

    fn shapes(&self, inputs: &[Shape]) -> Option<Vec<Shape>> {
        Some(inputs.to_vec())
    }

    fn forward(&self, mut inputs: TensorList<Flex>) -> TensorList<Flex> {
        let x = Budgeted::from_inner(inputs.take(0)).require_grad();
        x.grad(&x.clone().sin().backward()).unwrap().into()
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn vjp(&self, _: Saved<Flex>, mut grads: TensorList<Flex>) -> TensorList<Flex> {
        grads.take::<1>(0).into()
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn an_op_that_differentiates_inside_is_replayed_under_the_budget_strategy() {
    let x: Budgeted = filled([16], 0.0).require_grad();
    let y = checkpoint(|| Custom::new(Cosine).apply(x.clone()).take::<1>(0).sin());
    assert_grad(&x, &y.sum().backward(), &[1f64.cos(); 16]);
}
