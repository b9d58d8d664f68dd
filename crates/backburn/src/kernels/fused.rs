//! Kernels for quantized and cross products, norms, attention, losses and transforms.

use backburn_core::ops::rule::Composite;
use burn_backend::TensorPrimitive;
use burn_backend::ops::AttentionModuleOptions;

use super::conv::floats;
use super::prelude::*;
use super::{blocks, empty};

kernels! {
    nonempty:
    Cross => |op, a, b| B::float_cross(a, b, op.dim);
    Softmax => |op, x| B::softmax(x, op.0);
    Softmin => |op, x| B::softmin(x, op.0);
    LogSoftmax => |op, x| match Profile::of::<B>().default_log_softmax && blocks::suit_log_softmax::<B>(&x, op.0) {
        true => blocks::log_softmax::<B>(x),
        false => B::log_softmax(x, op.0),
    };
    Irfft => |op, re, im| B::irfft(re, im, op.dim, Some(op.len));
}

kernels! {
    CtcLoss => |op, log_probs, targets: int, frames: int, labels: int| {
        B::ctc_loss(log_probs, targets, frames, labels, op.blank)
    };
}

impl<B: Backend> Runs<Rfft> for Eager<B> {
    fn run(op: &Rfft, args: [Val<Self>; 1]) -> [Val<Self>; 2] {
        if let Some(zeros) = empty::zeros(op, &args) {
            return zeros;
        }
        let [x] = args;
        let (re, im) = B::rfft(x.float(), op.dim, Some(op.len));
        [Value::float(re), Value::float(im)]
    }
}

impl<B: Backend> Runs<LayerNorm> for Eager<B> {
    fn run(op: &LayerNorm, args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        if let Some(zeros) = empty::zeros(op, &args) {
            return zeros;
        }
        let ([x, gamma], mut rest) = floats(args);
        [Value::float(B::layer_norm(x, gamma, rest.next(), op.epsilon))]
    }
}

impl<B: Backend> Runs<Attention> for Eager<B> {
    fn run(op: &Attention, mut args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        if let Some(zeros) = empty::zeros(op, &args) {
            return zeros;
        }
        if !Profile::of::<B>().attention {
            return [op.formula(args)];
        }
        let mask = args.pop_if(|_| op.has_mask).map(Unwrap::mask);
        let ([query, key, value], mut rest) = floats(args);
        let options = AttentionModuleOptions { scale: op.scale, softcap: op.softcap, is_causal: op.causal };
        [Value::float(B::attention(query, key, value, mask, rest.next(), options))]
    }
}

impl<B: Backend> Runs<QuantizedMatmul> for Eager<B> {
    /// A backend may quantize the product. It is turned back into floats, since only those carry a gradient.
    fn run(_: &QuantizedMatmul, args: [Val<Self>; 2]) -> [Val<Self>; 1] {
        let dtype = args.iter().map(Val::dtype).find(|dtype| dtype.is_float()).expect("a float operand");
        let [left, right] = args.map(|arg| match arg.0 {
            Value::Quantized(tensor) => TensorPrimitive::QFloat(*tensor),
            float => TensorPrimitive::Float(Val::<Self>(float).float()),
        });
        [match B::q_matmul(left, right) {
            TensorPrimitive::Float(product) => Value::float(product).cast(dtype),
            TensorPrimitive::QFloat(product) => Dequantize(dtype).of([Value::quantized(product)]),
        }]
    }
}

impl<B: Backend> Runs<CtcLossGrad> for Eager<B> {
    /// Burn's kernel presumes a log-softmax upstream, and adds that op's share to each frame of each item that has
    /// a path. The share is taken out again.
    fn run(op: &CtcLossGrad, args: [Val<Self>; 5]) -> [Val<Self>; 1] {
        if !B::has_ctc_loss_backward() {
            return op.expand(args);
        }
        let [log_probs, targets, frames, labels, grad] = args;
        let loss = op.0.of([log_probs.clone(), targets.clone(), frames.clone(), labels.clone()]);
        let (shape, [batch]) = (log_probs.shape(), grad.shape().dims());
        let frames_left =
            frames.clone().to_float(grad.dtype().widened()).reshape([1, batch, 1]) - grad.positions(&shape, 0);
        let pull = grad.clone().zero_where(loss.equals(f64::INFINITY)).reshape([1, batch, 1]);
        let share = (log_probs.clone().exp() * pull).zero_where(frames_left.below(0.5));
        let presumed = B::ctc_loss_backward(
            log_probs.float(),
            targets.int(),
            frames.int(),
            labels.int(),
            grad.float(),
            op.0.blank,
        );
        [Value::float(presumed) - share]
    }
}
