//! A meta in eight bytes. Two plain ones would be most of a node.

use super::{DType, Meta, Shape};

/// Four bits of type and three of rank, and then the axes, which share the other 57 evenly.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct PackedMeta(u64);

const DTYPES: [DType; 16] = {
    use DType::*;
    [F64, F32, Flex32, F16, BF16, Int, I64, I32, I16, I8, U64, U32, U16, U8, Bool, Quantized]
};

const HEADER: usize = 7;

/// The bits for each axis, by rank.
const WIDTHS: [usize; 8] = [0, 57, 28, 19, 14, 11, 9, 8];

impl PackedMeta {
    /// `None` if there are too many axes, or one is too long.
    #[inline]
    pub fn new(shape: &[usize], dtype: DType) -> Option<Self> {
        let width = *WIDTHS.get(shape.len())?;
        let axes = shape
            .iter()
            .rev()
            .try_fold(0, |axes, &len| (len as u64 >> width == 0).then_some(axes << width | len as u64))?;
        Some(Self(axes << HEADER | (shape.len() as u64) << 4 | dtype as u64))
    }

    #[inline]
    pub fn unpack(self) -> Meta {
        let rank = (self.0 >> 4 & 7) as usize;
        let width = WIDTHS[rank];
        let len = |dim| (self.0 >> (HEADER + dim * width) & ((1 << width) - 1)) as usize;
        Meta { shape: Shape::from_fn(rank, len), dtype: DTYPES[(self.0 & 15) as usize] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_meta_comes_back_whole_or_is_refused() {
        for (rank, dtype) in (1..8).flat_map(|rank| DTYPES.map(|dtype| (rank, dtype))) {
            let longest = (1 << WIDTHS[rank].min(31)) - 1;
            let meta = Meta { shape: Shape::from_fn(rank, |dim| longest - dim), dtype };
            assert_eq!(PackedMeta::new(&meta.shape, dtype).map(PackedMeta::unpack), Some(meta));
        }
        for shape in [Shape::from([1, 1 << 14, 1, 1]), Shape::from([1; 8])] {
            assert!(PackedMeta::new(&shape, DType::F32).is_none());
        }
    }
}
