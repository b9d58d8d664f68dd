//! The cases of the PyTorch corpus, and their interpreter, for each release of Burn.
//!
//! `burn-0.22/corpus` is this crate on Burn 0.22.

#[cfg(not(feature = "burn-0-22"))]
mod burn_0_21;
#[cfg(feature = "burn-0-22")]
mod burn_0_22;
pub mod case;
pub mod interpreter;
mod options;

#[cfg(not(feature = "burn-0-22"))]
use burn_0_21 as release;
#[cfg(feature = "burn-0-22")]
use burn_0_22 as release;
