//! The op families without fusion, in `f32`. Their files take `check_op!` from the module above them.

use super::Unfused;
use crate::memory::tower;

macro_rules! check_op_unfused {
    ($($case:tt)+) => { backburn_testkit::check_op_on!(crate::wgpu::Unfused, $($case)+).without_f16_on_gpu() };
}
use check_op_unfused as check_op;

#[expect(clippy::duplicate_mod, reason = "each copy checks other backends")]
#[path = "../ops/families/mod.rs"]
mod families;

type A = backburn::Autodiff<Unfused, backburn_testkit::strategy::Switched>;

#[test]
fn regions_and_budgets_keep_the_gradients_of_a_model_with_dropout() {
    tower::assert_recomputation_keeps_gradients::<A>(1e-5);
}

#[test]
fn regions_and_budgets_keep_its_second_derivatives() {
    tower::assert_recomputation_keeps_second_derivatives::<A>(1e-5);
}
