//! The benchmarks' models, for any Burn backend and decorator.

pub mod batch;
#[cfg(feature = "wgpu")]
pub mod launches;
pub mod models;
mod optimizing;
pub mod parts;
pub mod trainer;

pub use optimizing::LEARNING_RATE;

/// The backend under the decorators. A build has only one, since each costs minutes to compile.
#[cfg(not(any(feature = "ndarray", feature = "wgpu")))]
pub type Inner = burn_flex::Flex;
/// The backend under the decorators.
#[cfg(all(feature = "ndarray", not(feature = "wgpu")))]
pub type Inner = burn_ndarray::NdArray;
/// The backend under the decorators.
#[cfg(feature = "wgpu")]
pub type Inner = burn_wgpu::Wgpu;
