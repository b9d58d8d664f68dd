//! The two strategies that Burn can choose between. Its list is closed, so a budget must reach a thread through these.

use backburn_core::strategy::{self, Candidate, CheckpointStrategy};

macro_rules! with_budget_of_process {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl CheckpointStrategy for $name {
            fn recomputes(op: &Candidate) -> bool {
                strategy::$name::recomputes(op)
            }

            #[inline]
            fn min_bytes() -> usize {
                strategy::$name::min_bytes()
            }

            #[inline]
            fn budget() -> Option<usize> {
                strategy::strategy_budget()
            }
        }
    )+};
}

with_budget_of_process! {
    /// Keeps every value that the backward pass reads, unless `set_budget` has given a size.
    NoCheckpointing;
    /// Recomputes the results of cheap ops wherever that saves bytes, unless `set_budget` has given a size.
    BalancedCheckpointing;
}
