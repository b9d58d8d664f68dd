//! Fits a schedule into less memory, by calls that make a buffer again.
//!
//! The calls are walked in their order. When the buffers outgrow the limit, the one goes that costs least to make
//! again, for its size and for the time until its next use. Unlike a budget in eager mode, this knows that time.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::{BufferId, Call, Schedule, Storage};
use crate::ops::Op;
use crate::program::Program;

/// These keep the time of planning in proportion to the calls: the buffers that are compared for one eviction, the
/// buffers behind one that may have to be made with it, and the calls for each one of the first schedule.
const CANDIDATES: usize = 96;
const LONGEST_CHAIN: usize = 96;
const MOST_GROWTH: usize = 6;

/// What it takes to make one buffer.
#[derive(Clone, Default)]
struct Recipe {
    writers: SmallVec<[usize; 1]>,
    operands: SmallVec<[BufferId; 4]>,
    time: u64,
    /// Whether it stays once it is made: it is a draw, or the caller's.
    is_kept: bool,
}

/// A schedule with the recipe of each buffer.
pub struct Recipes<'a> {
    schedule: &'a Schedule,
    recipes: Vec<Recipe>,
}

impl<'a> Recipes<'a> {
    pub fn of(schedule: &'a Schedule, program: &Program) -> Self {
        let is_given = |storage| !matches!(storage, Storage::Arena | Storage::Tensor | Storage::View(_));
        let recipe = |buffer: &super::Buffer| Recipe { is_kept: is_given(buffer.storage), ..Recipe::default() };
        let mut recipes: Vec<_> = schedule.buffers.iter().map(recipe).collect();
        schedule.outputs.iter().for_each(|&output| recipes[output].is_kept = true);
        for (number, call) in schedule.calls.iter().enumerate() {
            for buffer in written(call) {
                let (alone, recipe) = (call.keeping(|write| write.buffer == buffer), &mut recipes[buffer]);
                recipe.writers.push(number);
                recipe.operands.extend(needs(schedule, &alone));
                recipe.time = recipe.time.saturating_add(alone.time);
                recipe.is_kept |= matches!(program.steps[call.steps[0]].op, Op::Random(_));
            }
        }
        Self { schedule, recipes }
    }

    /// The schedule with as little as it can beyond `limit` bytes alive at once. `None` if that takes too many calls.
    pub fn within(&self, limit: usize) -> Option<Schedule> {
        let old = self.schedule;
        let state = |(buffer, recipe): (BufferId, &Recipe)| State {
            version: recipe.writers.is_empty().then_some(buffer),
            ..State::default()
        };
        let mut states: Vec<_> = self.recipes.iter().enumerate().map(state).collect();
        for (number, call) in old.calls.iter().enumerate() {
            needs(old, call).for_each(|buffer| states[buffer].uses.extend([number]));
        }
        let new = Schedule { calls: Vec::new(), ..old.clone() };
        let mut walk = Walk {
            old,
            recipes: &self.recipes,
            new,
            states,
            candidates: Vec::new(),
            turn: 0,
            bytes: 0,
            limit,
            now: 0,
            touched: Vec::new(),
        };
        old.calls.iter().try_for_each(|call| walk.advance(call))?;
        Some(walk.new)
    }
}

fn written(call: &Call) -> SmallVec<[BufferId; 4]> {
    let mut buffers: SmallVec<[_; 4]> = call.writes.iter().map(|write| write.buffer).collect();
    buffers.sort_unstable();
    buffers.dedup();
    buffers
}

/// What `call` reads, each view after the buffer that holds its elements.
fn needs(schedule: &Schedule, call: &Call) -> impl DoubleEndedIterator<Item = BufferId> {
    call.reads.iter().flat_map(|read| [schedule.base(read.buffer), read.buffer])
}

