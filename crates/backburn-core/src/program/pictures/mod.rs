//! A program for people to read: as a listing, as a Graphviz graph, and as a page.

mod dot;
mod html;
mod lanes;
mod planned;
mod text;
mod timeline;

use alloc::format;
use alloc::vec::Vec;
use core::fmt::{self, Display, Write};
use core::ops::Range;

#[cfg(feature = "cpu")]
pub(super) use planned::ArenaBlock;
pub(super) use planned::Planned;

use super::cost::Costs;
use super::numbering::Among;
use super::{Program, Step, ValueId};

/// What the pictures say about a program, beyond its steps.
struct Survey<'a> {
    program: &'a Program,
    costs: Costs,
    fates: Vec<Fate>,
}

/// What the backward pass does with a value.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Plain,
    /// A step of the forward pass made it, and the backward pass reads it.
    Saved,
    /// The backward pass made it, and the forward pass made the same.
    Recomputes(ValueId),
}

impl<'a> Survey<'a> {
    fn of(program: &'a Program) -> Self {
        let mut fates = alloc::vec![Fate::Plain; program.metas.len()];
        let backward = &program.steps[program.backward_from.unwrap_or(program.steps.len())..];
        if let Some(first) = backward.first() {
            let (forward, originals) = (program.feeds.len()..first.results.start, program.originals(Among::All));
            for step in backward {
                step.args.iter().filter(|arg| forward.contains(arg)).for_each(|&arg| fates[arg] = Fate::Saved);
                for result in
                    step.results.clone().filter(|&result| step.computes() && forward.contains(&originals[result]))
                {
                    fates[result] = Fate::Recomputes(originals[result]);
                }
            }
        }
        Self { program, costs: Costs::of(program, &program.metas), fates }
    }

    /// The most telling fate among the results of `step`.
    fn fate(&self, step: &Step) -> Fate {
        self.fates[step.results.clone()].iter().copied().find(|&fate| fate != Fate::Plain).unwrap_or(Fate::Plain)
    }

    /// The name of each pass that has steps, with their numbers.
    fn passes(&self) -> impl Iterator<Item = (&'static str, Range<usize>)> {
        let all = self.program.steps.len();
        let turn = self.program.backward_from.unwrap_or(all);
        [("forward", 0..turn), ("backward", turn..all)].into_iter().filter(|(_, steps)| !steps.is_empty())
    }

    fn summary(&self) -> impl Display {
        let Program { feeds, steps, outputs, .. } = self.program;
        fmt::from_fn(|f| {
            write!(f, "{} feeds, {} steps, {} outputs; {}", feeds.len(), steps.len(), outputs.len(), self.costs)
        })
    }

    /// The types and shapes of the results of `step`.
    fn types(&self, step: &Step) -> impl Display {
        joined(&self.program.metas[step.results.clone()])
    }
}

impl Step {
    /// Whether repeating it is work that keeping its result would have saved.
    fn computes(&self) -> bool {
        !self.op.facts().is_source() && !self.op.facts().is_view()
    }

    /// The op with its attributes.
    fn call(&self) -> impl Display {
        fmt::from_fn(|f| match self.op.attributes() {
            attributes if attributes.0.is_empty() => f.write_str(self.op.name()),
            attributes => write!(f, "{}({attributes})", self.op.name()),
        })
    }
}

fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        items
            .clone()
            .into_iter()
            .enumerate()
            .try_for_each(|(place, item)| write!(f, "{}{item}", if place == 0 { "" } else { ", " }))
    })
}

fn numbered(value: ValueId) -> impl Display {
    fmt::from_fn(move |f| write!(f, "%{value}"))
}

/// A user's name in a markup: quoted as in Rust, so that nothing in it is invisible, and with `special` for each
/// letter that the markup would act on.
fn quoted(name: &str, special: fn(char) -> Option<&'static str>) -> impl Display {
    fmt::from_fn(move |f| {
        format!("{name:?}").chars().try_for_each(|letter| match special(letter) {
            Some(spelling) => f.write_str(spelling),
            None => f.write_char(letter),
        })
    })
}
