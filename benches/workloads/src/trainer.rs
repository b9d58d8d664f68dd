//! A training step of a workload, and the worker that runs it on one of Burn's decorators.

use std::env;
use std::hint::black_box;
use std::process::ExitCode;

use backburn_harness::arrays::Array;
use backburn_harness::serve::{self, Subject};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Tensor, TensorMetadata, TensorPrimitive};

use crate::models::{Workload, build, workloads};
use crate::parts::Model;

struct Trainer<A: AutodiffBackend>(Box<dyn Model<A>>);

impl<A: AutodiffBackend> Subject for Trainer<A> {
    /// Takes every gradient, reads the loss and waits for the device, so that laziness gains nothing.
    fn step(&mut self, read: bool) -> Vec<Array> {
        let leaves = self.0.renew();
        let loss = self.0.loss();
        let mut gradients = Vec::new();
        if !leaves.is_empty() {
            let mut all = loss.backward();
            gradients.extend(leaves.iter().map(|leaf| A::grad_remove(leaf, &mut all)));
        }
        let mut results = vec![result::<A>(loss.into_primitive().tensor())];
        if read {
            results.extend(gradients.drain(..).flatten().map(result::<A::InnerBackend>));
        }
        A::sync(&Default::default()).expect("the device works");
        black_box(gradients);
        results
    }

    fn tensors(&self) -> Vec<Array> {
        self.0.tensors()
    }

    #[cfg(feature = "wgpu")]
    fn launches(&mut self) -> Option<serve::Launches> {
        crate::launches::count(|| drop(self.step(false)))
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
pub fn main<Plain: AutodiffBackend, Balanced: AutodiffBackend>() -> ExitCode {
    const USAGE: &str = "WORKLOAD [--balanced] [--launches], the last on wgpu alone";
    let mut args = env::args().skip(1);
    let Some(name) = args.next() else {
        return serve::list(workloads().iter().map(|workload| workload.name));
    };
    let Some(Workload { spec, threads, .. }) = Workload::named(&name) else {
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
    let make = || -> Box<dyn Subject> {
        if balanced { Box::new(Trainer::<Balanced>(build(spec))) } else { Box::new(Trainer::<Plain>(build(spec))) }
    };
    serve::serve(&make, threads)
}
