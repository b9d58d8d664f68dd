//! Deformable convolution: each kernel entry reads the image at a learned offset.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::sampling::Sampler;
use super::structure::{WRONG_COUNT, WRONG_SHAPE, alike, gives};
use crate::meta::{Inferred, Meta, Metas, product, require};
use crate::ops::Sliding;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, bias_gradient};
use crate::ops::rule::{Composite, Needs, Saved};

/// Of `(x, offset, weight, mask?, bias?)`. Offsets are `(dy, dx)` for each offset group and kernel entry.
#[derive(Clone, Debug)]
pub struct DeformConv {
    pub sliding: Arc<Sliding>,
    pub weight_groups: usize,
    pub offset_groups: usize,
    pub has_mask: bool,
}

op! {
    DeformConv { sliding, weight_groups, offset_groups, has_mask } "deform_conv2d": [Float, Same, Same] + more -> 1,
    AsGeneral looped, work: Heavy, precision: Full;
    |op, args| op.check_operands(args)
}

impl DeformConv {
    /// The number of operands before the bias.
    pub fn factors(&self) -> usize {
        3 + usize::from(self.has_mask)
    }

    fn check_operands(&self, args: &[Meta]) -> Inferred<()> {
        require(args.len() >= self.factors(), WRONG_COUNT)?;
        alike(args, self.factors() + 1)?;
        let (x, [filters, depth, height, width]) = (&args[0].shape, args[2].shape.try_dims()?);
        self.sliding.check(x, &[height, width])?;
        let divides = |groups: usize, channels: usize| groups > 0 && channels.is_multiple_of(groups);
        let has_groups = divides(self.weight_groups, filters) && divides(self.offset_groups, x[1]);
        let fits = has_groups && product([depth, self.weight_groups])? == x[1];
        require(fits, "the channels must fit the weight and the groups")?;
        let (places, taps) = (self.sliding.places(x, &[height, width])?, product([self.offset_groups, height, width])?);
        require(args[1].shape == places.with(1, 2 * taps), WRONG_SHAPE)?;
        require(!self.has_mask || args[3].shape == places.with(1, taps), WRONG_SHAPE)?;
        require(args[self.factors()..].iter().all(|bias| *bias.shape == [filters]), WRONG_SHAPE)
    }
}

impl General for DeformConv {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let [channels, _, kernel @ ..] = args[2].shape.try_dims::<4>()?;
        Ok(args[0].reshaped(self.sliding.places(&args[0].shape, &kernel)?.with(1, channels)))
    }

    fn needs(&self, arg: usize) -> Needs {
        if arg < self.factors() { Needs::inputs(self.factors()) } else { Needs::NOTHING }
    }

    fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
        2 * output.shape.count() as u64 * args[2].shape.split_counts(1).1 as u64
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(self.factors(), |_| bias_gradient(grad.clone(), 1));
        if (0..self.factors()).any(|arg| at.wants(arg)) {
            let args = (0..self.factors()).map(|arg| at.arg(arg)).chain([grad]).collect();
            for (arg, gradient) in DeformConvGrad(self.clone()).all_of(args).into_iter().enumerate() {
                at.give(arg, |_| gradient);
            }
        }
    }
}

/// Of `(x, offset, weight, mask?, grad)`: the gradients of the operands before `grad`.
#[derive(Clone, Debug)]
pub struct DeformConvGrad(pub DeformConv);

op! {
    DeformConvGrad(conv) "deform_conv2d_backward": [Float, Same, Same, Same] + more -> _, AsComposite looped;
    |op, args| {
        require(args.len() == op.0.factors() + 1, WRONG_COUNT)?;
        gives(&op.0, &args[..op.0.factors()], &args[op.0.factors()])
    }
}

impl Composite for DeformConvGrad {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(args[..self.0.factors()].into())
    }

    /// The op is `weight` times a matrix of masked samples. Offset groups are folded into the batch.
    fn expand<M: Machine>(&self, args: Vec<Val<M>>) -> Vec<Val<M>> {
        let DeformConv { sliding, weight_groups, offset_groups, has_mask } = &self.0;
        let metas: Vec<Meta> = args.iter().map(Val::meta).collect();
        let args: Vec<Val<M>> = args.into_iter().map(Val::widened).collect();
        let (x, offset, weight, grad) = (&args[0], &args[1], &args[2], &args[args.len() - 1]);
        let ([batch, channels, height, width], [_, _, kh, kw]) = (x.shape().dims(), weight.shape().dims());
        let [_, filters, rows, columns] = grad.shape().dims();
        let (images, depth, entries, places) =
            (batch * offset_groups, channels / offset_groups, kh * kw, rows * columns);
        let per_point = [images, 1, entries * places];

        let offset = offset.clone().reshape([images, entries, 2, places]);
        let coordinates = [0, 1].map(|axis| {
            let taps = sliding.taps([kh, kw], [rows, columns], [1 - axis, axis], x).to_float(x.dtype());
            let at_rest = taps.reshape([1, 1, entries * places]) - sliding.padding[axis] as f64;
            offset.clone().narrow(2, axis, 1).reshape(per_point) + at_rest
        });
        let sampler = Sampler::new(coordinates, [depth, height, width]);
        let image = x.clone().reshape([images, depth, height * width]);
        let samples = sampler.read(&image);
        let mask = has_mask.then(|| args[3].clone().reshape(per_point));
        let masked = |value: Val<M>| mask.iter().cloned().fold(value, |value, mask| value * mask);

        let (group_filters, group_inputs) = (filters / weight_groups, channels / weight_groups * entries);
        let grad = grad.clone().reshape([batch, *weight_groups, group_filters, places]);
        let weight = weight.clone().reshape([1, *weight_groups, group_filters, group_inputs]);
        let matrix = masked(samples.clone()).reshape([batch, *weight_groups, group_inputs, places]);
        let weight_grad = grad.clone().matmul(matrix.transposed()).sum_dim(0);
        let matrix_grad = weight.transposed().matmul(grad).reshape(samples.shape());
        let sample_grad = masked(matrix_grad.clone());
        let slopes = sampler.slopes(&image, &sample_grad).map(|slope| slope.reshape([images, entries, 1, places]));
        let mask_grad = has_mask.then(|| (matrix_grad * samples).sum_dim(1));

        let grads =
            [sampler.spread(&sample_grad), Val::cat(slopes.into(), 2), weight_grad].into_iter().chain(mask_grad);
        grads.zip(metas).map(|(grad, meta)| grad.reshape(meta.shape).cast(meta.dtype)).collect()
    }
}
