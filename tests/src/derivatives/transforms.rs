//! `jvp`, `vjp`, `hvp`, `jacobian` and `hessian`, each on its own.

use super::{Vector, number};
use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, filled, in_every_mode, leaf, power, values, varied,
};
use backburn::prelude::*;
use backburn::{Error, grad, hessian, hvp, jacobian, jvp, no_grad, vjp};
use burn::nn::DropoutConfig;
use burn::tensor::{DType, Tensor};

type Pair = (Vector, Tensor<A, 2>);

/// `a = [1, 2]` and `b = [[3]]`.
fn pair() -> Pair {
    (constant([1.0, 2.0]), constant([[3.0]]))
}

/// `[a0² b, a1² b]` and `[a0 + a1]`.
fn two_results((a, b): Pair) -> Vec<Vector> {
    vec![a.clone().square() * b.reshape([1]), a.sum()]
}

/// `(a0² + a1²) b`.
fn energy(x: Pair) -> Vector {
    two_results(x).swap_remove(0).sum()
}

#[test]
fn jvp_gives_the_value_and_the_tangent_of_each_result() {
    in_every_mode(|| {
        let (y, jv) = jvp(two_results, pair(), (constant([1.0, 10.0]), constant([[100.0]]))).unwrap();
        assert_close(Tensor::cat(y, 0), &[3.0, 12.0, 3.0]);
        assert_close(Tensor::cat(jv, 0), &[106.0, 520.0, 11.0]);
    });
}

#[test]
fn vjp_gives_the_value_and_the_gradient_of_each_argument() {
    in_every_mode(|| {
        let (y, (a, b)) = vjp(two_results, pair(), vec![constant([1.0, 10.0]), number(100.0)]).unwrap();
        assert_close(Tensor::cat(y, 0), &[3.0, 12.0, 3.0]);
        assert_close(a, &[106.0, 220.0]);
        assert_close(b, &[41.0]);
    });
}

#[test]
fn hvp_mixes_the_arguments() {
    in_every_mode(|| {
        let (a, b) = hvp(energy, pair(), (constant([1.0, 10.0]), constant([[100.0]]))).unwrap();
        assert_close(a, &[206.0, 460.0]);
        assert_close(b, &[42.0]);
    });
}

#[test]
fn a_jacobian_has_a_row_for_each_result_and_a_hessian_for_each_argument() {
    in_every_mode(|| {
        assert_close(jacobian(two_results, pair()).unwrap(), &[6.0, 0.0, 1.0, 0.0, 12.0, 4.0, 1.0, 1.0, 0.0]);
        assert_close(hessian(energy, pair()).unwrap(), &[6.0, 0.0, 2.0, 0.0, 6.0, 4.0, 2.0, 4.0, 0.0]);
        assert_eq!(jacobian(energy, pair()).unwrap().dims(), [1, 3]);
    });
}

#[test]
fn a_jacobian_counts_elements_in_row_major_order() {
    let swaps_the_middle = [1., 0., 0., 0., 0., 0., 1., 0., 0., 1., 0., 0., 0., 0., 0., 1.];
    assert_close(jacobian(Tensor::transpose, varied::<A, 2>([2, 2])).unwrap(), &swaps_the_middle);
}

#[test]
fn a_jacobian_keeps_the_type_of_its_argument_and_takes_empty_ones() {
    let double = jacobian(Tensor::square, number(3.0).cast(DType::F64)).unwrap();
    assert_eq!(double.dtype(), DType::F64);
    assert_close(double, &[6.0]);

    let empty = Vector::zeros([0], &Default::default());
    assert_close(jacobian(|(_, x)| x.square(), (empty.clone(), number(3.0))).unwrap(), &[6.0]);
    assert_eq!(jacobian(|_| varied::<A, 1>([2]), empty).unwrap().dims(), [2, 0]);
}

#[test]
fn the_identity_a_constant_and_a_linear_function_need_no_special_care() {
    for x in [number(3.0), leaf([3.0])] {
        let functions: [fn(Vector) -> Vector; 4] = [|x| x, |_| number(7.0), |_| leaf([7.0]), |x| x * 5.0];
        for (f, slope) in functions.into_iter().zip([1.0, 0.0, 0.0, 5.0]) {
            assert_close(jvp(f, x.clone(), number(2.0)).unwrap().1, &[2.0 * slope]);
            assert_close(vjp(f, x.clone(), number(2.0)).unwrap().1, &[2.0 * slope]);
            assert_close(jacobian(f, x.clone()).unwrap(), &[slope]);
            assert_close(hvp(f, x.clone(), number(2.0)).unwrap(), &[0.0]);
            assert_close(hessian(f, x.clone()).unwrap(), &[0.0]);
        }
    }
}

#[test]
fn a_tensor_that_is_given_or_returned_twice_counts_as_two() {
    for x in [number(3.0), leaf([3.0])] {
        let twice = |[a, b]: [Vector; 2]| {
            let y = a.square() * b;
            [y.clone(), y]
        };
        assert_close(jacobian(twice, [x.clone(), x.clone()]).unwrap(), &[18.0, 9.0, 18.0, 9.0]);
        let (_, tangents) = jvp(twice, [x.clone(), x], [number(1.0), number(0.0)]).unwrap();
        assert_close(Tensor::cat(tangents.into(), 0), &[18.0, 18.0]);
    }
}

