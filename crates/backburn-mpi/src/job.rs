//! The processes that `mpirun` started, from their start to their end.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::{fmt, thread};

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use crate::Error;
use crate::agreement::Intent;

/// MPI counts elements in an `i32`.
pub(crate) const LARGEST_MESSAGE: usize = 1 << 30;

/// This process's place among the ranks. Without `mpirun` it is the only one.
///
/// All ranks must call the methods that can fail, in the same order. Each such call first checks that they do, and
/// so does dropping the job: a rank that ends early gives the others an error. One that panics aborts them all.
pub struct Job {
    pub(crate) world: SimpleCommunicator,
    /// Set once a rank has ended while others went on. Nothing can be sent after that.
    pub(crate) broken: OnceCell<Error>,
    _universe: Universe,
    /// MPI is called only by the thread that started it.
    _bound_to_thread: PhantomData<*const ()>,
}

impl Job {
    /// Starts MPI.
    ///
    /// # Errors
    ///
    /// If this process has done so before.
    pub fn start() -> Result<Self, Error> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).ok_or(Error::AlreadyStarted)?;
        Ok(Self {
            world: universe.world(),
            broken: OnceCell::new(),
            _universe: universe,
            _bound_to_thread: PhantomData,
        })
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.world.size() as usize
    }

    /// This rank's part of `count` items. The parts differ in length by at most one, so some may be empty.
    pub fn share(&self, count: usize) -> Range<usize> {
        let start = |rank: usize| rank * (count / self.ranks()) + rank.min(count % self.ranks());
        start(self.rank())..start(self.rank() + 1)
    }

    /// Adds up each of `values` over all ranks, as for a loss or an accuracy.
    ///
    /// # Errors
    ///
    /// If another rank makes another call.
    pub fn sum<const N: usize>(&self, values: [f64; N]) -> Result<[f64; N], Error> {
        self.agree(&Intent::to(format!("sums {N} numbers")))?;
        let mut sums = [0.0; N];
        self.world.all_reduce_into(&values[..], &mut sums[..], SystemOperation::sum());
        Ok(sums)
    }

    /// The lowest rank for which `holds` is true.
    pub(crate) fn first_where(&self, holds: bool) -> Option<usize> {
        let (own, mut first) = (if holds { self.rank() } else { self.ranks() } as u64, 0_u64);
        self.world.all_reduce_into(&own, &mut first, SystemOperation::min());
        Some(first as usize).filter(|&first| first < self.ranks())
    }

    /// Overwrites `bytes`, which are equally many on all ranks, with those of `rank`.
    pub(crate) fn copy_from(&self, rank: usize, bytes: &mut [u8]) {
        let root = self.world.process_at_rank(rank as i32);
        bytes.chunks_mut(LARGEST_MESSAGE).for_each(|chunk| root.broadcast_into(chunk));
    }

    /// The `bytes` that `rank` gives.
    pub(crate) fn bytes_of(&self, rank: usize, mut bytes: Vec<u8>) -> Vec<u8> {
        let mut len = (bytes.len() as u64).to_le_bytes();
        self.copy_from(rank, &mut len);
        bytes.resize(u64::from_le_bytes(len) as usize, 0);
        self.copy_from(rank, &mut bytes);
        bytes
    }

    /// The `text` that `rank` gives.
    pub(crate) fn text_of(&self, rank: usize, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes_of(rank, text.into())).into_owned()
    }

    /// The lowest rank that has a `failure`, and that failure.
    pub(crate) fn first_failure(&self, failure: Option<String>) -> Option<(usize, String)> {
        let rank = self.first_where(failure.is_some())?;
        Some((rank, self.text_of(rank, &failure.unwrap_or_default())))
    }

    /// For a call that sends several messages. If a panic left it halfway, the other ranks would wait for ever.
    pub(crate) fn abort_on_panic(&self) -> impl Drop {
        AbortOnPanic(self)
    }
}

struct AbortOnPanic<'j>(&'j Job);

impl Drop for AbortOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("backburn-mpi: rank {} is unwinding, so the job is aborted", self.0.rank());
            self.0.world.abort(101);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        drop(self.abort_on_panic());
        // The ranks that go on report it.
        let _ = self.agree(&Intent::to_end());
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("rank", &self.rank()).field("ranks", &self.ranks()).finish()
    }
}
