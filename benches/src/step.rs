//! One training step of a workload, and the worker's answers about it.

use crate::worker::{Inner, answer};
use crate::{memory, meter};
use backburn_benches::models::{Spec, Workload, build};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Tensor, TensorMetadata, TensorPrimitive};
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

/// The sides take turns in bursts of about this many seconds.
const BURST: f64 = 0.02;

/// The loss and then each parameter's gradient (as `f32` bits, so NaN survives JSON).
pub type Values = Vec<Option<Vec<u32>>>;

#[derive(Default)]
pub struct Outcome {
    pub live_after_forward: isize,
    /// Empty unless the step was asked for them.
    values: Values,
}

/// One training step; its argument asks for the values.
pub type Step = Box<dyn FnMut(bool) -> Outcome>;

fn bits<B: Backend>(tensor: FloatTensor<B>) -> Vec<u32> {
    let shape = [tensor.shape().num_elements()].into();
    let flat = TensorPrimitive::Float(B::float_reshape(tensor, shape));
    let data = Tensor::<B, 1>::from_primitive(flat).into_data();
    data.iter::<f32>().map(f32::to_bits).collect()
}

/// Forward, backward, then takes every gradient and reads the loss, so laziness gains nothing.
pub fn trainer<B: AutodiffBackend>(spec: Spec) -> Step {
    let mut model = build::<B>(spec);
    Box::new(move |wanted| {
        let leaves = model.renew();
        let loss = model.loss();
        let live_after_forward = meter::live();
        let mut taken = Vec::new();
        if !leaves.is_empty() {
            let mut grads = loss.backward();
            taken.extend(leaves.iter().map(|leaf| B::grad_remove(leaf, &mut grads)));
        }
        let mut values = vec![Some(bits::<B>(loss.into_primitive().tensor()))];
        if wanted {
            values.extend(taken.drain(..).map(|grad| grad.map(bits::<B::InnerBackend>)));
        }
        black_box(taken);
        Outcome { live_after_forward, values }
    })
}

/// The forward pass alone on the inner backend (where BatchNorm and dropout do not train).
pub fn floor(spec: Spec) -> Step {
    let model = build::<Inner>(spec);
    Box::new(move |_| {
        black_box(model.loss().into_data());
        Outcome::default()
    })
}

/// Wall seconds for `threads` threads to do `count` steps each, on a model each.
fn race(threads: usize, count: usize, make: impl Fn() -> Step + Sync) -> f64 {
    let barrier = Barrier::new(threads);
    let run = || {
        let mut step = make();
        barrier.wait();
        let start = Instant::now();
        (0..count).for_each(|_| drop(step(false)));
        (start, Instant::now())
    };
    let (starts, ends): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        handles.into_iter().map(|h| h.join().expect("a trainer")).unzip()
    });
    (*ends.iter().max().expect("a thread") - *starts.iter().min().expect("a thread")).as_secs_f64()
}

/// The worker's end of `speed` and `memory`.
pub fn serve(workload: &Workload, make: fn(Spec) -> Step) {
    let spec = workload.spec;
    let mut built = None;
    let mut count = 1;
    answer(|request| match request {
        "time" => {
            let step = built.get_or_insert_with(|| make(spec));
            let total = match workload.threads {
                Some(threads) => race(threads, count, || make(spec)),
                None => meter::cpu_seconds(|| (0..count).for_each(|_| drop(step(false)))),
            };
            let each = total / count as f64;
            count = ((BURST / each).ceil() as usize).min(100 * count);
            serde_json::to_string(&each)
        }
        "memory" => {
            let (memory, step) = memory::measure(spec, make);
            built = Some(step);
            serde_json::to_string(&memory)
        }
        "values" => {
            let step = built.get_or_insert_with(|| make(spec));
            Inner::seed(&Default::default(), 2); // The same dropout masks on both sides.
            serde_json::to_string(&step(true).values)
        }
        _ => panic!("unknown request {request}"),
    });
}
