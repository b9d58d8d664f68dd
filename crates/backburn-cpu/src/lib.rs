//! SIMD kernels on strided arrays in host memory. This crate knows no tensor library.
//!
//! Every kernel has the same contract:
//!
//! - It takes [`View`]s, and gives `None` for operands that it does not cover or that do not fit each other. It has then
//!   changed nothing, and the caller can take another way.
//! - It computes in `f32`, unless it only moves elements. Half precision is converted block by block, and each result is rounded once.
//! - Its result has the same bits on any number of threads, and for any layout of its operands. The bits do depend on
//!   the [`InstructionSet`].
//!
//! Applications depend on `backburn`: this crate is not a stable interface.

#![warn(clippy::undocumented_unsafe_blocks)]
#![allow(unsafe_op_in_unsafe_fn, reason = "the section on safety of such a function covers its whole body")]
#![allow(clippy::needless_range_loop, reason = "an iterator's methods are compiled without the vector instructions")]

#[macro_use]
mod simd;

mod attention;
mod buffer;
mod conv;
mod convert;
mod copy;
mod fourier;
mod heap;
mod index;
mod map;
mod math;
mod normalize;
mod optim;
mod pool;
mod product;
mod random;
mod reader;
mod reduce;
pub mod routine;
mod stream;
#[cfg(test)]
mod tests;
mod threads;
mod transpose;
mod view;

pub use attention::Attention;
pub use buffer::Buffer;
pub use conv::Convolution;
pub use copy::{Span, assign, cat, copy, full, repeat};
pub use fourier::{irfft, rfft};
pub use heap::{release_free_memory, trim_heap_above};
pub use index::{gather, scatter_add, select, select_add};
pub use map::Function;
pub use normalize::{layer_norm, layer_norm_grad, log_softmax, log_softmax_grad, softmax, softmax_grad};
pub use optim::{AdamW, Momentum, Sgd};
pub use pool::{Pool, max_pool_grad};
pub use product::{matmul, matmul_transposed};
pub use random::bernoulli;
pub use reduce::{Reduction, Survey, survey};
pub use simd::InstructionSet;
pub use stream::cast;
pub use view::{Array, Element, Layout, Output, Shape, Strides, View, dense_strides};
