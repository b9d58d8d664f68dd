//! Every way to a derivative, in `f32` and `f64`, on graphs of all sizes. The judge is a finite difference on dense
//! tensors of the plain backend.

use super::evaluate::{Extras, Value, loss, loss_at, tensors};
use super::generate::{Graph, Leaf};
use super::higher_order::{direction, dot};
use crate::support::{OnFlex as A, values};
use backburn::prelude::*;
use backburn::program::Feeds;
use backburn::{Forward, Trace, autocast, grad, jvp, trace, with_budget};
use backburn_testkit::strategy::Mode;
use burn::tensor::backend::Backend;
use burn::tensor::{DType, FloatDType, Tensor};
use burn_flex::Flex;
use fastrand::Rng;

struct Question<'a> {
    graph: &'a Graph,
    along: &'a [Leaf],
    dtype: DType,
    seed: u64,
}

impl Question<'_> {
    fn typed<B: Backend>(&self, leaves: &[Leaf]) -> Vec<Value<B>> {
        tensors::<B>(leaves).into_iter().map(|x| x.set_require_grad(false).cast(self.dtype).require_grad()).collect()
    }

    fn loss<B: Backend>(&self, x: &[Value<B>]) -> Tensor<B, 1> {
        loss(self.graph, x, &Extras { regions: (self.seed % 2 == 1).then_some(self.seed), ..Extras::default() })
    }

    fn slope<B: Backend>(&self, gradients: Vec<Value<B>>) -> f64 {
        values(dot(gradients.into_iter().map(|gradient| gradient.cast(DType::F64)).collect(), self.along))[0]
    }

    fn by_passes(&self, passes: impl FnOnce(Tensor<A, 1>) -> backburn::Gradients) -> f64 {
        let x = self.typed::<A>(&self.graph.leaves);
        let grads = passes(self.loss(&x));
        self.slope(x.iter().map(|x| x.grad(&grads).unwrap_or_else(|| x.clone().inner().zeros_like())).collect())
    }

    fn by_backward(&self) -> f64 {
        self.by_passes(|loss| loss.backward())
    }

    fn by_grad(&self) -> f64 {
        let x = self.typed::<A>(&self.graph.leaves);
        self.slope(grad(&self.loss(&x), &x).unwrap())
    }

    fn by_jvp(&self) -> f64 {
        let (x, along) = (self.typed::<A>(&self.graph.leaves), self.typed(self.along));
        values(jvp(|x: Vec<Value<A>>| self.loss(&x), x, along).unwrap().1)[0]
    }

    fn by_forward_mode(&self) -> f64 {
        let pairs = self.typed::<Flex>(&self.graph.leaves).into_iter().zip(self.typed(self.along));
        values(Forward::split(self.loss(&Vec::from_iter(pairs.map(|(x, along)| Forward::dual(x, along))))).1)[0]
    }

    fn by_program(&self) -> f64 {
        let x = self.typed::<Flex>(&self.graph.leaves);
        let program = trace(|x: Vec<Value<Trace<Flex>>>| self.loss(&x), x.clone()).unwrap();
        let program = program.gradient(&["output"], &["input"]).unwrap().deduplicated();
        let outputs = program.eval_all(Feeds::new().group("input", &x)).unwrap();
        self.slope((0..x.len()).map(|number| outputs.float(&format!("grad.input.{number}")).unwrap()).collect())
    }
}

type Way = (&'static str, fn(&Question) -> f64);

const WAYS: [Way; 9] = [
    ("backward", |question| question.by_backward()),
    ("balanced", |question| Mode::Balanced.run(|| question.by_backward())),
    ("budget", |question| with_budget(24 * question.along[0].values.len(), || question.by_backward()).0),
    ("retained", |question| question.by_passes(|loss| loss.pass().retain().run().and(loss.try_backward()).unwrap())),
    ("grad", |question| question.by_grad()),
    ("jvp", |question| question.by_jvp()),
    ("forward", |question| question.by_forward_mode()),
    ("program", |question| question.by_program()),
    ("autocast", |question| autocast(FloatDType::F16, || question.by_backward())),
];

fn assert_ways_agree(seed: u64, graph: &Graph, ways: impl Iterator<Item = Way>) {
    const STEP: f64 = 1e-6;
    let along = direction(graph, &mut Rng::with_seed(seed));
    let moved = |step: f64| {
        let mut leaves = graph.leaves.clone();
        let pairs = leaves.iter_mut().zip(&along).flat_map(|(leaf, along)| leaf.values.iter_mut().zip(&along.values));
        pairs.for_each(|(value, along)| *value += step * along);
        loss_at::<Flex>(graph, &leaves)
    };
    let want = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
    // A sum of so many terms of either sign is about this large.
    let scale = want.abs() + (along[0].values.len() as f64).sqrt();
    for (number, (name, way)) in ways.enumerate() {
        let (dtype, tolerance) = match name {
            "autocast" => (DType::F32, 5e-2),
            _ if (seed / 2 + number as u64).is_multiple_of(2) => (DType::F32, 1e-3),
            _ => (DType::F64, 1e-6),
        };
        let got = way(&Question { graph, along: &along, dtype, seed });
        let is_close = (got - want).abs() <= tolerance * scale;
        assert!(is_close, "seed {seed}, {name} in {dtype:?}: got {got}, want {want}\n{graph}");
    }
}

#[test]
fn all_ways_agree_on_small_graphs() {
    (0..100).for_each(|seed| assert_ways_agree(seed, &Graph::random(seed), WAYS.into_iter()));
}

#[test]
fn all_ways_agree_past_the_sizes_at_which_kernels_change() {
    for (entries, graphs) in [(1 << 11, 30), (1 << 14, 12), (1 << 16, 6), (1 << 18, 3)] {
        for seed in 0..graphs {
            let ways = WAYS.into_iter().skip(seed as usize % 3).step_by(3);
            assert_ways_agree(seed, &Graph::large(seed + entries as u64, entries), ways);
        }
    }
}
