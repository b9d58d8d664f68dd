//! A training step of a workload, and the worker that runs it on one of Burn's decorators.

use std::env;
use std::hint::black_box;
use std::process::ExitCode;

use backburn_harness::arrays::Array;
use backburn_harness::serve::{self, Subject};
use burn::optim::SimpleOptimizer;
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Tensor, TensorMetadata, TensorPrimitive};

use crate::models::{Spec, Workload, build, workloads};
use crate::parts::Model;
use crate::{Inner, optimizing};

/// The loss, and the gradients still on the device.
type Outcome<B> = (Array, Vec<Option<FloatTensor<B>>>);

struct Trainer<A: AutodiffBackend> {
    model: Box<dyn Model<A>>,
    /// The step whose launches were counted also gives the results, since software Vulkan takes seconds for one.
    counted: Option<Outcome<A::InnerBackend>>,
}

impl<A: AutodiffBackend> Trainer<A> {
    fn subject(spec: Spec) -> Box<dyn Subject> {
        Box::new(Self { model: build(spec), counted: None })
    }

    /// Takes every gradient, reads the loss and waits for the device, so that laziness gains nothing.
    fn run(&mut self) -> Outcome<A::InnerBackend> {
        let leaves = self.model.renew();
        let loss = self.model.loss();
        let mut gradients = Vec::new();
        if !leaves.is_empty() {
            let mut all = loss.backward();
            gradients.extend(leaves.iter().map(|leaf| A::grad_remove(leaf, &mut all)));
        }
        let loss = result::<A>(loss.into_primitive().tensor());
        A::sync(&Default::default()).expect("the device works");
        (loss, gradients)
    }
}

impl<A: AutodiffBackend> Subject for Trainer<A> {
    fn step(&mut self, read: bool) -> Vec<Array> {
        if !read {
            black_box(self.run());
            return Vec::new();
        }
        let (loss, gradients) = self.counted.take().unwrap_or_else(|| self.run());
        [loss].into_iter().chain(gradients.into_iter().flatten().map(result::<A::InnerBackend>)).collect()
    }

    fn tensors(&self) -> Vec<Array> {
        self.model.tensors()
    }

    #[cfg(feature = "wgpu")]
    fn launches(&mut self) -> Option<serve::Launches> {
        crate::launches::count(|| self.counted = Some(self.run()))
    }
}

/// Reads a loss or a gradient.
pub fn result<B: Backend>(tensor: FloatTensor<B>) -> Array {
    let shape = [tensor.shape().num_elements()].into();
    let flat = Tensor::<B, 1>::from_primitive(TensorPrimitive::Float(B::float_reshape(tensor, shape)));
    Array::result(flat.into_data().iter().collect())
}

/// Serves the workload that the command line names.
///
/// To profile one: `yes time | head -50 | perf record target/release/worker lstm`.
pub fn main<Plain, Balanced>(adam_w: impl SimpleOptimizer<Inner> + 'static) -> ExitCode
where
    Plain: AutodiffBackend<InnerBackend = Inner>,
    Balanced: AutodiffBackend<InnerBackend = Inner>,
{
    const USAGE: &str = "WORKLOAD [--balanced] [--launches], the last on wgpu alone";
    let mut args = env::args().skip(1);
    let Some(name) = args.next() else {
        return serve::list(workloads().iter().map(|workload| workload.name));
    };
    let Some(Workload { spec, threads, has_optimizer, .. }) = Workload::named(&name) else {
        return serve::refuse(USAGE);
    };
    let mut balanced = false;
    for flag in args {
        match flag.as_str() {
            "--balanced" => balanced = true,
            #[cfg(feature = "wgpu")]
            "--launches" => crate::launches::listen(),
            _ => return serve::refuse(USAGE),
        }
    }
    let subject = || match (has_optimizer, balanced) {
        (false, false) => Trainer::<Plain>::subject(spec),
        (false, true) => Trainer::<Balanced>::subject(spec),
        (true, false) => optimizing::subject::<Plain, _>(spec, adam_w.clone()),
        (true, true) => optimizing::subject::<Balanced, _>(spec, adam_w.clone()),
    };
    serve::serve(&subject, threads)
}
