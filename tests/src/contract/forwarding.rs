//! backburn reaches the inner backend's own kernels, and asks nothing more of it.
//!
//! A trait default that is left alone compiles and gives right values, but decomposes the op and bypasses the kernel.
//! Only a log of the inner calls shows it.

use crate::support::{Counted as A, count, filled, in_every_mode, ints, kernels, varied};
use backburn_testkit::counting::{Counting, calls};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{DropoutConfig, LayerNormConfig};
use burn::tensor::backend::Backend;
use burn::tensor::ops::{ConvOptions, GridSampleOptions, ModuleOps};
use burn::tensor::quantization::{QuantScheme, QuantStore};
use burn::tensor::{DType, IndexingUpdateOp, Tensor, TensorPrimitive, Transaction, activation, module};
use burn_flex::Flex;

type Image<B> = Tensor<B, 4>;
/// The name of an inner method, and an expression that should call it.
type Route<B> = (&'static str, fn(Image<B>) -> Image<B>);

const SHAPE: [usize; 4] = [1, 2, 4, 4];

fn layer_norm<B: Backend>(x: Image<B>) -> Image<B> {
    let gamma = varied::<B, 1>([4]).into_primitive().tensor();
    let normed = <B as ModuleOps<B>>::layer_norm(x.into_primitive().tensor(), gamma, None, 1e-5);
    Tensor::from_primitive(TensorPrimitive::Float(normed))
}

fn conv<B: Backend>(x: Image<B>) -> Image<B> {
    module::conv2d(x, varied([2, 2, 3, 3]), None, ConvOptions::new([1, 1], [1, 1], [1, 1], 1))
}

fn routes<B: Backend>() -> Vec<Route<B>> {
    vec![
        ("softmax", |x| activation::softmax(x, 3)),
        ("log_softmax", |x| activation::log_softmax(x, 3)),
        ("softmin", |x| activation::softmin(x, 3)),
        ("layer_norm", layer_norm),
        ("attention", |x| module::attention(x.clone(), x.clone(), x, None, None, Default::default())),
        ("relu", activation::relu),
        ("gelu", activation::gelu),
        ("sigmoid", activation::sigmoid),
        ("log_sigmoid", activation::log_sigmoid),
        ("leaky_relu", |x| activation::leaky_relu(x, 0.1)),
        ("prelu", |x| activation::prelu(x, varied([2]))),
        ("hard_sigmoid", |x| activation::hard_sigmoid(x, 0.2, 0.5)),
        ("linear", |x| module::linear(x, varied([4, 3]), Some(varied([3])))),
        ("conv2d", conv),
        ("avg_pool2d", |x| module::avg_pool2d(x, [2, 2], [2, 2], [0, 0], true, false)),
        ("adaptive_avg_pool2d", |x| module::adaptive_avg_pool2d(x, [3, 3])),
        ("embedding", |x| module::embedding(x.reshape([8, 4]), ints([[1, 5]])).unsqueeze()),
        ("float_grid_sample_2d", |x| x.grid_sample_2d(varied([1, 3, 3, 2]), GridSampleOptions::default())),
        ("float_clamp", |x| x.clamp(-0.5, 0.5)),
        ("float_clamp_min", |x| x.clamp_min(-0.5)),
        ("float_clamp_max", |x| x.clamp_max(0.5)),
        ("float_prod", |x| x.prod().unsqueeze()),
        ("float_prod_dim", |x| x.prod_dim(2)),
        ("float_mean", |x| x.mean().unsqueeze()),
        ("float_max", |x| x.max().unsqueeze()),
        ("float_min", |x| x.min().unsqueeze()),
        ("float_max_abs", |x| x.max_abs().unsqueeze()),
        ("float_max_abs_dim", |x| x.max_abs_dim(2)),
        ("float_powf_scalar", |x| x.powf_scalar(3.0)),
        ("float_swap_dims", |x| x.swap_dims(1, 3)),
        ("float_repeat_dim", |x| x.repeat_dim(1, 2)),
        ("float_cat", |x| Tensor::cat(vec![x.clone(), x], 1)),
    ]
}

#[test]
fn a_tracked_op_reaches_the_inner_method_of_its_name() {
    let missed = |(method, op): Route<A>| {
        let x = varied(SHAPE).require_grad();
        let (_, names) = kernels(|| op(x));
        (!names.contains(&method)).then(|| format!("{method} became {names:?}"))
    };
    assert_eq!(routes().into_iter().filter_map(missed).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_tracked_op_that_is_a_special_case_of_another_is_one_call_of_that_other() {
    let x = varied::<A, 4>(SHAPE).require_grad();
    assert_eq!(kernels(|| x.clone().transpose()).1, ["float_swap_dims"]);
    assert_eq!(kernels(|| x.powi_scalar(3)).1, ["float_powf_scalar"]);
}

#[test]
fn an_untracked_op_makes_the_same_calls_as_on_the_inner_backend() {
    let differs = |((method, decorated), (_, plain)): (Route<A>, Route<Counting<Flex>>)| {
        let (got, want) = (kernels(|| decorated(varied(SHAPE))).1, kernels(|| plain(varied(SHAPE))).1);
        (got != want).then(|| format!("{method} made {got:?}, not {want:?}"))
    };
    in_every_mode(|| assert_eq!(routes().into_iter().zip(routes()).filter_map(differs).collect::<Vec<_>>(), [""; 0]));
}

#[track_caller]
fn assert_reaches<T>(method: &str, work: impl FnOnce() -> T) {
    let (_, names) = calls(work);
    assert!(names.contains(&method), "{method} became {names:?}");
}

#[test]
fn ops_without_a_gradient_reach_the_inner_method_of_their_name() {
    let x = || varied::<A, 1>([4]).require_grad();
    assert_reaches("float_full", || filled::<A, 1>([4], 2.0));
    assert_reaches("float_any", || x().any());
    assert_reaches("float_all", || x().all());
    assert_reaches("float_not_equal", || x().not_equal(x()));
    assert_reaches("float_not_equal_elem", || x().not_equal_elem(0.0));

    let (target, at) = (|| ints::<A, 1>([4, 5, 6]), || ints::<A, 2>([[1]]));
    assert_reaches("int_gather_nd", || target().gather_nd::<2, 1>(at()));
    assert_reaches("int_scatter_nd", || target().scatter_nd(at(), ints::<A, 1>([7]), IndexingUpdateOp::Add));
}

#[test]
fn a_product_with_a_quantized_weight_reaches_the_quantized_kernel() {
    let weight = varied::<A, 2>([4, 4]).quantize_dynamic(&QuantScheme::default().with_store(QuantStore::Native));
    assert_reaches("q_matmul", || varied::<A, 2>([2, 4]).require_grad().matmul(weight));
}

#[test]
fn the_layer_norm_module_reaches_the_fused_kernel() {
    let norm = LayerNormConfig::new(4).init::<A>(&Default::default());
    assert_reaches("layer_norm", || norm.forward(varied::<A, 2>([2, 4])));
}

#[test]
fn calls_about_the_device_are_forwarded() {
    let device = &Default::default();
    assert_reaches("seed", || A::seed(device, 1));
    assert_reaches("sync", || A::sync(device));
    assert_reaches("staging", || A::staging(std::iter::empty(), device));
    assert_reaches("memory_cleanup", || A::memory_cleanup(device));
    assert_reaches("memory_persistent_allocations", || A::memory_persistent_allocations(device, (), |()| ()));
    assert_reaches("supports_dtype", || A::supports_dtype(device, DType::F16));
    assert_reaches("dtype_usage", || A::dtype_usage(device, DType::F16));
    assert_reaches("device_count", || A::device_count(0));
    assert_reaches("tr_execute", || Transaction::default().register(varied::<A, 1>([4]).require_grad()).execute());
}

/// On a lazy backend each of these calls flushes the queue.
#[test]
fn a_step_never_reads_from_the_device() {
    let reads = |names: &[&str]| ["into_data", "argwhere", "sync", "tr_execute"].map(|read| count(names, read));
    in_every_mode(|| {
        for (method, op) in routes::<A>() {
            let (_, names) = calls(|| op(varied(SHAPE).require_grad()).square().backward());
            assert_eq!(reads(&names), [0; 4], "{method}: {names:?}");
        }

        let loss = CrossEntropyLossConfig::new().init::<A>(&Default::default());
        let (_, names) = calls(|| {
            let features = activation::relu(conv(varied::<A, 4>(SHAPE).require_grad()));
            let pooled = module::max_pool2d(features, [2, 2], [2, 2], [0, 0], [1, 1], false);
            loss.forward(pooled.reshape([2, 4]), ints([3, 0])).backward()
        });
        assert_eq!(reads(&names), [0; 4], "{names:?}");
    });
}

/// A backend's random state can be seeded but not saved, so a second draw would differ.
#[test]
fn a_random_draw_is_never_repeated() {
    in_every_mode(|| {
        let x = varied::<A, 1>([1024]).require_grad();
        let (_, names) = calls(|| DropoutConfig::new(0.5).init().forward(x).sin().backward());
        assert_eq!(count(&names, "float_random"), 1);
    });
}
