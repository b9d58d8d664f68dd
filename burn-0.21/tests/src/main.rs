//! An application that names Burn's `Autodiff` alone, and gets backburn through the patch.

mod dispatch;
mod kernels;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

const _: () = burn::backend::autodiff::IS_BACKBURN;

fn values<B: Backend, const D: usize>(tensor: Option<Tensor<B, D>>) -> Vec<f32> {
    tensor.expect("the tensor has a gradient").into_data().iter().collect()
}
