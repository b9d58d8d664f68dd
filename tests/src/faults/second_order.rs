//! Second derivatives by nesting, through ops whose first derivative is a kernel of its own.

use crate::support::{OnFlex, assert_close, constant, everywhere, filled, ints, leaf, mask, under_every_strategy};
use backburn::Autodiff;
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Switched;
use burn::tensor::backend::AutodiffBackend;
use burn::tensor::ops::{ConvTransposeOptions, DeformConvOptions, InterpolateMode, InterpolateOptions};
use burn::tensor::{Tensor, activation, module};

/// The Hessian of `sum(f(x)^2)`, times a vector of ones.
fn curvature<A: AutodiffBackend, const D: usize, const E: usize>(
    x: Tensor<A, D>,
    f: impl FnOnce(Tensor<Autodiff<A, Switched>, D>) -> Tensor<Autodiff<A, Switched>, E>,
) -> Tensor<A::InnerBackend, D> {
    let outer = Tensor::<Autodiff<A, Switched>, D>::from_inner(x.clone()).require_grad();
    let slope = outer.grad(&f(outer.clone()).square().backward()).expect("a first derivative");
    x.grad(&slope.backward()).expect("a second derivative")
}

#[test]
fn max_pools_keep_their_second_derivative() {
    everywhere!(|A| {
        let line = curvature(leaf::<A, 3>([[[1.0, 2.0]]]), |x| module::max_pool1d(x, 2, 2, 0, 1, false));
        assert_close(line, &[0.0, 2.0]);
        let image = leaf::<A, 4>([[[[1.0, 2.0]]]]);
        assert_close(curvature(image, |x| module::max_pool2d(x, [1, 2], [1, 2], [0, 0], [1, 1], false)), &[0.0, 2.0]);
    });
}

/// For a linear map `M` the answer is `2 M'M 1`.
#[test]
fn linear_layers_can_be_differentiated_twice() {
    everywhere!(|A| {
        let x = || leaf::<A, 4>([[[[1.0, 2.0]]]]);
        let nearest = InterpolateOptions::new(InterpolateMode::Nearest);
        assert_close(curvature(x(), |x| module::linear(x, constant([[1.0], [2.0]]), None)), &[6.0, 12.0]);
        assert_close(curvature(x(), |x| module::embedding(x.reshape([2, 1]), ints([[1, 1]]))), &[0.0, 4.0]);
        assert_close(curvature(x(), |x| module::avg_pool2d(x, [1, 2], [1, 2], [0, 0], true, false)), &[1.0, 1.0]);
        assert_close(curvature(x(), |x| module::adaptive_avg_pool2d(x, [1, 1])), &[1.0, 1.0]);
        assert_close(curvature(x(), |x| module::interpolate(x, [1, 4], nearest)), &[4.0, 4.0]);
    });
}

#[test]
fn a_deformable_convolution_can_be_differentiated_twice() {
    everywhere!(|A| {
        let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, 1);
        let tripled =
            |x| module::deform_conv2d(x, filled([1, 2, 1, 2], 0.0), constant([[[[3.0]]]]), None, None, options);
        assert_close(curvature(leaf::<A, 4>([[[[1.0, 2.0]]]]), tripled), &[18.0, 18.0]);
    });
}

/// Each output channel is one weight times one input channel, so a weight's curvature is twice its channel's energy.
#[test]
fn a_grouped_transposed_convolution_can_be_differentiated_twice() {
    everywhere!(|A| {
        let options = ConvTransposeOptions::new([2], [0], [1], [1], 2);
        let spread = |weight| module::conv_transpose1d(constant([[[1.0, 2.0], [3.0, 4.0]]]), weight, None, options);
        assert_close(curvature(leaf::<A, 3>([[[1.0]], [[1.0]]]), spread), &[10.0, 50.0]);
    });
}

#[test]
fn a_query_that_sees_no_key_has_no_curvature() {
    everywhere!(|A| {
        let attend = |query| {
            let (keys, hidden) = (constant([[[[1.0], [2.0]]]]), mask([[[[true, true]]]]));
            module::attention(query, keys.clone(), keys, Some(hidden), None, Default::default())
        };
        assert_close(curvature(leaf::<A, 4>([[[[0.5]]]]), attend), &[0.0]);
    });
}

#[test]
fn the_second_derivative_of_gelu_is_that_of_the_exact_function() {
    // The normal distribution and its density, at 2.
    let (cdf, pdf) = (0.977_249_868, 0.053_990_967);
    let (value, slope, bend) = (2.0 * cdf, cdf + 2.0 * pdf, -2.0 * pdf);
    everywhere!(|A| assert_close(
        curvature(leaf::<A, 1>([2.0]), activation::gelu),
        &[2.0 * (slope * slope + value * bend)]
    ));
}

#[test]
fn second_derivatives_leak_nothing() {
    under_every_strategy(|| {
        let x = leaf::<OnFlex, 1>([0.0]);
        let step = || assert_close(curvature(x.clone(), |x| (x * 0.5).exp()), &[1.0]);
        step();
        assert_eq!(measure(|| (0..1000).for_each(|_| step())).1.live, 0);
    });
}
