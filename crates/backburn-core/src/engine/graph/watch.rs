//! Watching the forward pass for NaN and infinity.

use alloc::string::String;

use super::Tracked;
use crate::ops::machine::{Severity, Val, Values};
use crate::ops::{MaskFill, Op};

/// What was seen of an op as it ran.
pub(crate) struct Watch {
    /// The worst that the op may pass on without blame, and the worst that it gave.
    excused: Severity,
    found: Severity,
    #[cfg(feature = "std")]
    trace: std::backtrace::Backtrace,
}

/// How bad a result an operand excuses. A NaN from outside the graph excuses none, since no earlier op can be named.
pub(crate) fn excuse(severity: Severity, recorded: bool) -> Severity {
    if recorded { severity } else { severity.min(Severity::Infinite) }
}

/// Filling in an infinity, as an attention mask does, is no accident.
pub(crate) fn intended(op: &Op) -> Severity {
    match op {
        Op::MaskFill(MaskFill(value)) if value.is_infinite() => Severity::Infinite,
        _ => Severity::Finite,
    }
}

impl Watch {
    pub(super) fn before<M: Values>(op: &Op, args: &[Tracked<M>]) -> Self {
        let excuses = args.iter().map(|arg| excuse(M::severity(&arg.value.0), arg.node.node().is_some()));
        Self {
            excused: excuses.fold(intended(op), Ord::max),
            found: Severity::Finite,
            #[cfg(feature = "std")]
            trace: std::backtrace::Backtrace::force_capture(),
        }
    }

    pub(super) fn after<M: Values>(&mut self, output: &Val<M>) {
        self.found = self.found.max(M::severity(&output.0));
    }

    /// The worst that the op gave, and whether it is to blame for that.
    pub fn verdict(&self) -> (Severity, bool) {
        (self.found, self.found > self.excused)
    }

    /// The innermost line on the stack that belongs neither to Rust, nor to Burn, nor to backburn.
    pub fn source(&self) -> Option<String> {
        #[cfg(feature = "std")]
        return first_users_line(&alloc::format!("{}", self.trace));
        #[cfg(not(feature = "std"))]
        return None;
    }
}

/// `std` gives no access to frames, so this reads the `at PATH:LINE:COLUMN` lines of a printed backtrace.
#[cfg(feature = "std")]
fn first_users_line(trace: &str) -> Option<String> {
    let is_library = |place: &&str| {
        let folders: alloc::vec::Vec<&str> = place.split(['/', '\\']).collect();
        let package =
            folders.iter().rposition(|&folder| folder == "src").and_then(|src| folders.get(src.checked_sub(1)?));
        let name = package
            .map_or("", |package| package.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-'));
        folders.contains(&"rustc")
            || folders.contains(&"rustlib")
            || matches!(name, "backburn" | "backburn-core")
            || name.starts_with("burn-") && package.is_some_and(|package| package.len() > name.len())
    };
    trace
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix("at "))
        .find(|place| !is_library(place))
        .map(String::from)
}
