//! A custom op that breaks its contract is named, with the remedy.

use super::call;
use crate::support::{OnFlex as A, assert_says, constant, in_every_mode, leaf, panic_of, varied};
use backburn::custom::{Custom, CustomOp, Needs, Saved, TensorList};
use backburn::{Forward, jvp};
use burn::tensor::{DType, Shape};
use burn_flex::Flex;

type List = TensorList<Flex>;

/// The identity, with whatever mistakes a test gives it.
#[derive(Clone, Copy)]
struct Faulty {
    forward: fn(List) -> List,
    needs: Needs,
    /// Stands for both rules.
    rule: fn(Saved<Flex>, List) -> List,
    shape: Option<usize>,
}

const SOUND: Faulty = Faulty { forward: |list| list, needs: Needs::NOTHING, rule: |_, list| list, shape: None };

impl CustomOp<Flex> for Faulty {
    fn name(&self) -> &'static str {
        "faulty"
    }

    fn forward(&self, inputs: List) -> List {
        (self.forward)(inputs)
    }

    fn needs(&self, _: usize) -> Needs {
        self.needs
    }

    fn vjp(&self, at: Saved<Flex>, grads: List) -> List {
        (self.rule)(at, grads)
    }

    fn jvp(&self, at: Saved<Flex>, tangents: List) -> Option<List> {
        Some((self.rule)(at, tangents))
    }

    fn shapes(&self, _: &[Shape]) -> Option<Vec<Shape>> {
        Some(vec![[self.shape?].into()])
    }
}

const SUMS: Faulty = Faulty { rule: |_, mut list| list.take::<1>(0).sum().into(), ..SOUND };
const GIVES_NOTHING: Faulty = Faulty { rule: |_, _| List::new(), ..SOUND };

/// The panic of a step with the op, on a vector of three.
fn failure(op: Faulty) -> String {
    panic_of(|| call(&Custom::new(op), varied([3]).require_grad().exp()).exp().backward())
}

#[test]
fn a_gradient_of_the_wrong_shape_or_type_is_refused() {
    assert_says(failure(SUMS), &["`faulty`", "[1]", "[3]", "place 0"]);
    let widens = Faulty { rule: |_, mut list| list.take::<1>(0).cast(DType::F64).into(), ..SOUND };
    assert_says(failure(widens), &["`faulty`", "cast"]);
}

#[test]
fn too_few_gradients_are_refused() {
    assert_says(failure(GIVES_NOTHING), &["`faulty`", "0 gradients", "must give 1"]);
}

#[test]
#[cfg(not(burn_0_22))]
fn too_few_tangents_or_one_of_the_wrong_shape_are_refused() {
    for (op, parts) in [(GIVES_NOTHING, ["`faulty`", "0 tangents"]), (SUMS, ["`faulty`", "[1]"])] {
        let op = Custom::new(op);
        assert_says(panic_of(|| jvp(|x| call(&op, x).exp(), varied([3]), varied([3]))), &parts);
        assert_says(panic_of(|| jvp(|x| call(&op, x), varied([3]), varied([3]))), &parts);
        assert_says(panic_of(|| op.apply_dual(Forward::dual(varied([3]), varied([3])))), &parts);
    }
}

#[test]
fn reading_a_value_that_was_not_declared_is_refused() {
    assert_says(failure(Faulty { rule: |mut at, _| at.inputs.take::<1>(0).into(), ..SOUND }), &["place 0", "`needs`"]);
}

#[test]
fn declaring_a_value_that_does_not_exist_is_refused() {
    for needs in [Needs::input(1), Needs::output(1)] {
        in_every_mode(|| assert_says(failure(Faulty { needs, ..SOUND }), &["`faulty`", "does not have"]));
    }
}

#[test]
fn reading_a_value_with_the_wrong_rank_is_refused() {
    assert_says(failure(Faulty { forward: |mut list| list.take::<2>(0).into(), ..SOUND }), &["[3]", "rank 2"]);
}

#[test]
fn no_input_or_no_result_is_refused() {
    assert_says(failure(Faulty { forward: |_| List::new(), ..SOUND }), &["`faulty`", "one result"]);
    assert_says(panic_of(|| Custom::new(SOUND).apply(TensorList::<A>::new())), &["`faulty`", "one input"]);
}

#[test]
fn shapes_that_the_results_do_not_have_are_refused() {
    assert_says(failure(Faulty { shape: Some(7), ..SOUND }), &["`faulty`", "[7]", "[3]"]);
    let right = Custom::new(Faulty { shape: Some(1), ..SOUND });
    assert_eq!((call(&right, leaf([1.0])) + constant([1.0])).into_scalar(), 2.0);
}

#[test]
fn a_value_beyond_the_sixteenth_cannot_be_asked_for() {
    for name in [Needs::input, Needs::output] {
        assert_ne!(name(15), Needs::NOTHING);
        assert_says(panic_of(|| name(16)), &["first sixteen", "earlier"]);
    }
}
