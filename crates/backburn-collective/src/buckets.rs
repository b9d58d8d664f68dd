//! Summing one long vector over all ranks, bucket by bucket, while its later parts are still being filled.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::request::{LocalScope, Request};
use mpi::traits::{CommunicatorCollectives, Equivalence};

use crate::World;
use crate::agreement::{Intent, Stamp};

/// What one step sent.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Traffic {
    /// The size of the gradients and running statistics.
    pub bytes: usize,
    /// In how many messages they went.
    pub buckets: usize,
    /// How many of those were under way before this rank's backward pass had ended.
    pub overlapped: usize,
    /// How long this rank then waited, for the network and for slower ranks.
    pub waited: Duration,
}

type Pending<'a, 's, T> = Request<'a, [T], &'s LocalScope<'a>>;

/// Whether all ranks have the same model. The pass does not wait to learn it, but buckets do.
enum Consent<'a, 's> {
    Awaited(Pending<'a, 's, u64>),
    Known(bool),
}

/// A sum that is under way. Buckets leave in order, since MPI matches them by nothing else.
pub struct Buckets<'a, 's, T> {
    world: &'a World,
    scope: &'s LocalScope<'a>,
    intent: &'a Intent,
    consent: Consent<'a, 's>,
    bucket_len: usize,
    /// How many elements have left; the rest of this rank's vector; and the room for the rest of the sum.
    sent: usize,
    own: &'a mut [T],
    sum: &'a mut [T],
    pending: VecDeque<Pending<'a, 's, T>>,
    traffic: Traffic,
}

impl<'a, 's, T: Equivalence> Buckets<'a, 's, T> {
    pub fn open(
        world: &'a World,
        scope: &'s LocalScope<'a>,
        (intent, maxima): (&'a Intent, &'a mut Stamp),
        (own, sum): (&'a mut [T], &'a mut [T]),
        bucket_len: usize,
    ) -> Self {
        let consent = Consent::Awaited(world.propose(intent, maxima, scope));
        let traffic = Traffic { bytes: size_of_val(own), ..Traffic::default() };
        Self { world, scope, intent, consent, bucket_len, sent: 0, own, sum, pending: VecDeque::new(), traffic }
    }

    /// A part of this rank's vector that has not left.
    pub fn part(&mut self, Range { start, end }: Range<usize>) -> &mut [T] {
        &mut self.own[start - self.sent..end - self.sent]
    }

    /// Sends the whole buckets among the first `filled` elements. MPI moves data only while it is being called, so
    /// this also drives those that left before.
    pub fn advance(&mut self, filled: usize) {
        self.consent = match mem::replace(&mut self.consent, Consent::Known(false)) {
            Consent::Awaited(request) => match request.test_with_data() {
                Ok((_, maxima)) => Consent::Known(self.intent.is_shared(maxima)),
                Err(request) => Consent::Awaited(request),
            },
            known => known,
        };
        while matches!(self.consent, Consent::Known(true)) && filled - self.sent >= self.bucket_len {
            self.send(self.bucket_len);
            self.traffic.overlapped += 1;
        }
        while let Some(oldest) = self.pending.pop_front() {
            if let Err(unfinished) = oldest.test() {
                self.pending.push_front(unfinished);
                break;
            }
        }
    }

    /// Sends the rest, and waits for the sum. If the ranks disagree, nothing was sent and there is none.
    pub fn close(mut self) -> Option<Traffic> {
        let start = Instant::now();
        let agreed = match mem::replace(&mut self.consent, Consent::Known(false)) {
            Consent::Awaited(request) => self.intent.is_shared(request.wait_for_data()),
            Consent::Known(agreed) => agreed,
        };
        while agreed && !self.own.is_empty() {
            self.send(self.bucket_len.min(self.own.len()));
        }
        self.pending.into_iter().for_each(Request::wait_without_status);
        agreed.then(|| Traffic { waited: start.elapsed(), ..self.traffic })
    }

    fn send(&mut self, len: usize) {
        let own: &'a [T] = self.own.split_off_mut(..len).expect("a bucket lies within the vector");
        let sum = self.sum.split_off_mut(..len).expect("the sum is as long");
        self.pending.push_back(self.world.communicator.immediate_all_reduce_into(
            self.scope,
            own,
            sum,
            SystemOperation::sum(),
        ));
        self.sent += len;
        self.traffic.buckets += 1;
    }
}
