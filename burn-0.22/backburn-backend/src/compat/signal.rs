//! Recognises the custom kernels of burn-signal. They are private, so that goes by their names and states.
//!
//! One that has changed is taken for any other kernel, which costs it its higher derivatives and nothing else.

use alloc::vec::Vec;
use core::any::{Any, type_name};

use backburn_core::compat::Fourier;
use backburn_core::ops::{Irfft, Rfft};
use burn_backend::Slice;

/// The axis, the length that was asked for, that of the operands, and that of the signal.
type InverseState = (usize, Option<usize>, usize, usize);
/// The same, and where the two parts lie in the result.
type ForwardState = (usize, Option<usize>, usize, usize, Vec<Slice>, Vec<Slice>);

/// Whether `Rule` is that of a Fourier transform.
pub fn is_transform<Rule>() -> bool {
    let name = type_name::<Rule>();
    name.starts_with("burn_signal::") && (name.ends_with("::Rfft") || name.ends_with("::Irfft"))
}

/// The transform that `Rule` differentiates, if it is one.
pub fn transform<Rule>(state: &dyn Any) -> Option<Fourier> {
    if !is_transform::<Rule>() {
        return None;
    }
    if let Some(&(dim, _, given, len, ..)) = state.downcast_ref::<ForwardState>() {
        return Some(Fourier::Forward(Rfft { dim, len }, given));
    }
    state.downcast_ref::<InverseState>().map(|&(dim, _, given, len)| Fourier::Inverse(Irfft { dim, len }, given))
}
