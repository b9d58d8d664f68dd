//! Burn's collectives. `all_reduce` is differentiable.

use alloc::vec::Vec;

use backburn_core::methods;
use burn_backend::distributed::{CollectiveTensor, DistributedConfig, DistributedOps, ReduceOperation};
use burn_backend::{Backend, DeviceId};

use crate::checkpoint::base::Checkpointer;
use crate::ops::{Backward, Ops, OpsKind, unary};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Gradients};

impl<B: Backend, S: CheckpointStrategy> DistributedOps<Self> for Autodiff<B, S> {
    forwarded! {
        fn submit_sync_collective(device: Device) -> ();
        fn sync_collective(device: Device) -> ();
    }

    fn start_communication_server(devices: &[B::Device], config: DistributedConfig) {
        B::start_communication_server(devices, config);
        #[cfg(feature = "std")]
        crate::reduction::note_start::<B>(devices.len());
    }

    fn close_communication_server(device: &B::Device) {
        B::close_communication_server(device);
        #[cfg(feature = "std")]
        crate::reduction::note_close::<B>();
    }

    /// It waits for the result, since only unsafe code can record a tensor that is still being reduced.
    fn all_reduce(x: AutodiffTensor<B>, op: ReduceOperation, devices: Vec<DeviceId>) -> CollectiveTensor<Self> {
        let (x, node) = x.into_parts();
        let reduced = B::all_reduce(x, op, devices.clone()).resolve();
        CollectiveTensor::new(match AllReduce.prepare::<S>([node]).compute_bound().stateful() {
            OpsKind::Tracked(prep) => prep.finish((op, devices), reduced),
            OpsKind::UnTracked(prep) => prep.finish(reduced),
        })
    }
}

#[derive(Debug)]
struct AllReduce;

/// A sum or a mean over devices is its own transpose.
impl<B: Backend> Backward<B, 1> for AllReduce {
    type State = (ReduceOperation, Vec<DeviceId>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (op, devices) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| B::all_reduce(grad, op, devices).resolve());
    }
}
