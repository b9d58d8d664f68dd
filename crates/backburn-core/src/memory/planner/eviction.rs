//! Making room. The entry that goes is the one with the lowest
//!
//! `added cost × (1 + (wall × span / room)^steepness) / (bytes × distance^foresight)`
//!
//! - *Added cost* is its op, and those missing ancestors that are not owed already.
//! - *Span* is the saved bytes along the stretch of tape that one replay would then cover. A replay that does not
//!   fit is evicted while it runs, and so is paid for again and again.
//! - *Distance* is the bytes that the forward pass made between the entry's next reader and the present.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::{Entry, EntryKind, Id, Planner, Worklist};

/// The constants of the score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    wall: f64,
    /// The steepness is two to this power.
    squarings: u8,
    /// The foresight is one half to this power, or zero.
    roots: Option<u8>,
}

impl Settings {
    pub const DEFAULT: Self = Self { wall: 2.0, squarings: 3, roots: Some(1) };

    /// The settings worth rehearsing, the default first.
    pub fn all() -> impl Iterator<Item = Self> {
        let walls = [(2.0, 3), (3.0, 3), (2.0, 2), (4.0, 1)].into_iter();
        walls.flat_map(|(wall, squarings)| [Some(1), Some(2), None].map(|roots| Self { wall, squarings, roots }))
    }
}

/// The bits of a positive float, which order as it does.
type Score = u64;

/// The best quarter of the pool at the latest scan. Scores drift, so each is taken again before it is acted on.
#[derive(Default)]
pub(super) struct Shortlist {
    best: BinaryHeap<Reverse<(Score, Id)>>,
    cutoff: Score,
}

impl Planner {
    /// A longer history is not followed, so that a score takes bounded time. It is priced as if it went on.
    const LONGEST_HISTORY: usize = 128;

    fn is_evictable(&self, id: Id) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.place_in_pool.is_some() && entry.locks == 0 && entry.bytes > 0)
    }

    pub(super) fn victim(&mut self) -> Option<Id> {
        loop {
            while let Some(Reverse((_, id))) = self.shortlist.best.pop() {
                let Some(score) = self.is_evictable(id).then(|| self.score(id)).flatten() else { continue };
                if score > self.shortlist.cutoff {
                    continue;
                }
                if self.shortlist.best.peek().is_none_or(|&Reverse((next, _))| score <= next) {
                    return Some(id);
                }
                self.shortlist.best.push(Reverse((score, id)));
            }
            let pool: Vec<Id> = self.pool.iter().copied().filter(|&id| self.is_evictable(id)).collect();
            let mut scored: Vec<(Score, Id)> = pool.into_iter().filter_map(|id| Some((self.score(id)?, id))).collect();
            scored.sort_unstable();
            scored.truncate(scored.len() / 4 + 1);
            self.shortlist = Shortlist { cutoff: scored.last()?.0, best: scored.into_iter().map(Reverse).collect() };
        }
    }

    /// `None` if the eviction would gain nothing, because it makes as many bytes of spare sources needed.
    fn score(&mut self, id: Id) -> Option<Score> {
        let history = self.unowed_history(id);
        let inputs = history.iter().flat_map(|&id| &self.entries[id].inputs).copied();
        let is_burden = |&input: &Id| {
            let entry = &self.entries[input];
            entry.is_spare() && entry.kind == EntryKind::Source && !self.is_repaid_by_others(input, id)
        };
        if inputs.filter(is_burden).map(|input| self.entries[input].bytes).sum::<usize>() >= self.entries[id].bytes {
            return None;
        }
        let mut cost: f64 = history.iter().map(|&id| self.entries[id].cost as f64).sum();
        if history.len() > Self::LONGEST_HISTORY {
            cost *= 16.0;
        }
        let stretches = history.into_iter().map(|id| self.stretch_around(id, None));
        let stretch = stretches.reduce(|all, one| all.join(one)).expect("the entry itself");
        let room = self.limit.saturating_sub(self.held).max(1);
        let crowding = self.settings.wall * (stretch.end - stretch.start) as f64 / room as f64;

        let entry = &self.entries[id];
        let next_use = entry.readers.last().copied().unwrap_or(entry.position);
        let distance = (self.cursor.saturating_sub(next_use) + entry.bytes as u64) as f64;
        let harm = cost * (1.0 + (0..self.settings.squarings).fold(crowding, |x, _| x * x));
        let remoteness = self.settings.roots.map_or(1.0, |roots| (0..roots).fold(distance, |x, _| libm::sqrt(x)));
        Some((harm / (entry.bytes as f64 * remoteness)).to_bits())
    }

    /// Whether saved values other than `candidate`, of more bytes than `source` has, come back from it. So it is with the
    /// state of a recurrence that no step reads.
    fn is_repaid_by_others(&self, source: Id, candidate: Id) -> bool {
        let (mut reached, mut next, mut bytes) = (Worklist::from_slice(&[source]), 0, 0);
        while let (Some(&id), true) = (reached.get(next), reached.len() <= Self::LONGEST_HISTORY) {
            for &consumer in self.entries[id].consumers.iter().take(Self::LONGEST_HISTORY) {
                let is_new = |entry: &&Entry| entry.kind.has_recipe() && !reached.contains(&consumer);
                let Some(entry) = self.entries.get(consumer).filter(is_new) else { continue };
                bytes += if entry.resident && entry.need > 0 && consumer != candidate { entry.bytes } else { 0 };
                if bytes > self.entries[source].bytes {
                    return true;
                }
                reached.push(consumer);
            }
            next += 1;
        }
        false
    }

    /// `id`, and the ancestors that only its eviction would make us recompute.
    fn unowed_history(&self, id: Id) -> Worklist {
        let (mut history, mut next) = (Worklist::from_slice(&[id]), 0);
        while let (Some(&id), true) = (history.get(next), history.len() <= Self::LONGEST_HISTORY) {
            for input in &self.entries[id].inputs {
                let entry = &self.entries[*input];
                if !entry.resident && entry.need == 0 && !history.contains(input) {
                    history.push(*input);
                }
            }
            next += 1;
        }
        history
    }
}
