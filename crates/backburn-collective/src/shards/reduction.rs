//! Sums each gradient at its owners while the pass goes on, and lets go of it.
//!
//! Once a bucket of gradients is final, a rank joins a round. The ranks learn there which gradients are final on all of
//! them, and exchange those. So their passes may go in any order, and one that has ended joins rounds until all have.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;
use std::{iter, mem};

use half::bf16;
use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::traits::{CommunicatorCollectives, Equivalence};

use super::Share;
use super::table::Piece;
use super::waves::{Span, Wave, waves};
use crate::vector::{Real, Step};
use crate::{Error, Layout, Means, MicroBatch, Numbers, Read, Term, Traffic, World};

/// For each place, the gradients of this rank's earlier micro-batches, each times its samples.
pub type Accumulated = HashMap<usize, Numbers>;

pub fn add(accumulated: &mut Accumulated, place: usize, term: Numbers, samples: usize) {
    let term = term.scaled(samples as f64);
    let sum = accumulated.remove(&place).into_iter().fold(term, Numbers::plus);
    accumulated.insert(place, sum);
}

/// How a gradient stands on a rank. The highest over the ranks tells what a round does with it.
mod mark {
    pub const ABSENT: u8 = 0;
    pub const FINAL: u8 = 1;
    pub const AWAITED: u8 = 2;
}

pub struct Reduction<'a> {
    world: &'a World,
    layout: &'a Layout,
    pieces: Vec<Vec<Piece>>,
    bucket_len: usize,
    is_compressed: bool,
    step: Step,
    accumulated: Accumulated,
    /// The gradients of the last micro-batch that have yet to leave, and its samples.
    terms: HashMap<usize, Box<dyn Term>>,
    samples: usize,
    marks: Vec<u8>,
    /// The places that no round has settled, and the numbers that have become final since the last one.
    open: Vec<usize>,
    fresh: usize,
    reached: Vec<bool>,
    sums: BTreeMap<[usize; 2], Numbers>,
    traffic: Traffic,
}

impl<'a> Reduction<'a> {
    pub fn new(
        world: &'a World,
        layout: &'a Layout,
        pieces: Vec<Vec<Piece>>,
        (bucket_len, is_compressed): (usize, bool),
        step: Step,
        accumulated: Accumulated,
    ) -> Self {
        let (places, (terms, samples, fresh, sums, traffic)) = (pieces.len(), Default::default());
        let (marks, open, reached) =
            (vec![mark::AWAITED; places], (layout.statistics..places).collect(), vec![false; places]);
        Self {
            world,
            layout,
            pieces,
            bucket_len,
            is_compressed,
            step,
            accumulated,
            terms,
            samples,
            marks,
            open,
            fresh,
            reached,
            sums,
            traffic,
        }
    }

    /// Goes through all rounds even if the pass fails, since the other ranks wait for them.
    pub fn run(mut self, read: Read, last: Option<MicroBatch>) -> Result<(Share, Means<'static>, Traffic), Error> {
        if !self.step.admits(self.layout) {
            self.accumulated.clear();
        } else if let Some(MicroBatch { samples, pass }) = last.filter(|last| last.samples > 0) {
            (self.samples, self.step.samples) = (samples, self.step.samples + samples);
            let outcome = pass(&mut |place, term| {
                self.settle(place, term);
                if self.fresh >= self.bucket_len {
                    self.round();
                }
            });
            (self.step.failure, self.traffic.overlapped) = (outcome.err(), self.traffic.buckets);
        }
        self.open.clone().into_iter().for_each(|place| self.settle(place, None));
        while !self.open.is_empty() {
            self.round();
        }
        self.conclude(read)
    }

    fn settle(&mut self, place: usize, term: Option<Box<dyn Term>>) {
        if self.marks[place] == mark::AWAITED {
            let is_present = term.is_some() || self.accumulated.contains_key(&place);
            self.marks[place] = if is_present { mark::FINAL } else { mark::ABSENT };
            self.fresh += term.as_ref().map_or(0, |_| self.layout.range(place).len());
            self.terms.extend(term.map(|term| (place, term)));
        }
    }

