//! The graph in Graphviz's language.

use alloc::vec::Vec;
use core::fmt::{self, Display};

use super::{Fate, Survey, joined, numbered, quoted};
use crate::program::Program;

impl Program {
    /// The graph, for `dot`.
    pub fn dot(&self) -> impl Display {
        fmt::from_fn(|f| self.write_dot(f))
    }

    fn write_dot(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let survey = Survey::of(self);
        // A node goes by the number of its first value.
        let results = self.steps.iter().flat_map(|step| step.results.clone().map(|_| step.results.start));
        let nodes: Vec<usize> = (0..self.feeds.len()).chain(results).collect();

        writeln!(f, "digraph program {{")?;
        writeln!(f, "  node [shape=box, style=\"filled,rounded\", fillcolor=white, fontname=monospace, fontsize=10];")?;
        for (feed, name) in self.feeds.iter().enumerate() {
            writeln!(f, "  v{feed} [label=\"{}\\n{}\", fillcolor=\"#dbeafe\"];", label(name), self.metas[feed])?;
        }
        for (pass, steps) in survey.passes() {
            writeln!(f, "  subgraph cluster_{pass} {{\n    label={pass};")?;
            for step in &self.steps[steps] {
                let (note, colour) = match survey.fate(step) {
                    Fate::Plain => ("", "white"),
                    Fate::Saved => ("\\nsaved", "#fde68a"),
                    Fate::Recomputes(_) => ("\\nrecomputed", "#bbf7d0"),
                };
                let (node, results, name) =
                    (step.results.start, joined(step.results.clone().map(numbered)), step.op.name());
                writeln!(
                    f,
                    "    v{node} [label=\"{results} = {name}\\n{}{note}\", fillcolor=\"{colour}\"];",
                    survey.types(step)
                )?;
            }
            writeln!(f, "  }}")?;
        }
        for (number, step) in self.steps.iter().enumerate() {
            for &arg in &step.args {
                let is_saved = self.is_backward(number) && survey.fates[arg] == Fate::Saved;
                writeln!(
                    f,
                    "  v{} -> v{}{};",
                    nodes[arg],
                    step.results.start,
                    if is_saved { " [style=dashed]" } else { "" }
                )?;
            }
        }
        for (output, (name, &value)) in self.outputs.iter().zip(&self.results).enumerate() {
            writeln!(
                f,
                "  out{output} [label=\"{}\", fillcolor=\"#e9d5ff\"];\n  v{} -> out{output};",
                label(name),
                nodes[value]
            )?;
        }
        writeln!(f, "}}")
    }
}

/// Within quotes, Graphviz acts on backslashes and on character references.
fn label(name: &str) -> impl Display {
    quoted(name, |letter| match letter {
        '"' => Some("\\\""),
        '\\' => Some("\\\\"),
        '&' => Some("&amp;"),
        _ => None,
    })
}
