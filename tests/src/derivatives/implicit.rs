//! Fixed points and roots, beside closed forms and unrolled iterations.

use super::{Vector, number};
use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, filled, in_every_mode, leaf, values, varied,
};
use backburn::prelude::*;
use backburn::{Convergence, Error, Phase, fixed_point, grad, hvp, implicit, jacobian, jvp, no_grad, with_budget};
use backburn_testkit::alloc::measure;
use burn::tensor::{FloatDType, Tensor};

type Matrix = Tensor<A, 2>;

fn usual() -> Convergence {
    Convergence::default()
}

/// By Heron's iteration.
fn root(a: Vector, options: Convergence) -> Vector {
    fixed_point(|z: Vector| (z.clone() + a.clone() / z) / 2.0, a.ones_like(), options).unwrap()
}

#[test]
fn a_square_root_has_its_derivatives_in_both_directions() {
    in_every_mode(|| {
        let a = leaf::<A, 1>([4.0, 9.0]);
        let z = root(a.clone() * 1.0, usual());
        assert_close(z.clone(), &[2.0, 3.0]);
        assert_grad(&a, &z.sum().backward(), &[0.25, 1.0 / 6.0]);
        assert_close(jvp(|a| root(a, usual()), number(4.0), number(2.0)).unwrap().1, &[0.5]);
        assert_close(hvp(|a| root(a, usual()), number(4.0), number(1.0)).unwrap(), &[-1.0 / 32.0]);
        assert_close(jacobian(|a| root(a, usual()), a).unwrap(), &[0.25, 0.0, 0.0, 1.0 / 6.0]);
    });
}

#[test]
fn each_order_that_is_allowed_is_exact_and_the_next_is_refused() {
    let slopes = [0.25, -1.0 / 32.0, 3.0 / 256.0, -15.0 / 2048.0];
    for order in 0..=4 {
        let a = leaf::<A, 1>([4.0]);
        // The linear term makes the Jacobian depend on the root, which it does not in Heron's iteration.
        let equation = |z: Vector| z.square() - a.clone();
        let mut y = implicit(equation, number(2.0), usual().with_order(order)).unwrap();
        for slope in &slopes[..order] {
            y = grad(&y, &a).unwrap();
            assert_close(y.clone(), &[*slope]);
        }
        assert!(matches!(grad(&y, &a), Err(Error::OrderTooHigh { .. })));
        assert_says(y.try_backward().unwrap_err(), &["with_order"]);
    }
    let slope = |a| jvp(|a| root(a, usual().with_order(1)), a, number(1.0)).unwrap().1;
    assert!(matches!(jvp(slope, number(4.0), number(1.0)), Err(Error::OrderTooHigh { order: 1, .. })));
    let slope = |a| jvp(|a| root(a, usual()), a, number(1.0)).unwrap().1;
    assert_close(jvp(slope, number(4.0), number(1.0)).unwrap().1, &[-1.0 / 32.0]);
}

/// A contraction by about `rate`, whose Jacobian is not symmetric.
fn layer(z: Matrix, weight: &Matrix, rate: f64) -> Matrix {
    z.clone() * rate
        + (z.matmul(weight.clone()) + varied(weight.dims()).narrow(0, 0, 8).cast(weight.dtype())).tanh() * (1.0 - rate)
}

fn weight() -> Matrix {
    ((varied::<A, 2>([48, 48]) * 977.0).sin() * 0.02).require_grad()
}

