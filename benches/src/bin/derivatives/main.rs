//! Higher and forward derivatives on burn-flex, as a worker of `cargo xtask bench --measures derivatives`.

mod likelihood;
mod passes;
mod pinn;

use std::env;
use std::process::ExitCode;

use backburn_harness::serve::{self, Subject};
use backburn_workloads::models::{Spec, Workload, mlp, transformer};
use burn_flex::Flex;

use likelihood::Likelihood;
use passes::{Pass, subject};
use pinn::Pinn;

type Training = backburn::Autodiff<Flex>;

const MODELS: [&str; 2] = ["mlp-784", "transformer"];

fn main() -> ExitCode {
    const USAGE: &str = "derivatives pinn|likelihood, or derivatives WORKLOAD gradient|hvp|forward|dual";
    let args: Vec<String> = env::args().skip(1).collect();
    match &args[..] {
        [] => serve::list(MODELS.into_iter().chain(["pinn", "likelihood"])),
        [name] if name == "pinn" => serve::serve(&|| Box::new(Pinn::new()), None),
        [name] if name == "likelihood" => serve::serve(&|| Box::new(Likelihood::new()), None),
        [name, pass] if MODELS.contains(&name.as_str()) => match Pass::named(pass) {
            Some(pass) => serve::serve(&|| build(name, pass), None),
            None => serve::refuse(USAGE),
        },
        _ => serve::refuse(USAGE),
    }
}

fn build(name: &str, pass: Pass) -> Box<dyn Subject> {
    /// A closure cannot be generic over backends.
    macro_rules! on_each_backend {
        ($task:expr) => {
            subject(pass, || $task, || $task, || $task)
        };
    }
    match Workload::named(name).map(|workload| workload.spec) {
        Some(Spec::Mlp { batch, widths }) => on_each_backend!(mlp::task(batch, widths)),
        Some(Spec::Transformer { batch, seq, width, layers, vocab }) => {
            on_each_backend!(transformer::task(batch, seq, width, layers, vocab))
        }
        _ => unreachable!("{name} is one of {MODELS:?}"),
    }
}
