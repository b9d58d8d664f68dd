//! Making sure that all ranks mean to do the same, before they send anything whose size depends on it.
//!
//! MPI matches collective calls by their order alone, and hangs or corrupts memory if they differ. So each call
//! starts with one message of a fixed size, which every other call can answer.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;

use mpi::collective::SystemOperation;
use mpi::request::{self, LocalScope, Request};
use mpi::traits::CommunicatorCollectives;

use crate::{Error, World};

/// A hash, its complement, and whether the rank ends. The maxima of the first two match only if all hashes do.
pub type Stamp = [u64; 3];

/// What a rank is about to do, in lines that each continue "rank 0 ...".
pub struct Intent {
    text: String,
    stamp: Stamp,
}

impl Intent {
    pub fn to(text: String) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self { text, stamp: [hasher.finish(), !hasher.finish(), 0] }
    }

    pub fn to_end() -> Self {
        let mut intent = Self::to("has ended".into());
        intent.stamp[2] = 1;
        intent
    }

    /// Whether all ranks have this intent, given the maxima of their stamps.
    pub fn is_shared(&self, maxima: &[u64]) -> bool {
        self.stamp == maxima
    }
}

impl World {
    /// Waits for the intents of the other ranks.
    pub(crate) fn agree(&self, intent: &Intent) -> Result<(), Error> {
        self.expect_all_ranks()?;
        let mut maxima = Stamp::default();
        // A blocking collective does not match one that is not.
        self.waiting(|_| request::scope(|scope| self.propose(intent, &mut maxima, scope).wait_without_status()));
        if intent.is_shared(&maxima) { Ok(()) } else { Err(self.find_difference(intent, &maxima)) }
    }

    /// Fails once a rank has ended while others went on.
    pub fn expect_all_ranks(&self) -> Result<(), Error> {
        self.broken.get().cloned().map_or(Ok(()), Err)
    }

    /// Sends `intent`, and has the `maxima` of all stamps arrive later.
    pub(crate) fn propose<'a, 's>(
        &self,
        intent: &'a Intent,
        maxima: &'a mut Stamp,
        scope: &'s LocalScope<'a>,
    ) -> Request<'a, [u64], &'s LocalScope<'a>> {
        self.communicator.immediate_all_reduce_into(scope, &intent.stamp[..], &mut maxima[..], SystemOperation::max())
    }

    /// All ranks call this once the stamps have shown that they differ.
    pub(crate) fn find_difference(&self, intent: &Intent, maxima: &Stamp) -> Error {
        let first = self.text_of(0, &intent.text);
        let error = match self.first_where(intent.text != first) {
            Some(rank) => {
                let other = self.text_of(rank, &intent.text);
                let mut pairs = iter::zip(lines(&first), lines(&other));
                let (first, other) = pairs.find(|(first, other)| first != other).unwrap_or((&first, &other));
                Error::Disagreement { rank, first: first.into(), other: other.into() }
            }
            None => {
                let is_first = self.text_of(0, &intent.stamp[0].to_string()) == intent.stamp[0].to_string();
                let rank = self.first_where(!is_first).unwrap_or_default();
                Error::Disagreement {
                    rank,
                    first: "was built by one version of Rust".into(),
                    other: "by another".into(),
                }
            }
        };
        if maxima[2] != 0 { self.broken.get_or_init(|| error).clone() } else { error }
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().chain(["has no further tensor"])
}
