//! The edges of one pass, drawn beside its rows as a version history is.
//!
//! A value keeps a lane from its step to its last reader. That takes linear time and needs no zooming, where a layered
//! drawing of thousands of nodes is unreadable.

use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use crate::program::Program;

/// In pixels; the style sheet has the same row height.
const ROW: usize = 22;
const LANE: usize = 11;
/// Values that find no free lane share the last one, in which no lines run.
const MOST_LANES: usize = 16;
const COLOURS: usize = 6;

pub(super) struct Lanes<'a> {
    program: &'a Program,
    steps: Range<usize>,
    /// The lane of each row.
    lanes: Vec<usize>,
    /// The row of each value of the pass.
    rows: Vec<usize>,
}

impl<'a> Lanes<'a> {
    pub fn of(program: &'a Program, steps: Range<usize>) -> Self {
        let all = &program.steps[steps.clone()];
        let rows = all.iter().enumerate().flat_map(|(row, step)| step.results.clone().map(move |_| row)).collect();
        let mut this = Self { program, steps, lanes: Vec::new(), rows };
        let mut last_readers: Vec<usize> = (0..all.len()).collect();
        (0..all.len()).for_each(|row| this.sources(row).for_each(|source| last_readers[source] = row));

        let mut busy_until = [0; MOST_LANES];
        for (row, last_reader) in last_readers.into_iter().enumerate() {
            let lane = busy_until.iter().position(|&until| until <= row).unwrap_or(MOST_LANES);
            busy_until.get_mut(lane).into_iter().for_each(|until| *until = last_reader);
            this.lanes.push(lane);
        }
        this
    }

    /// The rows of this pass that `row` reads.
    fn sources(&self, row: usize) -> impl Iterator<Item = usize> {
        let first = self.program.steps[self.steps.start].results.start;
        self.program.steps[self.steps.start + row]
            .args
            .iter()
            .filter_map(move |arg| Some(self.rows[arg.checked_sub(first)?]))
    }
}

impl fmt::Display for Lanes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (x, y) = (|row: usize| (self.lanes[row] + 1) * LANE, |row: usize| row * ROW + ROW / 2);
        let (width, height) = ((self.lanes.iter().max().unwrap_or(&0) + 2) * LANE, self.lanes.len() * ROW);
        write!(f, "<svg class=lanes width={width} height={height} aria-hidden=true>")?;
        for row in 0..self.lanes.len() {
            for source in self.sources(row).filter(|&source| self.lanes[source] < MOST_LANES) {
                let (colour, from, to) = (self.lanes[source] % COLOURS, x(source), x(row));
                let (top, bend, bottom) = (y(source), y(row) - ROW / 2, y(row));
                write!(f, "<path class=c{colour} d=\"M{from} {top}V{bend}Q{from} {bottom} {to} {bottom}\"/>")?;
            }
        }
        for (row, lane) in self.lanes.iter().enumerate() {
            write!(f, "<circle class=c{} cx={} cy={} r=\"3\"/>", lane % COLOURS, x(row), y(row))?;
        }
        f.write_str("</svg>")
    }
}
