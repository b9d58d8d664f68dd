//! `pass()` and its options.

use crate::support::{
    Counted, OnFlex as A, assert_grad, assert_says, constant, count, in_every_mode, kernels, leaf, line, varied,
};
use backburn::prelude::*;
use backburn::{Error, Gradients, OpKind, Pass};
use burn::tensor::DType;
use std::thread;

#[test]
fn a_seed_weights_the_root() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([1.0, 2.0]);
        assert_grad(
            &x,
            &x.clone().square().pass().seed(constant::<_, 1>([10.0, 100.0])).run().unwrap(),
            &[20.0, 400.0],
        );
        assert_grad(&x, &x.pass().seed(constant::<_, 1>([3.0, 4.0])).run().unwrap(), &[3.0, 4.0]);
    });
}

#[test]
fn several_roots_of_any_rank_are_summed_each_with_its_seed() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let square = x.clone().square();
        let cube = (square.clone() * x.clone()).reshape([1, 1]);
        let pass = square
            .pass()
            .seed(constant::<_, 1>([10.0]))
            .and(&cube)
            .seed(constant::<_, 2>([[2.0]]))
            .and(&x)
            .and(&square);
        assert_grad(&x, &pass.run().unwrap(), &[60.0 + 54.0 + 1.0 + 6.0]);
    });
}

#[test]
fn an_untracked_root_among_tracked_ones_adds_nothing() {
    let x = leaf::<A, 1>([3.0]);
    let roots = (x.clone().square(), constant::<A, 2>([[5.0]]));
    assert_grad(&x, &Pass::new(&roots).run().unwrap(), &[6.0]);
    assert_eq!(Pass::new(&roots.1).run().unwrap_err(), Error::Untracked);
}

#[test]
fn a_seed_that_does_not_fit_is_refused_and_the_graph_stays() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([1.0, 2.0]);
        let y = x.clone().square();
        let too_short = y.pass().seed(constant::<_, 1>([1.0])).run().unwrap_err();
        assert!(matches!(too_short, Error::Mismatch { .. }));
        assert_says(too_short, &["the seed", "[1]", "[2]", "Reshape"]);
        let too_wide = y.pass().seed(constant::<_, 1>([1.0, 1.0]).cast(DType::F64)).create_graph();
        assert!(matches!(too_wide, Err(Error::Mismatch { .. })));
        assert_grad(&x, &y.backward(), &[2.0, 4.0]);
    });
}

#[test]
fn a_pass_holds_its_graph_and_runs_on_another_thread() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let pass = x.clone().square().square().pass().wrt(&x);
        assert_grad(&x, &thread::spawn(|| pass.run()).join().unwrap().unwrap(), &[108.0]);
    });
}

#[test]
fn a_pass_that_is_dropped_consumes_nothing() {
    let x = leaf::<A, 1>([3.0]);
    let y = x.clone().square();
    drop(y.pass());
    assert_grad(&x, &y.backward(), &[6.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn wrt_runs_no_kernel_for_other_gradients() {
    let (x, w) = (leaf::<Counted, 2>([[1.0, 1.0]]), leaf([[1.0, 2.0], [3.0, 4.0]]));
    let y = x.clone().matmul(w.clone().sin() * 0.0 + w.clone());
    let (grads, names) = kernels(|| y.pass().wrt(&x).run().unwrap());
    assert_grad(&x, &grads, &[3.0, 7.0]);
    assert!(w.grad(&grads).is_none());
    assert_eq!((count(&names, "matmul"), count(&names, "cos")), (1, 0), "{names:?}");
}

#[test]
fn wrt_an_intermediate_leaves_the_graph_behind_it_usable() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let h = x.clone().square();
        let head = h.clone().square().pass().wrt(&h).run().unwrap();
        assert_grad(&h, &head, &[18.0]);
        assert!(x.grad(&head).is_none());
        assert_grad(&x, &h.pass().seed(h.grad(&head).unwrap()).run().unwrap(), &[108.0]);
    });
}

#[test]
fn wrt_adds_up_and_takes_tensors_that_lie_behind_each_other() {
    in_every_mode(|| {
        let (x, w) = (leaf::<A, 1>([3.0]), leaf::<A, 1>([2.0]));
        let h = x.clone().square();
        let y = h.clone() * w.clone();
        let grads = y.pass().wrt(&vec![y.clone(), h.clone()]).wrt(&x).run().unwrap();
        [(&y, 1.0), (&h, 2.0), (&x, 12.0)].iter().for_each(|(tensor, want)| assert_grad(tensor, &grads, &[*want]));
        assert!(w.grad(&grads).is_none());
    });
}

