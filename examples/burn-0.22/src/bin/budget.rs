//! The training of `fashion` for a deeper network, within a memory budget: `cargo run --release --bin budget`.

use backburn_tensor::{last_report, set_budget};

const BLOCKS: usize = 8;
const BUDGET: usize = 3 << 20;

fn main() -> examples_0_22::Result<()> {
    set_budget(Some(BUDGET));
    examples_0_22::train(BLOCKS)?;

    let report = last_report().ok_or("no step ran under the budget")?;
    eprintln!("{report}");
    if report.peak_bytes() > BUDGET || report.recomputed_ops() == 0 {
        return Err("the last step should have been held to the budget".into());
    }
    Ok(())
}
