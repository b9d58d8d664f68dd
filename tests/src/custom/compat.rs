//! Kernels that were written against burn-autodiff's `Backward`.

use super::kernels::Kernels;
use crate::support::{OnFlex as A, assert_grad, assert_says, constant, filled, in_every_mode, leaf, panic_of};
use crate::support::{values, varied};
use backburn::checkpoint::base::Checkpointer;
use backburn::ops::{Backward, Ops, OpsKind};
use backburn::prelude::*;
use backburn::{Error, Gradients, NodeId, OpKind, checkpoint, gradcheck, with_budget};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Switched;
use burn::tensor::{DType, Tensor, TensorPrimitive};
use burn_backend::ops::FloatTensorOps;
use burn_backend::tensor::FloatTensor;
use burn_flex::{Flex, FlexTensor};

type Matrix = Tensor<A, 2>;

fn raw(x: Matrix) -> FloatTensor<A> {
    x.into_primitive().tensor()
}

fn wrap(x: FloatTensor<A>) -> Matrix {
    Tensor::from_primitive(TensorPrimitive::Float(x))
}

fn sine(x: Matrix) -> Matrix {
    wrap(A::sine(raw(x)))
}

fn negate(x: Matrix) -> Matrix {
    wrap(A::negate(raw(x)))
}

fn plus(lhs: Matrix, rhs: Matrix) -> Matrix {
    wrap(A::plus(raw(lhs), raw(rhs)))
}

#[test]
fn kernels_among_ordinary_ops_agree_with_finite_differences() {
    let network = |(x, weight, bias): (Matrix, Matrix, Matrix)| {
        let x = x.tanh();
        let hidden = wrap(A::dense(raw(x.clone().exp()), raw(weight), raw(bias.clone() * 2.0)));
        let scaled = wrap(A::scale(raw(sine(hidden)), 3.0.into()));
        plus(negate(scaled).square(), bias).cos() * plus(x.clone(), x.clone()).sin() * negate(x.clone()) * x
    };
    let [x, weight, bias] = [[4, 3], [3, 3], [1, 3]].map(|shape| varied::<A, 2>(shape).cast(DType::F64));
    in_every_mode(|| gradcheck(network, &(x.clone(), weight.clone(), bias.clone())).unwrap());
}

#[test]
fn an_untracked_input_gets_no_gradient() {
    in_every_mode(|| {
        let (x, weight, bias) = (constant([[1.0, 2.0]]), leaf::<A, 2>([[3.0], [4.0]]), constant([[1.0]]));
        let grads = wrap(A::dense(raw(x.clone()), raw(weight.clone()), raw(bias))).backward();
        assert_grad(&weight, &grads, &[1.0, 2.0]);
        assert!(x.grad(&grads).is_none());
    });
}

#[test]
fn nothing_is_recorded_without_a_tracked_input_or_inside_no_grad() {
    assert_eq!(sine(constant([[1.0]])).op(), None);
    assert_eq!(backburn::no_grad(|| sine(leaf([[1.0]]))).op(), None);
}

#[test]
fn an_op_is_named_by_the_type_of_its_rule() {
    assert_eq!(sine(leaf([[1.0]])).op(), Some(OpKind::Custom("Sine")));
    assert_eq!(negate(leaf([[1.0]])).op(), Some(OpKind::Custom("Negate")));
}

#[test]
fn a_rule_can_sum_a_gradient_that_came_from_a_reduction() {
    let row = leaf::<A, 2>([[1.0, 1.0]]);
    let loss = wrap(A::stack(raw(row.clone()), 2)).sum_dim(1) * constant([[1.0], [2.0]]);
    assert_grad(&row, &loss.sum().backward(), &[3.0, 3.0]);
}

const LEN: usize = 8192;
const LINKS: usize = 24;

/// The gradient of a chain, and the bytes that were live between its two passes.
fn step(chain: impl FnOnce(Matrix) -> Matrix) -> (f64, usize) {
    let x = filled::<A, 2>([1, LEN], 0.5).require_grad();
    let (loss, usage) = measure(|| chain(x.clone()).sum());
    (values(x.grad(&loss.backward()).unwrap())[0], usage.live as usize)
}

#[test]
fn regions_and_budgets_drop_checkpoints_and_memory_bound_results() {
    let chain = |x| (0..LINKS).fold(x, |x, _| sine(x));
    let (_, slope) = (0..LINKS).fold((0.5_f64, 1.0), |(x, slope), _| (x.sin(), slope * x.cos()));
    let (want, everything) = step(chain);
    assert!((want - slope).abs() < 1e-5 && everything >= (LINKS - 1) * 4 * LEN, "{want}, from {everything} bytes");

    let (got, kept) = step(|x| checkpoint(|| chain(x)));
    assert!(got == want && kept < everything / 4, "in a region: {got} for {want}, from {kept} bytes");

    let ((got, kept), report) = with_budget(everything / 2, || step(chain));
    assert!(got == want && kept < everything * 2 / 3, "in a budget: {got} for {want}, from {kept} bytes\n{report}");
    assert_eq!(report.overshoot_bytes(), 0, "{report}");
}

#[test]
fn regions_and_budgets_drop_the_checkpoints_of_a_compute_bound_op() {
    let weight = filled::<A, 2>([LEN, 1], 1.0);
    let heads = |x: Matrix| {
        let summed = |_| wrap(A::dense(raw(x.clone() * 2.0), raw(weight.clone()), raw(filled([1, 1], 0.0))));
        (0..LINKS).map(summed).reduce(Matrix::add).unwrap()
    };
    let (want, everything) = step(heads);
    assert!(want == 2.0 * LINKS as f64 && everything >= LINKS * 4 * LEN, "{want}, from {everything} bytes");
    for (got, kept) in [step(|x| checkpoint(|| heads(x))), with_budget(everything / 4, || step(heads)).0] {
        assert!(got == want && kept < everything / 2, "{got}, from {kept} bytes");
    }
}

