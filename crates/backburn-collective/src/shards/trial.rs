//! Whether an optimizer may be given a parameter in pieces.
//!
//! Burn's optimizers do not say whether they read a whole tensor, as Muon, LAMB and clipping by the norm do, and on Burn
//! 0.22 not even their types can be seen. So a small parameter is trained as a whole and in two halves.

use std::ops::Range;

use super::{Block, Update};
use crate::Numbers;
use crate::vector::Real;

const ROWS: usize = 4;

/// The second size of gradient is beyond any limit that it is clipped to.
const SCALES: [f32; 2] = [1.0, 1e12];

/// Whether the halves end as the whole does, for a parameter of this rank that is treated like that at `place`.
pub fn is_elementwise<State>(update: Update<State>, place: usize, rank: usize) -> bool {
    let columns = if rank > 1 { 3 } else { 1 };
    let trained = |rows: Range<usize>, scale: f32| {
        let shape = Vec::from_iter([rows.len(), columns].into_iter().chain([1].repeat(rank)).take(rank));
        // The halves take turns at having nearly all of the norm, so that even an update by signs shows it.
        let scattered = |salt: usize, scale: f32| {
            let size =
                |entry: usize| if salt > 0 && entry / columns * 2 / ROWS == salt % 2 { scale * 1e3 } else { scale };
            let entries = rows.start * columns..rows.end * columns;
            Numbers::Single(entries.map(|entry| ((entry * entry + 5 * salt + 1) as f32).sin() * size(entry)).collect())
        };
        let step = |(weights, state), step| {
            update(
                Block { place, shape: shape.clone(), weights, gradient: scattered(step, scale), trial: Some(0.1) },
                state,
            )
        };
        f32::unpack((1..=4).fold((scattered(0, 1.0), None), step).0)
    };
    SCALES.into_iter().all(|scale| {
        let halves = [trained(0..ROWS / 2, scale), trained(ROWS / 2..ROWS, scale)].concat();
        trained(0..ROWS, scale)
            .into_iter()
            .zip(halves)
            .all(|(whole, half)| (whole - half).abs() <= 1e-5 * (whole.abs() + 0.1))
    })
}
