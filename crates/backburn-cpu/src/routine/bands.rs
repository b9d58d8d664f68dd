//! Gives each thread some rows of a whole recurrence.
//!
//! A step of a recurrence takes microseconds, and so does meeting another core and reading what it wrote. But the rows of
//! a batch never meet. So a stretch of calls is cut into *bands* of rows, which run from end to end without waiting.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Call, Home, Instruction, Kernel, Place};
use crate::product::Cuts;
use crate::threads;

/// Fewer would leave a product's tile waiting for its weight.
const FEWEST_ROWS: usize = 4;

/// Each band has calls of its own, which take time to prepare.
const MOST_BANDS: usize = 8;

/// Each band reads all of a weight. A larger one stays in the caches only if the threads share its columns.
const LARGEST_WEIGHT: usize = 1 << 18;

/// Calls from one product with a packed weight to another, in bands of which none writes what another reaches.
pub struct Banded {
    /// The calls of each band.
    pub bands: Vec<Vec<Call>>,
    pub work: usize,
}

impl Banded {
    /// The longest stretch at the start of `calls`, if threads gain by it, and else how many calls need no further look.
    pub fn at_start(calls: &[Call]) -> Result<Self, usize> {
        let (rows, first) = calls[0].recurrent().ok_or(1_usize)?;
        let count = threads::sharing((rows / FEWEST_ROWS).min(MOST_BANDS), usize::MAX);
        // Far more threads may share the columns of each product.
        if count == 1 || threads::sharing(usize::MAX, first) > 2 * count {
            return Err(1);
        }
        let mut bands = Vec::from_iter((0..count).map(|_| Band::default()));
        let (mut len, mut work) = (1, 0_usize);
        for (number, call) in calls.iter().enumerate() {
            if !(0..count).all(|band| call.band(band, count).is_some_and(|part| Band::add(&mut bands, band, part))) {
                break;
            }
            if let Some((_, own)) = call.recurrent() {
                (len, work) = (number + 1, work.saturating_add(own));
            }
        }
        if len == 1 || threads::sharing(count, work) == 1 {
            return Err(len);
        }
        Ok(Self { bands: bands.into_iter().map(|band| band.calls.into_iter().take(len).collect()).collect(), work })
    }
}

impl Call {
    /// Its rows and its work, if it is a product that may stand in a band.
    fn recurrent(&self) -> Option<(usize, usize)> {
        let (Kernel::PackedProduct, [left, weight, ..], [result]) = (&self.kernel, &self.reads[..], &self.writes[..])
        else {
            return None;
        };
        let &[rows, terms] = &left.shape[..] else { return None };
        (weight.count() <= LARGEST_WEIGHT).then(|| (rows, Cuts::work(result.count(), terms)))
    }

    /// One of `count` calls that together do the same, to the bit.
    fn band(&self, band: usize, count: usize) -> Option<Self> {
        let Self { kernel, reads, writes } = self;
        let outermost = || writes.first()?.shape.iter().position(|&len| len > 1);
        let (axis, weight) = match kernel {
            Kernel::Loop(all) if all.iter().all(|one| matches!(one, Instruction::Map { .. })) => (outermost()?, None),
            Kernel::Copy => (outermost()?, None),
            _ if self.recurrent().is_some() => (0, Some(1)),
            _ => return None,
        };
        let cut = |place: &Place| place.share(axis, band, count);
        let read =
            |(number, place): (usize, &Place)| if Some(number) == weight { Some(place.clone()) } else { cut(place) };
        let reads = reads.iter().enumerate().map(read).collect::<Option<_>>()?;
        Some(Self { kernel: kernel.clone(), reads, writes: writes.iter().map(cut).collect::<Option<_>>()? })
    }
}

#[derive(Default)]
struct Band {
    calls: Vec<Call>,
    read: Reach,
    written: Reach,
}

