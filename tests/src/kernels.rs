//! The kernels of backburn-cpu under the decorator. Their own crate holds each to its definition.

use crate::support::{Counted, OnFlex as A, count, filled, ints, kernels, panic_of, values, varied};
use backburn::program::{Feeds, Tracer};
use backburn::{Forward, Trace, checkpoint, with_budget};
use backburn_testkit::alloc::measure;
use burn::tensor::activation::{gelu, log_softmax, relu, sigmoid, softmax};
use burn::tensor::backend::Backend;
use burn::tensor::module::{attention, conv_transpose2d, conv2d, max_pool2d};
use burn::tensor::ops::{AttentionModuleOptions, ConvOptions, ConvTransposeOptions};
use burn::tensor::quantization::{QuantLevel, QuantScheme, QuantStore};
use burn::tensor::{DType, Distribution, IndexingUpdateOp, Tensor};
use burn_flex::Flex;
use rayon::ThreadPoolBuilder;

const IMAGES: [usize; 4] = [4, 24, 33, 35];

/// It is large enough for several threads, and has a kernel of each family.
fn network<B: Backend>(x: Tensor<B, 4>) -> Tensor<B, 4> {
    let weight = |shape| varied::<B, 4>(shape).cast(x.dtype()) * 0.1;
    let mixed = conv2d(x.clone(), weight([24, 12, 3, 3]), None, ConvOptions::new([1, 1], [1, 1], [1, 1], 2));
    let pooled = max_pool2d(gelu(mixed), [2, 2], [2, 2], [0, 0], [1, 1], false);
    let h = conv_transpose2d(
        pooled,
        weight([24, 1, 3, 3]),
        None,
        ConvTransposeOptions::new([2, 2], [0, 0], [0, 0], [1, 1], 24),
    );
    let causal = AttentionModuleOptions { is_causal: true, ..Default::default() };
    let h = attention(h.clone().tanh(), x.clone(), sigmoid(h), None, None, causal);
    log_softmax(softmax(h.clone().matmul(x.transpose()), 3) + h.mean_dim(3).exp(), 3)
}

fn result_and_gradient(x: Tensor<A, 4>, network: impl Fn(Tensor<A, 4>) -> Tensor<A, 4>) -> [Vec<f64>; 2] {
    let (x, dtype) = (x.clone().require_grad(), x.dtype());
    let y = network(x.clone());
    let grads = (y.clone() * varied(y.dims()).cast(dtype)).backward();
    [values(y), values(x.grad(&grads).unwrap())]
}

/// Noise, so that no two entries of a pool's window are close.
fn images<B: Backend>() -> Tensor<B, 4> {
    let rng = &mut fastrand::Rng::with_seed(5);
    let noise = Vec::from_iter((0..IMAGES.iter().product()).map(|_: usize| rng.f32() - 0.5));
    Tensor::<B, 1>::from_floats(&*noise, &Default::default()).reshape(IMAGES)
}

#[test]
fn single_precision_agrees_with_the_kernels_of_flex_in_double() {
    let [single, double] = [DType::F32, DType::F64].map(|dtype| result_and_gradient(images().cast(dtype), network));
    for (got, want) in single.iter().zip(&double) {
        let norm = |terms: &mut dyn Iterator<Item = f64>| terms.map(|term| term * term).sum::<f64>().sqrt();
        let error = norm(&mut got.iter().zip(want).map(|(got, want)| got - want)) / norm(&mut want.iter().copied());
        assert!(error < 1e-5, "{error}");
    }
}

#[test]
fn a_value_does_not_depend_on_tracking_replay_or_threads() {
    let on_threads = |threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let first = on_threads(1).install(|| result_and_gradient(images(), network));
    assert!(on_threads(3).install(|| result_and_gradient(images(), network)) == first);
    assert!(result_and_gradient(images(), |x| checkpoint(|| network(x))) == first);
    assert!(with_budget(0, || result_and_gradient(images(), network)).0 == first);
    assert!(values(network::<A>(images())) == first[0]);
    assert!(values(network::<Forward<Flex>>(images())) == first[0]);
    let program = Tracer::<Trace<Flex>>::capture(&Default::default(), |tracer| {
        let x = tracer.placeholder("x", IMAGES);
        tracer.output("y", network(x));
    });
    let outputs = program.unwrap().eval(Feeds::new().with("x", images::<Flex>()), &["y"]).unwrap();
    assert!(values(outputs.float::<4>("y").unwrap()) == first[0]);
}

#[test]
fn a_wrapper_of_flex_still_gets_every_call() {
    let (_, names) = kernels(|| varied::<Counted, 2>([64, 64]).tanh().matmul(varied([64, 64])));
    assert_eq!([count(&names, "float_tanh"), count(&names, "float_matmul")], [1, 1]);
}

#[test]
fn a_kernel_overwrites_only_what_nothing_else_holds() {
    let x = varied::<A, 2>([64, 64]);
    let (before, row) = (values(x.clone()), x.clone().narrow(0, 1, 1));
    drop((
        x.clone().exp(),
        x.clone().transpose() + 1.0,
        x.slice_assign([1..2, 0..64], filled([1, 64], 0.0)),
        row.clone() * 2.0,
    ));
    assert_eq!(values(row), before[64..128]);

    let x = varied::<A, 2>([64, 64]);
    let (_, usage) = measure(|| softmax(gelu(x) * 2.0, 1));
    assert!(usage.peak < 64 * 64, "{usage:?}");
}

#[test]
fn nothing_stays_allocated_after_a_step() {
    ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let step = || drop(result_and_gradient(images(), network));
        step();
        assert_eq!(measure(step).1.live, 0);
    });
}

#[test]
fn a_quantized_weight_is_never_whole_in_floats() {
    let scheme = QuantScheme::default().with_store(QuantStore::Native);
    for scheme in [scheme, scheme.with_level(QuantLevel::block([32]))] {
        let (weight, x) =
            (varied::<A, 2>([1024, 1024]).quantize_dynamic(&scheme), varied::<A, 2>([1, 1024]).require_grad());
        let step = |weight| {
            let y = x.clone().matmul(weight);
            [values(x.grad(&y.clone().sin().backward()).unwrap()), values(y)]
        };
        let (got, usage) = measure(|| step(weight.clone()));
        assert!(usage.peak < 1024 * 1024, "{usage:?}");
        assert!(got == step(weight.dequantize()));
    }
}

#[test]
fn many_draws_have_their_probability_and_differ_from_call_to_call() {
    let draw = || values(Tensor::<A, 1>::random([10_000], Distribution::Bernoulli(0.25), &Default::default()));
    let (first, second) = (draw(), draw());
    assert!((first.iter().sum::<f64>() - 2500.0).abs() < 300.0 && first.iter().all(|draw| [0.0, 1.0].contains(draw)));
    assert!(first != second);
}

#[test]
fn relu_treats_nan_as_the_inner_backend_does() {
    assert_eq!(values(relu(filled::<A, 1>([1], f64::NAN))), values(relu(filled::<Flex, 1>([1], f64::NAN))));
}

#[test]
fn an_index_out_of_range_is_refused_by_the_backend() {
    let (table, far) = (varied::<A, 2>([3, 2]), ints::<A, 1>([0, 3]));
    let lookup = panic_of(|| table.clone().select(0, far.clone()));
    let scatter = panic_of(|| table.select_assign(0, far, varied([2, 2]), IndexingUpdateOp::Add));
    assert!(lookup.contains("out of bounds") && scatter.contains("out of bounds"), "{lookup}; {scatter}");
}
