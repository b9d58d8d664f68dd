//! Hooks on tensors, and `retain_grad`.

use super::Seen;
use crate::support::{OnFlex as A, assert_grad, assert_says, constant, in_every_mode, leaf, panic_of};
use backburn::HookHandle;
use backburn::prelude::*;
use burn::tensor::Tensor;
use burn_flex::Flex;
use std::sync::{Arc, Mutex};

#[test]
fn a_hook_replaces_the_sum_over_all_uses_and_not_each_term() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0, 3.0]);
        let h = x.clone().square();
        let before_the_hook = h.clone() * constant([0.75, 5.0]);
        let h = h.hook(|grad| grad.clamp(-1.0, 1.0));
        assert_grad(&x, &(before_the_hook + h * constant([0.75, -4.5])).backward(), &[6.0, 3.0]);
    });
}

#[test]
fn a_hooked_leaf_stays_the_same_leaf() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let hooked = x.clone().hook(|grad| grad.square());
        assert!(hooked.is_require_grad());
        let grads = (x.clone() * 2.0 + hooked.clone() * 3.0).backward();
        assert_grad(&x, &grads, &[25.0]);
        assert_grad(&hooked, &grads, &[25.0]);
    });
}

#[test]
fn a_hook_on_the_root_gets_the_seed() {
    let x = leaf::<A, 1>([3.0]);
    let y = x.clone().square().hook(|grad| grad + 1.0);
    assert_grad(&x, &y.pass().seed(constant::<_, 1>([4.0])).run().unwrap(), &[30.0]);
    assert_grad(&x, &x.clone().hook(|grad| grad * 7.0).backward(), &[7.0]);
}

#[test]
fn hooks_run_in_the_order_in_which_they_were_added() {
    let x = leaf::<A, 1>([1.0]);
    for tensor in [x.clone() * 1.0, x.clone()] {
        let seen = Seen::default();
        let tensor = tensor.observe(seen.observer()).hook(|grad| grad + 1.0).observe(seen.observer());
        let tensor = tensor.hook(|grad| grad * 10.0);
        assert_grad(&x, &(tensor * 2.0).backward(), &[30.0]);
        assert_eq!(seen.all(), [[2.0], [3.0]]);
    }
}

#[test]
fn a_hook_sees_the_gradients_of_slices_joined() {
    let (x, seen) = (leaf::<A, 1>([1.0, 2.0, 3.0, 4.0]), Seen::default());
    for tensor in [x.clone() * 1.0, x] {
        tensor.add_observer(seen.observer());
        (tensor.clone().narrow(0, 0, 1) * 2.0 + tensor.narrow(0, 2, 1)).backward();
    }
    assert_eq!(seen.all(), [[2.0, 0.0, 1.0, 0.0]; 2]);
}

#[test]
fn a_hook_runs_once_in_each_pass_and_not_in_recomputation() {
    in_every_mode(|| {
        let (x, seen) = (leaf::<A, 1>([1.0]), Seen::default());
        let y = backburn::checkpoint(|| x.square().observe(seen.observer()).square().square());
        y.pass().retain().run().unwrap();
        y.pass().seed(constant::<_, 1>([2.0])).run().unwrap();
        assert_eq!(seen.all(), [[4.0], [8.0]]);
    });
}

#[test]
fn a_hook_does_not_run_where_no_gradient_is_wanted() {
    let (x, w, seen) = (leaf::<A, 1>([3.0]), leaf::<A, 1>([2.0]), Seen::default());
    let side = w.observe(seen.observer()).square().observe(seen.observer());
    let y = x.clone() * side * constant([1.0]).observe(seen.observer());
    assert_grad(&x, &y.pass().wrt(&x).run().unwrap(), &[4.0]);
    assert!(seen.all().is_empty());
}

#[test]
fn the_gradient_of_a_target_is_what_its_hook_made_of_it() {
    let h = leaf::<A, 1>([3.0]).square().hook(|grad| -grad);
    assert_grad(&h, &h.clone().square().pass().wrt(&h).run().unwrap(), &[-18.0]);
}

