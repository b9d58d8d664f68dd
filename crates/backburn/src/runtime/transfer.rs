//! Moving tensors between devices.
//!
//! CubeCL sends tensors by collective calls that only its CUDA runtime has. Elsewhere the result has no memory, or with
//! fusion is zeros. So unless the backend is known to do better, tensors go through the host.

use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{Backend, ExecutionError, TensorData, try_read_sync};

use super::BackendFamily;

macro_rules! transfers {
    ($($tensor:ident: $to_device:ident $device:ident $into_data:ident $from_data:ident;)+) => {$(
        pub fn $to_device<B: Backend>(x: $tensor<B>, device: &B::Device) -> $tensor<B> {
            let from = B::$device(&x);
            // LibTorch would give an alias that it takes for unshared.
            if from == *device {
                return x;
            }
            if reaches::<B>(&from, device) {
                return B::$to_device(x, device);
            }
            B::$from_data(wait_for(B::$into_data(x)), device)
        }
    )+};
}

transfers! {
    FloatTensor: float_to_device float_device float_into_data float_from_data;
    IntTensor: int_to_device int_device int_into_data int_from_data;
    BoolTensor: bool_to_device bool_device bool_into_data bool_from_data;
    QuantizedTensor: q_to_device q_device q_into_data q_from_data;
}

/// The host is no way for a tensor with a history.
fn reaches<B: Backend>(from: &B::Device, to: &B::Device) -> bool {
    let has_own_transfers = |device| match BackendFamily::on::<B>(device) {
        BackendFamily::CubeCl | BackendFamily::Dispatch | BackendFamily::Unknown => {
            B::name(device).contains("cubecl<cuda")
        }
        _ => true,
    };
    B::ad_enabled(from) || has_own_transfers(from) && has_own_transfers(to)
}

/// A browser cannot wait for the device.
fn wait_for(read: impl Future<Output = Result<TensorData, ExecutionError>>) -> TensorData {
    match try_read_sync(read) {
        Some(Ok(data)) => data,
        Some(Err(error)) => panic!("to_device: the tensor could not be read from its device: {error}"),
        None => {
            panic!("to_device: this backend cannot move a tensor here. Use `into_data_async`, and `from_data` there")
        }
    }
}
