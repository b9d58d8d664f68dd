//! The page. It has no script and loads nothing: values are links, and the browser's search finds names.

use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter};
use core::ops::Range;

use super::lanes::Lanes;
use super::{Fate, Planned, Survey, joined, quoted};
use crate::meta::byte_size;
use crate::program::{Program, ValueId};

const STYLE: &str = include_str!("page.css");

impl Program {
    /// The page with both passes and the memory timeline.
    pub fn html(&self) -> impl Display {
        fmt::from_fn(|f| Page::of(self, None).write(f))
    }

    /// The same for the program of a plan.
    #[cfg(feature = "cpu")]
    pub(in crate::program) fn planned_html(&self, plan: &Planned) -> impl Display {
        fmt::from_fn(|f| Page::of(self, Some(plan)).write(f))
    }
}

struct Page<'a> {
    survey: Survey<'a>,
    /// For each value, the first result of each step that reads it.
    readers: Vec<Vec<ValueId>>,
    /// The plan, with the call that each step shares with others.
    plan: Option<(&'a Planned, Vec<Option<usize>>)>,
}

impl<'a> Page<'a> {
    fn of(program: &'a Program, plan: Option<&'a Planned>) -> Self {
        let mut readers = alloc::vec![Vec::new(); program.metas.len()];
        for step in &program.steps {
            step.args.iter().for_each(|&arg| readers[arg].push(step.results.start));
        }
        readers.iter_mut().for_each(Vec::dedup);
        Self { survey: Survey::of(program), readers, plan: plan.map(|plan| (plan, plan.groups(program.steps.len()))) }
    }

    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Survey { program, costs, fates } = &self.survey;
        writeln!(f, "<!doctype html>\n<html lang=en><meta charset=utf-8><title>Program</title>")?;
        writeln!(
            f,
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        )?;
        writeln!(f, "<meta name=viewport content=\"width=device-width\"><style>\n{STYLE}</style>")?;

        let saved = fates.iter().filter(|&&fate| fate == Fate::Saved).count();
        let recomputed = fates.iter().filter(|fate| matches!(fate, Fate::Recomputes(_))).count();
        writeln!(f, "<header><h1>Program</h1><p>{}", self.survey.summary())?;
        writeln!(
            f,
            "<mark class=saved>{saved} saved</mark> <mark class=recomputed>{recomputed} recomputed</mark></p>"
        )?;
        match &self.plan {
            Some((plan, _)) => {
                let (map, arena, calls) = (plan.map(program), byte_size(plan.arena), plan.calls.len());
                writeln!(
                    f,
                    "<figure>{map}<figcaption>The arena of {arena} during {calls} calls. Its blocks are made in:"
                )?;
            }
            None => {
                let (timeline, peak) = (self.survey.timeline(), byte_size(costs.peak()));
                writeln!(
                    f,
                    "<figure>{timeline}<figcaption>Memory at each step, up to {peak}: <i class=feeds></i> feeds"
                )?;
            }
        }
        writeln!(f, "<i class=forward></i> forward <i class=backward></i> backward.")?;
        writeln!(f, "Click a bar or a number to go to its step.</figcaption></figure></header><main>")?;

        writeln!(f, "<aside><h2>feeds</h2><div class=scroll><ol>")?;
        for (feed, name) in program.feeds.iter().enumerate() {
            let (meta, readers) = (&program.metas[feed], self.readers_of(feed..feed + 1));
            writeln!(f, "<li id=v{feed}>{} {} <small>{meta}</small>{readers}", link(feed), text(name))?;
        }
        writeln!(f, "</ol></div><h2>outputs</h2><div class=scroll><ol>")?;
        for (name, &value) in program.outputs.iter().zip(&program.results) {
            writeln!(f, "<li>{} {} <small>{}</small>", link(value), text(name), program.metas[value])?;
        }
        writeln!(f, "</ol></div></aside>")?;
        self.survey.passes().try_for_each(|(pass, steps)| self.write_pass(f, pass, steps))?;
        writeln!(f, "</main></html>")
    }

    fn write_pass(&self, f: &mut Formatter<'_>, pass: &str, steps: Range<usize>) -> fmt::Result {
        let program = self.survey.program;
        writeln!(f, "<section><h2>{pass}</h2><div class=scroll>{}<ol>", Lanes::of(program, steps.clone()))?;
        for (number, step) in steps.clone().zip(&program.steps[steps]) {
            let target = |value| fmt::from_fn(move |f| write!(f, "<a id=v{value} href=\"#v{value}\">%{value}</a>"));
            write!(f, "<li>{} = <b>{}</b> ", joined(step.results.clone().map(target)), step.op.name())?;
            write!(f, "{} <small>{}</small>", joined(step.args.iter().copied().map(link)), self.survey.types(step))?;
            if let Some(call) = self.plan.as_ref().and_then(|(_, groups)| groups[number]) {
                write!(f, " <mark class=\"fused c{}\">fused {call}</mark>", call % 6)?;
            }
            match self.survey.fate(step) {
                Fate::Plain => Ok(()),
                Fate::Saved => write!(f, " <mark class=saved>saved</mark>"),
                Fate::Recomputes(original) => write!(f, " <mark class=recomputed>recomputes {}</mark>", link(original)),
            }?;
            writeln!(f, "{} <small>{}</small>", self.readers_of(step.results.clone()), step.op.attributes())?;
        }
        writeln!(f, "</ol></div></section>")
    }

    fn readers_of(&self, values: Range<ValueId>) -> impl Display {
        let readers = self.readers[values].iter().flatten().copied();
        fmt::from_fn(move |f| match readers.clone().next() {
            Some(_) => write!(f, " <small>&rarr; {}</small>", joined(readers.clone().map(link))),
            None => Ok(()),
        })
    }
}

fn link(value: ValueId) -> impl Display {
    fmt::from_fn(move |f| write!(f, "<a href=\"#v{value}\">%{value}</a>"))
}

fn text(name: &str) -> impl Display {
    quoted(name, |letter| match letter {
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '&' => Some("&amp;"),
        _ => None,
    })
}
