//! `gradcheck` passes right gradients, and finds wrong ones.

use super::Vector;
use crate::support::{OnFlex as A, assert_says, constant, line, varied};
use backburn::prelude::*;
use backburn::{Error, GradCheck, Parameters, gradcheck, no_grad};
use burn::tensor::{DType, Tensor};
use std::cell::Cell;

/// The sine, with a gradient that is too large by a factor.
fn sine_off_by(factor: f64) -> impl Fn(Vector) -> Vector {
    move |x| x.sin().hook(move |grad| grad * factor)
}

#[test]
fn right_gradients_pass_in_either_precision() {
    let f = |(x, w): (Tensor<A, 2>, Tensor<A, 2>)| (x.clone().matmul(w).tanh(), x.exp().sum());
    for dtype in [DType::F32, DType::F64] {
        let x = (varied([2, 3]).cast(dtype), varied([3, 4]).cast(dtype).require_grad());
        assert_eq!(gradcheck(f, &x), Ok(()));
        assert_eq!(no_grad(|| gradcheck(f, &x)), Ok(()));
    }
}

#[test]
fn a_module_is_checked_through_its_parameters() {
    let model = line::<A>(0.5, 0.25);
    let output = |parameters: Parameters<A>| parameters.bind(&model).forward(varied::<A, 2>([3, 1]));
    assert_eq!(gradcheck(|at| output(at).tanh(), &Parameters::of(&model)), Ok(()));
    assert!(gradcheck(|at| output(at).hook(|grad| -grad), &Parameters::of(&model)).is_err());
}

#[test]
fn a_second_derivative_is_checked_as_the_gradient_of_a_gradient() {
    let slope = |x: Vector| backburn::grad(&x.clone().tanh().sum().square(), &x).unwrap();
    assert_eq!(gradcheck(slope, &varied([4]).cast(DType::F64)), Ok(()));
}

#[test]
fn a_wrong_gradient_is_named_with_its_input_and_element() {
    let f = |(x, y): (Vector, Vector)| x + y.hook(|grad| grad * constant([1.0, 1.0, 2.0]));
    let error = gradcheck(f, &(varied([3]), varied([3]))).unwrap_err();
    let Error::WrongGradient { computed, expected, .. } = error else { panic!("{error}") };
    assert!((computed / expected - 2.0).abs() < 1e-3);
    assert_says(error, &["element 2 of input 1"]);
}

#[test]
fn a_gradient_in_the_wrong_place_a_missing_one_and_a_nan_are_found() {
    let mistakes: [fn(Vector) -> Vector; 4] = [
        |x| x.hook(|grad| grad.flip([0])),
        |x| x.clone() * x.stop_gradient(),
        |x| x.stop_gradient(),
        |x| x.hook(|grad| grad * f32::NAN),
    ];
    for f in mistakes {
        assert!(matches!(gradcheck(f, &varied([4])), Err(Error::WrongGradient { .. })));
    }
}

#[test]
fn double_precision_finds_a_thousandth_unless_the_tolerance_allows_it() {
    let x = varied([4]).cast(DType::F64);
    assert!(gradcheck(sine_off_by(1.001), &x).is_err());
    assert_eq!(GradCheck::default().with_tolerance(1e-2).run(sine_off_by(1.001), &x), Ok(()));
    assert!(GradCheck::default().with_step(0.5).run(sine_off_by(1.0), &x).is_err());
}

#[test]
fn a_large_input_is_checked_at_only_as_many_elements_as_asked() {
    let calls = Cell::new(0);
    let f = |x: Vector| {
        calls.set(calls.get() + 1);
        x.sin()
    };
    assert_eq!(GradCheck::default().with_elements(5).run(f, &varied([1000])), Ok(()));
    assert_eq!(calls.get(), 1 + 2 * 5);
}
