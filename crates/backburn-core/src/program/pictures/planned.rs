//! What the page of a plan shows beside its program: the steps that share a call, and a map of the arena.

use alloc::vec::Vec;
use core::fmt::{self, Display};
use core::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use crate::meta::byte_size;
use crate::program::Program;

/// Where there are more blocks, the largest are drawn.
const MOST_BLOCKS: usize = 3000;
const HEIGHT: f64 = 100.0;

pub struct Planned {
    /// The kind of each call, unless it is just its op, and the steps that it does.
    pub calls: Vec<(Option<&'static str>, SmallVec<[usize; 2]>)>,
    pub blocks: Vec<ArenaBlock>,
    pub arena: usize,
}

/// Some bytes of the arena, and the calls during which they hold one value, or several in turn.
pub struct ArenaBlock {
    pub bytes: Range<usize>,
    pub calls: RangeInclusive<usize>,
}

impl Planned {
    /// For each step, the first loop or product that does it together with another.
    pub(super) fn groups(&self, steps: usize) -> Vec<Option<usize>> {
        let mut groups = alloc::vec![None; steps];
        for (call, (_, steps)) in self.calls.iter().enumerate().rev() {
            if steps.iter().any(|&step| step != steps[0]) {
                steps.iter().for_each(|&step| groups[step] = Some(call));
            }
        }
        groups
    }

    /// Calls run to the right, and addresses upward. A block links to the step that first writes it.
    pub(super) fn map(&self, program: &Program) -> impl Display {
        fmt::from_fn(|f| {
            let (mut blocks, scale): (Vec<_>, _) = (self.blocks.iter().collect(), HEIGHT / self.arena.max(1) as f64);
            blocks.sort_by_key(|block| !block.bytes.len());
            write!(
                f,
                "<svg class=\"timeline arena\" viewBox=\"0 0 {} {HEIGHT}\" preserveAspectRatio=none>",
                self.calls.len().max(1)
            )?;
            for ArenaBlock { bytes, calls } in blocks.into_iter().take(MOST_BLOCKS) {
                let (first, number) = (*calls.start(), self.calls[*calls.start()].1[0]);
                let (step, pass) =
                    (&program.steps[number], if program.is_backward(number) { "backward" } else { "forward" });
                let (value, top, height) =
                    (step.results.start, HEIGHT - bytes.end as f64 * scale, bytes.len() as f64 * scale);
                write!(
                    f,
                    "<a href=\"#v{value}\"><title>%{value} {}: {}</title>",
                    step.op.name(),
                    byte_size(bytes.len())
                )?;
                write!(
                    f,
                    "<rect class={pass} x={first} y={top:.2} width={} height=\"{height:.2}\"/></a>",
                    calls.end() + 1 - first
                )?;
            }
            f.write_str("</svg>")
        })
    }
}
