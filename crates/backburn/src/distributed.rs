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

use backburn_core::engine::backward::{self, GradientMaps, Listener, ReachedLeaf, Request};
use backburn_core::engine::graph::Label;
use backburn_core::ops::machine::Val;
use burn_backend::distributed::{CollectiveTensor, DistributedBackend, DistributedConfig, DistributedParamId};
use burn_backend::distributed::{DistributedParams, ReduceOperation, TensorRef};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DeviceId, TensorMetadata};

use crate::custom::{Custom, Needs, TensorList};
use crate::runtime::{Eager, Value};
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
    if let Some(op) = tensor.node.op() {
        panic!(
            "set_distributed: this tensor of shape {:?} is the result of `{op}`, and only the gradients of leaves are \
             reduced. Mark the parameter itself, and move a module to its device with `fork`",
            tensor.shape().as_slice(),
        );
    }
    AutodiffTensor::from_tracked(tensor.into_tracked().labelled(Label::new(DistributedParams { param_id })))
}

pub(crate) fn mark_of<B: Backend>(tensor: &AutodiffTensor<B>) -> Option<DistributedParams> {
    tensor.clone().into_tracked().label()?.get().cloned()
}

fn params_of(leaf: &ReachedLeaf) -> Option<DistributedParams> {
    leaf.label.as_ref()?.get().cloned()
}

/// The core's function of this name, with the gradients of distributed tensors reduced. Those reach `listener` last.
pub(crate) fn backward_announcing<B: Backend>(
    request: Request<Eager<B>>,
    listener: Option<&mut dyn Listener<Eager<B>>>,
) -> Result<GradientMaps, Error> {
    let Some(root) = request.roots.first() else { return backward::backward_announcing(request, listener) };
    let device = B::float_device(&root.tensor.value.clone().float());
    let mut round = Round { device, listener, server: None, lent: Vec::new() };
    let mut gradients = backward::backward_announcing(request, Some(&mut round))?;

    let Some(server) = round.server.take() else { return Ok(gradients) };
    (server.wait)(&round.device);
    server.end_of_pass.map(|barrier| barrier.wait());
    for (leaf, place) in core::mem::take(&mut round.lent) {
        // SAFETY: `place` came from a box. The server had dealt with all of this device's gradients when it answered.
        let reduced = Value::float(*unsafe { Box::from_raw(place) });
        gradients.of_mut().extend(round.pass_on(&leaf, Some(reduced)).map(|kept| (leaf.id, kept)));
    }
    Ok(gradients)
}

/// One device's part in the passes that all devices run together.
struct Round<'l, B: Backend> {
    device: B::Device,
    listener: Option<&'l mut dyn Listener<Eager<B>>>,
    /// Set if the pass reaches a distributed tensor.
    server: Option<Server<B>>,
    /// Where the server writes the reduced gradients. If the pass is cut short it may still do so, so they are leaked.
    lent: Vec<(ReachedLeaf, *mut FloatTensor<B>)>,
}

impl<B: Backend> Round<'_, B> {
    fn pass_on(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<Eager<B>>>) -> Option<Val<Eager<B>>> {
        match &mut self.listener {
            Some(listener) => listener.ready(leaf, gradient),
            None => gradient,
        }
    }
}

impl<B: Backend> Listener<Eager<B>> for Round<'_, B> {
    fn check(&mut self, leaves: &[ReachedLeaf]) -> Result<(), Error> {
        if leaves.iter().any(|leaf| params_of(leaf).is_some()) {
            self.server = Some(Server::find().ok_or(Error::NoServer)?);
        }
        self.listener.as_mut().map_or(Ok(()), |listener| listener.check(leaves))
    }

    fn begin(&mut self, leaves: &[ReachedLeaf]) {
        if let Some(server) = &self.server {
            (server.register)(&self.device, leaves.iter().filter_map(params_of).collect());
        }
        if let Some(listener) = &mut self.listener {
            listener.begin(leaves);
        }
    }

    fn ready(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<Eager<B>>>) -> Option<Val<Eager<B>>> {
        let Some((server, params)) = self.server.as_ref().zip(params_of(leaf)) else {
            return self.pass_on(leaf, gradient);
        };
        let place = Box::into_raw(Box::new(gradient?.for_users()));
        (server.submit)(TensorRef(place), params);
        self.lent.push((leaf.clone(), place));
        None
    }
}
