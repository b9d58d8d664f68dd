//! The workloads on candle, as a worker of `cargo xtask bench`.

mod layers;
mod models;
mod supply;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use backburn_harness::arrays::{self, Array};
use backburn_harness::serve::{self, Subject};
use candle_core::{Result, Tensor};

use models::{Loss, WORKLOADS};
use supply::{Leaf, Supply};

struct Trainer {
    leaves: Vec<Leaf>,
    loss: Loss,
}

impl Trainer {
    fn try_step(&self, read: bool) -> Result<Vec<Array>> {
        let flat = |tensor: &Tensor| tensor.flatten_all()?.to_vec1().map(Array::result);
        let loss = (self.loss)()?;
        let mut results = vec![flat(&loss)?];
        if !self.leaves.is_empty() {
            let gradients = loss.backward()?;
            for leaf in self.leaves.iter().filter(|_| read) {
                results.extend(leaf.gradient(&gradients)?.as_ref().map(flat).transpose()?);
            }
        }
        Ok(results)
    }
}

impl Subject for Trainer {
    fn step(&mut self, read: bool) -> Vec<Array> {
        self.try_step(read).expect("candle runs the step")
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    if args.is_empty() {
        return serve::list(WORKLOADS.map(|(name, _)| name));
    }
    let (Some((_, build)), [_, file]) = (WORKLOADS.into_iter().find(|(name, _)| *name == args[0]), &args[..]) else {
        return serve::refuse("peer-candle WORKLOAD TENSORS-FILE");
    };
    let make = || -> Box<dyn Subject> {
        let mut supply = Supply::new(arrays::read(Path::new(file)).expect("a file of tensors"));
        let loss = build(&mut supply).expect("the tensors are those of this workload");
        Box::new(Trainer { leaves: supply.into_leaves(), loss })
    };
    serve::serve(&make, None)
}
