//! Threads that each train on a device, in the way of burn-train's data-parallel strategy.

use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use backburn::prelude::*;
use backburn::{Error, with_budget};
use burn::module::{Module, ModuleMapper, Param};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::tensor::backend::distributed::{DistributedBackend, DistributedConfig, ReduceOperation};
use burn::tensor::backend::{AutodiffBackend, Backend, DeviceOps};
use burn::tensor::{Tensor, TensorData, TensorPrimitive};
use burn_flex::Flex;

use crate::devices::{Device, Devices};

type A = backburn::Autodiff<Devices>;

/// Runs `work` on a thread for each device, with the server running, and fails if they hang.
fn on_devices<T: Send + 'static>(
    count: u16,
    all_reduce_op: ReduceOperation,
    work: impl Fn(Device) -> T + Clone + Send + 'static,
) -> Vec<T> {
    static ONE_SERVER: Mutex<()> = Mutex::new(());
    let _alone = ONE_SERVER.lock().unwrap_or_else(PoisonError::into_inner);
    let devices = Vec::from_iter((0..count).map(Device));
    A::start_communication_server(&devices, DistributedConfig { all_reduce_op });
    let start = |&device| {
        let ((sender, result), work) = (mpsc::channel(), work.clone());
        thread::spawn(move || sender.send(work(device)).ok());
        result
    };
    let results = Vec::from_iter(devices.iter().map(start));
    let results = Vec::from_iter(results.iter().map(|result| result.recv_timeout(Duration::from_secs(60))));
    A::close_communication_server(&devices[0]);
    results.into_iter().map(|result| result.expect("a device failed or hung")).collect()
}

fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().unwrap()
}

/// A leaf that is marked before it is one.
fn shared(value: f32, id: u64, device: Device) -> Tensor<A, 1> {
    Tensor::<A, 1>::from_floats([value], &device).set_distributed(id.into()).require_grad()
}

struct Mark;

impl<B: AutodiffBackend> ModuleMapper<B> for Mark {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
        let id = param.id.val();
        param.map(|tensor| tensor.set_distributed(id.into()))
    }
}

type Layers = Vec<Linear<A>>;

const BATCH: usize = 12;

/// Twenty steps on the rows `own` of each batch. The first layer is used twice.
fn train(mut layers: Layers, own: std::ops::Range<usize>, device: Device, in_backward: bool) -> Vec<f32> {
    let mut optimizer = AdamConfig::new().init();
    for step in 0..20 {
        let entries = (0..4 * BATCH).map(|entry| ((step * 100 + entry * entry) as f32).sin()).collect();
        let x = Tensor::<A, 2>::from_data(TensorData::new(entries, [BATCH, 4]), &device).slice(own.clone());
        let y = [0, 1, 0].into_iter().fold(x.clone(), |x, layer| layers[layer].forward(x).tanh());
        let loss = (y - x.flip([1])).square().mean();
        if in_backward {
            optimizer.step_in_backward(0.01, &mut layers, loss.pass()).unwrap();
        } else {
            let gradients = GradientsParams::from_grads(loss.backward(), &layers);
            layers = optimizer.step(0.01, layers, gradients);
        }
    }
    layers
        .into_iter()
        .flat_map(|layer| [values(layer.weight.val()), values(layer.bias.unwrap().val())].concat())
        .collect()
}

#[test]
fn devices_train_as_one_does_on_their_whole_batch() {
    // Forking draws the lazy parameters, so that clones have the same.
    let start: Layers = vec![LinearConfig::new(4, 4).init(&Device(0)), LinearConfig::new(4, 4).init(&Device(0))];
    let start = start.fork(&Device(0));
    let want = train(start.clone(), 0..BATCH, Device(0), false);
    for (count, in_backward) in [(2, false), (3, false), (2, true)] {
        let (start, rows) = (start.clone(), BATCH / usize::from(count));
        let results = on_devices(count, ReduceOperation::Mean, move |device| {
            let first = rows * usize::from(device.0);
            train(start.clone().fork(&device).map(&mut Mark), first..first + rows, device, in_backward)
        });
        assert!(results.iter().all(|result| *result == results[0]));
        assert!(results[0].iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-5), "{results:?}, {want:?}");
    }
}

#[test]
fn only_marked_gradients_are_summed_and_each_stays_on_its_device() {
    let results = on_devices(2, ReduceOperation::Sum, |device| {
        let (weight, x) = (shared(3.0, 1, device), Tensor::<A, 1>::from_floats([device.0 + 1], &device).require_grad());
        let grads = with_budget(0, || (weight.clone() * x.clone() * x.clone()).backward()).0;
        let [weight, x] = [weight, x].map(|leaf| leaf.grad(&grads).unwrap());
        (weight.device(), weight.into_scalar(), x.into_scalar())
    });
    assert_eq!(results, [(Device(0), 5.0, 6.0), (Device(1), 5.0, 12.0)]);
}

#[test]
fn a_device_that_is_slow_to_end_its_pass_does_not_hang_the_next() {
    let results = on_devices(2, ReduceOperation::Sum, |device| {
        [1.0, 2.0].map(|slope| {
            let (weight, x) = (shared(1.0, 1, device), Tensor::<A, 1>::from_floats([slope], &device).require_grad());
            let x = x.observe(move |_| thread::sleep(Duration::from_millis(200) * device.0.into()));
            weight.grad(&(x.neg() * weight.clone()).backward()).unwrap().into_scalar()
        })
    });
    assert_eq!(results, [[-2.0, -4.0]; 2]);
}

#[test]
fn all_reduce_is_differentiable_and_is_not_replayed() {
    let results = on_devices(2, ReduceOperation::Sum, |device| {
        let x = Tensor::<A, 1>::from_floats([device.0 + 1], &device).require_grad();
        let forward = || {
            let group = vec![Device(0).id(), Device(1).id()];
            let total = A::all_reduce(x.clone().into_primitive().tensor(), ReduceOperation::Sum, group).resolve();
            Tensor::<A, 1>::from_primitive(TensorPrimitive::Float(total)).square() * f64::from(10 * device.0 + 1)
        };
        // The losses are 1 and 11 times the square of 1 + 2.
        let loss = if device.0 == 0 { backburn::checkpoint(forward) } else { forward() };
        (loss.clone().into_scalar(), x.grad(&loss.backward()).unwrap().into_scalar())
    });
    assert_eq!(results, [(9.0, 72.0), (99.0, 72.0)]);
}

#[test]
fn a_mark_outlives_freezing_and_detaching_and_is_not_passed_on_by_ops() {
    let weight = shared(1.0, 7, Device(0));
    let kept = weight.clone().set_require_grad(false).detach().require_grad().detach();
    assert_eq!(A::distributed_params(&kept.into_primitive().tensor()).unwrap().param_id, 7.into());
    assert!(!weight.exp().is_distributed());
}

#[test]
#[should_panic(expected = "result of `exp`")]
fn the_result_of_an_op_cannot_be_marked() {
    shared(1.0, 7, Device(0)).exp().set_distributed(8.into());
}

#[test]
fn a_backend_without_collectives_still_trains_and_refuses_only_marked_tensors() {
    let x = Tensor::<backburn::Autodiff<Flex>, 1>::from([3.0]).require_grad();
    assert_eq!(x.grad(&x.clone().square().backward()).unwrap().into_scalar(), 6.0);
    assert_eq!(x.set_distributed(1.into()).square().try_backward().unwrap_err(), Error::NoServer);
}
