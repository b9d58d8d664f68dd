//! The new weights on their way from their owners to all ranks.

use std::collections::{BTreeMap, HashMap};

use mpi::datatype::PartitionMut;
use mpi::traits::CommunicatorCollectives;

use super::table::Piece;
use super::waves::{Span, waves};
use crate::vector::Real;
use crate::{Numbers, World};

/// Gives the parameters in the order of the module's visit. It fetches a bucket at a time, so few exist twice.
pub struct Gather<'w> {
    world: &'w World,
    bucket_len: usize,
    is_double: bool,
    pieces: Vec<Vec<Piece>>,
    reached: Vec<bool>,
    own: BTreeMap<[usize; 2], Numbers>,
    /// The places from here on have been fetched.
    next: usize,
    fetched: HashMap<usize, Numbers>,
}

impl<'w> Gather<'w> {
    pub(super) fn new(
        world: &'w World,
        (bucket_len, is_double): (usize, bool),
        pieces: Vec<Vec<Piece>>,
        reached: Vec<bool>,
        own: BTreeMap<[usize; 2], Numbers>,
    ) -> Self {
        Self { world, bucket_len, is_double, next: pieces.len(), pieces, reached, own, fetched: HashMap::new() }
    }

    /// Whether the parameter at `place` has new weights.
    pub fn has(&self, place: usize) -> bool {
        self.reached[place]
    }

    /// Those weights. They can be taken once.
    pub fn take(&mut self, place: usize) -> Numbers {
        while self.next > place {
            let (mut places, mut len) = (Vec::new(), 0);
            while self.next > 0 && len < self.bucket_len {
                self.next -= 1;
                if self.has(self.next) {
                    places.push(self.next);
                    len += self.len(self.next);
                }
            }
            if self.is_double { self.fetch::<f64>(&places) } else { self.fetch::<f32>(&places) }
        }
        self.fetched.remove(&place).expect("the place has new weights")
    }

    fn len(&self, place: usize) -> usize {
        self.pieces[place].last().map_or(0, |piece| piece.elements.end)
    }

    fn fetch<T: Real>(&mut self, places: &[usize]) {
        let mut wholes: HashMap<_, _> =
            places.iter().map(|&place| (place, vec![T::default(); self.len(place)])).collect();
        for wave in waves(&self.pieces, places, self.world.ranks(), self.bucket_len) {
            let ([counts, starts], mut sent) = (wave.partition(), Vec::new());
            for Span { piece: piece @ [place, number], elements } in &wave.0[self.world.rank()] {
                let whole = &self.pieces[*place][*number].elements;
                sent.extend(T::unpack(self.own[piece].part(elements.start - whole.start..elements.end - whole.start)));
                if elements.end == whole.end {
                    self.own.remove(piece);
                }
            }
            let mut received = vec![T::default(); counts.iter().sum::<i32>() as usize];
            let mut to = PartitionMut::new(&mut received[..], &counts[..], &starts[..]);
            self.world.waiting(|all| all.all_gather_varcount_into(&sent[..], &mut to));
            let mut rest = &received[..];
            for Span { piece: [place, _], elements } in wave.spans() {
                let part = rest.split_off(..elements.len()).expect("the wave has all its spans");
                wholes.get_mut(place).expect("it is among the places")[elements.clone()].copy_from_slice(part);
            }
        }
        self.fetched.extend(wholes.into_iter().map(|(place, whole)| (place, T::pack(whole))));
    }
}
