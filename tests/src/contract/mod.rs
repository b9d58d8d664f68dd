//! What Burn's tensors, modules, optimizers and trainer expect of an autodiff backend.

mod errors;
mod forwarding;
mod identity;
mod layers;
mod memory;
mod modules;
mod optimizers;
mod spellings;
mod steps;
mod types;
