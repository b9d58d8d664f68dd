//! What the tests need of Burn 0.22, in place of the suite's own `support/release.rs`.

use std::cell::Cell;
use std::collections::HashMap;

use backburn::prelude::*;
use backburn_corpus::case::Step;
use backburn_corpus::interpreter::Linalg;
use burn::backend::{Dispatch, DispatchTensor};
use burn::module::{Module, Quantizer};
use burn::optim::ModuleOptimizer;
use burn::tensor::quantization::{Calibration, QuantScheme, QuantValue, ScaleDtype};
use burn::tensor::{DType, Device, Gradients, Tensor, TensorData};
use prelude::*;

/// What Burn 0.21 has under other paths.
pub mod prelude {
    pub use burn::backend::ops::FloatTensorOps;
    pub use burn::backend::{TensorMetadata, read_sync};

    pub type FloatTensor = burn::backend::DispatchTensor;

    /// Stands for `Tensor::from`, which here takes a device without autodiff.
    pub trait OnOwnDevice {
        fn on_own_device(data: impl Into<burn::tensor::TensorData>) -> Self;
    }

    /// Stands for the trait `Optimizer` of that release, where each optimizer has a type of its own.
    pub trait AnOptimizer: Clone + backburn::StepInBackward + Into<burn::optim::ModuleOptimizer> {
        fn step<M: burn::module::Module>(&mut self, rate: f64, module: M, grads: burn::optim::GradientsParams) -> M;
    }
}

impl<const D: usize, K: burn::tensor::kind::Basic> OnOwnDevice for Tensor<D, K> {
    fn on_own_device(data: impl Into<TensorData>) -> Self {
        Self::from_data(data, &device())
    }
}

impl AnOptimizer for ModuleOptimizer {
    fn step<M: Module>(&mut self, rate: f64, module: M, grads: burn::optim::GradientsParams) -> M {
        Self::step(self, rate, module, grads)
    }
}

thread_local! {
    static DEVICE: Cell<fn() -> Device> = const { Cell::new(|| Device::flex().autodiff()) };
}

/// The device of this thread's tests.
pub fn device() -> Device {
    DEVICE.get()()
}

fn on_device<T>(device: fn() -> Device, work: impl FnOnce() -> T) -> T {
    struct Restore(fn() -> Device);

    impl Drop for Restore {
        fn drop(&mut self) {
            DEVICE.set(self.0);
        }
    }

    let _restore = Restore(DEVICE.replace(device));
    work()
}

pub fn without_autodiff<T>(work: impl FnOnce() -> T) -> T {
    on_device(Device::flex, work)
}

pub mod strategy {
    use super::*;

    /// How values are kept.
    #[derive(Clone, Copy, Debug)]
    pub enum Mode {
        Keep,
        Balanced,
        Region,
        NoRoom,
    }

    impl Mode {
        pub const ALL: [Self; 4] = [Self::Keep, Self::Balanced, Self::Region, Self::NoRoom];
        pub const STRATEGIES: [Self; 2] = [Self::Keep, Self::Balanced];

        pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
            match self {
                Self::Keep => work(),
                Self::Balanced => on_device(|| Device::flex().autodiff().gradient_checkpointing(), work),
                Self::Region => backburn::checkpoint(work),
                Self::NoRoom => backburn::with_budget(0, work).0,
            }
        }
    }
}

/// Only flex is among Burn's backends here.
macro_rules! everywhere {
    (|$backend:ident| $body:expr) => {
        $crate::support::in_every_mode(|| $body)
    };
}
pub(crate) use everywhere;

macro_rules! fixture {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/", $path))
    };
}
pub(crate) use fixture;

/// A tensor whose rank is known only at run time.
#[derive(Debug)]
pub struct Unranked(pub DispatchTensor);

impl backburn::Tensors for Unranked {
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
        all.push(self.0.clone());
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
        Self(all.next().expect("a primitive"))
    }
}

pub fn int8(run: Option<u8>) -> QuantScheme {
    let scheme = QuantScheme::default().with_value(QuantValue::Q8S);
    run.map_or(scheme.per_tensor(ScaleDtype::F32), |run| scheme.per_block([run], ScaleDtype::F32))
}

pub fn loaded<M: Module>(module: M, saved: M) -> M {
    module.load_record(saved.into_record())
}

pub fn resumed(next: impl AnOptimizer, last: &impl AnOptimizer) -> ModuleOptimizer {
    next.into().from_bytes(last.clone().into().into_bytes().unwrap()).unwrap()
}

pub fn primitive_of(data: TensorData) -> DispatchTensor {
    Dispatch::float_from_data(data, device().as_dispatch())
}

pub fn ranked<const D: usize>(primitive: DispatchTensor) -> Tensor<D> {
    Tensor::from_dispatch(primitive)
}

pub fn unranked<const D: usize>(tensor: Tensor<D>) -> DispatchTensor {
    tensor.into_dispatch()
}

pub fn backward(terms: Vec<DispatchTensor>) -> Gradients {
    let home = terms.first().map_or_else(device, |term| Device::new(term.device()));
    let zero = Tensor::<1>::zeros([1], &home).require_grad();
    terms.into_iter().map(ranked).fold(zero, Tensor::add).pass().run().unwrap()
}

pub fn gradient_of(x: &DispatchTensor, grads: &Gradients) -> Option<DispatchTensor> {
    macro_rules! by_rank {
        ($($rank:literal)+) => {
            match x.rank() {
                $($rank => grads.get(&ranked::<$rank>(x.clone())).map(unranked),)+
                rank => panic!("no test has the rank {rank}"),
            }
        };
    }
    by_rank!(1 2 3 4 5 6 7)
}

pub fn interpreted(
    steps: &[Step],
    inputs: HashMap<String, DispatchTensor>,
    linalg: Linalg<Dispatch>,
) -> DispatchTensor {
    let home = inputs.values().next().map_or_else(device, |input| Device::new(input.device()));
    backburn_corpus::interpreter::run::<Dispatch>(steps, inputs, &home, linalg)
}

/// Distinct numbers between -1 and 1, in no simple order.
pub fn scattered(count: usize, seed: usize) -> Vec<f64> {
    (0..count).map(|index| ((index * index + 7 * index + 131 * seed) as f64 * 0.737 + 0.3).sin()).collect()
}

pub fn doubles<const D: usize>(values: Vec<f64>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), (device, DType::F64))
}

#[track_caller]
pub fn assert_near(got: &[f64], want: &[f64]) {
    let close = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-5 * (1.0 + want.abs());
    assert!(got.len() == want.len() && got.iter().zip(want).all(close), "got  {got:?}\nwant {want:?}");
}

pub fn quantizer(scheme: QuantScheme) -> Quantizer {
    Quantizer::new(Calibration::MinMax, scheme)
}
