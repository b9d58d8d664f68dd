//! What `backburn-tensor` builds on. It is no stable interface.

use alloc::sync::Arc;

#[cfg(not(feature = "std"))]
pub use backburn_core::engine::backward::backward_announcing;
use backburn_core::engine::graph::Tracked;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use crate::AutodiffTensor;
#[cfg(feature = "trace")]
pub use crate::capture::{Captured, capture, feed, output};
pub use crate::courier::Satchel;
#[cfg(feature = "std")]
pub use crate::reduction::backward_announcing;
pub use crate::runtime::convert::{meta, our_dtype};
pub use crate::runtime::literals::{data_of, source_of};
pub use crate::runtime::{Burn, Concrete, Eager, Value};

/// A tensor as the core knows it.
pub fn tracked<B: Backend>(tensor: AutodiffTensor<B>) -> Tracked<Eager<B>> {
    tensor.into_tracked()
}

/// The inverse of [`tracked`], with a value that every op of the inner backend reads rightly.
pub fn tensor<B: Backend>(tracked: Tracked<Eager<B>>) -> AutodiffTensor<B> {
    AutodiffTensor::for_users(tracked)
}

/// A leaf that carries `satchel`. Its value does not count.
pub fn courier<B: Backend>(value: FloatTensor<B>, satchel: Arc<Satchel>) -> AutodiffTensor<B> {
    AutodiffTensor::courier(value, satchel)
}
