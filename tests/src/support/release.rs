//! What the tests need of Burn 0.21. `burn-0.22/tests` has a file in place of this one.

use std::collections::HashMap;

use backburn::Autodiff;
use backburn_corpus::case::Step;
use backburn_corpus::interpreter::Linalg;
use backburn_testkit::counting::{Counting, calls};
use backburn_testkit::strategy::Switched;
use burn::module::{AutodiffModule, Module, Quantizer};
use burn::optim::Optimizer;
use burn::record::{BinBytesRecorder, FullPrecisionSettings, NamedMpkBytesRecorder, Recorder};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::FloatTensor;
use burn::tensor::quantization::{Calibration, QuantLevel, QuantScheme, QuantValue};
use burn::tensor::{Tensor, TensorData, TensorPrimitive};
use burn_flex::Flex;
use burn_ndarray::NdArray;

pub type OnFlex = Autodiff<Flex, Switched>;
pub type OnNdArray = Autodiff<NdArray, Switched>;
/// On flex, with the inner calls noted.
pub type Counted = Autodiff<Counting<Flex>, Switched>;

/// Runs a body on flex and on ndarray, in every mode. It is a macro because a closure cannot be generic.
macro_rules! everywhere {
    (|$backend:ident| $body:expr) => {{
        use $crate::support::{OnFlex, OnNdArray, in_every_mode};
        {
            type $backend = OnFlex;
            println!("on flex");
            in_every_mode(|| $body);
        }
        {
            type $backend = OnNdArray;
            println!("on ndarray");
            in_every_mode(|| $body);
        }
    }};
}
pub(crate) use everywhere;

/// Runs `work` and lists the inner calls that it made, without those that only ask about a tensor or a backend.
pub fn kernels<T>(work: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
    const QUESTIONS: [&str; 5] = ["name", "ad_enabled", "supports_dtype", "dtype_usage", "has_ctc_loss_backward"];
    let (result, mut names) = calls(work);
    names.retain(|name| !QUESTIONS.contains(name) && !matches!(*name, "float_device" | "int_device" | "bool_device"));
    (result, names)
}

/// Runs `work`, whose tensors have no autodiff. Here their type says so.
pub fn without_autodiff<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// 8-bit integers with one scale for each run of so many, or with one for all.
pub fn int8(run: Option<u8>) -> QuantScheme {
    QuantScheme::default()
        .with_value(QuantValue::Q8S)
        .with_level(run.map_or(QuantLevel::Tensor, |run| QuantLevel::block([run])))
}

/// `module` with the values of `saved`, which went through a record.
pub fn loaded<B: Backend, M: Module<B>>(module: M, saved: M) -> M {
    let recorder = BinBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<B>::record(&recorder, saved.into_record(), ()).unwrap();
    module.load_record(Recorder::<B>::load(&recorder, bytes, &Default::default()).unwrap())
}

/// `next` with the state of `last`, which went through a record with names and through one without.
pub fn resumed<A: AutodiffBackend, M: AutodiffModule<A>, Next: Optimizer<M, A>>(
    next: Next,
    last: &impl Optimizer<M, A>,
) -> Next {
    let named = NamedMpkBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<A>::record(&named, last.to_record(), ()).unwrap();
    let next = next.load_record(Recorder::<A>::load(&named, bytes, &Default::default()).unwrap());
    let unnamed = BinBytesRecorder::<FullPrecisionSettings>::new();
    let bytes = Recorder::<A>::record(&unnamed, last.to_record(), ()).unwrap();
    next.load_record(Recorder::<A>::load(&unnamed, bytes, &Default::default()).unwrap())
}

pub fn primitive_of<B: Backend>(data: TensorData) -> FloatTensor<B> {
    B::float_from_data(data, &Default::default())
}

pub fn ranked<B: Backend, const D: usize>(primitive: FloatTensor<B>) -> Tensor<B, D> {
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

pub fn unranked<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

/// The gradients of the sum of `terms`. It starts from a tracked zero, so that a loss which is rightly constant (`x^0`,
/// the gradient of `floor`) is still a graph that can be differentiated.
pub fn backward<A: AutodiffBackend>(terms: Vec<FloatTensor<A>>) -> A::Gradients {
    let zero = A::float_set_require_grad(primitive_of::<A>([0.0f32].into()), true);
    A::backward(terms.into_iter().fold(zero, A::float_add))
}

/// The gradient of `x`, as a constant of its own backend.
pub fn gradient_of<A: AutodiffBackend>(x: &FloatTensor<A>, grads: &A::Gradients) -> Option<FloatTensor<A>> {
    A::grad(x, grads).map(A::from_inner)
}

/// The result of a program of the corpus.
pub fn interpreted<B: Backend>(
    steps: &[Step],
    inputs: HashMap<String, FloatTensor<B>>,
    linalg: Linalg<B>,
) -> FloatTensor<B> {
    backburn_corpus::interpreter::run::<B>(steps, inputs, &Default::default(), linalg)
}

pub fn quantizer(scheme: QuantScheme) -> Quantizer {
    Quantizer { calibration: Calibration::MinMax, scheme }
}
