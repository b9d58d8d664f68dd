//! The tiny MLP: a replayed step beside an eager one, and per-sample gradients beside the loop.

use std::hint::black_box;

use backburn::program::{Feeds, Tracer};
use backburn::{Autodiff, Error, Gradients, Parameters, Trace, per_sample_grad};
use backburn_workloads::parts::{cross_entropy, labels, linear, noise};
use burn::module::AutodiffModule;
use burn::nn::Linear;
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use burn_flex::Flex;

use crate::{race, verdict};

type Training = Autodiff<Flex>;
type Batch<B> = (Tensor<B, 2>, Tensor<B, 1, Int>);

const WIDTHS: [usize; 4] = [16, 32, 32, 4];

pub fn layers<B: Backend>() -> Vec<Linear<B>> {
    WIDTHS.windows(2).map(|pair| linear(pair[0], pair[1])).collect()
}

pub fn batch(size: usize) -> Batch<Flex> {
    (noise([size, WIDTHS[0]]), labels(size, WIDTHS[3]))
}

pub fn loss<B: Backend>(layers: &[Linear<B>], (x, y): Batch<B>) -> Tensor<B, 1> {
    let (head, hidden) = layers.split_last().expect("a layer");
    cross_entropy(head.forward(hidden.iter().fold(x, |x, layer| relu(layer.forward(x)))), &y)
}

fn eager(model: &[Linear<Training>], (x, y): Batch<Flex>) -> Gradients {
    loss(model, (Tensor::from_inner(x), Tensor::from_inner(y))).backward()
}

/// Each side goes from the model and the batch to the `Gradients` that an optimizer takes.
pub fn replay() -> Result<bool, Error> {
    let (model, (x, y)) = (layers::<Training>(), batch(8));
    let forward = Tracer::<Trace<Flex>>::capture(&Default::default(), |tracer| {
        let (twin, inputs) = (tracer.module("model", layers()), (tracer.input("x", &x), tracer.input("y", &y)));
        tracer.output("loss", loss(&twin, inputs));
    })?;
    let step = forward.gradient(&["loss"], &["model"])?;
    let replay = || {
        let feeds = Feeds::new().module("model", &model.valid()).with("x", x.clone()).with("y", y.clone());
        step.eval_all(feeds)?.gradients("model", &model)
    };
    replay()?;
    let [replayed, eager] =
        race(500, [&mut || drop(black_box(replay())), &mut || drop(black_box(eager(&model, (x.clone(), y.clone()))))]);
    println!("step of the tiny MLP: replayed {:.1} µs, eager {:.1} µs", replayed * 1e6, eager * 1e6);
    Ok(verdict("  replayed / eager", replayed / eager, 0.0..=1.0))
}

pub fn per_sample() -> Result<bool, Error> {
    const SIZE: usize = 64;
    let (model, batch) = (layers::<Training>(), batch(SIZE));
    let mut per_sample = per_sample_grad(layers::<Trace<Flex>>(), |twin, sample| loss(twin, sample), &batch)?;
    let mut gradients = || per_sample.of(&model, &batch).expect("the batch is the example");
    let ids: Vec<_> = Parameters::of(&model).iter().map(|(id, _)| id).collect();
    let samples: Vec<_> = batch.0.clone().chunk(SIZE, 0).into_iter().zip(batch.1.clone().chunk(SIZE, 0)).collect();
    let looped = || samples.iter().map(|sample| black_box(eager(&model, sample.clone())));

    println!("gradients of {SIZE} samples:");
    let ratio = |what: &str, [batched, looped]: [f64; 2]| {
        println!(
            "  {what}: batched {:.0} µs, loop {:.0} µs, ratio {:.2}",
            batched * 1e6,
            looped * 1e6,
            batched / looped
        );
        batched / looped
    };
    let mut written_out = || {
        let all = gradients();
        ids.iter().map(move |&id| black_box(all.get(id)))
    };
    let in_turn = race(20, [&mut || written_out().for_each(drop), &mut || looped().for_each(drop)]);
    // What is held at once here is enough for glibc to give it back to the kernel after each call.
    let at_once = race(20, [&mut || drop(Vec::from_iter(written_out())), &mut || drop(Vec::from_iter(looped()))]);
    ratio("all written out and held at once", at_once);
    Ok(verdict("  batched / loop", ratio("each written out in turn", in_turn), 0.0..=0.2))
}
