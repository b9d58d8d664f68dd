//! A long chain of arithmetic on a few numbers, where bookkeeping is all there is to measure.

use crate::parts::{Task, noise};
use burn::module::{Module, Param};
use burn::tensor::{Tensor, backend::Backend};

pub fn task<B: Backend>(ops: usize, width: usize, tracked: bool) -> Task<B, impl Module<B>> {
    let leaves = [noise([width]), noise([width]) * 0.001 + 1.0];
    let leaves = leaves.map(|x: Tensor<B, 1>| Param::from_tensor(x).set_require_grad(tracked));
    Task::new((), leaves, move |[x, w], ()| {
        let mut x = x.val();
        for _ in 0..ops / 4 {
            x = (x * w.val() + 0.01).neg() + w.val();
        }
        x.sum()
    })
}
