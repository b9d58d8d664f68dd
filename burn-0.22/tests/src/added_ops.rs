//! The ops that Burn 0.22 added or changed. Outputs are held to plain flex, and gradients to its finite differences.

use burn::backend::ops::ModuleOps;
use burn::backend::{Dispatch, DispatchTensor};
use burn::tensor::ops::{ConvOptions, IndexingUpdateOp, InterpolateMode, InterpolateOptions, PadMode, UnfoldOptions};
use burn::tensor::{Bool, Device, Int, Tensor, module};

use crate::support::{assert_near, device, doubles, leaf, scattered, values};

/// Checks `f` of flat inputs with these numbers of elements, in doubles, with and without checkpointing.
#[track_caller]
fn check<const N: usize, const D: usize>(counts: [usize; N], f: impl Fn([Tensor<1>; N]) -> Tensor<D>) {
    const STEP: f64 = 1e-6;
    let point: [Vec<f64>; N] = std::array::from_fn(|input| scattered(counts[input], input));
    let on = |point: &[Vec<f64>; N], device: &Device| point.clone().map(|x| doubles(x.clone(), [x.len()], device));
    let plain = |point: &[Vec<f64>; N]| values(f(on(point, &Device::flex())));
    let weights = scattered(plain(&point).len(), N);
    let slope = |input: usize, element: usize| {
        let loss = |step: f64| {
            let mut moved = point.clone();
            moved[input][element] += step;
            plain(&moved).iter().zip(&weights).map(|(y, weight)| y * weight).sum::<f64>()
        };
        (loss(STEP) - loss(-STEP)) / (2.0 * STEP)
    };

    for device in [device(), device().gradient_checkpointing()] {
        let leaves = on(&point, &device).map(Tensor::require_grad);
        let y = f(leaves.clone());
        assert_near(&values(y.clone()), &plain(&point));
        let gradients = (doubles(weights.clone(), y.dims(), &device) * y).sum().backward();
        for (input, leaf) in leaves.iter().enumerate() {
            let want: Vec<_> = (0..counts[input]).map(|element| slope(input, element)).collect();
            assert_near(&values(leaf.grad(&gradients).expect("a gradient")), &want);
        }
    }
}

const UPDATES: [IndexingUpdateOp; 5] = [
    IndexingUpdateOp::Add,
    IndexingUpdateOp::Assign,
    IndexingUpdateOp::Mul,
    IndexingUpdateOp::Min,
    IndexingUpdateOp::Max,
];

#[test]
fn scatter_has_every_update() {
    for update in UPDATES {
        check([12, 6], |[x, new]| {
            let indices = Tensor::<2, Int>::from_ints([[3, 0], [1, 2], [0, 3]], &x.device());
            x.reshape([4, 3]).transpose().scatter(1, indices, new.reshape([3, 2]), update)
        });
    }
}

#[test]
fn select_assign_has_every_update() {
    for update in UPDATES {
        check([24, 12], |[x, new]| {
            let indices = Tensor::<1, Int>::from_ints([3, 1], &x.device());
            x.reshape([2, 4, 3]).select_assign(1, indices, new.reshape([2, 2, 3]), update)
        });
    }
}

#[test]
fn values_that_land_on_one_place_are_all_differentiated() {
    for update in [IndexingUpdateOp::Mul, IndexingUpdateOp::Min, IndexingUpdateOp::Max] {
        check([4, 10], |[x, new]| {
            let indices = Tensor::<2, Int>::from_ints([[0, 0, 1, 0, 1], [1, 1, 1, 1, 1]], &x.device());
            x.reshape([2, 2]).scatter(1, indices, new.reshape([2, 5]), update)
        });
        check([6, 8], |[x, new]| {
            let indices = Tensor::<1, Int>::from_ints([2, 0, 2, 2], &x.device());
            x.reshape([3, 2]).select_assign(0, indices, new.reshape([4, 2]), update)
        });
    }
}

#[test]
fn a_scattered_maximum_shares_ties_and_a_scattered_product_sees_past_a_zero() {
    let scatter = |new: [f32; 3], update| {
        let (x, new) = (leaf::<1>([2.0]), leaf::<1>(new));
        let y = x.clone().scatter(0, Tensor::from_ints([0, 0, 0], &x.device()), new.clone(), update);
        let gradients = y.backward();
        [values(y), values(x.grad(&gradients).unwrap()), values(new.grad(&gradients).unwrap())].concat()
    };
    assert_near(&scatter([5.0, 9.0, 1.0], IndexingUpdateOp::Max), &[9.0, 0.0, 0.0, 1.0, 0.0]);
    assert_near(&scatter([9.0, 9.0, 1.0], IndexingUpdateOp::Max), &[9.0, 0.0, 0.5, 0.5, 0.0]);
    assert_near(&scatter([5.0, 0.0, -3.0], IndexingUpdateOp::Mul), &[0.0, 0.0, 0.0, -30.0, 0.0]);
    assert_near(&scatter([5.0, 0.0, 0.0], IndexingUpdateOp::Mul), &[0.0; 5]);
}

#[test]
fn hypot_broadcasts() {
    check([6, 3], |[a, b]| a.reshape([2, 3]).hypot(b.reshape([1, 3])));
}

#[test]
fn hypot_has_a_gradient_where_squares_overflow_and_none_at_the_origin() {
    let (a, b) = (leaf::<1>([3e30, 0.0]), leaf::<1>([4e30, 0.0]));
    let gradients = a.clone().hypot(b.clone()).backward();

    assert_near(&values(a.grad(&gradients).unwrap()), &[0.6, 0.0]);
    assert_near(&values(b.grad(&gradients).unwrap()), &[0.8, 0.0]);
}

