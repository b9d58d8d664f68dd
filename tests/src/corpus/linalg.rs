//! The cases of linear algebra, in every way that the others are judged.

use super::judge::{self, first_order, recorded_second_order, swept_forward};
use super::{assert_all_pass, assert_all_pass_in, compiled, programs};
use crate::support::{OnFlex, ranked, unranked};
use backburn::linalg;
use backburn_corpus::case::{self, Step};
use backburn_testkit::strategy::Mode;
use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Tensor, TensorMetadata};
use burn_flex::Flex;

const CASES: usize = 90;

pub fn linalg_step<B: Backend>(step: &Step, args: Vec<FloatTensor<B>>) -> Vec<FloatTensor<B>> {
    if args[0].rank() == 2 { of_rank::<B, 2, 1>(step, args) } else { of_rank::<B, 3, 2>(step, args) }
}

fn of_rank<B: Backend, const D: usize, const E: usize>(step: &Step, args: Vec<FloatTensor<B>>) -> Vec<FloatTensor<B>> {
    let mut args = args.into_iter().map(ranked::<B, D>);
    let (a, mut b) = (args.next().unwrap(), || args.next().unwrap());
    match step.op.as_str() {
        "linalg_cholesky" => {
            let eye = Tensor::<B, 2>::eye(a.dims()[D - 1], &a.device()).cast(a.dtype());
            vec![unranked(linalg::cholesky(a + eye.unsqueeze::<D>() * 4.0))]
        }
        "linalg_solve" => vec![unranked(linalg::solve(a, b()))],
        "linalg_solve_triangular" => vec![unranked(linalg::solve_triangular(a, b(), step.attr("upper")))],
        "linalg_slogdet" => Vec::from(<[_; 2]>::from(linalg::slogdet::<B, D, E>(a)).map(unranked)),
        "linalg_eigh" => {
            let (values, vectors) = linalg::eigh::<B, D, E>(a);
            vec![unranked(values), unranked(vectors)]
        }
        "linalg_svd" => {
            let (u, values, vt) = linalg::svd::<B, D, E>(a);
            vec![unranked(u), unranked(values), unranked(vt)]
        }
        _ => step.unknown("op"),
    }
}

#[test]
fn first_and_second_derivatives_and_jvp_agree_with_pytorch() {
    for check in [first_order::<OnFlex>, recorded_second_order::<OnFlex>, swept_forward::<OnFlex>] {
        assert_all_pass::<Flex>(case::linalg(), CASES, check);
    }
}

#[test]
#[cfg(not(burn_0_22))]
fn nested_decorators_the_forward_backend_and_ndarray_agree_with_pytorch() {
    type Nested = backburn::Autodiff<OnFlex, backburn_testkit::strategy::Switched>;
    assert_all_pass::<Flex>(case::linalg(), CASES, judge::second_order::<Nested>);
    assert_all_pass_in::<Flex>(&[Mode::Keep], case::linalg(), CASES, judge::carried_forward::<Flex>);
    assert_all_pass::<burn_ndarray::NdArray>(case::linalg(), CASES, recorded_second_order::<crate::support::OnNdArray>);
}

#[test]
fn stored_batched_and_compiled_programs_agree_with_pytorch() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], case::linalg(), CASES, |case| {
        programs::before_and_after_storing::<Flex>(case)?;
        programs::batches_agree(case)?;
        compiled::judge(case, [(&[][..], usize::MAX), (&[], 0)].into_iter())
    });
}
