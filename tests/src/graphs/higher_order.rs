//! Forward mode and derivatives of higher order on the random graphs, each judged by another way to the same number.

use super::evaluate::{Extras, Value, loss, tensors, terms, total};
use super::generate::{Graph, Leaf};
use super::graphs;
use crate::support::{OnFlex as A, values};
use backburn::prelude::*;
use backburn::{Autodiff, Forward, with_budget};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::{Mode, Switched};
use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor};
use burn_flex::Flex;
use fastrand::Rng;

type Over<B> = Autodiff<B, Switched>;

/// A random direction in which all leaves move.
pub fn direction(graph: &Graph, rng: &mut Rng) -> Vec<Leaf> {
    let draw = |leaf: &Leaf| leaf.values.iter().map(|_| rng.f64() * 2.0 - 1.0).collect();
    let drawn = graph.leaves.iter().map(draw).zip(&graph.leaves);
    drawn.map(|(values, leaf)| Leaf { values, dims: leaf.dims, tracked: false }).collect()
}

/// The graph's leaves, all tracked.
fn point<B: Backend>(graph: &Graph) -> Vec<Value<B>> {
    tensors(&graph.leaves).into_iter().map(Tensor::require_grad).collect()
}

pub fn dot<B: Backend>(gradients: Vec<Value<B>>, along: &[Leaf]) -> Tensor<B, 1> {
    total(
        gradients.into_iter().zip(tensors(along)).map(|(gradient, along)| (gradient * along).flatten::<1>(0, 2).sum()),
    )
}

fn plain_loss<B: Backend>(graph: &Graph, x: &[Value<B>]) -> Tensor<B, 1> {
    loss(graph, x, &Extras::default())
}

/// The derivative of `f` at `x` along a direction, by one more decorator.
fn slope_by_nesting<B: Backend>(
    x: &[Value<B>],
    along: &[Leaf],
    f: impl FnOnce(&[Value<Over<B>>]) -> Tensor<Over<B>, 1>,
) -> Tensor<B, 1> {
    let lifted: Vec<_> = x.iter().map(|x| Value::<Over<B>>::from_inner(x.clone()).require_grad()).collect();
    // The first leaf is a second root of weight zero, since a derivative may rightly be constant.
    let grads = f(&lifted).pass().and(&lifted[0]).seed(x[0].zeros_like()).run().unwrap();
    dot(lifted.iter().zip(x).map(|(lifted, x)| lifted.grad(&grads).unwrap_or_else(|| x.zeros_like())).collect(), along)
}

#[track_caller]
fn assert_agree<B: Backend>(got: Tensor<B, 1>, want: f64, seed: u64, graph: &Graph) {
    let got = values(got)[0];
    assert!((got - want).abs() <= 1e-9 * (1.0 + want.abs()), "seed {seed}: got {got}, want {want}\n{graph}");
}

#[test]
fn jvp_and_the_forward_backend_are_adjoint_to_vjp() {
    for (seed, graph) in graphs() {
        let mut rng = Rng::with_seed(seed);
        let (v, x) = (direction(&graph, &mut rng), tensors::<A>(&graph.leaves));
        let f = |x: Vec<Value<A>>| terms(&graph, &x, &Extras::default());
        let (y, jv) = backburn::jvp(f, x.clone(), tensors(&v)).unwrap();
        let u: Vec<f64> = y.iter().map(|_| rng.f64() * 2.0 - 1.0).collect();
        let seeds = u.iter().map(|&u| Tensor::full([1], u, (&Default::default(), DType::F64))).collect();
        let want = values(dot(backburn::vjp(f, x, seeds).unwrap().1, &v))[0];
        assert_agree(total(jv.into_iter().zip(&u).map(|(jv, &u)| jv * u)), want, seed, &graph);

        let duals = tensors::<Flex>(&graph.leaves).into_iter().zip(tensors(&v)).map(|(x, v)| Forward::dual(x, v));
        let y = terms(&graph, &duals.collect::<Vec<_>>(), &Extras::default());
        assert_agree(total(y.into_iter().zip(&u).map(|(y, &u)| Forward::split(y).1 * u)), want, seed, &graph);
    }
}

