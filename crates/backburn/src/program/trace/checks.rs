//! Which shapes Burn's `Tensor` reads only to check them, before it calls the backend.
//!
//! Any other read fixes the shape. A method that is missing here therefore costs a trace some freedom, and one that
//! claims a read too many could let a program go stale. `tests/src/programs/shapes.rs` holds the rows to both.

use alloc::vec::Vec;

use backburn_core::program::{Symbol, tracing};

/// Excuses the reads that came with a call of `method`, whose tensors are `operands`.
pub(super) fn excuse<'a>(method: &str, operands: impl IntoIterator<Item = &'a Symbol>) {
    let all: Vec<_> = operands.into_iter().collect();
    let checked = match ["float_", "int_", "bool_"].iter().find_map(|kind| method.strip_prefix(kind)).unwrap_or(method)
    {
        "add" | "sub" | "mul" | "div" | "cross" | "gather" | "scatter_add" | "scatter_or" => all.clone(),
        "equal" | "not_equal" | "lower" | "lower_equal" | "greater" | "greater_equal" => all.clone(),
        "matmul" => all.repeat(if all[0].rank() > 2 { 2 } else { 1 }),
        "cat" => [&all[..1], &all].concat().repeat(2),
        "select_add" | "select_or" => all[1..].to_vec(),
        "conv1d" | "conv2d" | "conv3d" | "conv_transpose1d" | "conv_transpose2d" | "conv_transpose3d" => {
            all[..2].to_vec()
        }
        _ => Vec::new(),
    };
    let is_windowed = ["conv", "avg_pool", "max_pool"].iter().any(|name| method.starts_with(name));
    tracing::note_op(&checked, all.first().copied().filter(|_| is_windowed));
}
