//! What a run has found.

use std::any::Any;
use std::fmt;

/// The outcome of a run. It prints as a summary, and a table of the failures if there are any.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The name that the backend gives itself.
    pub backend: String,
    /// How many calls of ops were checked.
    pub cases: usize,
    /// On how many inputs in all.
    pub trials: usize,
    /// The first failure of each case.
    pub failures: Vec<Failure>,
}

/// An op that went wrong on some input.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The method of Burn's backend traits.
    pub op: &'static str,
    /// Its arguments, as the case writes them.
    pub arguments: &'static str,
    /// The size and layout of its operands.
    pub trial: String,
    /// What was wrong.
    pub problem: String,
}

impl Report {
    /// Whether something was checked, and nothing failed.
    pub fn passed(&self) -> bool {
        self.trials > 0 && self.failures.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { backend, cases, trials, failures } = self;
        write!(f, "{backend}: {} of {cases} cases pass, in {trials} trials", cases - failures.len())?;
        if !failures.is_empty() {
            write!(f, "\n\n| Call | Operands | Problem |\n|---|---|---|")?;
        }
        failures.iter().try_for_each(|Failure { op, arguments, trial, problem }| {
            write!(f, "\n| {op}{} | {trial} | {problem} |", Vec::from_iter(arguments.split_whitespace()).join(" "))
        })
    }
}

pub(crate) fn text(panic: Box<dyn Any + Send>) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("panics: {}", message.unwrap_or_default().trim().lines().next().unwrap_or_default())
}