    fn round(&mut self) {
        let (start, mut highest) = (Instant::now(), vec![mark::AWAITED; self.marks.len()]);
        self.world.waiting(|all| all.all_reduce_into(&self.marks[..], &mut highest[..], SystemOperation::max()));
        let settled = Vec::from_iter(self.open.extract_if(.., |place| highest[*place] != mark::AWAITED));
        let places = Vec::from_iter(settled.into_iter().filter(|&place| highest[place] == mark::FINAL));
        for wave in waves(&self.pieces, &places, self.world.ranks(), self.bucket_len) {
            match (self.layout.is_double, self.is_compressed) {
                (false, false) => self.exchange::<f32, f32>(&wave, |number| number, |number| number),
                (true, false) => self.exchange::<f64, f64>(&wave, |number| number, |number| number),
                (false, true) => self.exchange(
                    &wave,
                    |number| bf16::from_f32(number).to_bits(),
                    |bits| bf16::from_bits(bits).to_f32(),
                ),
                (true, true) => self.exchange(
                    &wave,
                    |number| bf16::from_f64(number).to_bits(),
                    |bits| bf16::from_bits(bits).to_f64(),
                ),
            }
        }
        for place in places {
            self.reached[place] = true;
            self.terms.remove(&place);
            self.accumulated.remove(&place);
        }
        self.fresh = 0;
        self.traffic.waited += start.elapsed();
    }

    /// An owner adds the terms itself, in full precision and in the order of the ranks.
    fn exchange<T: Real, Wire: Copy + Default + Equivalence>(
        &mut self,
        wave: &Wave,
        encode: impl Fn(T) -> Wire,
        decode: impl Fn(Wire) -> T,
    ) {
        let ([counts, starts], (rank, ranks)) = (wave.partition(), (self.world.rank(), self.world.ranks()));
        let mut sent = Vec::with_capacity(counts.iter().sum::<i32>() as usize);
        wave.spans().for_each(|span| sent.extend(self.own::<T>(span).into_iter().map(&encode)));
        let (len, each) = (counts[rank] as usize, vec![counts[rank]; ranks]);
        let (mut received, places) =
            (vec![Wire::default(); len * ranks], Vec::from_iter((0..ranks).map(|from| (from * len) as i32)));
        let mut to = PartitionMut::new(&mut received[..], &each[..], &places[..]);
        self.world
            .waiting(|all| all.all_to_all_varcount_into(&Partition::new(&sent[..], &counts[..], &starts[..]), &mut to));
        (self.traffic.bytes, self.traffic.buckets) =
            (self.traffic.bytes + size_of_val(&sent[..]), self.traffic.buckets + 1);

        let mut start = 0;
        for Span { piece: piece @ [place, number], elements } in &wave.0[rank] {
            let whole = &self.pieces[*place][*number].elements;
            let mut sums = self.sums.remove(piece).map_or_else(|| vec![T::default(); whole.len()], T::unpack);
            for terms in received.chunks(len) {
                let pairs = iter::zip(&mut sums[elements.start - whole.start..], &terms[start..][..elements.len()]);
                pairs.for_each(|(sum, &term)| *sum = *sum + decode(term));
            }
            self.sums.insert(*piece, T::pack(sums));
            start += elements.len();
        }
    }

    /// This rank's gradients in `span`, each times its samples.
    fn own<T: Real>(&self, Span { piece: [place, _], elements }: &Span) -> Vec<T> {
        let last = self.terms.get(place).map(|term| term.part(elements.clone()).scaled(self.samples as f64));
        let earlier = self.accumulated.get(place).map(|sum| sum.part(elements.clone()));
        last.into_iter()
            .chain(earlier)
            .reduce(Numbers::plus)
            .map_or_else(|| vec![T::default(); elements.len()], T::unpack)
    }

    /// Learns what the other ranks did, and averages the running statistics.
    fn conclude(self, read: Read) -> Result<(Share, Means<'static>, Traffic), Error> {
        let Self { world, layout, pieces, mut step, reached, sums, traffic, .. } = self;
        let [squares, size] =
            sums.values().map(Numbers::lengths).fold([0.0; 2], |all, own| [all[0] + own[0], all[1] + own[1]]);
        let mut own = vec![step.samples as f64, f64::from(step.failure.is_some()), squares, size];
        for place in 0..layout.statistics {
            let values = f64::unpack(read(place, 0..layout.range(place).len()));
            own.extend(
                values.into_iter().map(|value| if step.samples > 0 { value * step.samples as f64 } else { 0.0 }),
            );
        }
        let mut all = vec![0.0_f64; own.len()];
        world.waiting(|ranks| ranks.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum()));
        let (statistics, samples) = (all.split_off(4), all[0]);
        if let Some((rank, reason)) =
            (all[1] > 0.0).then(|| world.first_failure(mem::take(&mut step.failure))).flatten()
        {
            return Err(Error::Pass { rank, reason });
        }
        let (description, lengths) = (layout.description.clone(), [all[2].sqrt(), all[3]]);
        let ranges = layout.ranges[..if samples > 0.0 { layout.statistics } else { 0 }].to_vec();
        let mean = move |place: usize| {
            Some(Numbers::Double(statistics[ranges.get(place)?.clone()].to_vec()).scaled(1.0 / samples))
        };
        Ok((
            Share { description, pieces, reached, sums, lengths, factor: 1.0 / samples.max(1.0) },
            Box::new(mean),
            traffic,
        ))
    }
}
