//! Splits a kernel among the calling thread and helpers on rayon's pool.
//!
//! A step is a stream of kernels of tens of microseconds, which is as long as a sleeping thread takes to wake. So the
//! caller works too, and never waits for a helper that has not begun. A helper stays for a moment to catch the next
//! kernel, and takes the same part of each, whose data is then in its cache. Each calling thread has its own helpers.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, RwLock, TryLockError};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

/// Work is counted in the floating-point operations of a product. This much takes about two microseconds.
const LEAST_WORK: usize = 3 << 17;

/// The work of reading, changing and writing one element.
pub const PASS: usize = 24;

/// One for each bit of a mask.
const MOST_THREADS: usize = 64;

const LINGER: Duration = Duration::from_micros(500);

/// Calls `run` on ranges that together are `0..len`. A result must not depend on where they are cut.
#[inline]
pub fn split(len: usize, work: usize, run: &(dyn Fn(Range<usize>) + Sync)) {
    match sharing(len, work) {
        1 => run(0..len),
        parts => share(len, parts, run),
    }
}

/// The threads among which [`split`] shares such work.
#[inline]
pub fn sharing(len: usize, work: usize) -> usize {
    match (work / LEAST_WORK).min(len).min(MOST_THREADS) {
        ..=1 => 1,
        most => most.min(rayon::current_num_threads()),
    }
}

/// The pieces of `range` that lie within one group of `len` items each: the group, and the range within it.
pub fn groups(range: Range<usize>, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let within = move |group| (group, range.start.saturating_sub(group * len)..len.min(range.end - group * len));
    (range.start / len..range.end.div_ceil(len)).map(within)
}

/// A pointer that the parts of a kernel share. Each must write only its own elements.
#[derive(Clone, Copy)]
pub struct Shared<T>(pub *mut T);

// SAFETY: a pointer does nothing by itself, and each use of it says why it is sound.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    #[inline(always)]
    pub fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}

struct Job<'a> {
    len: usize,
    parts: usize,
    run: &'a (dyn Fn(Range<usize>) + Sync),
    /// A bit for each part that a thread has taken.
    taken: AtomicU64,
    has_panicked: AtomicBool,
}

impl Job<'_> {
    /// Runs all parts that are not taken, from `first` on.
    fn work(&self, first: usize) {
        let bound = |part: usize| (self.len as u128 * part as u128 / self.parts as u128) as usize;
        for part in (first..first + self.parts).map(|part| part % self.parts) {
            if self.taken.fetch_or(1 << part, Relaxed) & 1 << part == 0 {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| (self.run)(bound(part)..bound(part + 1))));
                self.has_panicked.fetch_or(outcome.is_err(), Relaxed);
            }
        }
    }
}

/// Where a thread posts its jobs.
#[derive(Default)]
struct Board {
    /// A helper holds a read lock while it works.
    job: RwLock<Option<&'static Job<'static>>>,
    posted: AtomicUsize,
    /// A bit for each helper that runs or is queued.
    helpers: AtomicU64,
}

thread_local! {
    static BOARD: RefCell<Arc<Board>> = RefCell::default();
}

fn share(len: usize, parts: usize, run: &(dyn Fn(Range<usize>) + Sync)) {
    let job = Job { len, parts, run, taken: AtomicU64::new(0), has_panicked: AtomicBool::new(false) };
    // The board is in use if this is a part of another job, and gone if the thread is ending.
    let post = |board: &RefCell<Arc<Board>>| board.try_borrow_mut().map(|board| board.run(&job)).is_ok();
    if !BOARD.try_with(post).unwrap_or(false) {
        return run(0..len);
    }
    assert!(!job.has_panicked.into_inner(), "a kernel panicked");
}

impl Board {
    fn run(self: &Arc<Self>, job: &Job) {
        let wanted = u64::MAX >> (MOST_THREADS - job.parts) & !1;
        let missing = wanted & !self.helpers.fetch_or(wanted, AcqRel);
        for helper in (1..job.parts).filter(|helper| missing & 1 << helper != 0) {
            let board = self.clone();
            // With its own board in use, a helper does not share out a part again.
            rayon::spawn(move || {
                BOARD.with(|own| {
                    let _in_use = own.try_borrow_mut();
                    board.help(helper)
                })
            });
        }
        // SAFETY: nothing unwinds before the job is taken down again, and that waits for every helper that has seen it.
        self.post(Some(unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(job) }));
        self.posted.fetch_add(1, Release);
        job.work(0);
        self.post(None);
    }

    /// It spins, since the helpers are about to finish.
    fn post(&self, job: Option<&'static Job<'static>>) {
        loop {
            match self.job.try_write() {
                Ok(mut posted) => return *posted = job,
                Err(TryLockError::Poisoned(posted)) => return *posted.into_inner() = job,
                Err(TryLockError::WouldBlock) => pause(|| false),
            }
        }
    }

    fn help(&self, helper: usize) {
        let (mut seen, mut idle_since) = (None, Instant::now());
        while idle_since.elapsed() < LINGER {
            let posted = Some(self.posted.load(Acquire));
            if posted == seen {
                pause(|| Some(self.posted.load(Relaxed)) != seen);
            } else if let Ok(job) = self.job.try_read() {
                seen = posted;
                if let Some(job) = job.filter(|job| helper < job.parts) {
                    job.work(helper);
                    idle_since = Instant::now();
                }
            }
        }
        self.helpers.fetch_and(!(1 << helper), Release);
    }
}

/// Waits for about a microsecond, and then lets other threads run, in case there are more of them than cores.
fn pause(is_over: impl Fn() -> bool) {
    for _ in 0..32 {
        if is_over() {
            return;
        }
        hint::spin_loop();
    }
    thread::yield_now();
}
