//! A gradient that is exactly zero stays zero through an infinite derivative, and real overflow stays visible.

use crate::support::{Counted, OnFlex, assert_close, assert_grad, constant, count, everywhere, filled, kernels, leaf};
use crate::support::{mask, values};
use backburn::program::Feeds;
use backburn::{Forward, Trace, grad, jvp, trace};
use burn::tensor::Tensor;
use burn::tensor::activation::{elu, mish, relu, sigmoid};
use burn::tensor::backend::Backend;
use burn_flex::Flex;

/// A function, a point at which the plain product of its derivatives is NaN, and its first two derivatives there.
type Case<B> = (fn(Tensor<B, 1>) -> Tensor<B, 1>, f32, [f64; 2]);

fn cases<B: Backend>() -> [Case<B>; 9] {
    [
        (mish, 95.0, [1.0, 0.0]),
        (|x| elu(x, 1.0), 100.0, [1.0, 0.0]),
        (|x| sigmoid(x.exp()), 100.0, [0.0, 0.0]),
        (|x| x.clone() / x.square().sqrt().clamp_min(0.5), 0.0, [2.0, 0.0]),
        (|x| (x.clone() / constant([0.0])).mask_where(mask([true]), x.square()), 2.0, [4.0, 2.0]),
        (|x| x.clone().log().mask_where(mask([true]), x * 3.0), 0.0, [3.0, 0.0]),
        (|x| x.clone().sqrt().mask_fill(mask([true]), 0.0) + x, -1.0, [1.0, 0.0]),
        (|x| relu(-x.clone().recip().square()) + x, 0.0, [1.0, 0.0]),
        (|x| x.clone().powf_scalar(0.5).clamp_min(1.0) * x, 0.0, [1.0, 0.0]),
    ]
}

#[test]
fn a_zero_gradient_passes_an_infinite_derivative_at_first_and_second_order() {
    everywhere!(|A| for (number, (f, at, [first, second])) in cases::<A>().into_iter().enumerate() {
        println!("case {number}");
        let x = leaf::<A, 1>([at]);
        assert_grad(&x, &f(x.clone()).backward(), &[first]);
        let slope = grad(&f(x.clone()), &x).unwrap();
        assert_close(grad(&slope, &x).unwrap(), &[second]);
    });
}

#[test]
fn forward_mode_and_programs_keep_the_same_zeros() {
    for (number, (f, at, [first, _])) in cases::<OnFlex>().into_iter().enumerate() {
        println!("case {number}");
        assert_close(jvp(f, constant([at]), filled([1], 1.0)).unwrap().1, &[first]);
        let dual = Forward::<Flex>::dual(constant([at]), filled([1], 1.0));
        assert_close(Forward::split(cases()[number].0(dual)).1, &[first]);

        let x = constant::<Flex, 1>([at]);
        let program = trace(cases::<Trace<Flex>>()[number].0, x.clone()).unwrap().gradient(&["output"], &["input"]);
        let outputs = program.unwrap().eval_all(Feeds::new().with("input.0", x)).unwrap();
        assert_close(outputs.float::<1>("grad.input.0").unwrap(), &[first]);
    }
}

#[test]
fn a_gradient_that_only_happens_to_be_zero_keeps_its_own_derivative() {
    everywhere!(|A| {
        // The gradient that reaches `exp` is `x - 1`. The second derivative is `(x + 1) exp(x)`.
        let x = leaf::<A, 1>([1.0]);
        let slope = grad(&(x.clone().exp() * (x.clone() - 1.0)), &x).unwrap();
        assert_close(grad(&slope, &x).unwrap(), &[2.0 * 1f64.exp()]);
    });
}

#[test]
fn a_running_product_has_a_finite_gradient_behind_a_zero() {
    everywhere!(|A| {
        let x = Tensor::cat(vec![constant::<A, 1>([2.0, 0.0, 0.0]), filled([70], 4.0)], 0).require_grad();
        assert_grad(&x, &x.clone().cumprod(0).backward(), &[&[1.0, 2.0], &[0.0; 71][..]].concat());
    });
}

#[test]
fn real_overflow_still_reaches_the_gradient() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([100.0, 0.0]);
        let gradient = |y: Tensor<A, 1>| values(x.grad(&y.backward()).unwrap());
        assert_eq!(gradient(x.clone().exp()), [f64::INFINITY, 1.0]);
        assert!(gradient(x.clone().sin() * 1e30 * 1e30).iter().all(|slope| !slope.is_finite()));
    });
}

/// Vector code starts at some dozens of elements.
#[test]
fn a_nan_among_many_gradients_is_not_taken_for_zero() {
    everywhere!(|A| {
        let x = filled::<A, 1>([256], 1.0).require_grad();
        let gradient = x.grad(&(x.clone().exp() * f64::NAN).backward()).unwrap();
        assert!(values(gradient).iter().all(|slope| slope.is_nan()));
    });
}

#[test]
fn a_bounded_derivative_costs_no_further_kernel() {
    let x = filled::<Counted, 1>([4], 0.5).require_grad();
    let y = sigmoid(x.clone().tanh().sin() * x.clone()).square();
    let calls = kernels(|| y.backward()).1;
    assert_eq!(count(&calls, "equal") + count(&calls, "mask"), 0, "{calls:?}");
}
