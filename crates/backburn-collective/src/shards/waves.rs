//! Pieces in messages of a bounded size, each of which has a part for every owner, so that all links are busy.

use std::ops::Range;

use super::table::Piece;

/// Some elements of the piece with this place and number.
pub struct Span {
    pub piece: [usize; 2],
    pub elements: Range<usize>,
}

/// The spans of each owner.
pub struct Wave(pub Vec<Vec<Span>>);

impl Wave {
    /// The numbers for each owner, and where those start, as MPI counts them.
    pub fn partition(&self) -> [Vec<i32>; 2] {
        let counts =
            Vec::from_iter(self.0.iter().map(|spans| spans.iter().map(|span| span.elements.len() as i32).sum::<i32>()));
        let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        [counts, starts]
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.0.iter().flatten()
    }
}

/// The pieces at these `places`, in waves of at most `bucket_len` numbers.
pub fn waves(pieces: &[Vec<Piece>], places: &[usize], ranks: usize, bucket_len: usize) -> Vec<Wave> {
    let (mut waves, mut filled, room) = (Vec::new(), vec![0; ranks], bucket_len.div_ceil(ranks));
    for &place in places {
        for (number, Piece { owner, elements, .. }) in pieces[place].iter().enumerate() {
            let mut start = elements.start;
            while start < elements.end {
                let (wave, len) = (filled[*owner] / room, (room - filled[*owner] % room).min(elements.end - start));
                waves.resize_with(waves.len().max(wave + 1), || Wave((0..ranks).map(|_| Vec::new()).collect()));
                waves[wave].0[*owner].push(Span { piece: [place, number], elements: start..start + len });
                (start, filled[*owner]) = (start + len, filled[*owner] + len);
            }
        }
    }
    waves
}
