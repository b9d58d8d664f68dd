//! The ops that backburn-cpu covers, and the kernel of each.

use alloc::vec::Vec;

use backburn_cpu::{self as cpu, Array, Convolution, Function, Output, Pool, Reduction, View};

use super::{Access, CpuKernel, element};
use crate::meta::{DType, Meta, Metas, Shape};
use crate::ops::*;

/// A row gives the only result, or after `all`, the container of all.
macro_rules! table {
    ($access:ident: $($op:ty => |$this:pat_param, $args:ident| $body:expr;)+) => {
        table! { all $access: $($op => |$this, $args| Some([Output::from($body?)]);)+ }
    };
    (all $access:ident: $($op:ty => |$this:pat_param, $args:ident| $body:expr;)+) => {$(
        impl $op {
            pub(in crate::lower) const CPU: Option<CpuKernel<Self>> =
                Some(CpuKernel { access: Access::$access, run: |$this, $args| $body });
        }
    )+};
}

/// The rows of the ops that are one function of each element. Those after the semicolon have its name.
macro_rules! functions {
    ($($op:ident => |$this:pat_param| $function:expr,)+; $($namesake:ident)+) => {
        table! {
            Overwrite:
            $($op => |$this, args| $function.apply(args);)+
            $($namesake => |_, args| Function::$namesake.apply(args);)+
        }

        impl Op {
            /// The function that it is, if it is one.
            pub(crate) fn function(&self) -> Option<Function> {
                Some(match self {
                    $(Self::$op($this) => $function,)+
                    $(Self::$namesake(_) => Function::$namesake,)+
                    _ => return None,
                })
            }
        }
    };
}

functions! {
    AddScalar => |op| Function::AddScalar(op.0 as f32),
    SubScalar => |op| Function::AddScalar(-op.0 as f32),
    MulScalar => |op| Function::MulScalar(op.0 as f32),
    DivScalar => |op| Function::DivScalar(op.0 as f32),
    PowScalar => |op| power(op.0)?,
    LeakyRelu => |op| Function::LeakyRelu(op.slope as f32),
    MaskFill => |op| Function::Fill(op.0 as f32),
    MaskWhere => |_| Function::Where,
    ;
    Add Sub Mul Div Neg Abs Recip Sqrt Exp Log Log1p Sin Cos Tanh TanhGrad Erf
    Relu ReluGrad Gelu GeluGrad Sigmoid SigmoidGrad SiluGrad LogSigmoid
}

table! {
    Overwrite:
    Softmax => |op, args| cpu::softmax(along_last(args, op.0)?);
    SoftmaxGrad => |op, args| cpu::softmax_grad(along_last(args, op.0)?);
    LogSoftmax => |op, args| cpu::log_softmax(along_last(args, op.0)?);
    LogSoftmaxGrad => |op, args| cpu::log_softmax_grad(along_last(args, op.0)?);
    LayerNorm => |op, args| cpu::layer_norm(args, op.epsilon as f32);

    SliceAssign => |op, args| cpu::assign(args, &Vec::from_iter(op.0.iter().map(span)));
    SelectAdd => |op, args| cpu::select_add(args, op.dim);
    ScatterAdd => |op, args| cpu::scatter_add(args, op.dim);
}

table! {
    Read:
    Full => |op, _args| cpu::full(&op.meta.shape, element(op.meta.dtype)?, op.value);
    Cast => |op, args| cpu::cast(&args[0], element(op.0)?);
    Reshape => |op, args| cpu::copy(&args[0], &op.0);
    RepeatDim => |op, args| cpu::repeat(&args[0], op.dim, op.times);
    Cat => |op, args| cpu::cat(args, op.dim);
    Select => |op, args| cpu::select(&args[0], op.dim, &args[1]);
    Embedding => |_, args| cpu::select(&args[0], 0, &args[1]);
    Gather => |op, args| cpu::gather(&args[0], op.dim, &args[1]);

    Sum => |_, args| Reduction::Sum.all(&args[0]);
    Mean => |_, args| Reduction::Mean.all(&args[0]);
    SumDim => |op, args| Reduction::Sum.along(&args[0], op.0);
    MeanDim => |op, args| Reduction::Mean.along(&args[0], op.0);

    Matmul => |_, args| cpu::matmul(&args[0], &args[1], None);
    Linear => |_, args| cpu::matmul(&args[0], &args[1], args.get(2));
    LinearInputGrad => |_, args| cpu::matmul_transposed(&args[0], &args[1]);
    QuantizedMatmul => |_, args| cpu::matmul(&args[0], &args[1], None);
    QuantizedMatmulGrad => |_, args| cpu::matmul_transposed(&args[0], &args[1]);
    Attention => |op, args| attention(op, args)?.forward();

    Conv => |op, args| slide(op, Direction::Forward, args, &result_shape(op.clone(), args)?);
    ConvInputGrad => |op, args| slide(&op.conv, Direction::Backward, args, &op.input);
    ConvWeightGrad => |op, args| match op.conv.0.padding_out {
        None => convolution(&op.conv).weight_grad(&args[0], &args[1], &op.weight),
        Some(_) => convolution(&op.conv).weight_grad(&args[1], &args[0], &op.weight),
    };

    Irfft => |op, args| along_last(args, op.dim).and_then(|args| cpu::irfft(&args[0], &args[1], op.len));

    MaxPoolGrad => |op, args| cpu::max_pool_grad(&args[0], &args[1], &op.input);
    AvgPool => |op, args| sliding(&op.geometry, op.count_padding).mean(&args[0], &result_shape(op.clone(), args)?);
    AvgPoolGrad => |op, args| sliding(&op.pool.geometry, op.pool.count_padding).mean_grad(&args[0], &op.input);
    AdaptiveAvgPool => |op, args| Pool::Adaptive.mean(&args[0], &result_shape(op.clone(), args)?);
    AdaptiveAvgPoolGrad => |op, args| Pool::Adaptive.mean_grad(&args[0], &op.input);
}

