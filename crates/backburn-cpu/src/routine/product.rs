//! Products of matrices in a routine.

use super::{Call, Frame, Kernel, Place};
use crate::product::pack::Matrix;
use crate::product::tile::{Start, WIDEST_PANEL};
use crate::product::{Cuts, Product};
use crate::threads::{self, Shared};

/// The floats that [`Kernel::Pack`] makes of a matrix of this size.
pub fn packed_floats([terms, columns]: [usize; 2]) -> usize {
    terms * columns.next_multiple_of(WIDEST_PANEL)
}

/// The size and the strides of a matrix that the tiles can read.
#[inline]
fn matrix(place: &Place) -> Option<([usize; 2], [usize; 2])> {
    let (&[rows, columns], &[down, across]) = (&place.shape[..], &place.strides[..]) else { return None };
    let stride = |len: usize, stride: isize| if len == 1 { Some(1) } else { usize::try_from(stride).ok() };
    let strides = [stride(rows, down)?, stride(columns, across)?];
    strides.contains(&1).then_some(([rows, columns], strides))
}

/// Whether the places of a product, or of a packing, fit each other.
pub fn fits(Call { kernel, reads, writes }: &Call) -> bool {
    let is_packed = |place: &Place, size| place.is_dense() && place.count() == packed_floats(size);
    let size = |place| matrix(place).map(|(size, _)| size);
    match (kernel, &reads[..], &writes[..]) {
        (Kernel::Pack, [from], [to]) => size(from).is_some_and(|size| is_packed(to, size)),
        (Kernel::Product | Kernel::PackedProduct, [left, right, addend @ ..], [result]) => {
            let (Some([rows, terms]), Some([_, columns])) = (size(left), size(result)) else { return false };
            let is_added = |addend| matches!(matrix(addend), Some((size, [_, 1])) if size == [rows, columns]);
            let meets = match kernel {
                Kernel::Product => size(right) == Some([terms, columns]),
                _ => is_packed(right, [terms, columns]),
            };
            meets && result.shape[0] == rows && result.is_dense() && addend.iter().all(is_added)
        }
        _ => false,
    }
}

#[inline]
fn at<'a>(place: &Place, frame: &Frame) -> Matrix<'a> {
    Matrix::floats(frame.floats(place), matrix(place).expect("it was checked").1)
}

/// # Safety
///
/// The call [`fits`], and was checked for this frame.
pub unsafe fn pack(Call { reads, writes, .. }: &Call, frame: &Frame) {
    at(&reads[0], frame).pack_whole([reads[0].shape[0], reads[0].shape[1]], Shared(frame.floats(&writes[0])));
}

/// # Safety
///
/// As for [`pack`].
pub unsafe fn multiply(Call { kernel, reads, writes }: &Call, frame: &Frame) {
    let size @ [rows, columns, terms] = [writes[0].shape[0], writes[0].shape[1], reads[0].shape[1]];
    let cuts = Cuts::of([rows, columns]);
    threads::split(cuts.units, Cuts::work(rows * columns, terms), &|units| {
        let right = match kernel {
            Kernel::Product => at(&reads[1], frame),
            _ => Matrix::panels(frame.floats(&reads[1]), [terms, columns]),
        };
        let start = reads.get(2).map(|addend| at(addend, frame));
        let start = start.map_or(Start::Zero, |addend| Start::Rows(addend.first(), addend.strides[0]));
        let (whole, result) = (Product { left: at(&reads[0], frame), right, size, start }, frame.floats(&writes[0]));
        frame.rooms.lend(|room| {
            if units.len() == cuts.units {
                return whole.write(result, columns, room);
            }
            let (part, first) = cuts.part(whole, units);
            part.write(result.add(first), columns, room)
        });
    });
}
