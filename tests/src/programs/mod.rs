//! Programs: tracing, inference, evaluation, transforms, batching, pictures and storage.

mod batching;
mod captured;
mod discrete;
mod eval;
mod infer;
mod pictures;
mod rules;
mod sample_factors;
mod scale;
#[cfg(not(burn_0_22))]
mod shapes;
mod store;
mod tracing;
mod transforms;

use backburn::program::{Feeds, Tracer};
use backburn::{Program, Trace};
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use burn::tensor::{Float, Tensor};
use burn_flex::Flex;

type T = Trace<Flex>;
type Vector<B = T> = Tensor<B, 1>;

fn capture(f: impl FnOnce(&mut Tracer<T>)) -> Program {
    Tracer::capture(&Default::default(), f).unwrap()
}

/// The program of `y = f(x)` for a vector of `len` entries.
fn function(len: usize, f: impl FnOnce(Vector) -> Vector) -> Program {
    capture(|tracer| {
        let x = tracer.placeholder::<1, Float>("x", [len]);
        tracer.output("y", f(x));
    })
}

fn x_is<const N: usize>(values: [f32; N]) -> Feeds<Flex> {
    Feeds::new().with("x", crate::support::constant::<Flex, 1>(values))
}

fn vector(program: &Program, feeds: Feeds<Flex>, name: &str) -> Vector<Flex> {
    program.eval(feeds, &[name]).unwrap().float(name).unwrap()
}

/// Two layers, from three features to two.
fn mlp<B: Backend>() -> Vec<Linear<B>> {
    [(3, 5), (5, 2)].map(|(inputs, outputs)| LinearConfig::new(inputs, outputs).init(&Default::default())).into()
}

fn mlp_loss<B: Backend>(layers: &[Linear<B>], x: Tensor<B, 2>) -> Vector<B> {
    layers[1].forward(relu(layers[0].forward(x))).square().mean()
}

/// The loss of the feeds `model` and `x`.
fn mlp_program(batch: usize) -> Program {
    capture(|tracer| {
        let (layers, x) = (tracer.module("model", mlp()), tracer.placeholder("x", [batch, 3]));
        tracer.output("loss", mlp_loss(&layers, x));
    })
}