impl Band {
    /// Gives `call` to one of the `bands`, unless it could race with another. An arena's memory is used again, so that
    /// may happen even where no value crosses.
    fn add(bands: &mut [Self], band: usize, call: Call) -> bool {
        let races = |other: &Self| {
            call.reads.iter().chain(&call.writes).any(|place| other.written.meets(place))
                || call.writes.iter().any(|place| other.read.meets(place))
        };
        if bands.iter().enumerate().any(|(number, other)| number != band && races(other)) {
            return false;
        }
        let Self { calls, read, written } = &mut bands[band];
        call.reads.iter().for_each(|place| read.add(place));
        call.writes.iter().for_each(|place| written.add(place));
        calls.push(call);
        true
    }
}

/// Ranges of memory that do not overlap, as the end for each start.
#[derive(Default)]
struct Reach(BTreeMap<(Home, isize), isize>);

impl Reach {
    /// The last that overlaps `range`.
    fn last_in(&self, home: Home, range: &Range<isize>) -> Option<Range<isize>> {
        let (&(own, start), &end) = self.0.range(..(home, range.end)).next_back()?;
        (own == home && end > range.start).then_some(start..end)
    }

    fn meets(&self, place: &Place) -> bool {
        self.last_in(place.home, &place.reach()).is_some()
    }

    fn add(&mut self, place: &Place) {
        let mut range = place.reach();
        while let Some(met) = self.last_in(place.home, &range) {
            self.0.remove(&(place.home, met.start));
            range = range.start.min(met.start)..range.end.max(met.end);
        }
        self.0.insert((place.home, range.start), range.end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::routine::packed_floats;
    use crate::view::dense_strides;

    const ROWS: usize = 8;
    const UNITS: usize = 256;
    const STATE: usize = ROWS * UNITS;

    fn at(start: usize, shape: &[usize]) -> Place {
        Place { home: Home::Arena, start: start as isize, shape: shape.into(), strides: dense_strides(shape) }
    }

    fn state(number: usize) -> Place {
        at(number * STATE, &[ROWS, UNITS])
    }

    fn step(from: usize) -> Call {
        let weight = at(100 * STATE, &[packed_floats([UNITS; 2])]);
        Call { kernel: Kernel::PackedProduct, reads: vec![state(from), weight], writes: vec![state(from + 1)] }
    }

    fn copy(from: Place, to: Place) -> Call {
        Call { kernel: Kernel::Copy, reads: vec![from], writes: vec![to] }
    }

    /// The calls that are banded, of two steps, `between`, and two more.
    fn banded(threads: usize, between: Call) -> Option<usize> {
        let (calls, pool) = ([step(0), step(1), between, step(3), step(4)], rayon::ThreadPoolBuilder::new());
        let banded = pool.num_threads(threads).build().unwrap().install(|| Banded::at_start(&calls));
        Some(banded.ok()?.bands[0].len())
    }

    #[test]
    fn rows_that_never_meet_are_one_stretch_on_several_threads() {
        assert_eq!([1, 2, 3].map(|threads| banded(threads, copy(state(2), state(3)))), [None, Some(5), Some(5)]);
        assert_eq!(banded(2, copy(state(2), state(0))), Some(5));
    }

    #[test]
    fn a_stretch_ends_before_a_call_that_could_race() {
        let flipped = Place { strides: [-(UNITS as isize), 1][..].into(), ..at(3 * STATE - UNITS, &[ROWS, UNITS]) };
        let half = |start| at(start, &[ROWS, UNITS / 2]);
        let (over_what_was_read, over_what_was_written) = (half(0), half(2 * STATE));
        let racing = [
            copy(flipped, state(3)),
            copy(half(50 * STATE), over_what_was_read),
            copy(half(50 * STATE), over_what_was_written),
            copy(state(2), at(100 * STATE, &[ROWS, UNITS])),
        ];
        assert_eq!(racing.map(|between| banded(2, between)), [Some(2); 4]);
    }
}
