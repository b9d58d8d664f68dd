//! Where a Jacobian may be other than zero, and which of its rows or columns can so share a pass.

use alloc::vec;
use alloc::vec::Vec;

use crate::{Error, errors};

/// The entries of a matrix that may be other than zero.
#[derive(Clone, Debug)]
pub struct Sparsity {
    shape: [usize; 2],
    entries: Vec<[usize; 2]>,
    /// That of the axis that takes fewer passes.
    pub(super) colouring: Colouring,
}

/// A colour for each row, or for each column. Two of one colour have no entry in the same place.
#[derive(Clone, Debug)]
pub(super) struct Colouring {
    pub axis: usize,
    pub colours: Vec<usize>,
    pub count: usize,
}

impl Sparsity {
    /// These `[row, column]`s of a matrix of this shape.
    ///
    /// # Errors
    ///
    /// If one lies outside it.
    pub fn new(shape: [usize; 2], entries: impl IntoIterator<Item = [usize; 2]>) -> Result<Self, Error> {
        let entries: Vec<_> = entries.into_iter().collect();
        match entries.iter().find(|[row, column]| *row >= shape[0] || *column >= shape[1]) {
            Some(entry) => Err(errors::mismatch(
                "a sparsity: an entry",
                format_args!("within {shape:?}"),
                format_args!("{entry:?}"),
            )),
            None => Ok(Self::of(shape, entries)),
        }
    }

    /// The diagonal of a square matrix with so many diagonals below and above it, row by row.
    pub fn banded(side: usize, below: usize, above: usize) -> Self {
        let band = |row: usize| row.saturating_sub(below)..row.saturating_add(above).min(side - 1) + 1;
        Self::of([side; 2], (0..side).flat_map(|row| band(row).map(move |column| [row, column])).collect())
    }

    fn of(shape: [usize; 2], entries: Vec<[usize; 2]>) -> Self {
        // The rows that meet in the fullest column all need a colour of their own, and the other way round.
        let fullest = |axis: usize| lines(shape, &entries, axis).iter().map(Vec::len).max();
        let colouring = Colouring::of(shape, &entries, usize::from(fullest(0) < fullest(1)));
        Self { shape, entries, colouring }
    }

    /// The rows and the columns of the matrix.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Each `[row, column]`, in the order of the values that a sparse Jacobian has.
    pub fn entries(&self) -> &[[usize; 2]] {
        &self.entries
    }

    /// The passes that give all entries: one for each colour.
    pub fn passes(&self) -> usize {
        self.colouring.count
    }
}

impl Colouring {
    /// Each line along `axis` in turn gets the first colour that none of those has that it meets.
    pub fn of(shape: [usize; 2], entries: &[[usize; 2]], axis: usize) -> Self {
        let (mut present, mut barred_for) = (vec![Vec::new(); shape[1 - axis]], Vec::new());
        let colour = |(line, crossings): (usize, Vec<usize>)| {
            crossings
                .iter()
                .flat_map(|&crossing| &present[crossing])
                .for_each(|&colour: &usize| barred_for[colour] = line);
            let colour = barred_for.iter().position(|&barred| barred != line).unwrap_or(barred_for.len());
            barred_for.resize(barred_for.len().max(colour + 1), line);
            crossings.iter().for_each(|&crossing| present[crossing].push(colour));
            colour
        };
        let colours = lines(shape, entries, axis).into_iter().enumerate().map(colour).collect();
        Self { axis, colours, count: barred_for.len() }
    }
}

/// For each row, or each column, the places of its entries.
fn lines(shape: [usize; 2], entries: &[[usize; 2]], axis: usize) -> Vec<Vec<usize>> {
    let mut lines = vec![Vec::new(); shape[axis]];
    entries.iter().for_each(|entry| lines[entry[axis]].push(entry[1 - axis]));
    lines
}
