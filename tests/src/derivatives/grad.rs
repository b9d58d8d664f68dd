//! `grad` and `create_graph`.

use super::{Vector, number};
use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, everywhere, filled, in_every_mode, leaf, power,
    under_every_strategy, varied,
};
use backburn::prelude::*;
use backburn::{Error, OpKind, checkpoint, grad, no_grad, with_budget};
use backburn_testkit::alloc::measure;
use burn::tensor::DType;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[test]
fn a_polynomial_is_differentiated_until_nothing_is_left() {
    everywhere!(|B| {
        let x = leaf::<B, 1>([2.0]);
        let mut y = power(x.clone(), 5);
        for want in [80.0, 160.0, 240.0, 240.0, 120.0, 0.0, 0.0] {
            y = grad(&y, &x).unwrap();
            assert_close(y.clone(), &[want]);
        }
    });
}

#[test]
fn mixed_derivatives_are_taken_in_tensors_of_different_ranks() {
    in_every_mode(|| {
        let (x, w) = (leaf::<A, 1>([3.0]), leaf::<A, 2>([[2.0, 5.0]]));
        let y = x.clone().square().unsqueeze() * w.clone().square();
        let (in_x, in_w) = grad(&y, &(x.clone(), w.clone())).unwrap();
        assert_close(grad(&in_x, &w).unwrap(), &[24.0, 60.0]);
        assert_close(grad(&in_w, &x).unwrap(), &[84.0]);
    });
}

#[test]
fn a_penalty_on_a_gradient_joins_the_loss_in_an_ordinary_backward() {
    in_every_mode(|| {
        let (x, w) = (leaf::<A, 1>([3.0]), leaf::<A, 1>([2.0]));
        let y = w.clone() * x.clone().square();
        let penalty = grad(&y, &x).unwrap().square();
        assert_grad(&w, &(y + penalty).backward(), &[9.0 + 144.0]);
    });
}

#[test]
fn a_gradient_in_an_intermediate_depends_on_what_lies_behind_it() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let h = x.clone().square();
        let slope = grad(&power(h.clone(), 3), &h).unwrap();
        assert_close(slope.clone(), &[243.0]);
        assert_close(grad(&slope, &x).unwrap(), &[324.0]);
    });
}

#[test]
fn a_tensors_gradient_in_itself_is_ones() {
    let x = leaf::<A, 1>([3.0, 4.0]);
    for tensor in [x.clone().exp(), x] {
        assert_close(grad(&tensor, &tensor).unwrap(), &[1.0, 1.0]);
    }
}

#[test]
fn an_unrelated_tensor_gets_zeros_of_its_own_shape_and_type() {
    let x = varied::<A, 2>([2, 1]).cast(DType::F64).require_grad();
    for y in [leaf([1.0]).exp(), number(1.0)] {
        let zeros = grad(&y, &x).unwrap();
        assert_eq!((zeros.dims(), zeros.dtype()), ([2, 1], DType::F64));
        assert_close(zeros, &[0.0, 0.0]);
    }
}

#[test]
fn an_untracked_tensor_is_an_error_that_says_so() {
    let x = constant::<A, 1>([1.0, 2.0]);
    let error = grad(&(x.clone() * leaf([1.0])), &x).unwrap_err();
    assert!(matches!(error, Error::UntrackedInput { .. }));
    assert_says(error, &["[2]", "not tracked", "require_grad"]);
}

#[test]
fn a_consumed_graph_is_an_error_for_the_function_and_for_its_derivative() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([1.0]);
        let y = x.clone().exp();
        let slope = grad(&y, &x).unwrap();
        y.backward();
        for spent in [y, slope] {
            assert!(matches!(grad(&spent, &x), Err(Error::Consumed { op: OpKind::Exp, .. })));
        }
    });
}

#[test]
fn create_graph_gives_every_leaf_and_retained_intermediate_a_tracked_gradient() {
    in_every_mode(|| {
        let (x, w, unrelated) = (leaf::<A, 1>([3.0]), leaf::<A, 1>([2.0]), leaf::<A, 1>([1.0]));
        let h = x.clone().square().retain_grad();
        let grads = (h.clone() * w.clone()).pass().seed(constant::<_, 1>([10.0])).create_graph().unwrap();
        assert!(grads.get(&unrelated).is_none());
        assert_close(grads.get(&x).unwrap(), &[120.0]);
        assert_close(grad(&grads.get(&w).unwrap(), &x).unwrap(), &[60.0]);
        assert_close(grad(&grads.get(&h).unwrap(), &w).unwrap(), &[10.0]);
    });
}