/// The calls, the peak, and the gradient's relative distance from that of unrolling in `f64`.
fn beside_unrolling(rate: f64, dtype: FloatDType, options: Convergence) -> (usize, isize, f64) {
    let (weight, start, mut calls) = (weight(), filled::<A, 2>([8, 48], 0.0), 0);
    let own = weight.clone().cast(dtype);
    let counted = |z| {
        calls += 1;
        layer(z, &own, rate)
    };
    let (got, usage) =
        measure(|| fixed_point(counted, start.clone().cast(dtype), options).unwrap().sin().mean().backward());

    let (wide, start) = (weight.clone().cast(FloatDType::F64), start.cast(FloatDType::F64));
    let want = (0..(30.0 / (1.0 - rate)) as usize).fold(start, |z, _| layer(z, &wide, rate)).sin().mean().backward();
    let error = (weight.grad(&got).unwrap() - weight.grad(&want).unwrap()).abs().max();
    (calls, usage.peak, values(error / weight.grad(&want).unwrap().abs().max())[0])
}

#[test]
fn a_gradient_agrees_with_unrolling_in_the_same_memory_at_20_and_at_2000_iterations() {
    // The first product of a thread takes room for packing.
    beside_unrolling(0.2, FloatDType::F64, usual());
    let peaks = [(0.2, 15..40), (0.992, 1500..3000)].map(|(rate, iterations)| {
        let (calls, peak, error) = beside_unrolling(rate, FloatDType::F64, usual().with_tolerance(1e-9));
        assert!(iterations.contains(&calls) && error < 1e-5, "{calls} calls, an error of {error}");
        peak
    });
    assert!(peaks[0].abs_diff(peaks[1]) < peaks[0] as usize / 20, "{peaks:?}");
}

#[test]
fn in_single_precision_only_the_error_grows_with_the_iterations() {
    let peaks = [(0.2, 15..40, 1e-5), (0.993, 1200..3500, 1e-4)].map(|(rate, iterations, tolerance)| {
        let (calls, peak, error) = beside_unrolling(rate, FloatDType::F32, usual());
        assert!(iterations.contains(&calls) && error < tolerance, "{calls} calls, an error of {error}");
        peak
    });
    assert!(peaks[0].abs_diff(peaks[1]) < peaks[0] as usize / 20, "{peaks:?}");
}

#[test]
fn a_budget_holds_around_a_fixed_point_in_a_deep_model() {
    const LAYER: usize = 4 * 2048 * 16;
    let (x, weight) = (varied::<A, 2>([2048, 16]), (varied::<A, 2>([16, 16]) * 0.05).require_grad());
    let step = || {
        let deep = |x| (0..40).fold(x, |x: Matrix, _| x.matmul(weight.clone()).sin() + 0.5);
        let input = deep(x.clone());
        let z = fixed_point(|z: Matrix| (z.matmul(weight.clone()) + input.clone()).tanh(), x.clone(), usual());
        // Through the deep part alone, the gradient of `z` would underflow.
        let z = z.unwrap();
        values(weight.grad(&(deep(z.clone()) + z).mean().backward()).unwrap())
    };
    let (want, free) = measure(step);
    let ((got, report), usage) = measure(|| with_budget(50 * LAYER, step));
    assert_close(constant::<A, 1>(&got[..]), &want);
    assert!(free.peak as usize > 80 * LAYER && report.recomputed_ops() > 0);
    // A budget counts neither the first 128 KiB of the graph, nor the root, which is a leaf of its Jacobian.
    let layers = usage.peak as f64 / LAYER as f64;
    assert!(layers < 50.0 + 2.25, "{layers} layers");
}

#[test]
fn a_root_of_several_tensors_needs_no_contraction() {
    // The solution of `3 x + 2 y = b` and `x - 4 y = 0`.
    let b = leaf::<A, 1>([14.0]);
    let equations = |(x, y): (Vector, Matrix)| {
        (x.clone() * 3.0 + y.clone().reshape([1]) * 2.0 - b.clone(), x.unsqueeze() - y * 4.0)
    };
    let (x, y) = implicit(equations, (number(4.0), constant([[1.0]])), usual()).unwrap();
    assert_grad(&b, &(x + y.sum() * 10.0).backward(), &[1.0]);
}