#[test]
fn a_removed_hook_is_gone_and_the_others_stay() {
    let x = leaf::<A, 1>([3.0]);
    let y = x.clone().square();
    let [on_leaf, on_result] = [&x, &y].map(|tensor| tensor.add_hook(|grad| grad * 10.0));
    drop(y.add_hook(|grad| -grad));
    let slope = || y.pass().retain().run().unwrap();

    assert_grad(&x, &slope(), &[-600.0]);
    on_result.remove();
    assert_grad(&x, &slope(), &[-60.0]);
    on_leaf.remove();
    assert_grad(&x, &slope(), &[-6.0]);
}

#[test]
fn a_hook_can_remove_itself() {
    let (x, handle) = (leaf::<A, 1>([3.0]), Arc::new(Mutex::new(None::<HookHandle>)));
    let own = handle.clone();
    *handle.lock().unwrap() = Some(x.add_hook(move |grad| {
        own.lock().unwrap().take().expect("this is the first call").remove();
        grad * 10.0
    }));
    assert_grad(&x, &x.backward(), &[10.0]);
    assert_grad(&x, &x.backward(), &[1.0]);
}

#[test]
fn a_hook_may_run_a_backward_pass_of_its_own() {
    fn slope_of_cube(at: Tensor<Flex, 1>) -> Tensor<Flex, 1> {
        let at = Tensor::<A, 1>::from_inner(at).require_grad();
        at.grad(&(at.clone().square() * at.clone()).backward()).unwrap()
    }
    in_every_mode(|| {
        let x = leaf::<A, 1>([1.0]).hook(slope_of_cube);
        let h = x.clone().square().hook(slope_of_cube);
        // The hooks turn 2 into 12, and 24 into 1728.
        assert_grad(&x, &h.square().backward(), &[1728.0]);
    });
}

#[test]
fn a_hook_may_run_a_pass_through_the_retained_graph_behind_it() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let (trunk, input) = (x.clone().square(), x.clone());
        let h = (trunk.clone() * 1.0)
            .hook(move |grad| input.grad(&trunk.pass().seed(grad).retain().run().unwrap()).unwrap());
        assert_grad(&x, &h.pass().retain().run().unwrap(), &[36.0]);
    });
}

#[test]
fn a_hook_whose_result_does_not_fit_is_an_error() {
    let x = leaf::<A, 1>([1.0, 2.0]);
    for tensor in [x.clone().exp(), x] {
        let error = tensor.hook(|grad| grad.sum()).try_backward().unwrap_err();
        assert_says(error, &["the result of a hook", "[1]", "[2]"]);
    }
}

#[test]
fn a_panic_in_a_hook_leaves_the_leaf_usable() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let handle = x.add_observer(|_| panic!("from the hook"));
        assert_eq!(panic_of(|| x.clone().square().backward()), "from the hook");
        handle.remove();
        assert_grad(&x, &x.clone().square().backward(), &[6.0]);
    });
}

#[test]
fn a_hook_is_freed_with_its_tensor() {
    let captured = Arc::new(());
    let own = captured.clone();
    let y = leaf::<A, 1>([1.0]).exp().observe(move |_| drop(own.clone())).exp();
    assert_eq!(Arc::strong_count(&captured), 2);
    drop(y);
    assert_eq!(Arc::strong_count(&captured), 1);
}

#[test]
fn retain_grad_answers_for_an_intermediate_with_what_its_hooks_left() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]).retain_grad();
        let (kept, other) = (x.clone().square().retain_grad().hook(|grad| grad + 1.0), x.clone() * 2.0);
        let grads = (kept.clone() * other.clone()).backward();
        assert_grad(&kept, &grads, &[7.0]);
        assert!(other.grad(&grads).is_none());
        assert_grad(&x, &grads, &[7.0 * 6.0 + 9.0 * 2.0]);
    });
}
