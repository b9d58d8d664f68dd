//! A backend with several devices and an `all_reduce`, which of Burn's own only CUDA has. It computes on flex.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use burn::backend::{
    BoolStore, DType, DTypeUsage, DTypeUsageSet, Device, DeviceId, DeviceOps, DeviceSettings, ExecutionError, Flex,
    Shape, TensorData, read_sync,
};
use burn_ir::{AllReduceOpIr, DistributedOperationIr, GraphBindings, GraphId, OperationIr, TensorId, TensorIr};
use burn_router::{BackendRouter, MultiBackendBridge, RouterChannel, RouterClient, RouterTensor, TensorInterpreter};

pub type Cards = BackendRouter<Card>;

/// It is the device, and all that a router asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Card(pub u16);

/// The memory of all cards.
static FLEX: LazyLock<Mutex<TensorInterpreter<Flex>>> =
    LazyLock::new(|| TensorInterpreter::new(Default::default()).into());

/// The terms that have come for a reduction. As on a GPU, no result exists before the last has.
static TERMS: Mutex<Vec<(TensorId, TensorData)>> = Mutex::new(Vec::new());

fn read(tensor: TensorIr) -> TensorData {
    read_sync(FLEX.lock().unwrap().read_tensor_async(tensor)).unwrap()
}

fn take_the_mean(AllReduceOpIr { tensor, out, device_ids, .. }: AllReduceOpIr) {
    let mut terms = TERMS.lock().unwrap();
    terms.push((out.id, read(tensor)));
    if terms.len() == device_ids.len() {
        let mean = |place| {
            terms.iter().map(|(_, term)| term.iter::<f32>().nth(place).unwrap()).sum::<f32>() / terms.len() as f32
        };
        let data = TensorData::new((0..out.shape.num_elements()).map(mean).collect(), out.shape);
        terms.drain(..).for_each(|(id, _)| FLEX.lock().unwrap().register_tensor_data_id(id, data.clone()));
    }
}

impl Device for Card {
    fn from_id(id: DeviceId) -> Self {
        Self(id.index_id)
    }

    fn to_id(&self) -> DeviceId {
        DeviceId { type_id: 0, index_id: self.0 }
    }
}

impl DeviceOps for Card {
    fn defaults(&self) -> DeviceSettings {
        DeviceSettings::new(DType::F32, DType::I32, DType::Bool(BoolStore::Native), Default::default())
    }
}

impl RouterClient for Card {
    type Device = Self;

    fn register_op(&self, op: OperationIr) {
        match op {
            OperationIr::Distributed(DistributedOperationIr::AllReduce(term)) => take_the_mean(term),
            OperationIr::Distributed(DistributedOperationIr::SyncCollective) => {}
            op => FLEX.lock().unwrap().register_op(op),
        }
    }

    fn read_tensor_async(
        &self,
        tensor: TensorIr,
    ) -> std::pin::Pin<Box<dyn Future<Output = Result<TensorData, ExecutionError>> + Send>> {
        Box::pin(std::future::ready(Ok(read(tensor))))
    }

    fn create_empty_handle(&self) -> TensorId {
        static MADE: AtomicU64 = AtomicU64::new(0);
        TensorId::new(MADE.fetch_add(1, Relaxed))
    }

    fn register_tensor_data(&self, data: TensorData) -> RouterTensor<Self> {
        let tensor = RouterTensor::new(self.create_empty_handle(), data.shape().clone(), data.dtype(), *self);
        FLEX.lock().unwrap().register_tensor_data_id(tensor.id(), data);
        tensor
    }

    fn device(&self) -> Self {
        *self
    }

    fn dtype_usage(&self, _: DType) -> DTypeUsageSet {
        DTypeUsage::general()
    }

    fn sync(&self) -> Result<(), ExecutionError> {
        Ok(())
    }

    fn flush(&self) {}

    fn seed(&self, _: u64) {}

    fn register_and_execute_graph(&self, _: GraphId, _: Vec<OperationIr>, _: GraphBindings) {
        unreachable!("nothing fuses")
    }

    fn execute_graph(&self, _: GraphId, _: GraphBindings) {
        unreachable!("nothing fuses")
    }

    fn register_alias(&self, _: TensorId, _: TensorId) {
        unreachable!("nothing fuses")
    }
}

impl RouterChannel for Card {
    type Device = Self;
    type Bridge = Self;
    type Client = Self;

    fn name(_: &Self) -> String {
        "cards".into()
    }

    fn init_client(card: &Self) -> Self {
        *card
    }

    fn get_tensor_handle(tensor: &TensorIr, _: &Self) -> TensorData {
        read(tensor.clone())
    }

    fn register_tensor(card: &Self, data: TensorData, _: Shape, _: DType) -> RouterTensor<Self> {
        card.register_tensor_data(data)
    }
}

impl MultiBackendBridge for Card {
    type TensorHandle = TensorData;
    type Device = Self;

    fn change_backend_float(data: TensorData, _: Shape, _: &Self) -> TensorData {
        data
    }

    fn change_backend_int(data: TensorData, _: Shape, _: &Self) -> TensorData {
        data
    }

    fn change_backend_bool(data: TensorData, _: Shape, _: &Self) -> TensorData {
        data
    }
}
