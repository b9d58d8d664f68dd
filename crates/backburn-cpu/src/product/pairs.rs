//! Products on the instruction of AVX-512 that multiplies pairs of `bf16`. A pair from adjacent terms takes the place
//! of a float, so the tiles are the same.

use std::arch::x86_64::*;
use std::mem::transmute;

use pulp::f32x16;
use pulp::x86::V4;

use super::pack::{Matrix, PACKED_ROWS};
use super::tile::{Block, MulAdd, Strided};
use crate::simd::{Lanes, prefetch};
use crate::transpose::transpose;

#[derive(Clone, Copy)]
struct Pairs;

impl MulAdd<V4> for Pairs {
    #[inline(always)]
    fn mul_add(self, left: Lanes<V4>, right: Lanes<V4>, sum: Lanes<V4>) -> Lanes<V4> {
        // SAFETY: any bits are pairs of `bf16`, and only `multiply` makes a `Pairs`.
        unsafe {
            let (left, right) = (transmute::<f32x16, __m512bh>(left.1), transmute::<f32x16, __m512bh>(right.1));
            Lanes(sum.0, bytemuck::cast(_mm512_dpbf16_ps(bytemuck::cast(sum.1), left, right)))
        }
    }
}

/// # Safety
///
/// As for [`Block::multiply`], and the current instruction set has products of `bf16`.
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512bf16,bmi1,bmi2,lzcnt,popcnt")]
pub unsafe fn multiply(block: &Block<Strided>) {
    block.tiles(V4::new_unchecked(), Pairs);
}

/// Like [`Matrix::pack`], with the elements of each two rows side by side in one word.
///
/// # Safety
///
/// The matrix is of `bf16` and that large, there is room at `to` for half as many rows, rounded up, and the processor
/// has AVX-512.
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub unsafe fn pack(matrix: Matrix, [rows, columns]: [usize; 2], to: *mut f32, stride: usize) {
    let (from, [row_stride, column_stride]) = (matrix.first::<i16>(), matrix.strides);
    if column_stride == 1 {
        for pair in 0..rows / 2 {
            for column in (0..columns).step_by(16) {
                let (even, mask) =
                    (from.add(2 * pair * row_stride + column), u16::MAX >> (16 - (columns - column).min(16)));
                prefetch(even.wrapping_add(2 * PACKED_ROWS * row_stride));
                prefetch(even.wrapping_add((2 * PACKED_ROWS + 1) * row_stride));
                let low = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, even));
                let high = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, even.add(row_stride)));
                let words = _mm512_or_si512(low, _mm512_slli_epi32::<16>(high));
                _mm512_mask_storeu_epi32(to.add(pair * stride + column).cast(), mask, words);
            }
        }
    } else {
        transpose(from.cast(), 2 * column_stride as isize, [columns, rows / 2], to, stride as isize);
    }
    if rows % 2 == 1 {
        for column in 0..columns {
            let last = matrix.from(rows - 1, column).first::<u16>().read();
            to.add(rows / 2 * stride + column).write(f32::from_bits(last.into()));
        }
    }
}
