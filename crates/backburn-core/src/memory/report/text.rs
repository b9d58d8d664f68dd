//! A report as text.

use core::fmt;

use super::{MemoryReport, Phase, Site};
use crate::meta::byte_size;

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doing = match self.phase {
            Phase::Forward => "the forward pass of",
            Phase::Backward => "the backward step of",
            Phase::Recompute => "recomputing for",
        };
        write!(f, "{doing} {} on {:?}", self.op, self.shape)
    }
}

impl MemoryReport {
    const LISTED_OPS: usize = 6;

    /// The peak beside the budget, in one line.
    pub(super) fn headline(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match (self.budget, self.overshoot_bytes()) {
            (usize::MAX, _) => write!(f, "peak {}, no budget", byte_size(self.peak)),
            (budget, 0) => write!(f, "peak {}, within the budget of {}", byte_size(self.peak), byte_size(budget)),
            (budget, over) => {
                write!(f, "peak {}, {} over the budget of {}", byte_size(self.peak), byte_size(over), byte_size(budget))
            }
        })
    }
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(site) = &self.peak_site else { return f.write_str("activation memory: no op ran") };
        writeln!(f, "activation memory: {}", self.headline())?;
        writeln!(f, "  {} {site}", if self.overshoot_bytes() > 0 { "forced by" } else { "reached in" })?;
        write!(f, "  recomputed {} ops, {:.1} % extra work", self.recomputed_ops, 100.0 * self.recompute_ratio())?;
        if self.packed_masks > 0 {
            write!(f, "; packed {} masks to bits", self.packed_masks)?;
        }
        if self.offloaded > 0 {
            write!(f, "; moved {} to the host", byte_size(self.offloaded))?;
        }
        let beside = [
            ("graph", self.graph, ""),
            ("kernel workspace", self.workspace, ""),
            ("parameters", self.parameters, "  not counted"),
            ("their gradients", self.gradients, "  not counted"),
        ];
        beside
            .iter()
            .try_for_each(|&(name, bytes, note)| write!(f, "\n  {name:<26} {:>11}{note}", byte_size(bytes)))?;
        if !self.saved.is_empty() {
            write!(f, "\n  {:<18} {:>7} {:>11}  largest", "saved by", "values", "bytes")?;
        }
        self.saved.iter().take(Self::LISTED_OPS).try_for_each(|row| {
            write!(
                f,
                "\n  {:<18} {:>7} {:>11}  {:?}",
                row.op.name(),
                row.count,
                byte_size(row.bytes),
                row.largest_shape
            )
        })
    }
}
