//! Ends a process that waits too long for the other ranks. MPI itself would wait for ever on a link that is cut.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{process, thread};

const POLL: Duration = Duration::from_millis(100);

/// The exit code of `timeout`.
const TIMED_OUT: i32 = 124;

/// Counts the starts and the ends of waits, so the count is odd during one.
#[derive(Default)]
pub struct Watchdog(Arc<AtomicU64>);

impl Watchdog {
    /// A wait starts, or ends.
    pub fn toggle(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// Watches from a thread, for as long as this lives.
    pub fn start(&self, rank: usize, limit: Duration) {
        let (count, mut seen) = (Arc::downgrade(&self.0), (0, Instant::now()));
        thread::spawn(move || {
            while let Some(now) = count.upgrade().map(|count| count.load(Relaxed)) {
                if now != seen.0 || now % 2 == 0 {
                    seen = (now, Instant::now());
                } else if seen.1.elapsed() > limit {
                    eprintln!(
                        "backburn-mpi: rank {rank} has waited {limit:?} for the other ranks, so the job ends. A link or \
                         a machine may be down. If a rank was only slow, raise `Job::with_timeout`"
                    );
                    process::exit(TIMED_OUT);
                }
                thread::sleep(POLL);
            }
        });
    }
}