#[test]
fn wrt_a_module_leaves_out_the_other_modules() {
    let (first, second) = (line::<A>(2.0, 1.0), line::<A>(3.0, 0.0));
    let grads = second.forward(first.forward(constant::<A, 2>([[5.0]]))).pass().wrt_module(&first).run().unwrap();
    assert_grad(&first.weight.val(), &grads, &[15.0]);
    assert_grad(&first.bias.unwrap().val(), &grads, &[3.0]);
    assert!(second.weight.grad(&grads).is_none());
}

#[test]
fn wrt_an_unrelated_tensor_gives_no_gradient_and_an_untracked_one_an_error() {
    let (x, unrelated) = (leaf::<A, 1>([3.0]), leaf::<A, 1>([1.0]));
    let y = x.clone().square();
    assert!(unrelated.grad(&y.pass().wrt(&unrelated).run().unwrap()).is_none());
    assert_says(y.pass().wrt(&varied::<A, 2>([2, 3])).run().unwrap_err(), &["[2, 3]", "not tracked", "require_grad"]);
    assert_grad(&x, &y.backward(), &[6.0]);
}

#[test]
fn a_retained_graph_serves_a_head_that_is_built_later() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let h = x.clone() * x.clone();
        assert_grad(&x, &(h.clone() * 2.0).pass().retain().run().unwrap(), &[12.0]);
        assert_grad(&x, &(h.clone() * 5.0 + x.clone()).backward(), &[31.0]);
        assert!(matches!(h.pass().retain().run(), Err(Error::Consumed { op: OpKind::Mul, .. })));
    });
}

#[test]
fn two_losses_share_a_retained_forward_pass() {
    in_every_mode(|| {
        let (p, q) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([3.0]));
        let f = p.clone() * p.clone();
        let (first, second) = (q.clone() * f.clone(), f.clone() * f);
        for _ in 0..3 {
            let grads = first.pass().retain().run().unwrap();
            assert_grad(&q, &grads, &[4.0]);
            assert_grad(&p, &grads, &[12.0]);
        }
        assert_grad(&p, &second.backward(), &[32.0]);
    });
}

#[test]
fn threads_run_retaining_passes_through_one_graph_at_once() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([1.0]);
        let y = (0..5).fold(x.clone(), |y, _| y.square());
        let passes = || (0..50).for_each(|_| assert_grad(&x, &y.pass().retain().run().unwrap(), &[32.0]));
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(passes))));
    });
}

#[test]
fn run_into_sums_micro_batches_until_it_is_cleared() {
    in_every_mode(|| {
        let (w, bias, mut grads) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([0.0]), Gradients::default());
        let loss = |x: f64| (w.clone() * x).square();
        (loss(1.0) + bias.clone()).pass().run_into(&mut grads).unwrap();
        let earlier = w.grad(&grads).unwrap();
        loss(3.0).pass().run_into(&mut grads).unwrap();
        assert_grad(&w, &grads, &[4.0 + 36.0]);
        assert_grad(&bias, &grads, &[1.0]);
        assert_eq!(earlier.into_scalar(), 4.0);

        grads.clear();
        loss(1.0).pass().run_into(&mut grads).unwrap();
        assert_grad(&w, &grads, &[4.0]);
        assert!(bias.grad(&grads).is_none());
    });
}

#[test]
fn a_refused_run_into_leaves_the_gradients_and_the_other_roots_as_they_were() {
    in_every_mode(|| {
        let x = leaf::<A, 1>([3.0]);
        let (spent, fresh) = (x.clone().square(), x.clone().square().square());
        let mut grads = spent.backward();
        assert!(matches!(fresh.pass().and(&spent).run_into(&mut grads), Err(Error::Consumed { .. })));
        assert!(matches!(fresh.pass().seed(varied::<_, 1>([2])).run_into(&mut grads), Err(Error::Mismatch { .. })));
        assert_grad(&x, &grads, &[6.0]);
        fresh.pass().run_into(&mut grads).unwrap();
        assert_grad(&x, &grads, &[114.0]);
    });
}

#[test]
fn stop_at_consumed_cuts_recurrent_state_as_detach_would() {
    in_every_mode(|| {
        let (w, mut state) = (leaf::<A, 1>([2.0]), constant([3.0]));
        for carried in [3.0, 6.0, 12.0] {
            state = state * w.clone();
            assert_grad(&w, &state.pass().stop_at_consumed().run().unwrap(), &[carried]);
        }
    });
}

#[test]
fn stop_at_consumed_on_a_wholly_consumed_graph_gives_no_gradient() {
    let x = leaf::<A, 1>([3.0]);
    let y = x.clone().square();
    y.backward();
    assert!(x.grad(&y.pass().stop_at_consumed().run().unwrap()).is_none());
}
