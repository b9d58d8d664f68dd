//! The op families with fusion, in `f32` and, if the adapter has it, in `f16`. Their files take `check_op!` from the
//! module above them, so the same cases serve.

use super::Fused;
use crate::memory::tower;

macro_rules! check_op_fused {
    ($($case:tt)+) => { backburn_testkit::check_op_on!(crate::wgpu::Fused, $($case)+) };
}
use check_op_fused as check_op;

#[expect(clippy::duplicate_mod, reason = "each copy checks other backends")]
#[path = "../ops/families/mod.rs"]
mod families;

type A = backburn::Autodiff<Fused, backburn_testkit::strategy::Switched>;

#[test]
fn regions_and_budgets_keep_the_gradients_of_a_model_with_dropout() {
    tower::assert_recomputation_keeps_gradients::<A>(1e-5);
}

#[test]
fn regions_and_budgets_keep_its_second_derivatives() {
    tower::assert_recomputation_keeps_second_derivatives::<A>(1e-5);
}