#[derive(Default)]
struct State {
    /// The buffer of the new schedule that holds it now.
    version: Option<BufferId>,
    was_made: bool,
    /// The calls that have yet to write their parts of it.
    missing: usize,
    /// The calls that are about to read it.
    pins: usize,
    /// The calls of the old schedule that will read it, or will have another buffer made from it.
    uses: BTreeSet<usize>,
    /// The time of the evicted buffers that are to be made from it.
    burden: u64,
    /// Its place among the candidates.
    place: usize,
}

enum Job {
    /// Have this buffer, and pin it.
    Need(BufferId),
    /// Make this call, whose needs are pinned.
    Run(Call),
}

struct Walk<'a> {
    old: &'a Schedule,
    recipes: &'a [Recipe],
    new: Schedule,
    states: Vec<State>,
    /// The buffers that take memory and can be made again, and how far the search for a victim has gone round them.
    candidates: Vec<BufferId>,
    turn: usize,
    bytes: usize,
    limit: usize,
    now: usize,
    /// The buffers that were read or written for the call at hand.
    touched: Vec<BufferId>,
}

impl Walk<'_> {
    fn advance(&mut self, call: &Call) -> Option<()> {
        let mut jobs = Vec::new();
        self.plan(call.clone(), &mut jobs);
        while let Some(job) = jobs.pop() {
            match job {
                Job::Need(buffer) if self.is_there(buffer) => self.states[buffer].pins += 1,
                Job::Need(buffer) => {
                    jobs.push(Job::Need(buffer));
                    self.recipes[buffer]
                        .writers
                        .iter()
                        .rev()
                        .for_each(|&writer| self.plan(self.again(writer, buffer), &mut jobs));
                }
                Job::Run(call) => self.run(call),
            }
            (self.new.calls.len() + jobs.len() / 8 <= MOST_GROWTH * self.old.calls.len() + 64).then_some(())?;
        }
        self.now += 1;
        while let Some(buffer) = self.touched.pop() {
            if self.next_use(buffer).is_none() && self.is_evictable(buffer) {
                self.free(buffer);
            }
        }
        Some(())
    }

    fn plan(&self, call: Call, jobs: &mut Vec<Job>) {
        let needs: SmallVec<[_; 8]> = needs(self.old, &call).rev().map(Job::Need).collect();
        jobs.push(Job::Run(call));
        jobs.extend(needs);
    }

    /// The call `writer`, for `wanted` and for its other results that are gone and will be read.
    fn again(&self, writer: usize, wanted: BufferId) -> Call {
        let call = &self.old.calls[writer];
        let is_missed = |buffer: BufferId| {
            self.recipes[buffer].writers.len() == 1 && !self.is_there(buffer) && self.next_use(buffer).is_some()
        };
        call.keeping(|write| write.buffer == wanted || is_missed(write.buffer))
    }

    fn is_there(&self, buffer: BufferId) -> bool {
        let State { version, missing, .. } = self.states[buffer];
        // A view is gone with the version of the buffer that it was taken of.
        version.is_some_and(|version| {
            missing == 0 && Some(self.new.base(version)) == self.states[self.old.base(buffer)].version
        })
    }

    fn next_use(&self, buffer: BufferId) -> Option<usize> {
        self.states[buffer].uses.range(self.now..).next().copied()
    }

    fn is_evictable(&self, buffer: BufferId) -> bool {
        let State { version, missing, pins, .. } = self.states[buffer];
        version.is_some()
            && missing == 0
            && pins == 0
            && !self.recipes[buffer].is_kept
            && self.old.buffers[buffer].bytes() > 0
    }

    fn run(&mut self, mut call: Call) {
        let results = written(&call);
        let is_new = |&&buffer: &&BufferId| self.states[buffer].missing == 0;
        let more: usize = results.iter().filter(is_new).map(|&buffer| self.old.buffers[buffer].bytes()).sum();
        while self.bytes + more > self.limit && self.evict() {}

        for buffer in needs(self.old, &call) {
            self.states[buffer].pins -= 1;
            self.touched.push(buffer);
        }
        call.reads.iter_mut().for_each(|read| read.buffer = self.states[read.buffer].version.expect("it was pinned"));
        let versions: SmallVec<[_; 4]> = results.iter().map(|&buffer| self.write(buffer)).collect();
        call.writes
            .iter_mut()
            .for_each(|write| write.buffer = versions[results.partition_point(|&own| own < write.buffer)]);
        self.touched.extend(results);
        self.new.calls.push(call);
    }

    /// The buffer of the new schedule that one call writes for `buffer`.
    fn write(&mut self, buffer: BufferId) -> BufferId {
        let super::Buffer { meta, storage } = self.old.buffers[buffer].clone();
        if self.is_there(buffer) {
            // It comes with another result of the same call, and nothing reads it.
            return self.new.add(meta, if storage == Storage::Output { Storage::Tensor } else { storage });
        }
        if self.states[buffer].missing == 0 {
            let version = if self.states[buffer].was_made { self.new.add(meta, storage) } else { buffer };
            if let Storage::View(base) = storage {
                self.new.buffers[version].storage = Storage::View(self.states[base].version.expect("it was pinned"));
            }
            let state = &mut self.states[buffer];
            (state.version, state.was_made, state.missing) = (Some(version), true, self.recipes[buffer].writers.len());
            self.bytes += self.old.buffers[buffer].bytes();
            if !self.recipes[buffer].is_kept && self.old.buffers[buffer].bytes() > 0 {
                state.place = self.candidates.len();
                self.candidates.push(buffer);
            }
        }
        self.states[buffer].missing -= 1;
        self.states[buffer].version.expect("it has one by now")
    }

    fn free(&mut self, buffer: BufferId) {
        let state = &mut self.states[buffer];
        let place = state.place;
        (state.version, state.burden) = (None, 0);
        self.bytes -= self.old.buffers[buffer].bytes();
        self.candidates.swap_remove(place);
        self.candidates.get(place).into_iter().for_each(|&moved| self.states[moved].place = place);
    }

    /// Tells whether there was a buffer to evict.
    fn evict(&mut self) -> bool {
        let count = self.candidates.len();
        let stride = count.div_ceil(CANDIDATES).max(1);
        self.turn += 1;
        let score = |buffer: BufferId| {
            let Some(next) = self.next_use(buffer) else { return Some((0.0, buffer)) };
            let (time, _) = self.chain(buffer, next)?;
            let room = self.old.buffers[buffer].bytes() as f64 * (next + 1 - self.now) as f64;
            Some(((time + self.states[buffer].burden) as f64 / room, buffer))
        };
        let sample = self.candidates.iter().skip(self.turn % stride).step_by(stride).copied();
        let Some((_, victim)) =
            sample.filter(|&buffer| self.is_evictable(buffer)).filter_map(score).min_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return false;
        };
        if let Some(next) = self.next_use(victim) {
            let (_, sources) = self.chain(victim, next).expect("it had a score");
            let burden = self.recipes[victim].time + self.states[victim].burden;
            for source in sources {
                self.states[source].uses.insert(next);
                self.states[source].burden += burden;
            }
        }
        self.free(victim);
        true
    }

    /// The time to make `buffer` again for the call `moment`, and the buffers that will be there to make it from.
    fn chain(&self, buffer: BufferId, moment: usize) -> Option<(u64, SmallVec<[BufferId; 8]>)> {
        let (mut time, mut sources) = (0, SmallVec::new());
        let (mut open, mut seen) = (SmallVec::<[_; 16]>::from_elem(buffer, 1), HashSet::new());
        while let Some(made) = open.pop() {
            time += self.recipes[made].time;
            for &operand in self.recipes[made]
                .operands
                .iter()
                .filter(|&&operand| !self.recipes[operand].is_kept && seen.insert(operand))
            {
                let stays =
                    self.is_there(operand) && self.states[operand].uses.last().is_some_and(|&last| last >= moment);
                if stays { sources.push(operand) } else { open.push(operand) }
            }
            (seen.len() <= LONGEST_CHAIN).then_some(())?;
        }
        Some((time, sources))
    }
}
