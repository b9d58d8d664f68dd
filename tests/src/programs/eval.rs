//! Evaluation does only what its targets need, frees as it goes, and names what is wrong with a feed.

use super::*;
use crate::support::{
    OnFlex, assert_close, assert_grad, assert_says, constant, filled, in_every_mode, ints, kernels, leaf,
};
use backburn_testkit::alloc::measure;
use backburn_testkit::counting::Counting;
use burn::tensor::{DType, Int};

fn two_branches() -> Program {
    capture(|tracer| {
        let [x, z] = ["x", "z"].map(|name| tracer.placeholder::<1, Float>(name, [2]));
        tracer.output("left.exp", x.clone().exp());
        tracer.output("left.square", x.clone() * x.clone());
        tracer.output("right", x + z.sin());
    })
}

#[test]
#[cfg(not(burn_0_22))]
fn only_what_the_targets_need_is_run_or_asked_for() {
    let feeds = Feeds::new().with("x", constant::<Counting<Flex>, 1>([0.0, 2.0]));
    let (outputs, ran) = kernels(|| two_branches().eval(feeds, &["left"]).unwrap());
    assert_eq!(ran, ["float_exp", "float_mul"]);
    assert_close(outputs.float::<1>("left.square").unwrap(), &[0.0, 4.0]);
    assert_says(outputs.float::<1>("right").unwrap_err(), &["\"right\" is not computed"]);
}

#[test]
fn a_wrong_feed_or_target_is_named() {
    let error = |feeds: Feeds<Flex>, target| two_branches().eval(feeds, &[target]).unwrap_err();
    let z = |z: Vector<Flex>| x_is([1.0, 2.0]).with("z", z);
    assert_says(error(x_is([1.0, 2.0]), "right"), &["\"z\" (F32 [2]) is missing"]);
    assert_says(
        error(x_is([1.0, 2.0]).with("w", filled::<Flex, 1>([2], 0.0)), "left"),
        &["no feed \"w\"", "[\"x\", \"z\"]"],
    );
    assert_says(error(x_is([1.0, 2.0]), "lef"), &["no output \"lef\""]);
    assert_says(error(z(filled([3], 0.0)), "right"), &["\"z\" is F32 [3]", "captured as F32 [2]", "`add`"]);
    assert_says(error(z(filled([1], 0.0)), "right"), &["\"z\" is F32 [1]", "must stay equal"]);
    assert_says(error(z(filled([2], 0.0).cast(DType::F64)), "right"), &["\"z\" is F64 [2], and must be F32 [2]"]);
    assert_says(error(Feeds::new().with("x", filled::<Flex, 2>([2, 1], 0.0)), "left"), &["\"x\" is F32 [2, 1]"]);
    assert_says(error(Feeds::new().with("x", ints::<Flex, 1>([1, 2])), "left"), &["\"x\" is I32 [2]"]);
}

#[test]
fn an_output_is_given_only_in_its_own_kind_and_rank() {
    let outputs = two_branches().eval(x_is([1.0, 2.0]), &["left"]).unwrap();
    assert_says(outputs.float::<2>("left.exp").unwrap_err(), &["is F32 [2]", "Float of rank 2"]);
    assert_says(outputs.get::<1, Int>("left.exp").unwrap_err(), &["is F32 [2]", "Int of rank 1"]);
}

#[test]
fn a_value_moves_on_its_last_use() {
    const LEN: usize = 1 << 14;
    let program = function(LEN, |x| (0..50).fold(x, |x, _| x * 1.0 + 1.0));
    let feeds = Feeds::new().with("x", filled::<Flex, 1>([LEN], 0.0));
    let (y, usage) = measure(|| vector(&program, feeds, "y"));
    assert!(usage.peak < 4 * LEN as isize, "{}", usage.peak);
    assert_close(y, &[50.0; LEN]);
}

#[test]
fn a_program_is_a_differentiable_op() {
    let program =
        function(2, |x| x.clone().square() * x.clone().detach() + x.clone().mask_fill(x.lower_elem(0.0), 0.0));
    in_every_mode(|| {
        let x = leaf::<OnFlex, 1>([3.0, -2.0]);
        let y: Vector<OnFlex> = program.eval_all(Feeds::new().with("x", x.clone())).unwrap().float("y").unwrap();
        assert_grad(&x, &y.sum().backward(), &[19.0, 8.0]);
    });
}

#[test]
fn outputs_may_be_feeds_constants_or_one_value_twice() {
    let program = capture(|tracer| {
        let x = tracer.placeholder::<1, Float>("x", [1]);
        ["a", "b"].into_iter().for_each(|name| tracer.output(name, x.clone()));
        tracer.output("c", Vector::<T>::from_floats([1.0, 2.0], &x.device()));
    });
    let outputs = program.eval_all(x_is([4.0])).unwrap();
    ["a", "b"].into_iter().for_each(|name| assert_close(outputs.float::<1>(name).unwrap(), &[4.0]));
    assert_close(vector(&program, Feeds::new(), "c"), &[1.0, 2.0]);
}
