//! Every differentiable op, on burn-flex and burn-ndarray. See [`check_op!`] for what one call checks.

mod edges;
mod families;

use backburn_testkit::check_op;
