//! The op families once more, on burn-wgpu. Their files take `check_op!` from the module above them, so the same
//! cases serve. Without an adapter these tests fail.

macro_rules! check_op_on_wgpu {
    ($($case:tt)+) => { backburn_testkit::check_op_on!(burn_wgpu::Wgpu, $($case)+) };
}
use check_op_on_wgpu as check_op;

#[expect(clippy::duplicate_mod, reason = "each copy checks other backends")]
#[path = "../ops/families/mod.rs"]
mod families;
mod inner;

type OnWgpu = backburn::Autodiff<burn_wgpu::Wgpu, backburn_testkit::strategy::Switched>;

#[test]
fn regions_and_budgets_keep_the_gradients_of_a_model_with_dropout() {
    crate::memory::tower::assert_recomputation_keeps_gradients::<OnWgpu>(1e-5);
}

#[test]
fn regions_and_budgets_keep_its_second_derivatives() {
    crate::memory::tower::assert_recomputation_keeps_second_derivatives::<OnWgpu>(1e-5);
}
