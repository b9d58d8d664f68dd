//! Holding memory down by recomputation: regions and budgets.
//!
//! Both are scopes on the recording thread, which ops look up as they are recorded. They affect memory and time,
//! never a result.

#[cfg(feature = "cpu")]
mod allowance;
mod budget;
mod journal;
pub(crate) mod ledger;
mod masks;
mod open;
mod planner;
mod recipe;
mod region;
mod report;
mod table;
mod tuner;

#[cfg(feature = "cpu")]
pub(crate) use allowance::Allowance;
pub(crate) use budget::BudgetScope;
pub use budget::{last_report, offloading, with_budget, with_strict_budget};
pub(crate) use open::Open;
pub(crate) use recipe::{Recipe, Replay};
pub(crate) use region::{Expire, Region};
pub use region::{OpenRegion, checkpoint};
pub(crate) use report::Site;
pub use report::{MemoryReport, Sample, SavedBy};
