//! How each parameter is cut, who owns its pieces, and the states of this rank's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use crate::{Error, Layout, World};

/// A parameter by its name and its shape, with the rows in each of its pieces.
pub type Cut = (String, Vec<usize>, usize);

#[derive(Clone, PartialEq)]
pub struct Piece {
    pub owner: usize,
    pub rows: usize,
    pub elements: Range<usize>,
}

pub struct Entry<State> {
    pub shape: Vec<usize>,
    pub rows: usize,
    /// Whether this optimizer is known to take these pieces. A checkpoint may be of another.
    is_tried: bool,
    /// Only its owner has the state of a piece.
    pub pieces: Vec<(Piece, Option<State>)>,
}

/// It is by name, since ids differ among ranks, and places change when a parameter is frozen.
pub struct Table<State> {
    pub entries: BTreeMap<String, Entry<State>>,
    /// The elements that each rank owns.
    loads: Vec<usize>,
}

impl<State> Table<State> {
    pub fn of(world: &World, cuts: Vec<Cut>) -> Self {
        let mut table = Self { entries: BTreeMap::new(), loads: vec![0; world.ranks()] };
        table.deal(cuts);
        table
    }

    pub fn inheriting(world: &World, states: Vec<(String, Vec<usize>, State)>) -> Self {
        let whole = |(name, shape, _): &(String, Vec<usize>, _)| (name.clone(), shape.clone(), shape[0].max(1));
        let mut table = Self::of(world, states.iter().map(whole).collect());
        for (name, _, state) in states {
            let first = table.entries.get_mut(&name).and_then(|entry| entry.pieces.first_mut());
            if let Some((_, own)) = first.filter(|(piece, _)| piece.owner == world.rank()) {
                *own = Some(state);
            }
        }
        table
    }

    /// Deals the trained parameters that are new, in pieces of about `piece_len` if they `may_cut`. Tells if any was new to it.
    pub fn admit(&mut self, layout: &Layout, piece_len: usize, may_cut: impl Fn(usize) -> bool) -> Result<bool, Error> {
        let (mut cuts, mut met) = (Vec::new(), Vec::new());
        for place in layout.statistics..layout.names.len() {
            let (name, shape, len) = (&layout.names[place], &layout.shapes[place], layout.range(place).len());
            match self.entries.get(name) {
                Some(known) if known.shape == *shape && known.is_tried => continue,
                Some(known) if known.shape == *shape && (known.pieces.len() <= 1 || may_cut(place)) => {}
                Some(known) if known.shape == *shape => {
                    let reason = format!("the checkpoint has `{name}` in pieces, and this optimizer needs it whole");
                    return Err(Error::Shards { reason });
                }
                Some(known) => {
                    let reason = format!("`{name}` has the shape {shape:?}, and its state is for {:?}", known.shape);
                    return Err(Error::Shards { reason });
                }
                None => {
                    let pieces = if len > piece_len && may_cut(place) { len.div_ceil(piece_len) } else { 1 };
                    cuts.push((name.clone(), shape.clone(), shape[0].div_ceil(pieces).max(1)));
                }
            }
            met.push(name);
        }
        self.deal(cuts);
        met.iter().for_each(|&name| self.entries.get_mut(name).expect("it was dealt").is_tried = true);
        Ok(!met.is_empty())
    }

    /// Each piece goes to the rank that has the least, the largest first.
    fn deal(&mut self, mut cuts: Vec<Cut>) {
        let row_len = |shape: &[usize]| shape[1..].iter().product::<usize>();
        cuts.sort_by_key(|(_, shape, rows)| Reverse(rows * row_len(shape)));
        for (name, shape, rows) in cuts {
            let piece = |first: usize| {
                let (rows, row_len) = (rows.min(shape[0] - first), row_len(&shape));
                let owner = (0..self.loads.len()).min_by_key(|&rank| self.loads[rank]).expect("there is a rank");
                self.loads[owner] += rows * row_len;
                (Piece { owner, rows, elements: first * row_len..(first + rows) * row_len }, None)
            };
            let pieces = (0..shape[0]).step_by(rows).map(piece).collect();
            self.entries.insert(name, Entry { shape, rows, is_tried: false, pieces });
        }
    }

    /// Those of each place. A running statistic has none.
    pub fn pieces(&self, layout: &Layout) -> Vec<Vec<Piece>> {
        let of_place = |(place, name): (usize, &String)| {
            let entry = self.entries.get(name).filter(|_| place >= layout.statistics);
            entry.into_iter().flat_map(|entry| &entry.pieces).map(|(piece, _)| piece.clone()).collect()
        };
        layout.names.iter().enumerate().map(of_place).collect()
    }

    pub fn state(&mut self, name: &str, number: usize) -> &mut Option<State> {
        &mut self.entries.get_mut(name).expect("it was dealt").pieces[number].1
    }
}

/// Lines that each continue "rank 0 ...".
impl<State> fmt::Display for Table<State> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.iter().try_for_each(|(name, Entry { rows, pieces, .. })| {
            let owners = Vec::from_iter(pieces.iter().map(|(piece, _)| piece.owner));
            write!(f, "\ndeals `{name}` in pieces of {rows} rows to the ranks {owners:?}")
        })
    }
}
