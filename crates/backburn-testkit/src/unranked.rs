//! Float primitives as arguments of backburn's transforms.

use backburn::Tensors;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

/// A tensor whose rank is known only at run time.
#[derive(Debug)]
pub struct Unranked<B: Backend>(pub FloatTensor<B>);

impl<B: Backend> Tensors for Unranked<B> {
    type Backend = B;

    fn flatten_into(&self, all: &mut Vec<FloatTensor<B>>) {
        all.push(self.0.clone());
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<B>>) -> Self {
        Self(all.next().expect("a primitive"))
    }
}
