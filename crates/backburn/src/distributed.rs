//! Burn's `distributed` feature: the threads of one process each train on a device, and a server reduces gradients.
//!
//! `AutodiffBackend` is implemented for every inner backend, so a pass cannot name the methods of
//! `DistributedBackend`. Starting the server, which can, leaves pointers to them here.

#![allow(unsafe_code, reason = "Burn's traits pass raw pointers, and unfinished tensors")]

extern crate std;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use std::sync::{Barrier, PoisonError, RwLock};

use backburn_core::engine::backward::{self, GradientMaps, Listener, Request};
use backburn_core::engine::graph::Label;
use backburn_core::training;
use burn_backend::distributed::{CollectiveTensor, DistributedBackend, DistributedConfig, DistributedParamId};
use burn_backend::distributed::{DistributedParams, ReduceOperation, TensorRef};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DeviceId};

use crate::custom::{Custom, Needs, TensorList};
use crate::runtime::{Concrete, Eager, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Error};

/// The way to the server of the backend `B`.
#[derive(Clone)]
struct Server<B: Backend> {
    register: fn(&B::Device, Vec<DistributedParams>),
    submit: fn(TensorRef<B>, DistributedParams),
    wait: fn(&B::Device),
    /// Set while the server runs. It hangs if one device begins a pass before another has ended the one before.
    end_of_pass: Option<Arc<Barrier>>,
}

/// A [`Server`] for each backend that has started one. Only passes that reach a distributed tensor look here.
static SERVERS: RwLock<Vec<Box<dyn Any + Send + Sync>>> = RwLock::new(Vec::new());

impl<B: Backend> Server<B> {
    fn find() -> Option<Self> {
        SERVERS.read().unwrap_or_else(PoisonError::into_inner).iter().find_map(|it| it.downcast_ref().cloned())
    }
}

impl<B: DistributedBackend> Server<B> {
    fn install(end_of_pass: Option<Arc<Barrier>>) {
        let (register, submit, wait) =
            (B::register_sync_parameters, B::submit_gradient_sync, B::submit_sync_collective);
        let mut servers = SERVERS.write().unwrap_or_else(PoisonError::into_inner);
        servers.retain(|server| !server.is::<Self>());
        servers.push(Box::new(Self { register, submit, wait, end_of_pass }));
    }
}

impl<B: DistributedBackend, S: CheckpointStrategy> DistributedBackend for Autodiff<B, S> {
    fn start_communication_server(devices: &[B::Device], config: DistributedConfig) {
        B::start_communication_server(devices, config);
        // Burn keeps a server that is running.
        let running = Server::<B>::find().and_then(|server| server.end_of_pass);
        Server::<B>::install(running.or_else(|| Some(Arc::new(Barrier::new(devices.len())))));
    }

    fn close_communication_server(device: &B::Device) {
        B::close_communication_server(device);
        Server::<B>::install(None);
    }

    fn register_sync_parameters(device: &B::Device, distributed_params: Vec<DistributedParams>) {
        B::register_sync_parameters(device, distributed_params);
    }

    fn submit_sync_collective(device: &B::Device) {
        B::submit_sync_collective(device);
    }

    fn submit_gradient_sync(tensor: TensorRef<Self>, distributed_params: DistributedParams) {
        // SAFETY: a `TensorRef` points to a live tensor, and this only finds the address of its field.
        B::submit_gradient_sync(TensorRef(unsafe { &raw mut (*tensor.0).primitive }), distributed_params);
    }

    /// A sum and a mean over devices are their own transposes.
    fn all_reduce(x: AutodiffTensor<B>, op: ReduceOperation, devices: Vec<DeviceId>) -> CollectiveTensor<Self> {
        // SAFETY: the result is only recorded, and then wrapped again for the caller to resolve.
        let reduced = unsafe { B::all_reduce(x.primitive.clone(), op, devices.clone()).assume_resolved() };
        // The op holds its result, so that a replay on one device does not wait for the others. As an operand it might
        // be copied, and so read, before it is resolved.
        let result = move |_| TensorList::from_primitives([Some(reduced.clone())]);
        let recorded = Custom::from_fns("all_reduce", Needs::NOTHING, result, move |_, grads| {
            let grad = grads.into_primitives().pop().flatten().expect("a gradient has reached the only result");
            TensorList::from_primitives([Some(B::all_reduce(grad, op, devices.clone()).resolve())])
        });
        let results = recorded.apply::<Self>(TensorList::from_primitives([Some(x)]));
        CollectiveTensor::new(results.into_primitives().pop().flatten().expect("the op has one result"))
    }

    fn sync_collective(device: &B::Device) {
        B::sync_collective(device);
    }
}

pub(crate) fn mark<B: Backend>(tensor: AutodiffTensor<B>, param_id: DistributedParamId) -> AutodiffTensor<B> {
    AutodiffTensor::from_tracked(tensor.into_tracked().labelled(Label::new(DistributedParams { param_id })))
}

pub(crate) fn mark_of<B: Backend>(tensor: &AutodiffTensor<B>) -> Option<DistributedParams> {
    tensor.clone().into_tracked().label()?.get().cloned()
}

/// The core's function of this name, with the gradients of distributed tensors reduced.
pub(crate) fn backward_announcing<B: Backend>(
    request: Request<Eager<B>>,
    listener: Option<&mut dyn Listener<Eager<B>>>,
) -> Result<GradientMaps, Error> {
    let Some(root) = request.roots.first() else { return backward::backward_announcing(request, listener) };
    let client = Client { device: root.tensor.value.device(), server: None };
    training::backward_reducing(request, listener, client)
}

/// The way of one device to the server, once a pass needs it.
struct Client<B: Backend> {
    device: B::Device,
    server: Option<Server<B>>,
}

impl<B: Backend> Client<B> {
    fn server(&self) -> &Server<B> {
        self.server.as_ref().expect("a pass connects first")
    }
}

impl<B: Backend> training::Server<Eager<B>> for Client<B> {
    /// Where the server writes the reduced gradient. If the pass is cut short it may still do so, so that is leaked.
    type Loan = *mut FloatTensor<B>;

    fn connect(&mut self) -> Result<(), Error> {
        self.server = Some(Server::find().ok_or(Error::NoServer)?);
        Ok(())
    }

    fn register(&self, labels: &[&Label]) {
        (self.server().register)(&self.device, labels.iter().copied().map(params).collect());
    }

    fn lend(&self, gradient: Concrete<B>, label: &Label) -> Self::Loan {
        let place = Box::into_raw(Box::new(gradient.for_users()));
        (self.server().submit)(TensorRef(place), params(label));
        place
    }

    fn recall(&self, loans: Vec<Self::Loan>) -> Vec<Concrete<B>> {
        (self.server().wait)(&self.device);
        self.server().end_of_pass.as_ref().map(|barrier| barrier.wait());
        // SAFETY: each place came from a box. The server had dealt with all of this device's gradients when it answered.
        loans.into_iter().map(|place| Value::float(*unsafe { Box::from_raw(place) })).collect()
    }
}

fn params(label: &Label) -> DistributedParams {
    label.get().cloned().expect("only distributed tensors have a label")
}