#[test]
fn pad_has_every_mode() {
    for mode in [PadMode::Constant(0.5), PadMode::Reflect, PadMode::Edge] {
        check([24], |[x]| x.reshape([2, 3, 4]).pad([(0, 0), (2, 1), (0, 3)], mode));
    }
}

#[test]
fn sums_over_several_axes() {
    check([24], |[x]| x.reshape([2, 3, 4]).sum_dims(&[0, 2]));
}

#[test]
fn topk_gives_its_indices() {
    check([10], |[x]| {
        let (largest, indices) = x.clone().reshape([2, 5]).topk_with_indices(3, 1);
        largest * x.reshape([2, 5]).gather(1, indices)
    });
}

#[test]
fn mask_select_picks_what_is_set() {
    check([6], |[x]| {
        let mask = Tensor::<2, Bool>::from_data([[true, false, true], [false, false, true]], &x.device());
        x.reshape([2, 3]).mask_select(mask)
    });
}

#[test]
fn fold_adds_overlapping_patches() {
    check([32], |[x]| module::fold4d(x.reshape([1, 8, 4]), [3, 3], [2, 2], UnfoldOptions::new([1, 1], [0, 0], [1, 1])));
}

#[test]
fn adaptive_pooling_has_three_axes() {
    check([120], |[x]| module::adaptive_avg_pool3d(x.reshape([1, 2, 5, 3, 4]), [3, 2, 3]));
}

/// Flex has no kernel to compare with. Each row is doubled, and of five columns the second and the fourth remain.
#[test]
fn nearest_exact_resizing_takes_the_middles() {
    let options = || InterpolateOptions::new(InterpolateMode::NearestExact).with_output_size([4, 2]);
    let x = leaf::<4>([[[[0.0, 1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0, 9.0]]]]);
    let y = module::interpolate(x.clone(), options());
    let by_rule = x.grad(&(y.clone() * y.clone().inner()).backward()).unwrap();
    let by_kernel = Dispatch::interpolate_backward(x.into_dispatch(), y.clone().into_dispatch(), [4, 2], options());

    assert_near(&values(y), &[1.0, 3.0, 1.0, 3.0, 6.0, 8.0, 6.0, 8.0]);
    for gradient in [by_rule, Tensor::from_dispatch(by_kernel)] {
        assert_near(&values(gradient), &[0.0, 2.0, 0.0, 6.0, 0.0, 0.0, 12.0, 0.0, 16.0, 0.0]);
    }
}

#[test]
fn batch_norm_takes_given_statistics() {
    check([24, 3, 3, 3, 3], |[x, gamma, beta, mean, variance]| {
        module::batch_norm(x.reshape([2, 3, 4]), gamma, beta, mean, variance + 2.0, 1e-3)
    });
}

#[test]
fn batch_norm_takes_the_statistics_of_the_batch() {
    check([36, 3, 3], |[x, gamma, beta]| module::batch_norm_train(x.reshape([2, 3, 2, 3]), gamma, beta, 1e-3).output);
    check([15, 3, 3], |[x, gamma, beta]| module::batch_norm_train(x.reshape([5, 3]), gamma, beta, 1e-3).output);
}

#[test]
fn the_statistics_of_a_batch_are_constants() {
    let result = module::batch_norm_train(leaf::<2>([[1.0], [5.0]]), leaf([1.0]), leaf([0.0]), 0.0);

    assert!(!result.mean.is_tracked() && !result.variance.is_tracked());
    assert_eq!((values(result.mean), values(result.variance)), (vec![3.0], vec![4.0]));
}

fn lopsided() -> ConvOptions<2> {
    ConvOptions::new_with_padding([2, 1], [(2, 1), (0, 2)], [1, 2], 1)
}

#[test]
fn a_convolution_pads_its_ends_differently() {
    check([40, 24, 3], |[x, weight, bias]| {
        module::conv2d(x.reshape([1, 2, 5, 4]), weight.reshape([3, 2, 2, 2]), Some(bias), lopsided())
    });
}

/// Burn's traits have the backward kernels as methods, and code may call them on tracked tensors.
#[test]
fn backward_kernels_are_differentiable() {
    fn shaped<const D: usize>(x: Tensor<1>, shape: [usize; D]) -> DispatchTensor {
        x.reshape(shape).into_dispatch()
    }
    fn like<const D: usize>(beside: &Tensor<1>, shape: [usize; D]) -> DispatchTensor {
        Tensor::<D>::zeros(shape, (&beside.device(), beside.dtype())).into_dispatch()
    }
    let (input, filters, output) = ([1, 2, 5, 4], [3, 2, 2, 2], [1, 3, 4, 4]);

    check([24, 48], |[weight, grad]| {
        let x = like(&grad, input);
        Tensor::<4>::from_dispatch(Dispatch::conv2d_x_backward(
            x,
            shaped(weight, filters),
            shaped(grad, output),
            lopsided(),
        ))
    });
    check([40, 48], |[x, grad]| {
        let weight = like(&grad, filters);
        Tensor::<4>::from_dispatch(Dispatch::conv2d_weight_backward(
            shaped(x, input),
            weight,
            shaped(grad, output),
            lopsided(),
        ))
    });
    check([36], |[grad]| {
        let x = like(&grad, [1, 2, 5, 3, 4]);
        Tensor::<5>::from_dispatch(Dispatch::adaptive_avg_pool3d_backward(x, shaped(grad, [1, 2, 3, 2, 3])))
    });
}
