//! Reading and writing slices.

use backburn_testkit::prelude::*;
use burn_backend::Slice;

use super::check_op;

/// A negative step walks the same range from its end.
fn range(start: isize, end: isize, step: isize) -> Slice {
    Slice::new(start, Some(end), step)
}

#[test]
fn slice_is_differentiable() {
    check_op!(B::float_slice(x, &[range(1, 3, 1), range(0, 2, 1)]), x = signed([3, 4]));
}

#[test]
fn slice_takes_fewer_ranges_than_axes() {
    check_op!(B::float_slice(x, &[range(1, 2, 1)]), x = signed([3, 4]));
}

#[test]
fn slice_takes_open_and_negative_bounds() {
    check_op!(B::float_slice(x, &[Slice::new(-2, None, 1), range(1, -1, 1)]), x = signed([3, 4]));
}

#[test]
fn slice_takes_steps_of_either_sign() {
    check_op!(B::float_slice(x, &[range(0, 4, -2)]), x = signed([5])).gradient_of_sum_is([0.0, 1.0, 0.0, 1.0, 0.0]);
    for (down, across) in [(2, 3), (-1, 1), (1, -2), (-2, -3)] {
        check_op!(B::float_slice(x, &[range(0, 3, down), range(1, 6, across)]), x = signed([3, 6]));
    }
}

#[test]
fn many_overlapping_slices_of_one_tensor_add_up() {
    let windows = || (0..6).map(|start| range(start, start + 3, 1));
    check_op!(joined::<B>(windows().map(|window| B::float_slice(x.clone(), &[window])).collect()), x = signed([8]))
        .gradient_of_sum_is([1.0, 2.0, 3.0, 3.0, 3.0, 3.0, 2.0, 1.0]);
}

#[test]
fn slices_add_up_with_a_use_of_the_whole_tensor() {
    let cuts = [[range(0, 2, 1), range(0, 4, 2)], [range(1, 3, -1), range(0, 3, 1)], [range(0, 3, 2), range(1, 4, -2)]];
    for position in 0..=cuts.len() {
        check_op!(
            {
                let mut parts: Vec<_> = cuts.iter().map(|cut| B::float_slice(x.clone(), cut)).collect();
                parts.insert(position, x);
                joined::<B>(parts)
            },
            x = signed([3, 4])
        );
    }
}

#[test]
fn slice_assign_is_differentiable() {
    check_op!(
        B::float_slice_assign(x, &[range(1, 3, 1), range(0, 3, 1)], value),
        x = signed([3, 4]),
        value = signed([2, 3])
    );
}

#[test]
fn slice_assign_takes_steps_of_either_sign() {
    for (down, across) in [(2, 2), (-2, 2), (2, -2)] {
        check_op!(
            B::float_slice_assign(x, &[range(0, 3, down), range(0, 6, across)], value),
            x = signed([3, 6]),
            value = signed([2, 3])
        );
    }
}

#[test]
fn overwriting_a_whole_tensor_leaves_it_a_zero_gradient() {
    check_op!(B::float_slice_assign(x, &[range(0, 2, 1)], value), x = signed([2]), value = signed([2]))
        .gradients_of_sum_are(&[&[0.0; 2], &[1.0; 2]]);
}
