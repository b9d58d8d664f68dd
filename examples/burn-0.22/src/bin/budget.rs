//! The training of `fashion` within a memory budget: `cargo run --release --bin budget`.

use backburn_tensor::{last_report, set_budget};

/// A step holds about twice as much without a budget.
const BUDGET: usize = 3 << 20;

fn main() -> examples_0_22::Result<()> {
    set_budget(Some(BUDGET));
    examples_0_22::train()?;

    let report = last_report().ok_or("no step ran under the budget")?;
    eprintln!("{report}");
    if report.peak_bytes() > BUDGET {
        return Err("the last step went beyond the budget".into());
    }
    Ok(())
}
