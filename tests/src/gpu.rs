//! What a GPU needs of a training step, shown on the counting backend.
//!
//! A read or a sync stalls the queue. A needless reference to an operand makes a fusing backend write it out, and
//! keeps any backend from reusing its buffer. Flex reuses a buffer only if nothing else refers to it, so an address
//! that survives an op shows that there was no such reference.

use crate::support::{Counted as A, in_every_mode, ints, kernels, varied};
use backburn::prelude::*;
use backburn_testkit::counting::Counting;
use backburn_testkit::strategy::Mode;
use burn::module::{Module, ModuleVisitor, Param};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::conv::Conv2dConfig;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::transformer::{TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{BatchNormConfig, EmbeddingConfig, LinearConfig, LstmConfig};
use burn::tensor::Tensor;
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::module::max_pool2d;
use burn_flex::{Flex, FlexDevice, FlexTensor};

type Inner = Counting<Flex>;

const DEVICE: &FlexDevice = &FlexDevice;

/// Parts of the names of the methods that wait for the device. Burn sorts on the host.
const STALLS: [&str; 6] = ["into_data", "tr_execute", "sync", "argwhere", "sort", "memory_cleanup"];

fn stalls<T>(work: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
    let (result, mut names) = kernels(work);
    names.retain(|name| STALLS.iter().any(|part| name.contains(part)));
    (result, names)
}

/// The buffers of a module's trained parameters.
struct Buffers(Vec<FlexTensor>);

impl ModuleVisitor<A> for Buffers {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
        let trained = Some(param.val()).filter(Tensor::is_require_grad);
        self.0.extend(trained.map(|tensor| tensor.inner().into_primitive().tensor()));
    }
}

/// Trains a classifier of four rows. After the step, the optimizer must be free to overwrite each parameter.
fn assert_suits_a_gpu<M: Module<A>>(build: impl Fn() -> M, logits: impl Fn(&M) -> Tensor<A, 2>) {
    for mode in Mode::ALL {
        let (module, mut buffers) = (build(), Buffers(Vec::new()));
        module.visit(&mut buffers);
        let step = || {
            let loss = CrossEntropyLossConfig::new().init(DEVICE).forward(logits(&module), ints([0, 2, 1, 2]));
            (loss.backward(), loss)
        };
        let ((_grads, loss), stalled) = stalls(|| mode.run(step));
        assert!(stalled.is_empty(), "{stalled:?} in mode {mode:?}");

        // Where even a scalar is recomputed, the loss carries a recipe, which leads back to the parameters.
        let _logged = (mode != Mode::RecomputeAll).then_some(loss);
        drop(module);
        let shared = buffers.0.iter().position(|buffer| !buffer.is_unique());
        assert!(!buffers.0.is_empty() && shared.is_none(), "parameter {shared:?} is still shared in mode {mode:?}");
    }
}

#[test]
fn a_read_on_the_host_is_seen_as_a_stall() {
    assert_eq!(stalls(|| varied::<A, 1>([2]).into_data()).1, ["float_into_data"]);
}

#[test]
fn an_mlp_trains_without_a_stall() {
    let build = || [(8, 512), (512, 3)].map(|(from, to)| LinearConfig::new(from, to).init::<A>(DEVICE));
    assert_suits_a_gpu(build, |[hidden, head]| head.forward(relu(hidden.forward(varied([4, 8])))));
}

#[test]
fn a_masked_transformer_with_dropout_trains_without_a_stall() {
    let build = || TransformerEncoderConfig::new(16, 32, 2, 2).init::<A>(DEVICE);
    assert_suits_a_gpu(build, |encoder| {
        let mask = generate_autoregressive_mask(4, 16, DEVICE);
        encoder.forward(TransformerEncoderInput::new(varied([4, 16, 16])).mask_attn(mask)).flatten(1, 2)
    });
}

#[test]
fn convolutions_with_batch_norm_train_without_a_stall() {
    let unit = |from| (Conv2dConfig::new([from, 4], [3, 3]).init::<A>(DEVICE), BatchNormConfig::new(4).init(DEVICE));
    assert_suits_a_gpu(
        || [unit(3), unit(4)],
        |units| {
            let x = units.iter().fold(varied([4, 3, 12, 12]), |x, (conv, norm)| relu(norm.forward(conv.forward(x))));
            max_pool2d(x, [2, 2], [2, 2], [0, 0], [1, 1], false).flatten(1, 3)
        },
    );
}

#[test]
fn an_embedding_that_is_read_twice_trains_without_a_stall() {
    let build = || EmbeddingConfig::new(64, 16).init::<A>(DEVICE);
    assert_suits_a_gpu(build, |table| {
        let [near, far] = [[1, 5], [5, 63]].map(|tokens| table.forward(ints([tokens; 4])));
        (near * far).flatten(1, 2)
    });
}

#[test]
fn an_lstm_trains_without_a_stall() {
    let build = || LstmConfig::new(4, 8, true).init::<A>(DEVICE);
    assert_suits_a_gpu(build, |lstm| lstm.forward(varied([4, 6, 4]), None).0.flatten(1, 2));
}

const SHAPE: [usize; 2] = [64, 64];

type Matrix = Tensor<A, 2>;
type NamedOp = (&'static str, fn(Matrix) -> Matrix);

/// Their gradients need no forward value of the operand, and are the incoming one, scaled.
const LINEAR: [NamedOp; 7] = [
    ("add_scalar", |x| x + 1.0),
    ("mul_scalar", |x| x * 2.0),
    ("div_scalar", |x| x / 2.0),
    ("neg", Tensor::neg),
    ("add", |x| x + varied(SHAPE)),
    ("sub", |x| x - varied(SHAPE)),
    ("mul by a constant", |x| x * varied(SHAPE)),
];

/// Their gradients need the result only.
const SAVING_THE_RESULT: [NamedOp; 4] =
    [("exp", Tensor::exp), ("tanh", Tensor::tanh), ("relu", relu), ("sigmoid", sigmoid)];

fn address(tensor: &Tensor<Inner, 2>) -> *const u8 {
    tensor.clone().into_primitive().tensor().bytes().as_ptr()
}

fn works_in_place(op: fn(Matrix) -> Matrix, x: Matrix) -> bool {
    let before = address(&x.clone().inner());
    address(&op(x).inner()) == before
}

#[test]
fn a_tracked_operand_that_is_not_saved_reaches_its_kernel_unshared() {
    for (name, op) in LINEAR.into_iter().chain(SAVING_THE_RESULT) {
        assert!(works_in_place(op, varied(SHAPE).require_grad() + 1.0), "{name}");
    }
    assert!(!works_in_place(Tensor::sin, varied(SHAPE).require_grad()), "a saved operand cannot be overwritten");
}

#[test]
fn an_untracked_operand_reaches_its_kernel_unshared_in_every_mode() {
    in_every_mode(|| {
        for (name, op) in LINEAR.into_iter().chain(SAVING_THE_RESULT).chain([("sin", Tensor::sin as _)]) {
            assert!(works_in_place(op, varied(SHAPE)), "{name}");
        }
    });
}

#[test]
fn a_gradient_reaches_each_kernel_of_the_backward_pass_unshared() {
    for mode in Mode::ALL {
        for (name, op) in LINEAR {
            let (x, seed) = (varied::<A, 2>(SHAPE).require_grad(), varied::<Inner, 2>(SHAPE));
            let before = address(&seed);
            let grads = mode.run(|| op(op(x.clone())).pass().seed(seed).run()).unwrap();
            assert_eq!(address(&x.grad(&grads).unwrap()), before, "{name} in mode {mode:?}");
        }
    }
}
