//! Faults of plain burn-wgpu, and their cures. When a test finds the plain backend right, the cure can go.

use backburn_backend::Autodiff;
use backburn_conformance::Suite;
use burn_backend::ops::{ConvOptions, FloatTensorOps, IntTensorOps};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, Shape, TensorData, TensorMetadata, read_sync};

use crate::{Fused, Unfused};

const IMAGES: [usize; 4] = [2, 1, 4, 8];

/// 1, 2, 3 and so on.
fn counting<B: Backend>(shape: impl Into<Shape>) -> FloatTensor<B> {
    let shape = shape.into();
    let values = (1..=shape.num_elements()).map(|count| count as f32).collect();
    B::float_from_data(TensorData::new(values, shape), &Default::default())
}

fn floats<B: Backend>(x: FloatTensor<B>) -> Vec<f32> {
    read_sync(B::float_into_data(x)).expect("the tensor can be read").iter().collect()
}

/// Whether two ops that fuse, and may work in place, find that `view` counts.
fn is_seen_to_count<B: Backend>(view: FloatTensor<B>) -> bool {
    let dense = counting::<B>(view.shape());
    B::sync(&Default::default()).expect("the operands can be made");
    floats::<B>(B::float_add_scalar(B::float_sub(view, dense), 0.5.into())).iter().all(|&value| value == 0.5)
}

/// Each of these leaves the numbers as they are, and the plain backend gives an axis of length one the stride one.
fn views_are_read_rightly<B: Backend>() -> [bool; 5] {
    let views: [fn() -> FloatTensor<B>; 5] = [
        || B::conv2d(counting::<B>(IMAGES), counting::<B>([1; 4]), None, ConvOptions::new([1; 2], [0; 2], [1; 2], 1)),
        || B::avg_pool2d(counting::<B>(IMAGES), [1; 2], [1; 2], [0; 2], true, false),
        || B::max_pool2d(counting::<B>(IMAGES), [1; 2], [1; 2], [0; 2], [1; 2], false),
        || B::float_permute(counting::<B>([2, 4, 8, 1]), &[0, 3, 1, 2]),
        || B::float_swap_dims(counting::<B>([2, 32, 1]), 1, 2),
    ];
    views.map(|view| is_seen_to_count::<B>(view()))
}

#[test]
fn fusion_misreads_a_view_with_an_axis_of_length_one_unless_it_is_decorated() {
    assert_eq!(views_are_read_rightly::<Fused>(), [false; 5]);
    assert_eq!(views_are_read_rightly::<Autodiff<Fused>>(), [true; 5]);
}

/// The panic on the plain backend has no test, since it spoils the device for those that follow.
#[test]
fn the_operand_of_a_pending_lookup_can_be_reduced() {
    type A = Autodiff<Fused>;
    let ints = |data| A::int_from_data(data, &Default::default());
    let lookups: [&dyn Fn(FloatTensor<A>) -> FloatTensor<A>; 2] =
        [&|x| A::float_select(x, 1, ints(TensorData::from([1, 0]))), &|x| {
            A::float_gather(1, x, ints(TensorData::from([[1, 0], [1, 0]])))
        }];
    for lookup in lookups {
        let x = counting::<A>([2, 2]);
        let (swapped, sums) = (lookup(x.clone()), A::float_sum_dim(x, 0));
        assert_eq!([floats::<A>(swapped), floats::<A>(sums)], [&[2.0, 1.0, 4.0, 3.0][..], &[4.0, 6.0]]);
    }
}

#[test]
fn nan_differs_from_itself_only_if_wgpu_is_decorated() {
    fn differs<B: Backend>() -> bool {
        let device = Default::default();
        let nan = || B::float_from_data(TensorData::from([f32::NAN]), &device);
        let mask = B::float_not_equal(nan(), nan(), burn_backend::BoolDType::U32);
        floats::<B>(B::float_mask_fill(counting::<B>([1]), mask, 2.0.into())) == [2.0]
    }
    assert_eq!([differs::<Unfused>(), differs::<Autodiff<Unfused>>()], [false, true]);
}

#[test]
fn undecorated_wgpu_still_misreads_the_view_of_which_it_finds_the_largest_integers() {
    let report = Suite::brief().only(["int_topk_with_indices"]).run_undecorated::<Unfused>(&Default::default());
    assert_eq!(report.failures.len(), 1, "{report}");
}
