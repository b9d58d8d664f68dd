//! Runs a program on any backend. Knows nothing of gradients.
//!
//! Values are float primitives, so their rank is dynamic. An op goes through the `Tensor` API, as
//! a user's call would, unless that would take one instantiation per combination of ranks.

use std::collections::HashMap;

use burn::tensor::ops::{AttentionModuleOptions, GridSampleOptions, UnfoldOptions};
use burn::tensor::{Bool, Int, Shape, TensorData, activation as act, grid, loss, module};

use crate::case::{Constant, MALFORMED, Step};
use crate::options::{deform, dtype, pad_mode, slices, stft, transposed, update};
use crate::release::{
    self, Backend, Device, FloatTensor, IntTensor, Tensor, TensorMetadata, conv, linalg, prim, signal,
};

/// Runs a step whose op Burn lacks.
pub type Linalg<B> = fn(&Step, Vec<FloatTensor<B>>) -> Vec<FloatTensor<B>>;

/// Returns the result of the last step. A value is moved into its last use, as in ordinary code,
/// so in-place kernels and the dropping of intermediates are exercised.
pub fn run<B: Backend>(
    program: &[Step],
    inputs: HashMap<String, FloatTensor<B>>,
    device: &Device<B>,
    linalg: Linalg<B>,
) -> FloatTensor<B> {
    let mut env = inputs;
    for (i, step) in program.iter().enumerate() {
        let get = |n: &String| env.get(n).cloned().unwrap_or_else(|| step.unknown("argument"));
        let args: Vec<_> = step.args.iter().map(|a| a.as_ref().map(get)).collect();
        let later = || program[i + 1..].iter().flat_map(|s| s.args.iter().flatten());
        env.retain(|name, _| later().any(|a| a == name));
        let results = match step.op.starts_with("linalg_") {
            true => linalg(step, args.into_iter().flatten().collect()),
            false => Call::<B> { step, args, device }.apply(),
        };
        env.extend(step.out.iter().cloned().zip(results));
    }
    program.last().and_then(|s| env.remove(&s.out[0])).expect(MALFORMED)
}

pub(crate) struct Call<'a, B: Backend> {
    pub step: &'a Step,
    args: Vec<Option<FloatTensor<B>>>,
    device: &'a Device<B>,
}

