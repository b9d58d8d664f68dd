//! Sets of forward values.

use core::ops::BitOr;

/// Which of an op's operands and results a rule reads. Only the first sixteen of each can be named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs(u32);

const SIDE: usize = 16;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Input(usize),
    Output(usize),
}

impl Needs {
    /// No value.
    pub const NOTHING: Self = Self(0);
    /// The first operand.
    pub const INPUT: Self = Self::input(0);
    /// The first result.
    pub const OUTPUT: Self = Self::output(0);

    /// Operand `index`.
    ///
    /// # Panics
    ///
    /// From 16 on.
    #[inline]
    pub const fn input(index: usize) -> Self {
        assert!(index < SIDE, "Needs::input: only the first sixteen operands can be saved. Put this one earlier");
        Self(1 << index)
    }

    /// The first `count` operands.
    pub const fn inputs(count: usize) -> Self {
        assert!(count <= SIDE, "only the first sixteen operands can be saved");
        Self((1 << count) - 1)
    }

    /// Result `index`.
    ///
    /// # Panics
    ///
    /// From 16 on.
    #[inline]
    pub const fn output(index: usize) -> Self {
        assert!(index < SIDE, "Needs::output: only the first sixteen results can be saved. Put this one earlier");
        Self(1 << (SIDE + index))
    }

    #[inline]
    pub(crate) fn has_input(self, index: usize) -> bool {
        index < SIDE && self.meets(Self::input(index))
    }

    #[inline]
    pub(crate) fn has_output(self, index: usize) -> bool {
        index < SIDE && self.meets(Self::output(index))
    }

    /// Whether the sets share a value.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The number of values.
    #[inline]
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Each value as a set of its own, operands first.
    #[inline]
    pub(crate) fn each(self) -> impl Iterator<Item = Self> {
        let lowest = |bits: u32| (bits != 0).then_some(bits);
        core::iter::successors(lowest(self.0), move |bits| lowest(bits & (bits - 1)))
            .map(|bits| Self(bits & bits.wrapping_neg()))
    }

    /// What a single value is to its op.
    pub(crate) fn role(self) -> Role {
        let bit = self.0.trailing_zeros() as usize;
        bit.checked_sub(SIDE).map_or(Role::Input(bit), Role::Output)
    }

    /// The place of the single value `one` in this set, in which operands come first.
    #[inline]
    pub(super) fn position(self, one: Self) -> Option<usize> {
        self.meets(one).then(|| Self(self.0 & (one.0 - 1)).count())
    }
}

impl BitOr for Needs {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
