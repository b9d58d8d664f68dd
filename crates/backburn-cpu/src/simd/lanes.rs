//! A vector of floats with operators, so that a kernel reads like its formula.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Isa, MOST_LANES};

/// One register of floats.
#[derive(Clone, Copy)]
pub struct Lanes<S: Isa>(pub S, pub S::f32s);

/// A truth value for each lane.
#[derive(Clone, Copy)]
pub struct Mask<S: Isa>(S, S::m32s);

/// A vector, or a number for all its lanes.
pub trait Operand<S: Isa>: Copy {
    fn on(self, isa: S) -> S::f32s;
}

impl<S: Isa> Operand<S> for Lanes<S> {
    #[inline(always)]
    fn on(self, _: S) -> S::f32s {
        self.1
    }
}

impl<S: Isa> Operand<S> for f32 {
    #[inline(always)]
    fn on(self, isa: S) -> S::f32s {
        isa.splat_f32s(self)
    }
}

/// The bits of a lane, as an integer.
impl<S: Isa> Operand<S> for u32 {
    #[inline(always)]
    fn on(self, isa: S) -> S::f32s {
        isa.transmute_f32s_u32s(isa.splat_u32s(self))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $simd:ident;)+) => {$(
        impl<S: Isa> $trait for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$simd(self.1, other.1))
            }
        }

        impl<S: Isa> $trait<f32> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self::splat(self.0, other))
            }
        }

        impl<S: Isa> $trait<Lanes<S>> for f32 {
            type Output = Lanes<S>;

            #[inline(always)]
            fn $method(self, other: Lanes<S>) -> Lanes<S> {
                Lanes::splat(other.0, self).$method(other)
            }
        }
    )+};
}

operators! {
    Add add add_f32s;
    Sub sub sub_f32s;
    Mul mul mul_f32s;
    Div div div_f32s;
}

impl<S: Isa> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.bits_xor(SIGN)
    }
}

const SIGN: u32 = 1 << 31;

macro_rules! comparisons {
    ($($method:ident $simd:ident;)+) => {$(
        /// False for NaN.
        #[inline(always)]
        pub fn $method(self, other: impl Operand<S>) -> Mask<S> {
            Mask(self.0, self.0.$simd(self.1, other.on(self.0)))
        }
    )+};
}

macro_rules! on_bits {
    ($($method:ident $simd:ident;)+) => {$(
        #[inline(always)]
        pub fn $method(self, other: impl Operand<S>) -> Self {
            let isa = self.0;
            let bits = isa.$simd(isa.transmute_u32s_f32s(self.1), isa.transmute_u32s_f32s(other.on(isa)));
            Self(isa, isa.transmute_f32s_u32s(bits))
        }
    )+};
}

impl<S: Isa> Lanes<S> {
    comparisons! {
        below less_than_f32s;
        at_most less_than_or_equal_f32s;
        above greater_than_f32s;
        equals equal_f32s;
    }

    on_bits! {
        bits_and and_u32s;
        bits_or or_u32s;
        bits_xor xor_u32s;
        bits_add add_u32s;
        bits_sub sub_u32s;
        bits_shl wrapping_dyn_shl_u32s;
        bits_shr wrapping_dyn_shr_u32s;
    }

    #[inline(always)]
    pub fn splat(isa: S, value: f32) -> Self {
        Self(isa, isa.splat_f32s(value))
    }

    /// # Safety
    ///
    /// A whole vector can be read at `from`, which need not be aligned.
    #[inline(always)]
    pub unsafe fn load(isa: S, from: *const f32) -> Self {
        Self(isa, from.cast::<S::f32s>().read_unaligned())
    }

    /// # Safety
    ///
    /// A whole vector can be written at `to`.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut f32) {
        to.cast::<S::f32s>().write_unaligned(self.1);
    }

    /// `self * factor + term`. Only the portable code rounds twice, since it cannot count on an instruction for this.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        let (isa, factor, term) = (self.0, factor.on(self.0), term.on(self.0));
        if const { S::LANES == 1 } {
            self * Self(isa, factor) + Self(isa, term)
        } else {
            Self(isa, isa.mul_add_f32s(self.1, factor, term))
        }
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.bits_and(!SIGN)
    }

    /// This magnitude with the sign of `other`.
    #[inline(always)]
    pub fn signed_like(self, other: Self) -> Self {
        self.bits_or(other.bits_and(SIGN))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    /// The larger of the two. If `other` is NaN, it is either.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(other.1, self.1))
    }

    #[inline(always)]
    pub fn total(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    /// The largest lane. If one is NaN, it is any.
    #[inline(always)]
    pub fn largest(self) -> f32 {
        self.0.reduce_max_f32s(self.1)
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))
    }
}

impl<S: Isa> Mask<S> {
    #[inline(always)]
    pub fn select(self, set: impl Operand<S>, clear: impl Operand<S>) -> Lanes<S> {
        Lanes(self.0, self.0.select_f32s(self.1, set.on(self.0), clear.on(self.0)))
    }
}

/// The place in a row of one vector. The last of a row may have fewer floats than lanes.
#[derive(Clone, Copy)]
pub struct Strip<S> {
    pub isa: S,
    pub start: usize,
    pub len: usize,
}

impl<S: Isa> Strip<S> {
    /// The strip at `start` of a row of `len` floats.
    #[inline(always)]
    pub fn at(isa: S, start: usize, len: usize) -> Self {
        Self { isa, start, len: S::LANES.min(len - start) }
    }

    /// Lanes past the end of the row are zero.
    ///
    /// # Safety
    ///
    /// This strip of `row` can be read.
    #[inline(always)]
    pub unsafe fn load(self, row: *const f32) -> Lanes<S> {
        match self.len == S::LANES {
            true => Lanes::load(self.isa, row.add(self.start)),
            false => Lanes(self.isa, self.isa.load_first(row.add(self.start), self.len)),
        }
    }

    /// # Safety
    ///
    /// This strip of `row` can be written.
    #[inline(always)]
    pub unsafe fn store(self, row: *mut f32, values: Lanes<S>) {
        match self.len == S::LANES {
            true => values.store(row.add(self.start)),
            false => self.isa.store_first(row.add(self.start), self.len, values.1),
        }
    }

    /// `values` with `filler` in the lanes past the end of the row.
    #[inline(always)]
    pub fn padded(self, values: Lanes<S>, filler: f32) -> Lanes<S> {
        const NUMBERS: [f32; MOST_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        if self.len == S::LANES {
            return values;
        }
        // SAFETY: no vector is longer than the array.
        unsafe { Lanes::load(self.isa, NUMBERS.as_ptr()) }.below(self.len as f32).select(values, filler)
    }
}

#[inline(always)]
pub fn each_strip<S: Isa>(isa: S, len: usize, mut visit: impl FnMut(Strip<S>)) {
    let mut start = 0;
    while len - start >= S::LANES {
        visit(Strip { isa, start, len: S::LANES });
        start += S::LANES;
    }
    if const { S::LANES > 1 } && start < len {
        visit(Strip { isa, start, len: (len - start) % S::LANES });
    }
}
