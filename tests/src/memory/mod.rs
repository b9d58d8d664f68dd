//! Checkpoint regions, budgets and their reports.

mod accounting;
mod budgets;
mod constants;
mod invariants;
mod regions;
mod reports;
#[cfg(not(burn_0_22))]
mod standing;
pub mod tower;

use crate::support::{filled, values};
use burn::tensor::Tensor;
use burn::tensor::backend::{AutodiffBackend, Backend};

/// The entries of each link of a [`chain`], and its bytes, which dwarf the bookkeeping.
const LEN: usize = 16_384;
const LINK: usize = 4 * LEN;

fn start<A: AutodiffBackend>() -> Tensor<A, 1> {
    filled([LEN], 0.5).require_grad()
}

/// Each link saves its input.
fn chain<B: Backend>(x: Tensor<B, 1>, links: usize) -> Tensor<B, 1> {
    (0..links).fold(x, |x, _| x.sin())
}

/// One step on a chain, whose gradient must be the product of the cosines along it.
#[track_caller]
fn chain_step<A: AutodiffBackend>(x: &Tensor<A, 1>, links: usize) {
    assert_chain_gradient(x, &chain(x.clone(), links).sum().backward(), links);
}

#[track_caller]
fn assert_chain_gradient<A: AutodiffBackend>(x: &Tensor<A, 1>, grads: &A::Gradients, links: usize) {
    let (_, want) = (0..links).fold((0.5f64, 1.0), |(x, slope), _| (x.sin(), slope * x.cos()));
    let got = values(x.grad(grads).expect("a gradient").narrow(0, 0, 1))[0];
    assert!((got - want).abs() < 1e-3 * want, "got {got}, want {want}");
}