#[test]
fn an_iteration_ends_at_the_precision_of_autocast_or_at_its_tolerance() {
    let (weight, start) = (weight(), filled::<A, 2>([8, 48], 0.0));
    let gradient = |z: Matrix| weight.grad(&z.mean().backward()).unwrap();
    let solved = || fixed_point(|z| layer(z, &weight, 0.2), start.clone(), usual()).unwrap();
    let (want, got) = (gradient(solved()), gradient(backburn::autocast(FloatDType::BF16, solved)));
    assert!(values((got - want.clone()).abs().max() / want.abs().max())[0] < 0.05);
    let near = fixed_point(|z: Vector| z * 0.5 + 0.5, number(1e4), usual().with_tolerance(1e-2)).unwrap();
    assert!((1.0..1.011).contains(&values(near)[0]));
}

#[test]
fn a_root_of_poissons_equation_has_its_gradient() {
    const N: usize = 300;
    let source = filled::<A, 1>([N], 0.0).cast(FloatDType::F64).require_grad();
    let equation = |u: Vector| {
        let padded = Tensor::cat(vec![u.zeros_like().narrow(0, 0, 1), u.clone(), u.zeros_like().narrow(0, 0, 1)], 0);
        u * 2.0 - padded.clone().narrow(0, 0, N) - padded.narrow(0, 2, N) - source.clone()
    };
    let u = implicit(equation, source.zeros_like(), usual().with_iterations(N)).unwrap();
    assert_grad(&source, &u.sum().backward(), &Vec::from_iter((1..=N).map(|at| (at * (N + 1 - at)) as f64 / 2.0)));
}

#[test]
fn a_failure_to_converge_is_an_error_in_either_direction() {
    let a = leaf::<A, 1>([1.0]);
    let forward = |f: &dyn Fn(Vector) -> Vector| fixed_point(f, number(0.5), usual().with_iterations(300)).unwrap_err();
    for error in [forward(&|z| a.clone() - z * 2.0), forward(&|z| a.clone() * 3.0 - z), forward(&|z| (-z).sqrt())] {
        assert!(matches!(error, Error::NoConvergence { phase: Phase::Forward, .. }));
    }
    assert_says(forward(&|z| z.repeat_dim(0, 2)), &["[[2]]", "[[1]]"]);

    let flat = |a: Vector| implicit(|z: Vector| z.square() - (a.clone() - 1.0), number(0.0), usual()).unwrap();
    assert_says(flat(a.clone()).try_backward().unwrap_err(), &["backward iteration did not converge", "singular"]);
    assert!(matches!(grad(&flat(a.clone()), &a), Err(Error::NoConvergence { phase: Phase::Backward, .. })));
    assert!(matches!(jvp(flat, a, number(1.0)), Err(Error::NoConvergence { .. })));
}

#[test]
fn zero_constants_and_overflows_pass_through() {
    let a = leaf::<A, 1>([0.0]);
    let halving = || fixed_point(|z: Vector| z * 0.5 + a.clone(), number(1.0), usual()).unwrap();
    assert_grad(&a, &halving().backward(), &[2.0]);
    assert!(!values(a.grad(&(halving() * f32::INFINITY).backward()).unwrap())[0].is_finite());
    assert!(no_grad(halving).op().is_none() && root(number(4.0), usual()).op().is_none());
}

#[test]
fn a_fixed_point_may_stand_inside_another() {
    let a = leaf::<A, 1>([3.0]);
    // `z = √(z + a) + 1`, so `2 (z - 1) dz = dz + da`.
    let z = fixed_point(|z: Vector| root(z + a.clone(), usual()) + 1.0, number(1.0), usual()).unwrap();
    let slope = 1.0 / (2.0 * values(z.clone())[0] - 3.0);
    assert_grad(&a, &z.backward(), &[slope]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_second_decorator_is_refused() {
    let start = constant::<backburn::Autodiff<A, backburn_testkit::strategy::Switched>, 1>([1.0]);
    assert_says(fixed_point(|z| z * 0.5, start, usual()).unwrap_err(), &["fixed_point", "Unroll"]);
}
