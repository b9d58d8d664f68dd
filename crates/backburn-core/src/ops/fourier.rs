//! The Fourier transform of real signals, and its inverse.
//!
//! A signal of `len` samples has `len / 2 + 1` bins. Each bin but the first and the last stands for a conjugate
//! pair, so each transform is the transpose of the other up to a weight for each bin.

use smallvec::smallvec;

use super::structure::WRONG_SHAPE;
use crate::meta::{Inferred, Meta, Metas, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, jointly_linear, only};
use crate::ops::rule::{Needs, Rule, Saved, Slots};

/// The real and imaginary parts of the spectrum of a signal, cut or padded to `len` samples along `dim`.
#[derive(Clone, Debug)]
pub struct Rfft {
    pub dim: usize,
    pub len: usize,
}

op! {
    Rfft { dim, len } "rfft": [Float] -> 2,
    Own along dim, work: Heavy, precision: Full, on_empty: Zeros, lengths: Shape;
    |op, _| require(op.len > 0, "the signal must not be empty")
}

impl Rfft {
    /// The gradient of a signal like `signal`, from those of the two parts of its spectrum.
    pub(crate) fn transpose<M: Machine>(&self, signal: &Meta, [re, im]: [Val<M>; 2]) -> Val<M> {
        let Self { dim, len } = *self;
        let whole = len as f64;
        let [re, im] = [(re, whole), (im, 0.0)].map(|(part, lone)| weigh_bins(part.widened(), dim, lone, whole / 2.0));
        Irfft { dim, len }.of([re, im]).resize(dim, signal.shape[dim]).cast(signal.dtype)
    }
}

impl Rule for Rfft {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![args[0].resized(self.dim, self.len / 2 + 1)?; 2])
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let spectrum = match [grads[0].take(), grads[1].take()] {
            [Some(re), Some(im)] => [re, im],
            [None, Some(im)] => [im.zeros_like(), im],
            [Some(re), None] => [re.clone(), re.zeros_like()],
            [None, None] => return,
        };
        at.give(0, |at| self.transpose(at.meta(0), spectrum));
    }

    fn jvp<M: Machine>(&self, _: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        Some(self.all_of([only(tangents)]).map(Some).into())
    }
}

/// Of `(re, im)`: the signal of `len` samples with that spectrum, which is cut or padded to fit.
#[derive(Clone, Debug)]
pub struct Irfft {
    pub dim: usize,
    pub len: usize,
}

op! {
    Irfft { dim, len } "irfft": [Float, Same] -> 1,
    AsGeneral along dim, work: Heavy, precision: Full, on_empty: Zeros, lengths: Shape;
    |op, args| require(op.len > 0 && args[1].shape == args[0].shape, WRONG_SHAPE)
}

impl Irfft {
    /// The gradients of the two parts of a spectrum, each like `part`, from that of its signal. A real signal has no
    /// imaginary part in its first and last bin, so those get none.
    pub(crate) fn transpose<M: Machine>(&self, part: &Meta, grad: Val<M>) -> [Val<M>; 2] {
        let Self { dim, len } = *self;
        let share = 1.0 / len as f64;
        let [re, im] = Rfft { dim, len }.all_of([grad.widened()]);
        let fitted =
            |(bins, lone)| weigh_bins(bins, dim, lone, 2.0 * share).resize(dim, part.shape[dim]).cast(part.dtype);
        [(re, share), (im, 0.0)].map(fitted)
    }
}

impl General for Irfft {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.dim, self.len)
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        for (arg, part) in self.transpose(at.meta(0), grad).into_iter().enumerate() {
            at.give(arg, |_| part);
        }
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        jointly_linear(self, at, tangents)
    }
}

/// Multiplies the first and last bin by `lone`, and the others by `paired`.
pub(crate) fn weigh_bins<M: Machine>(spectrum: Val<M>, dim: usize, lone: f64, paired: f64) -> Val<M> {
    let shape = spectrum.shape().only(dim);
    let part = |bins: usize, weight: f64| spectrum.full(shape.with(dim, bins), weight);
    let weights = match shape[dim] {
        bins @ ..=2 => part(bins, lone),
        bins => Val::cat([part(1, lone), part(bins - 2, paired), part(1, lone)].into(), dim),
    };
    spectrum * weights
}
