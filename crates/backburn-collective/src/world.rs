//! The processes that `mpirun` started, from their start to their end.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};

use crate::Error;
use crate::agreement::Intent;
use crate::watchdog::Watchdog;

/// MPI counts elements in an `i32`.
pub(crate) const LARGEST_MESSAGE: usize = 1 << 30;

/// This process's place among the ranks: MPI's world communicator, from its start to its end.
pub struct World {
    pub(crate) communicator: SimpleCommunicator,
    /// Set once a rank has ended while others went on. Nothing can be sent after that.
    pub(crate) broken: OnceCell<Error>,
    _universe: Universe,
    /// It outlives MPI, whose end waits for the other ranks too.
    watchdog: Watchdog,
    /// MPI is called only by the thread that started it.
    _bound_to_thread: PhantomData<*const ()>,
}

impl World {
    /// Starts MPI.
    pub fn start() -> Result<Self, Error> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).ok_or(Error::AlreadyStarted)?;
        Ok(Self {
            communicator: universe.world(),
            broken: OnceCell::new(),
            _universe: universe,
            watchdog: Watchdog::default(),
            _bound_to_thread: PhantomData,
        })
    }

    /// Ends the process if it waits for longer than `limit` in one call.
    pub fn set_timeout(&mut self, limit: Duration) {
        self.watchdog = Watchdog::default();
        self.watchdog.start(self.rank(), limit);
    }

    /// Makes a call that may wait for the other ranks.
    pub(crate) fn waiting<T>(&self, call: impl FnOnce(&SimpleCommunicator) -> T) -> T {
        self.watchdog.toggle();
        let result = call(&self.communicator);
        self.watchdog.toggle();
        result
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.communicator.size() as usize
    }

    /// This rank's part of `count` items. The parts differ in length by at most one, so some may be empty.
    pub fn share(&self, count: usize) -> Range<usize> {
        let start = |rank: usize| rank * (count / self.ranks()) + rank.min(count % self.ranks());
        start(self.rank())..start(self.rank() + 1)
    }

    /// Adds up each of `values` over all ranks, as for a loss or an accuracy.
    pub fn sum<const N: usize>(&self, values: [f64; N]) -> Result<[f64; N], Error> {
        self.agree_to(format!("sums {N} numbers"))?;
        let mut sums = [0.0; N];
        self.waiting(|all| all.all_reduce_into(&values[..], &mut sums[..], SystemOperation::sum()));
        Ok(sums)
    }

    /// Makes sure that all ranks are about to do what `text` says, in lines that each continue "rank 0 ...".
    pub fn agree_to(&self, text: String) -> Result<(), Error> {
        self.agree(&Intent::to(text))
    }

    /// The lowest rank for which `holds` is true.
    pub(crate) fn first_where(&self, holds: bool) -> Option<usize> {
        let (own, mut first) = (if holds { self.rank() } else { self.ranks() } as u64, 0_u64);
        self.waiting(|all| all.all_reduce_into(&own, &mut first, SystemOperation::min()));
        Some(first as usize).filter(|&first| first < self.ranks())
    }

    /// Overwrites `bytes`, which are equally many on all ranks, with those of `rank`.
    pub fn copy_from(&self, rank: usize, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(LARGEST_MESSAGE) {
            self.waiting(|all| all.process_at_rank(rank as i32).broadcast_into(chunk));
        }
    }

    /// Gives the rank `to` the `bytes` of the rank `from`, and all others none. All learn their number, so that each
    /// sees the job go on.
    pub(crate) fn hand_over(&self, [from, to]: [usize; 2], mut bytes: Vec<u8>) -> Vec<u8> {
        let mut len = (bytes.len() as u64).to_le_bytes();
        self.copy_from(from, &mut len);
        if from != to && self.rank() == from {
            // A send that waits for its receiver keeps early pieces from piling up there.
            bytes
                .chunks(LARGEST_MESSAGE)
                .for_each(|chunk| self.waiting(|all| all.process_at_rank(to as i32).synchronous_send(chunk)));
        } else if from != to && self.rank() == to {
            bytes = vec![0; u64::from_le_bytes(len) as usize];
            for chunk in bytes.chunks_mut(LARGEST_MESSAGE) {
                self.waiting(|all| all.process_at_rank(from as i32).receive_into(chunk));
            }
        }
        if self.rank() == to { bytes } else { Vec::new() }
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
    pub fn abort_on_panic(&self) -> impl Drop {
        AbortOnPanic(self)
    }
}

struct AbortOnPanic<'j>(&'j World);

impl Drop for AbortOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("backburn-mpi: rank {} is unwinding, so the job is aborted", self.0.rank());
            self.0.communicator.abort(101);
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        drop(self.abort_on_panic());
        // The ranks that go on report it.
        let _ = self.agree(&Intent::to_end());
        self.watchdog.toggle();
    }
}