impl<B: Backend> Call<'_, B> {
    fn opt_raw(&mut self, i: usize) -> Option<FloatTensor<B>> {
        self.args.get_mut(i)?.take()
    }

    fn raw(&mut self, i: usize) -> FloatTensor<B> {
        self.opt_raw(i).expect(MALFORMED)
    }

    fn opt<const D: usize>(&mut self, i: usize) -> Option<Tensor<B, D>> {
        let t = self.opt_raw(i)?;
        assert_eq!(t.shape().num_dims(), D, "{MALFORMED}: {}: rank", self.step.op);
        Some(release::floats(t))
    }

    pub fn arg<const D: usize>(&mut self, i: usize) -> Tensor<B, D> {
        self.opt(i).expect(MALFORMED)
    }

    fn int<const D: usize>(&self, key: &str) -> Tensor<B, D, Int> {
        let c: Constant = self.step.attr(key);
        Tensor::<B, D, Int>::from_data(TensorData::new(c.values, c.shape), self.device)
    }

    fn ints(&self, key: &str) -> IntTensor<B> {
        let c: Constant = self.step.attr(key);
        release::ints::<B>(TensorData::new(c.values, c.shape), self.device)
    }

    fn mask<const D: usize>(&self) -> Tensor<B, D, Bool> {
        let c: Constant = self.step.attr("mask");
        let values: Vec<bool> = c.values.iter().map(|&v| v != 0).collect();
        Tensor::<B, D, Bool>::from_data(TensorData::new(values, c.shape), self.device)
    }

    /// Ops of a fixed rank, and those called on primitives.
    #[rustfmt::skip]
    fn apply(mut self) -> Vec<FloatTensor<B>> {
        let (s, c) = (self.step, &mut self);
        let shape = || Shape::from(s.attr::<Vec<usize>>("shape"));
        // Window ops take their options as arrays with one entry per spatial dim.
        macro_rules! a { ($key:literal) => { s.attr($key) }; }
        let one = |key: &str| s.attr::<[usize; 1]>(key)[0];
        let pair = |(a, b): (Tensor<B, 3>, Tensor<B, 3>)| vec![prim(a), prim(b)];
        vec![match s.op.as_str() {
            "reshape" => B::float_reshape(c.raw(0), shape()),
            "expand" => B::float_expand(c.raw(0), shape()),
            "unfold" => B::float_unfold(c.raw(0), s.dim(), a!("size"), a!("step")),
            "flip" => B::float_flip(c.raw(0), &s.attr::<Vec<usize>>("axes")),
            "swap_dims" => B::float_swap_dims(c.raw(0), s.dim(), a!("dim2")),
            "cast" => B::float_cast(c.raw(0), dtype(s)),
            "neg" => B::float_neg(c.raw(0)),
            "mul" => B::float_mul(c.raw(0), c.raw(1)),
            "mul_scalar" => B::float_mul_scalar(c.raw(0), s.num("s").into()),
            "powi_int" => B::float_powi(c.raw(0), c.ints("exponent")),
            "gather_nd" => B::float_gather_nd(c.raw(0), c.ints("indices")),
            "scatter_nd" => B::float_scatter_nd(c.raw(0), c.ints("indices"), c.raw(1), update(s)),
            "layer_norm" => B::layer_norm(c.raw(0), c.raw(1), c.opt_raw(2), s.num("eps")),

            "stack" => prim(Tensor::<B, 2>::stack::<3>((0..s.args.len()).map(|i| c.arg(i)).collect(), s.dim())),
            "take" => prim(c.arg::<2>(0).take::<2, 3>(s.dim(), c.int("indices"))),
            "dot" => prim(c.arg::<1>(0).dot(c.arg(1))),
            "cov" => prim(c.arg::<2>(0).cov(s.dim(), a!("correction"))),

            "embedding" => prim(module::embedding(c.arg(0), c.int("indices"))),
            "conv1d" => prim(module::conv1d(c.arg(0), c.arg(1), c.opt(2), conv(s))),
            "conv2d" => prim(module::conv2d(c.arg(0), c.arg(1), c.opt(2), conv(s))),
            "conv3d" => prim(module::conv3d(c.arg(0), c.arg(1), c.opt(2), conv(s))),
            "conv_transpose1d" => prim(module::conv_transpose1d(c.arg(0), c.arg(1), c.opt(2), transposed(s))),
            "conv_transpose2d" => prim(module::conv_transpose2d(c.arg(0), c.arg(1), c.opt(2), transposed(s))),
            "conv_transpose3d" => prim(module::conv_transpose3d(c.arg(0), c.arg(1), c.opt(2), transposed(s))),
            "deform_conv2d" => prim(module::deform_conv2d(c.arg(0), c.arg(1), c.arg(2), c.opt(3), c.opt(4), deform(s))),
            "unfold4d" => prim(module::unfold4d(c.arg(0), a!("kernel"), UnfoldOptions::new(a!("stride"), a!("padding"), a!("dilation")))),
            "adaptive_avg_pool1d" => prim(module::adaptive_avg_pool1d(c.arg(0), one("size"))),
            "adaptive_avg_pool2d" => prim(module::adaptive_avg_pool2d(c.arg(0), a!("size"))),
            "grid_sample_2d" => {
                let o = GridSampleOptions { mode: a!("mode"), padding_mode: a!("padding_mode"), align_corners: a!("align_corners") };
                prim(c.arg::<4>(0).grid_sample_2d(c.arg(1), o))
            }
            "affine_grid_2d" => prim(grid::affine_grid_2d(c.arg(0), a!("shape"))),
            "attention" => {
                let mask = s.attrs.contains_key("mask").then(|| c.mask());
                let o = AttentionModuleOptions { scale: a!("scale"), softcap: a!("softcap"), is_causal: a!("is_causal") };
                prim(module::attention(c.arg(0), c.arg(1), c.arg(2), mask, c.opt(3), o))
            }
            "ctc_loss" => prim(module::ctc_loss(c.arg(0), c.int("targets"), c.int("input_lengths"), c.int("target_lengths"), a!("blank"))),

            "rfft" => return pair(signal::rfft(c.arg(0), s.dim(), a!("n"))),
            "cfft" => return pair(signal::cfft(c.arg(0), c.arg(1), s.dim(), a!("n"))),
            "stft" => prim(signal::stft(c.arg(0), c.opt(1), stft(s))),
            "istft" => prim(signal::istft(c.arg(0), c.opt(1), None, stft(s))),

            _ if let Some(results) = release::apply(c) => return results,
            _ => return match c.args[0].as_ref().map(|t| t.shape().num_dims()) {
                Some(1) => c.ranked::<1>(),
                Some(2) => c.ranked::<2>(),
                Some(3) => c.ranked::<3>(),
                Some(4) => c.ranked::<4>(),
                _ => s.unknown("rank"),
            },
        }]
    }

    /// Ops of the `Tensor` API on any rank up to 4.
    #[rustfmt::skip]
    fn ranked<const D: usize>(&mut self) -> Vec<FloatTensor<B>> {
        let (s, c) = (self.step, self);
        let x = c.arg::<D>(0);
        let k = || s.num("s");
        macro_rules! ops {
            ($($($name:ident)+ => |$f:ident| $call:expr;)+) => {
                $(macro_rules! call { ($op:ident) => {{ let $f = Tensor::<B, D>::$op; $call }}; }
                $(if s.op == stringify!($name) { return vec![prim(call!($name))]; })+)+
            };
        }
        ops! {
            recip abs square sqrt exp log log1p erf sin cos tan sinh cosh tanh asin acos atan
            asinh acosh atanh sign round floor ceil trunc deg2rad rad2deg detach transpose
            sum mean prod max min max_abs => |f| f(x);
            add sub div remainder fmod powf powi atan2 max_pair min_pair matmul => |f| f(x, c.arg(1));
            add_scalar sub_scalar div_scalar remainder_scalar powf_scalar clamp_min clamp_max => |f| f(x, k());
            sum_dim mean_dim prod_dim max_dim min_dim max_abs_dim var var_bias median
            cumsum cumprod cummin cummax sort sort_descending => |f| f(x, s.dim());
            max_dim_with_indices min_dim_with_indices median_with_indices
            sort_with_indices sort_descending_with_indices => |f| f(x, s.dim()).0;
            triu tril => |f| f(x, s.attr("diagonal"));
        }
        vec![prim(match s.op.as_str() {
            "powi_scalar" => x.powi_scalar(k() as i32),
            "fmod_scalar" => x.fmod_scalar(k() as f32),
            "clamp" => x.clamp(s.num("min"), s.num("max")),
            "to_device" => x.to_device(c.device),
            "cross" => x.cross(c.arg(1), s.dim()),
            "topk" => x.topk(s.attr("k"), s.dim()),
            "topk_with_indices" => x.topk_with_indices(s.attr("k"), s.dim()).0,
            "lp_norm" => linalg::lp_norm(x, k(), s.dim()),
            "vector_normalize" => linalg::vector_normalize(x, k(), s.dim(), s.num("eps")),
            "cosine_similarity" => linalg::cosine_similarity(x, c.arg(1), s.dim() as i32, None),
            "cross_entropy_with_logits" => return vec![prim(loss::cross_entropy_with_logits(x, c.arg(1)))],
            "linear" => module::linear(x, c.arg(1), c.opt(2)),

            "permute" => { let axes: Vec<usize> = s.attr("axes"); x.permute(std::array::from_fn(|i| axes[i])) }
            "repeat_dim" => x.repeat_dim(s.dim(), s.attr("times")),
            "repeat" => x.repeat(&s.attr::<Vec<usize>>("times")),
            "roll_dim" => x.roll_dim(release::ROLL * s.attr::<isize>("shift"), s.dim()),
            "narrow" => x.narrow(s.dim(), s.attr("start"), s.attr("length")),
            "cat" => Tensor::<B, D>::cat(std::iter::once(x).chain((1..s.args.len()).map(|i| c.arg(i))).collect(), s.dim()),
            "split" => return x.split(s.attr("size"), s.dim()).into_iter().map(prim).collect(),
            "pad" => x.pad(s.attr::<Vec<(usize, usize)>>("padding"), pad_mode(s)),
            "slice" => x.slice(&slices(s)[..]),
            "slice_assign" => x.slice_assign(&slices(s)[..], c.arg(1)),
            "slice_fill" => x.slice_fill(&slices(s)[..], k()),
            "gather" => x.gather(s.dim(), c.int("indices")),
            "scatter" => x.scatter(s.dim(), c.int("indices"), c.arg(1), update(s)),
            "select" => x.select(s.dim(), c.int("indices")),
            "select_assign" => x.select_assign(s.dim(), c.int("indices"), c.arg(1), update(s)),
            "mask_where" => x.mask_where(c.mask(), c.arg(1)),
            "mask_fill" => x.mask_fill(c.mask(), k()),

            "relu" => act::relu(x),
            "gelu" => act::gelu(x),
            "gelu_approximate" => act::gelu_approximate(x),
            "sigmoid" => act::sigmoid(x),
            "log_sigmoid" => act::log_sigmoid(x),
            "silu" => act::silu(x),
            "mish" => act::mish(x),
            "hard_swish" => act::hard_swish(x),
            "selu" => act::selu(x),
            "softsign" => act::softsign(x),
            "leaky_relu" => act::leaky_relu(x, k()),
            "softplus" => act::softplus(x, k()),
            "elu" => act::elu(x, k()),
            "celu" => act::celu(x, k()),
            "thresholded_relu" => act::thresholded_relu(x, k()),
            "hard_shrink" => act::hard_shrink(x, k()),
            "soft_shrink" => act::soft_shrink(x, k()),
            "shrink" => act::shrink(x, k(), s.num("bias")),
            "hard_sigmoid" => act::hard_sigmoid(x, s.num("alpha"), s.num("beta")),
            "prelu" => act::prelu(x, c.arg(1)),
            "softmax" => act::softmax(x, s.dim()),
            "softmin" => act::softmin(x, s.dim()),
            "log_softmax" => act::log_softmax(x, s.dim()),
            "quiet_softmax" => act::quiet_softmax(x, s.dim()),
            "glu" => act::glu(x, s.dim()),
            _ => s.unknown("op"),
        })]
    }
}