#[test]
fn a_second_pass_is_refused_even_after_one_that_retains() {
    in_every_mode(|| {
        for op in [sine, negate] {
            for retains in [false, true] {
                let y = op(leaf([[0.0]]));
                if retains { y.pass().retain() } else { y.pass() }.run().unwrap();
                let error = y.try_backward().unwrap_err();
                assert!(matches!(error, Error::Consumed { op, .. } if Some(op) == y.op()), "{error}");
                assert_says(error, &["only once"]);
            }
        }
    });
}

#[test]
fn higher_derivatives_and_forward_mode_are_refused_and_lose_nothing() {
    let x = leaf::<A, 2>([[0.0]]);
    let y = sine(x.clone());
    assert_says(y.pass().create_graph().err().unwrap(), &["`Sine`", "second-order", "CustomOp"]);
    assert_says(backburn::jvp(sine, constant([[0.0]]), constant([[1.0]])).unwrap_err(), &["`Sine`", "forward rule"]);
    assert_grad(&x, &y.backward(), &[1.0]);
}

#[test]
fn a_long_chain_of_kernels_is_differentiated_or_dropped_on_a_small_stack() {
    let test = || {
        let x = leaf::<A, 2>([[1.0]]);
        let chain = || (0..10_000).fold(x.clone(), |x, _| negate(x));
        drop(chain());
        assert_grad(&x, &chain().backward(), &[1.0]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

/// A rule that is given as a function.
#[derive(Debug)]
struct Rule(fn(Ops<Vec<NodeId>, 1>, &mut Gradients, &mut Checkpointer));

impl Backward<Flex, 1> for Rule {
    type State = Vec<NodeId>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, checkpointer: &mut Checkpointer) {
        (self.0)(ops, grads, checkpointer);
    }
}

impl Rule {
    /// The value of `x` with this rule, whose state is the ids of `checkpoints`.
    fn on(self, x: Matrix, checkpoints: &[Matrix]) -> Matrix {
        let x = raw(x);
        let OpsKind::Tracked(mut prep) = self.prepare::<Switched>([x.node]).compute_bound().stateful() else {
            panic!("`x` is not tracked")
        };
        let ids = checkpoints.iter().map(|tensor| prep.checkpoint(&raw(tensor.clone()))).collect();
        wrap(prep.finish(ids, x.primitive))
    }
}

fn parent(ops: &Ops<Vec<NodeId>, 1>) -> NodeId {
    ops.parents[0].as_ref().unwrap().id
}

#[test]
fn any_number_of_tensors_can_be_checkpointed_and_get_no_gradient_from_it() {
    in_every_mode(|| {
        let [x, other] = [(); 2].map(|()| leaf::<A, 2>([[1.0]]));
        let terms: Vec<_> = (1..=20).map(|term| other.clone() * term).collect();
        let weighted_sum = Rule(|ops, grads, checkpointer| {
            for (weight, &id) in (1..).zip(&ops.state) {
                let term = Flex::float_mul_scalar(checkpointer.retrieve_node_output(id), f64::from(weight).into());
                grads.register::<Flex>(parent(&ops), term);
            }
            assert!(checkpointer.is_empty());
        });
        let grads = weighted_sum.on(x.clone(), &terms).backward();
        assert_grad(&x, &grads, &[20.0 * 21.0 * 41.0 / 6.0]);
        assert!(other.grad(&grads).is_none());
    });
}

#[test]
fn an_input_that_is_given_nothing_passes_zeros_on() {
    let x = leaf::<A, 2>([[1.0, 2.0]]);
    assert_grad(&x, &Rule(|_, _, _| ()).on(x.clone().exp(), &[]).backward(), &[0.0, 0.0]);
}

#[test]
fn mistakes_in_a_rule_are_named() {
    let failure = |rule: Rule| panic_of(|| rule.on(leaf::<A, 2>([[1.0, 2.0]]).exp(), &[constant([[1.0]])]).backward());
    let misshapen = Rule(|ops, grads, checkpointer| {
        grads.register::<Flex>(parent(&ops), checkpointer.retrieve_node_output(ops.state[0]));
    });
    assert_says(failure(misshapen), &["`Rule`", "[1, 1]", "[1, 2]", "broadcast_shape"]);

    let to_a_stranger = Rule(|ops, grads, checkpointer| {
        grads.register::<Flex>(ops.state[0], checkpointer.retrieve_node_output(ops.state[0]));
    });
    assert_says(failure(to_a_stranger), &["`Rule`", "not among its inputs", "`prepare`"]);

    let unsaved = Rule(|ops, _, checkpointer| drop(checkpointer.retrieve_node_output::<FlexTensor>(parent(&ops))));
    assert_says(failure(unsaved), &["retrieve_node_output", "`checkpoint`"]);

    let mistyped = Rule(|ops, _, checkpointer| drop(checkpointer.retrieve_node_output::<String>(ops.state[0])));
    assert_says(failure(mistyped), &["String", "float primitive"]);

    let twice = Rule(|ops, grads, _| drop([(); 2].map(|()| grads.consume::<Flex>(&ops.node))));
    assert_says(failure(twice), &["consume", "once"]);
}