#[test]
fn results_are_differentiable_in_the_argument_the_direction_and_captured_tensors() {
    in_every_mode(|| {
        let (x, v, w) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([5.0]), leaf::<A, 1>([7.0]));
        let f = |x: Vector| power(x, 3) * w.clone();
        let slopes = |y: Vector| Tensor::cat(grad(&y, &vec![x.clone(), v.clone(), w.clone()]).unwrap(), 0);
        for (y, product) in [jvp(f, x.clone(), v.clone()).unwrap(), vjp(f, x.clone(), v.clone()).unwrap()] {
            assert_close(slopes(y), &[84.0, 0.0, 8.0]);
            assert_close(slopes(product), &[420.0, 84.0, 60.0]);
        }
        assert_close(slopes(hvp(f, x.clone(), v.clone()).unwrap()), &[210.0, 84.0, 60.0]);
        assert_close(slopes(jacobian(f, x.clone()).unwrap().sum()), &[84.0, 0.0, 12.0]);
        assert_close(slopes(hessian(f, x.clone()).unwrap().sum()), &[42.0, 0.0, 12.0]);
    });
}

#[test]
fn a_tracked_direction_alone_keeps_the_result_differentiable() {
    let (cube, v) = (|x: Vector| power(x, 3), leaf::<A, 1>([5.0]));
    let products = [jvp(cube, number(2.0), v.clone()).unwrap().1, vjp(cube, number(2.0), v.clone()).unwrap().1];
    for product in products.into_iter().chain(hvp(cube, number(2.0), v.clone())) {
        assert_grad(&v, &product.backward(), &[12.0]);
    }
}

#[test]
fn results_are_constants_where_nothing_is_tracked_and_inside_no_grad() {
    let all = |x: Vector, w: Vector| {
        let f = |x: Vector| power(x, 3) * w.clone();
        let [(y, jv), (z, vj)] = [jvp(f, x.clone(), w.clone()).unwrap(), vjp(f, x.clone(), w.clone()).unwrap()];
        let matrices = [jacobian(f, x.clone()), hessian(f, x.clone())].map(|matrix| matrix.unwrap().sum());
        [y, z, jv, vj, hvp(f, x, w.clone()).unwrap()].into_iter().chain(matrices).collect::<Vec<_>>()
    };
    for results in [all(number(2.0), number(1.0)), no_grad(|| all(leaf([2.0]), leaf([1.0])))] {
        let joined = Tensor::cat(results, 0);
        assert_eq!(joined.try_backward().unwrap_err(), Error::Untracked);
        assert_close(joined, &[8.0, 8.0, 12.0, 12.0, 12.0, 12.0, 12.0]);
    }
}

#[test]
fn a_transform_leaves_the_graphs_of_its_argument_and_of_captured_tensors_usable() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let h = x.clone().square();
        let product = || hvp(|y: Vector| y.square() * h.clone(), h.clone(), number(1.0)).unwrap();
        assert_close(product() + no_grad(product), &[36.0]);
        assert_grad(&x, &h.backward(), &[6.0]);
    });
}

#[test]
fn the_function_runs_once_so_its_derivative_has_the_same_dropout() {
    in_every_mode(|| {
        let (dropout, ones) = (DropoutConfig::new(0.5).init(), filled::<A, 1>([64], 1.0));
        let f = |x: Vector| dropout.forward(x);
        for (y, product) in [jvp(f, ones.clone(), ones.clone()).unwrap(), vjp(f, ones.clone(), ones).unwrap()] {
            assert!(values(y.clone()).contains(&0.0));
            assert_close(product, &values(y));
        }
    });
}

#[test]
fn a_direction_or_a_cotangent_that_does_not_fit_is_an_error() {
    let (x, short) = (varied::<A, 1>([3]), varied::<A, 1>([2]));
    assert_says(jvp(Tensor::exp, x.clone(), short.clone()).unwrap_err(), &["jvp: the direction", "[2]", "[3]"]);
    assert_says(hvp(Tensor::sum, x.clone(), short.clone()).unwrap_err(), &["hvp: the direction", "[2]", "[3]"]);
    assert_says(vjp(Tensor::sum, x.clone(), short).unwrap_err(), &["vjp: the cotangent", "[2]", "[1]"]);
    assert!(matches!(jvp(Tensor::exp, x.clone(), x.clone().cast(DType::F64)), Err(Error::Mismatch { .. })));
    assert_says(jvp(|x| x, vec![x.clone(), x.clone()], vec![x]).unwrap_err(), &["1 tensors", "2 tensors"]);
}

#[test]
fn a_hessian_of_more_than_one_element_is_an_error() {
    let x = varied::<A, 1>([3]);
    assert_says(hessian(Tensor::exp, x.clone()).unwrap_err(), &["hessian", "3 elements", "one element"]);
    assert_says(hvp(Tensor::exp, x.clone(), x).unwrap_err(), &["hvp", "3 elements", "one element"]);
}

#[test]
fn a_replacing_hook_in_the_function_is_an_error_forward_and_at_second_order() {
    let on_a_result = |x: Vector| x.square().hook(|grad| -grad).square();
    let on_the_argument = |x: Vector| x.hook(|grad| -grad).square();
    for f in [on_a_result, on_the_argument] {
        for x in [number(3.0), leaf([3.0])] {
            assert!(matches!(jvp(f, x.clone(), number(1.0)), Err(Error::ReplacingHook { .. })));
            assert!(matches!(hvp(f, x, number(1.0)), Err(Error::ReplacingHook { .. })));
        }
    }
}

#[test]
fn a_hook_from_outside_the_function_waits_for_the_pass_that_reaches_it() {
    let x = leaf::<A, 1>([3.0]).hook(|grad| -grad);
    let (_, slope) = jvp(Tensor::square, x.clone(), number(1.0)).unwrap();
    assert_close(slope.clone(), &[6.0]);
    assert_grad(&x, &slope.backward(), &[-2.0]);
}
