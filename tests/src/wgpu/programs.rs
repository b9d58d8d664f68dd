//! Programs that were traced for flex, on wgpu.

use super::{Fused, Unfused};
use crate::support::{assert_close, constant, ints};
use backburn::program::Feeds;
use backburn::{Trace, trace};
use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use burn_flex::Flex;

fn assert_a_batched_gradient_runs<B: Backend>() {
    let f = |(x, picks): (Tensor<Trace<Flex>, 1>, Tensor<Trace<Flex>, 1, Int>)| {
        let hidden = x.clone().lower_elem(0.0).bool_or(crate::support::mask([false, false, true]));
        (x.mask_fill(hidden, 0.0) * constant([1.0, 2.0, 3.0])).select(0, picks - 1).square()
    };
    let program = trace(f, (constant::<Flex, 1>([0.0; 3]), ints::<Flex, 1>([1, 1]))).unwrap();
    let program = program.gradient(&["output"], &["input.0"]).unwrap().batched(2, &["input"]).unwrap();

    let inputs = (constant::<B, 2>([[1.0, 2.0, 3.0], [-1.0, 5.0, 1.0]]), ints::<B, 2>([[1, 3], [2, 2]]));
    let outputs = program.eval_all(Feeds::new().group("input", &inputs)).unwrap();
    assert_close(outputs.float::<2>("output.0").unwrap(), &[1.0, 0.0, 100.0, 100.0]);
    assert_close(outputs.float::<2>("grad.input.0").unwrap(), &[2.0, 0.0, 0.0, 0.0, 80.0, 0.0]);
}

#[test]
fn a_batched_gradient_runs_with_and_without_fusion() {
    assert_a_batched_gradient_runs::<Fused>();
    assert_a_batched_gradient_runs::<Unfused>();
}
