//! Products, softmax, norms, attention and losses.

use burn_backend::TensorPrimitive;

use super::floats;
use super::prelude::*;

macro_rules! layer_methods {
    (FloatTensorOps) => {
        methods! {
            fn float_matmul(a: Float, b: Float) => a.matmul(b);
            fn float_cross(a: Float, b: Float, dim: usize) => Cross { dim }.of([a, b]);
        }
    };
    (IntTensorOps) => {
        methods! {
            fn int_matmul(a: Int, b: Int) -> Int => a.matmul(b);
        }
    };
    (ActivationOps) => {
        methods! {
            fn softmax(x: Float, dim: usize) => Softmax(dim).of([x]);
            fn softmin(x: Float, dim: usize) => Softmin(dim).of([x]);
            fn log_softmax(x: Float, dim: usize) => LogSoftmax(dim).of([x]);
        }
    };
    (ModuleOps) => {
        methods! {
            fn linear(x: Float, weight: Float, bias: MaybeFloat) => Linear.of(operands([x, weight], [bias]));
            fn linear_x_backward(weight: Float, grad: Float) => {
                let x = grad.meta().reshaped(grad.shape().with(grad.shape().last_dim(), weight.shape()[0]));
                Linear.transpose_left(&x, weight, grad)
            };
            fn linear_weight_backward(x: Float, grad: Float) => x.rows().transposed().matmul(grad.rows());
            fn linear_bias_backward(grad: Float) => bias_gradient(grad.rows(), 1);

            fn embedding(table: Float, indices: Int) => Embedding.of([table, indices]);
            fn embedding_backward(table: Like, grad: Float, indices: Int) => {
                let lookups = indices.shape().count();
                SelectAdd { dim: 0 }.of([grad.zeros(table), indices.reshape([lookups]), grad.rows()])
            };

            fn layer_norm(x: Float, gamma: Float, beta: MaybeFloat, epsilon: f64) =>
                LayerNorm { epsilon }.of(operands([x, gamma], [beta]));
            fn batch_norm(x: Float, gamma: Float, beta: Float, mean: Float, variance: Float, epsilon: f64) =>
                formulas::batch_norm(x, gamma, beta, mean, variance, epsilon);
            fn attention(
                query: Float, key: Float, value: Float, mask: MaybeMask, bias: MaybeFloat,
                options: AttentionModuleOptions
            ) => {
                let AttentionModuleOptions { scale, softcap, is_causal: causal } = options;
                let (has_bias, has_mask) = (bias.is_some(), mask.is_some());
                let op = Attention { scale, softcap, causal, has_bias, has_mask, hidden: HiddenScore::default() };
                op.of(operands([query, key, value], [bias, mask]))
            };

            fn ctc_loss(log_probs: Float, targets: Int, frames: Int, labels: Int, blank: usize) =>
                CtcLoss { blank }.of([log_probs, targets, frames, labels]);
            // Burn defines this method with the share of a log-softmax upstream, which is added here.
            fn ctc_loss_backward(
                log_probs: Float, targets: Int, frames: Int, labels: Int, grad: Float, blank: usize
            ) => {
                let exact = CtcLossGrad(CtcLoss { blank }).of([log_probs.clone(), targets, frames, labels, grad]);
                exact.clone() - log_probs.exp() * exact.sum_dim(2)
            };
        }

        fn has_ctc_loss_backward() -> bool {
            true
        }
    };
    ($other:ident) => {};
}

kernels! {
    by_kind:
    Matmul => |_, a, b| [float: float_matmul, int: int_matmul](a, b);
}

kernels! {
    LinearInputGrad => |_, grad, weight| B::float_matmul(grad, B::float_swap_dims(weight, 0, 1));
    Cross => |op, a, b| B::float_cross(a, b, op.dim);
    Embedding => |_, table, indices: int| B::embedding(table, indices);
    Softmax => |op, x| B::softmax(x, op.0);
    Softmin => |op, x| B::softmin(x, op.0);
    LogSoftmax => |op, x| B::log_softmax(x, op.0);
    CtcLossGrad => |op, log_probs, targets: int, frames: int, labels: int, grad| {
        B::ctc_loss_backward(log_probs, targets, frames, labels, grad, op.0.blank)
    };
}

kernels! {
    values:
    Linear => |_, args| {
        let ([x, weight], mut rest) = floats(args);
        [Value::float(B::linear(x, weight, rest.next()))]
    };
    LayerNorm => |op, args| {
        let ([x, gamma], mut rest) = floats(args);
        [Value::float(B::layer_norm(x, gamma, rest.next(), op.epsilon))]
    };
    Attention => |op, mut args| {
        let mask = args.pop_if(|_| op.has_mask).map(Val::mask);
        let ([query, key, value], mut rest) = floats(args);
        let options = AttentionModuleOptions { scale: op.scale, softcap: op.softcap, is_causal: op.causal };
        [Value::float(B::attention(query, key, value, mask, rest.next(), options))]
    };
    // A backend may quantize the product. It is turned back into floats, since only those carry a gradient.
    QuantizedMatmul => |_, args| {
        let dtype = args.iter().map(Val::dtype).find(|dtype| dtype.is_float()).expect("a float operand");
        let [left, right] = args.map(|arg| match arg.0 {
            Value::Quantized(tensor) => TensorPrimitive::QFloat(*tensor),
            _ => TensorPrimitive::Float(arg.float()),
        });
        [match B::q_matmul(left, right) {
            TensorPrimitive::Float(product) => Value::float(product).cast(dtype),
            TensorPrimitive::QFloat(product) => Dequantize(dtype).of([Value::quantized(product)]),
        }]
    };

    CtcLoss => |op, args| written_or::<B, _>(op, args, |[log_probs, targets, frames, labels]| {
        [Value::float(B::ctc_loss(log_probs.float(), targets.int(), frames.int(), labels.int(), op.blank))]
    });

    // A backend's own transforms are behind a trait of burn-signal, which depends on this crate.
    Rfft => |op, args| written_or::<B, _>(op, args, |[signal]| formulas::rfft(op, signal));
    Irfft => |op, args| written_or::<B, _>(op, args, |spectrum| [formulas::irfft(op, spectrum)]);

    // Burn has no method for these.
    TanhGrad => |op, args| op.expand(args);
    SiluGrad => |op, args| op.expand(args);
    QuantizedMatmulGrad => |op, args| op.expand(args);
    SoftmaxGrad => |op, args| op.expand(args);
    LogSoftmaxGrad => |op, args| op.expand(args);
    LayerNormGrad => |op, args| op.expand(args);
    AttentionGrad => |op, args| op.expand(args);
}
