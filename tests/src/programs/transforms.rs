//! From program to program.

use super::*;
use crate::support::{assert_close, assert_says, constant};
use burn::tensor::{Distribution, Int};

fn ops(program: &Program) -> Vec<&'static str> {
    program.ops().collect()
}

#[test]
fn the_gradient_is_taken_again_and_again() {
    let (mut program, mut name) = (function(1, |x| x.powi_scalar(4)), "y".to_string());
    for (order, want) in [32.0, 48.0, 48.0, 24.0, 0.0].into_iter().enumerate() {
        program = program.gradient(&[&name], &["x"]).unwrap();
        name = format!("{}x", "grad.".repeat(order + 1));
        assert_close(vector(&program, x_is([2.0]), &name), &[want]);
    }
}

#[test]
fn a_seed_weights_the_gradient_and_a_stop_cuts_it() {
    let program = function(2, |x| x.clone().detach() * x).seeded_gradient(&["y"], &["x"]).unwrap();
    let feeds = x_is([3.0, 4.0]).with("seed.y", constant::<Flex, 1>([10.0, -1.0]));
    assert_close(vector(&program, feeds, "grad.x"), &[30.0, -4.0]);
}

#[test]
fn integers_have_no_gradient() {
    let program = capture(|tracer| {
        let (x, picks) = (tracer.placeholder::<1, Float>("x", [2]), tracer.placeholder::<1, Int>("picks", [1]));
        tracer.output("best", x.clone().argmax(0));
        tracer.output("y", x.select(0, picks));
    });
    assert_says(program.gradient(&["y"], &["picks"]).unwrap_err(), &["\"picks\" is Int [1], and must be a float"]);
    assert_says(program.gradient(&["best"], &["x"]).unwrap_err(), &["\"best\" is Int [1], and must be a float"]);
}

#[test]
fn pruning_takes_away_the_steps_and_feeds_of_other_outputs() {
    let program = capture(|tracer| {
        let [x, z] = ["x", "z"].map(|name| tracer.placeholder::<1, Float>(name, [1]));
        drop(x.clone().cos());
        tracer.output("other", z.sin());
        tracer.output("y", -x);
    });
    assert_eq!(ops(&program), ["sin", "neg"]);
    let pruned = program.gradient(&["y"], &["x"]).unwrap().pruned(&["y"]).unwrap();
    assert_eq!((ops(&pruned), pruned.feeds(), pruned.outputs()), (vec!["neg"], &["x".into()][..], &["y".into()][..]));
    assert_close(vector(&pruned, x_is([2.0]), "y"), &[-2.0]);
}

#[test]
fn equal_steps_are_merged_but_not_those_with_other_numbers_nor_draws() {
    let program = function(1, |x| {
        let (term, draw) = (|c: f32| (x.clone() * c).exp(), || x.random_like(Distribution::Uniform(1.0, 1.0 + 1e-7)));
        term(1.0) + term(1.0) + term(0.0) + draw() - draw()
    });
    let merged = program.deduplicated();
    assert_eq!(
        ops(&merged),
        ["mul_scalar", "exp", "add", "mul_scalar", "exp", "add", "random", "add", "random", "sub"]
    );
    assert_close(vector(&merged, x_is([1.0]), "y"), &[2.0 * 1f64.exp() + 1.0]);
}

#[test]
fn constants_are_folded_but_neither_draws_nor_large_expansions() {
    let fold = |program: Program| program.folded::<Flex>(&Default::default());
    let folded = fold(function(3, |x| x.clone() * (Tensor::arange(0..3, &x.device()).float() + 1.0).square()));
    assert_eq!(ops(&folded), ["floats", "mul"]);
    assert_close(vector(&folded, x_is([1.0, 1.0, 2.0]), "y"), &[1.0, 4.0, 18.0]);

    assert_eq!(ops(&fold(function(3, |x| x.random_like(Distribution::Default).exp()))), ["random", "exp"]);
    let large = fold(function(1, |x| (Vector::<T>::from_data([1.0, 2.0], &x.device()) * 2.0).repeat_dim(0, 1 << 20)));
    assert_eq!(ops(&large), ["floats", "repeat_dim"]);
}
