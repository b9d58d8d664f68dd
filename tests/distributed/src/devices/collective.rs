//! All-reduce: the calls of each device are matched in order, and the last to arrive fills in all results.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, OnceLock};

use burn_backend::DeviceId;
use burn_backend::distributed::{CollectiveTensor, DistributedBackend, ReduceOperation};
use burn_backend::ops::FloatTensorOps;
use burn_flex::{Flex, FlexTensor};

use super::{Device, Devices, Placed};

/// A term, and where its device awaits the result.
type Call = (FlexTensor, Arc<OnceLock<FlexTensor>>);

static WAITING: Mutex<BTreeMap<u16, VecDeque<Call>>> = Mutex::new(BTreeMap::new());
static FINISHED: Condvar = Condvar::new();

impl DistributedBackend for Devices {
    fn all_reduce(tensor: Placed<FlexTensor>, op: ReduceOperation, group: Vec<DeviceId>) -> CollectiveTensor<Self> {
        let (device, value, result) = (tensor.device, tensor.into_value(), Arc::new(OnceLock::new()));
        let mut waiting = WAITING.lock().unwrap();
        waiting.entry(device.0).or_default().push_back((value.clone(), result.clone()));
        if group.iter().all(|member| waiting.get(&member.index_id).is_some_and(|calls| !calls.is_empty())) {
            let oldest = |member: &DeviceId| waiting.get_mut(&member.index_id)?.pop_front();
            let (terms, results): (Vec<_>, Vec<_>) = group.iter().filter_map(oldest).unzip();
            let count = if op == ReduceOperation::Mean { group.len() as f64 } else { 1.0 };
            let total = <Flex>::float_div_scalar(terms.into_iter().reduce(<Flex>::float_add).unwrap(), count.into());
            results.iter().for_each(|result| result.set(total.clone()).unwrap());
            FINISHED.notify_all();
        }
        CollectiveTensor::new(Placed { device, value, awaited: Some(result) })
    }

    fn sync_collective(device: &Device) {
        let is_busy = |waiting: &mut BTreeMap<_, VecDeque<_>>| waiting.get(&device.0).is_some_and(|it| !it.is_empty());
        drop(FINISHED.wait_while(WAITING.lock().unwrap(), is_busy).unwrap());
    }
}
