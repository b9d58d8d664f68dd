//! The listing.

use core::fmt;

use super::{Fate, Survey, joined, numbered};
use crate::program::Program;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let survey = Survey::of(self);
        writeln!(f, "program: {}\nfeeds", survey.summary())?;
        for (feed, name) in self.feeds.iter().enumerate() {
            writeln!(f, "  %{feed} = {name:?} : {}", self.metas[feed])?;
        }
        for (pass, steps) in survey.passes() {
            writeln!(f, "{pass}")?;
            for step in &self.steps[steps] {
                write!(f, "  {} = {}", joined(step.results.clone().map(numbered)), step.call())?;
                if !step.args.is_empty() {
                    write!(f, " {}", joined(step.args.iter().copied().map(numbered)))?;
                }
                write!(f, " : {}", survey.types(step))?;
                match survey.fate(step) {
                    Fate::Plain => writeln!(f),
                    Fate::Saved => writeln!(f, "  # saved"),
                    Fate::Recomputes(original) => writeln!(f, "  # recomputes %{original}"),
                }?;
            }
        }
        writeln!(f, "outputs")?;
        self.outputs.iter().zip(&self.results).try_for_each(|(name, value)| writeln!(f, "  {name:?} = %{value}"))
    }
}