table! {
    all Read:
    MaxPool => |op, args| Some(sliding(&op.0, false).max(&args[0], &result_shape(op.clone(), args)?)?.map(Output::from));
    Rfft => |op, args| Some(cpu::rfft(&along_last(args, op.dim)?[0], op.len)?.map(Output::from));
    AttentionGrad => |op, args| {
        let ([query, key, value, false], [operands @ .., grad]) = (op.wanted, &*args) else { return None };
        let gradients = attention(&op.attention, operands)?.backward(grad, [query, key, value])?;
        Some(gradients.into_iter().flatten().map(Output::from).collect())
    };
}

table! {
    all Overwrite:
    LayerNormGrad => |op, args| {
        let (of_gamma, of_x) = cpu::layer_norm_grad(args, op.epsilon as f32)?;
        Some(op.of_gamma.then_some(of_gamma.into()).into_iter().chain([of_x]).collect())
    };
}

fn power(exponent: f64) -> Option<Function> {
    match exponent {
        -1.0 => Some(Function::Recip),
        0.5 => Some(Function::Sqrt),
        2.0 => Some(Function::Square),
        3.0 => Some(Function::Cube),
        _ => None,
    }
}

fn along_last<'a, 'b>(args: &'a mut [View<'b>], dim: usize) -> Option<&'a mut [View<'b>]> {
    (dim + 1 == args[0].shape().len()).then_some(args)
}

fn span(&Span { start, len, step }: &Span) -> cpu::Span {
    cpu::Span { start, len, step }
}

fn result_shape(op: impl Into<Op>, args: &[View]) -> Option<Shape> {
    let metas: Metas = args.iter().map(|arg| Meta { shape: arg.shape().into(), dtype: DType::F32 }).collect();
    Some(op.into().infer(&metas).ok()?.swap_remove(0).shape)
}

fn attention<'a>(op: &Attention, args: &'a [View<'a>]) -> Option<cpu::Attention<'a>> {
    let ([query, key, value, extras @ ..], None) = (args, op.softcap) else { return None };
    let (bias, mask) = (extras.first().filter(|_| op.has_bias), extras.last().filter(|_| op.has_mask));
    let scale = op.scale_for(*query.shape().last()?) as f32;
    Some(cpu::Attention { query, key, value, bias, mask, hidden: op.hidden.0, scale, causal: op.causal })
}

fn convolution(conv: &Conv) -> Convolution<'_> {
    let ConvGeometry { sliding: Sliding { stride, padding, dilation }, groups, .. } = &*conv.0;
    Convolution { stride, padding, dilation, groups: *groups }
}

enum Direction {
    Forward,
    Backward,
}

/// A transposed convolution goes forward as a plain one goes backward.
fn slide(conv: &Conv, direction: Direction, args: &[View], result: &[usize]) -> Option<Array> {
    let run = match (direction, &conv.0.padding_out) {
        (Direction::Forward, None) | (Direction::Backward, Some(_)) => Convolution::forward,
        _ => Convolution::input_grad,
    };
    run(&convolution(conv), &args[0], &args[1], args.get(2), result)
}

fn sliding(pool: &PoolGeometry, counts_padding: bool) -> Pool<'_> {
    let Sliding { stride, padding, dilation } = &pool.sliding;
    Pool::Sliding { kernel: &pool.kernel, stride, padding, dilation, counts_padding }
}
