//! The Fourier transforms from products with small matrices, for a backend whose own kernel cannot be named.

use core::f64::consts::TAU;

use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{Irfft, Rfft, SwapDims, weigh_bins};

/// How many transforms one stage joins at most. A larger number means fewer passes over the signal, and longer sums.
const RADIX: usize = 32;

/// The real and the imaginary part.
type Complex<M> = [Val<M>; 2];

/// What [`Rfft`] gives.
pub fn rfft<M: Machine>(&Rfft { dim, len }: &Rfft, signal: Val<M>) -> [Val<M>; 2] {
    let (dtype, signal) = (signal.dtype(), signal.widened().resize(dim, len));
    transform([signal.clone(), signal.zeros_like()], dim).map(|part| part.narrow(dim, 0, len / 2 + 1).cast(dtype))
}

/// What [`Irfft`] gives: the real part of the transform of the conjugate, with each bin weighed as its pair.
pub fn irfft<M: Machine>(&Irfft { dim, len }: &Irfft, [re, im]: Complex<M>) -> Val<M> {
    let (dtype, share) = (re.dtype(), 1.0 / len as f64);
    let whole = |(part, lone, paired): (Val<M>, f64, f64)| {
        weigh_bins(part.widened().resize(dim, len / 2 + 1), dim, lone, paired).resize(dim, len)
    };
    let [signal, _] = transform([(re, share, 2.0 * share), (im, 0.0, -2.0 * share)].map(whole), dim);
    signal.cast(dtype)
}

/// The discrete Fourier transform along `dim`, by Stockham's stages. Before each, entry `[k, j]` of a signal is bin `k`
/// of the transform of every `rest`-th sample from `j` on.
fn transform<M: Machine>(signal: Complex<M>, dim: usize) -> Complex<M> {
    let last = signal[0].shape().last_dim();
    let swapped = |part: Val<M>| if dim == last { part } else { SwapDims(dim, last).of([part]) };
    let mut parts = signal.map(swapped);
    let shape = parts[0].shape();
    let (signals, len) = shape.split_counts(last);
    let mut done = 1;
    while done < len {
        let radix = (2..=RADIX).rev().find(|radix| (len / done).is_multiple_of(*radix)).unwrap_or(len / done);
        let rest = len / done / radix;
        let twiddles = roots(&parts[0], [done, radix], done * radix).map(|part| part.reshape([1, done, radix, 1]));
        let turned = product(parts.map(|part| part.reshape([signals, done, radix, rest])), twiddles, |a, b| a * b);
        let columns = turned.map(|part| SwapDims(1, 2).of([part]).reshape([signals, radix, done * rest]));
        let matrix = roots(&columns[0], [radix, radix], radix).map(|part| part.reshape([1, radix, radix]));
        (parts, done) = (product(matrix, columns, Val::matmul), done * radix);
    }
    parts.map(|part| swapped(part.reshape(&shape)))
}

/// The matrix whose entry `[i, j]` is `exp(-2π √-1 i j / order)`.
fn roots<M: Machine>(like: &Val<M>, [rows, columns]: [usize; 2], order: usize) -> Complex<M> {
    let angle = |place: usize| -TAU * (place / columns * (place % columns) % order) as f64 / order as f64;
    [libm::cos, libm::sin].map(|part| like.constant([rows, columns], (0..rows * columns).map(angle).map(part)))
}

fn product<M: Machine>([a, b]: Complex<M>, [c, d]: Complex<M>, times: fn(Val<M>, Val<M>) -> Val<M>) -> Complex<M> {
    [times(a.clone(), c.clone()) - times(b.clone(), d.clone()), times(a, d) + times(b, c)]
}