#[test]
fn third_derivatives_by_grad_and_by_jvp_agree_with_nested_decorators() {
    let mut curved = 0;
    for (seed, graph) in graphs().take(60) {
        let mut rng = Rng::with_seed(seed);
        let [u, v, w] = [(); 3].map(|()| direction(&graph, &mut rng));
        let want = values(slope_by_nesting::<Flex>(&point(&graph), &w, |x| {
            slope_by_nesting(x, &v, |x| slope_by_nesting(x, &u, |x| plain_loss(&graph, x)))
        }))[0];
        curved += usize::from(want.abs() > 1e-3);

        let x = point::<A>(&graph);
        let by_grad = |y, along: &Vec<Leaf>| dot(backburn::grad(&y, &x).unwrap(), along);
        let mode = Mode::ALL[seed as usize % Mode::ALL.len()];
        assert_agree(mode.run(|| [&u, &v, &w].into_iter().fold(plain_loss(&graph, &x), by_grad)), want, seed, &graph);

        let first = |x| backburn::jvp(|x: Vec<Value<A>>| plain_loss(&graph, &x), x, tensors(&u)).unwrap().1;
        let second = |x| backburn::jvp(first, x, tensors(&v)).unwrap().1;
        assert_agree(mode.run(|| backburn::jvp(second, x.clone(), tensors(&w))).unwrap().1, want, seed, &graph);
    }
    assert!(curved >= 30, "only {curved} graphs have a third derivative");
}

/// The bits of a Hessian-vector product and of a directional derivative.
fn second_order_bits(graph: &Graph, along: &[Leaf], extras: &Extras<A>) -> Vec<u64> {
    let (f, x) = (|x: Vec<Value<A>>| loss(graph, &x, extras), tensors::<A>(&graph.leaves));
    let product = backburn::hvp(f, x.clone(), tensors(along)).unwrap();
    let slope = backburn::jvp(f, x, tensors(along)).unwrap().1;
    product.into_iter().flat_map(values).chain(values(slope)).map(f64::to_bits).collect()
}

#[test]
fn no_strategy_region_or_budget_changes_a_bit_of_a_second_derivative() {
    let mut recomputed = 0;
    for seed in 0..40 {
        let (graph, mut rng) = (Graph::of_length(seed, 15..50), Rng::with_seed(seed));
        let (along, mut extras) = (direction(&graph, &mut rng), Extras::with_dropout(&graph, &mut rng));
        let want = second_order_bits(&graph, &along, &extras);
        let everything = with_budget(usize::MAX, || second_order_bits(&graph, &along, &extras)).1.peak_bytes();

        for regions in [None, Some(seed)] {
            extras.regions = regions;
            let bits = || second_order_bits(&graph, &along, &extras);
            for mode in Mode::ALL {
                assert!(mode.run(bits) == want, "seed {seed}, regions {regions:?}: mode {mode:?}\n{graph}");
            }
            let budget = rng.usize(..everything);
            let (got, report) = with_budget(budget, bits);
            assert!(got == want, "seed {seed}, regions {regions:?}: a budget of {budget}\n{graph}");
            recomputed += usize::from(report.recomputed_ops() > 0);
        }
    }
    assert!(recomputed > 40, "only {recomputed} budgets recomputed anything");
}

fn assert_no_leak_in_any_mode((seed, graph): (u64, Graph)) {
    let along = direction(&graph, &mut Rng::with_seed(seed));
    let extras = Extras { regions: seed.is_multiple_of(2).then_some(seed), ..Extras::default() };
    for mode in Mode::ALL {
        let steps = |count| (0..count).for_each(|_| drop(mode.run(|| second_order_bits(&graph, &along, &extras))));
        // A budget tunes itself on its first steps, and keeps what it has learnt.
        steps(3);
        assert_eq!(measure(|| steps(2)).1.live, 0, "seed {seed}, mode {mode:?}\n{graph}");
    }
}

#[test]
fn second_derivatives_leak_nothing_in_any_mode() {
    // Bytes are counted by thread, and flex's workers would free blocks that this one allocated.
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    one_thread.install(|| graphs().take(12).for_each(assert_no_leak_in_any_mode));
}
