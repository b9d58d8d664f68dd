//! Burn's `DistributedDataParallel`: the threads of one process each train on a device, and a server reduces gradients.

#![allow(unsafe_code, reason = "Burn's server takes raw pointers")]

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::TypeId;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Barrier;

use backburn_core::Error;
use backburn_core::engine::backward::{self, GradientMaps, Listener, Request};
use backburn_core::engine::graph::Label;
use backburn_core::training::{Server, backward_reducing};
use burn_backend::Backend;
use burn_backend::distributed::{DistributedParamId, DistributedParams, TensorRef};
use burn_backend::tensor::FloatTensor;
use spin::mutex::SpinMutex;

use crate::AutodiffTensor;
use crate::runtime::{Concrete, Eager, Value};

/// Until a tensor is distributed, no pass needs to look for one.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// For each backend whose server runs. That hangs if one device begins a pass before another has ended the one before.
static ENDS_OF_PASSES: SpinMutex<BTreeMap<TypeId, Arc<Barrier>>> = SpinMutex::new(BTreeMap::new());

/// Burn keeps a server that is running.
pub(crate) fn note_start<B: Backend>(devices: usize) {
    ENDS_OF_PASSES.lock().entry(TypeId::of::<B>()).or_insert_with(|| Arc::new(Barrier::new(devices)));
}

pub(crate) fn note_close<B: Backend>() {
    ENDS_OF_PASSES.lock().remove(&TypeId::of::<B>());
}

pub(crate) fn mark<B: Backend>(tensor: AutodiffTensor<B>, param_id: DistributedParamId) -> AutodiffTensor<B> {
    IS_IN_USE.store(true, Relaxed);
    AutodiffTensor::from_tracked(tensor.into_tracked().labelled(Label::new(DistributedParams { param_id })))
}

pub(crate) fn mark_of<B: Backend>(tensor: &AutodiffTensor<B>) -> Option<DistributedParams> {
    tensor.clone().into_tracked().label().map(params)
}

/// The core's function of this name, with the gradients of distributed tensors reduced.
pub fn backward_announcing<B: Backend>(
    request: Request<Eager<B>>,
    listener: Option<&mut dyn Listener<Eager<B>>>,
) -> Result<GradientMaps, Error> {
    match request.roots.first().filter(|_| IS_IN_USE.load(Relaxed)).map(|root| root.tensor.value.device()) {
        Some(device) => backward_reducing(request, listener, Client::<B>(device)),
        None => backward::backward_announcing(request, listener),
    }
}

/// The way of one device to the server.
struct Client<B: Backend>(B::Device);

impl<B: Backend> Server<Eager<B>> for Client<B> {
    /// Where the server writes the reduced gradient. If the pass is cut short it may still do so, so that is leaked.
    type Loan = *mut FloatTensor<B>;

    /// Without a server, Burn's methods do nothing, and each gradient stays as it is.
    fn connect(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn register(&self, labels: &[&Label]) {
        B::register_sync_parameters(&self.0, labels.iter().copied().map(params).collect());
    }

    fn lend(&self, gradient: Concrete<B>, label: &Label) -> Self::Loan {
        let place = Box::into_raw(Box::new(gradient.for_users()));
        B::submit_gradient_sync(TensorRef(place), params(label));
        place
    }

    fn recall(&self, loans: Vec<Self::Loan>) -> Vec<Concrete<B>> {
        B::submit_sync_collective(&self.0);
        let end_of_pass = ENDS_OF_PASSES.lock().get(&TypeId::of::<B>()).cloned();
        end_of_pass.map(|barrier| barrier.wait());
        // SAFETY: each place came from a box. The server had dealt with all of this device's gradients when it answered.
        loans.into_iter().map(|place| Value::float(*unsafe { Box::from_raw(place) })).collect()
    }
}

fn params(label: &Label) -> DistributedParams {
    label.get().cloned().expect("only distributed tensors have a label")
}
