//! Chooses the instruction set at run time.
//!
//! Code gets an instruction set only by being inlined into [`dispatch!`]. So every function and closure that touches
//! [`Lanes`] is `#[inline(always)]`. One that is not still gives the right result, dozens of times more slowly.

mod lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::env;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

pub use lanes::{Lanes, Strip, each_strip};
use pulp::Simd;

/// Compiles `$body` once for each instruction set, and runs it on the current one, for which `$isa` stands.
macro_rules! dispatch {
    (|$isa:ident| $body:expr) => {
        match $crate::simd::token() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($isa) => $crate::simd::Isa::run(
                $isa,
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($isa) => $crate::simd::Isa::run(
                $isa,
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Token::Neon($isa) => $crate::simd::Isa::run(
                $isa,
                #[inline(always)]
                move || $body,
            ),
            $crate::simd::Token::Portable($isa) => $crate::simd::Isa::run(
                $isa,
                #[inline(always)]
                move || $body,
            ),
        }
    };
}

/// Runs `$body` for each [`Strip`] of a row of `$len` floats, in order.
macro_rules! strips {
    ($isa:ident, $len:expr, |$strip:ident| $body:expr) => {
        $crate::simd::each_strip(
            $isa,
            $len,
            #[inline(always)]
            |$strip| $body,
        )
    };
}

/// The vector instructions that the kernels use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// AVX-512 with its products of `bf16`.
    Avx512Bf16,
    /// AVX-512.
    Avx512,
    /// AVX2 with fused multiply-add.
    Avx2,
    /// Arm's NEON.
    Neon,
    /// None in particular.
    Portable,
}

/// The place in [`NAMES`] of the current instruction set, once it is chosen.
static CURRENT: AtomicU8 = AtomicU8::new(u8::MAX);

const VARIABLE: &str = "BACKBURN_ISA";

/// The best comes first.
const NAMES: [(InstructionSet, &str); 5] = [
    (InstructionSet::Avx512Bf16, "avx512-bf16"),
    (InstructionSet::Avx512, "avx512"),
    (InstructionSet::Avx2, "avx2"),
    (InstructionSet::Neon, "neon"),
    (InstructionSet::Portable, "portable"),
];

impl InstructionSet {
    /// The best that this processor has, unless the environment variable `BACKBURN_ISA` names another.
    ///
    /// # Panics
    ///
    /// If that names none that the processor has.
    #[inline]
    pub fn current() -> Self {
        NAMES.get(usize::from(CURRENT.load(Relaxed))).map_or_else(Self::choose, |&(set, _)| set)
    }

    /// Those that this processor has, with their names. The best comes first.
    pub(crate) fn available() -> impl Iterator<Item = (Self, &'static str)> {
        NAMES.into_iter().filter(|(set, _)| set.is_available())
    }

    /// Only tests change it after a kernel has run, and never while one runs.
    pub(crate) fn make_current(self) {
        assert!(self.is_available());
        CURRENT.store(self as u8, Relaxed);
    }

    #[cold]
    fn choose() -> Self {
        let wanted = env::var(VARIABLE).unwrap_or_default();
        let Some((set, _)) = Self::available().find(|(_, name)| wanted.is_empty() || *name == wanted) else {
            let names: Vec<_> = Self::available().map(|(_, name)| name).collect();
            panic!("{VARIABLE} is {wanted:?}. Unset it, or name one that this processor has: {}", names.join(", "));
        };
        set.make_current();
        set
    }

    fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => pulp::x86::V4::is_available() && is_x86_feature_detected!("avx512bf16"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::is_available(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => pulp::aarch64::Neon::is_available(),
            other => other == Self::Portable,
        }
    }
}

/// Proof that the processor has an instruction set.
pub enum Token {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Portable(pulp::Scalar),
}

#[inline]
pub fn token() -> Token {
    #[allow(unused_unsafe, reason = "some targets have only the portable code")]
    // SAFETY: an instruction set becomes current only if the processor has it.
    unsafe {
        match InstructionSet::current() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 | InstructionSet::Avx512 => Token::Avx512(pulp::x86::V4::new_unchecked()),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => Token::Avx2(pulp::x86::V3::new_unchecked()),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => Token::Neon(pulp::aarch64::Neon::new_unchecked()),
            _ => Token::Portable(pulp::Scalar),
        }
    }
}

/// The floats in the widest vector of any instruction set.
pub const MOST_LANES: usize = 16;

/// The floats in a vector of the current instruction set.
pub fn lanes() -> usize {
    dispatch!(|isa| Isa::lanes(isa))
}

/// What the kernels need beyond [`Simd`]. The defaults are plain Rust.
pub trait Isa: Simd {
    const LANES: usize = Self::F32_LANES;

    /// The bound `FnOnce` matters: a closure that could be called twice is reached through a shim, which is not inlined.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    #[inline(always)]
    fn lanes(self) -> usize {
        Self::LANES
    }

    /// The first `len` lanes, and zeros in the others.
    ///
    /// # Safety
    ///
    /// `len` is below the number of lanes, and so many floats can be read at `from`, which need not be aligned.
    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, len: usize) -> Self::f32s {
        let mut vector = self.splat_f32s(0.0);
        from.cast::<u8>().copy_to_nonoverlapping((&raw mut vector).cast(), 4 * len);
        vector
    }

    /// # Safety
    ///
    /// `len` is below the number of lanes, and so many floats can be written at `to`.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize, vector: Self::f32s) {
        to.copy_from_nonoverlapping((&raw const vector).cast(), len);
    }

    /// `x` times two to the power `exponent`, an integer from -150 to 128 that is also in the low bits of `bits`.
    #[inline(always)]
    fn scale(x: Lanes<Self>, _exponent: Lanes<Self>, bits: Lanes<Self>) -> Lanes<Self> {
        // It is applied in halves, since the power may itself be out of range.
        let biased = bits.bits_add(2 * 127_u32).bits_and(0x1ff_u32);
        let half = biased.bits_shr(1_u32);
        x * half.bits_shl(23_u32) * biased.bits_sub(half).bits_shl(23_u32)
    }

    /// The lanes of `a` and `b` in turns.
    #[inline(always)]
    fn zip(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (given, mut zipped) = ([a, b], [a, b]);
        let (from, to): (&[f32], &mut [f32]) = (bytemuck::cast_slice(&given), bytemuck::cast_slice_mut(&mut zipped));
        for lane in 0..2 * Self::LANES {
            to[lane] = from[lane % 2 * Self::LANES + lane / 2];
        }
        zipped
    }
}

impl Isa for pulp::Scalar {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

#[cfg(target_arch = "aarch64")]
impl Isa for pulp::aarch64::Neon {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }
}

/// Asks for the cache line at `address`, which may be any.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has this instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
