//! The instructions of AVX2 and AVX-512 for which `pulp` has no portable name.

use std::arch::x86_64::*;

use bytemuck::cast;
use pulp::x86::{V3, V4};
use pulp::{f32x8, f32x16};

use super::{Isa, Lanes};

impl Isa for V4 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, len: usize) -> f32x16 {
        cast(_mm512_maskz_loadu_ps((1 << len) - 1, from))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize, vector: f32x16) {
        _mm512_mask_storeu_ps(to, (1 << len) - 1, cast(vector));
    }

    #[inline(always)]
    fn scale(x: Lanes<Self>, exponent: Lanes<Self>, _: Lanes<Self>) -> Lanes<Self> {
        // SAFETY: the lanes hold the proof that the processor has AVX-512.
        Lanes(x.0, cast(unsafe { _mm512_scalef_ps(cast(x.1), cast(exponent.1)) }))
    }

    #[inline(always)]
    fn zip(self, a: f32x16, b: f32x16) -> [f32x16; 2] {
        const LOW: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        const HIGH: [u32; 16] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        let (a, b, avx) = (cast(a), cast(b), self.avx512f);
        [cast(avx._mm512_permutex2var_ps(a, cast(LOW), b)), cast(avx._mm512_permutex2var_ps(a, cast(HIGH), b))]
    }
}

impl Isa for V3 {
    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, len: usize) -> f32x8 {
        cast(_mm256_maskload_ps(from, first(self, len)))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize, vector: f32x8) {
        _mm256_maskstore_ps(to, first(self, len), cast(vector));
    }

    #[inline(always)]
    fn zip(self, a: f32x8, b: f32x8) -> [f32x8; 2] {
        let (a, b, avx) = (cast(a), cast(b), self.avx);
        let (low, high) = (avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b));
        [cast(avx._mm256_permute2f128_ps::<0x20>(low, high)), cast(avx._mm256_permute2f128_ps::<0x31>(low, high))]
    }
}

/// The mask of the first `len` lanes.
#[inline(always)]
fn first(isa: V3, len: usize) -> __m256i {
    isa.avx2._mm256_cmpgt_epi32(cast([len as i32; 8]), cast([0, 1, 2, 3, 4, 5, 6, 7]))
}