#[test]
fn grad_records_even_inside_no_grad() {
    let x = leaf::<A, 1>([2.0]);
    let y = power(x.clone(), 3);
    assert_grad(&x, &no_grad(|| grad(&y, &x)).unwrap().backward(), &[12.0]);
}

#[test]
fn a_replacing_hook_on_the_path_is_an_error_until_it_is_removed() {
    let x = leaf::<A, 1>([3.0]);
    let h = x.clone().exp();
    let y = h.clone().log();
    for (hooked, place) in [(&h, "the result of `exp`"), (&x, "a leaf")] {
        let handle = hooked.add_hook(|grad| grad * 2.0);
        let error = grad(&y, &x).unwrap_err();
        assert!(matches!(error, Error::ReplacingHook { .. }));
        assert_says(error, &[place, "observe"]);
        handle.remove();
        assert_close(grad(&y, &x).unwrap(), &[1.0]);
    }
}

#[test]
fn a_replacing_hook_off_the_path_and_an_observer_on_it_are_no_obstacle() {
    let (x, calls) = (leaf::<A, 1>([3.0]), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let h = x.clone().square().observe(move |grad| {
        assert_close(grad, &[2.0]);
        counter.fetch_add(1, Relaxed);
    });
    assert_close(grad(&(h * leaf([2.0]).hook(|grad| -grad)), &x).unwrap(), &[12.0]);
    assert_eq!(calls.load(Relaxed), 1);
}

#[test]
fn grad_works_inside_the_region_that_it_differentiates_and_after_it() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([2.0]);
        let inside = checkpoint(|| grad(&power(x.clone(), 4), &x).unwrap());
        let after = grad(&checkpoint(|| power(x.clone(), 4)), &x).unwrap();
        let after_a_budget = grad(&with_budget(0, || power(x.clone(), 4)).0, &x).unwrap();
        for slope in [inside, after, after_a_budget] {
            assert_grad(&x, &slope.backward(), &[48.0]);
        }
    });
}

#[test]
fn a_budget_holds_through_a_second_derivative() {
    const LEN: usize = 65_536;
    let x = filled::<A, 1>([LEN], 0.5).require_grad();
    let step = || {
        let y: Vector = (0..40).fold(x.clone(), |y, _| y.sin());
        x.grad(&grad(&y, &x).unwrap().sum().backward()).unwrap().narrow(0, 0, 1).into_scalar()
    };
    let (want, unbounded) = measure(step);
    let budget = unbounded.peak as usize / 2;
    let ((got, report), bounded) = measure(|| with_budget(budget, step));
    assert_eq!(got, want);
    assert_eq!(report.overshoot_bytes(), 0, "{report}");
    // One tensor more for the parameter's gradient, and three for the bookkeeping.
    assert!(bounded.peak as usize <= budget + 4 * size_of::<[f32; LEN]>(), "{bounded:?} under {budget}\n{report}");
}

#[test]
fn repeated_second_derivatives_of_an_op_that_saves_its_result_leak_nothing() {
    under_every_strategy(|| {
        let x = leaf::<A, 1>([0.0]);
        let step = || assert_close(grad(&grad(&x.clone().exp(), &x).unwrap(), &x).unwrap(), &[1.0]);
        step();
        assert_eq!(measure(|| (0..1000).for_each(|_| step())).1.live, 0);
    });
}

#[test]
fn a_deep_graph_is_differentiated_twice_and_forward_on_a_small_stack() {
    let test = || {
        let (x, chain) = (leaf::<A, 1>([3.0]), |x: Vector| (0..20_000).fold(x.square(), |y, _| -y).square());
        assert_grad(&x, &grad(&chain(x.clone()), &x).unwrap().backward(), &[108.0]);
        assert_close(backburn::jvp(chain, x, number(1.0)).unwrap().1, &[108.0]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}
