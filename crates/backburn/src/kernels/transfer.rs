//! Moving floats between devices.

use burn_backend::try_read_sync;

use super::prelude::*;

/// CubeCL sends tensors by collective calls that its wgpu runtime lacks. The result then has no memory, or with fusion
/// is zeros. The way through the host waits for the device, which a browser cannot do.
pub fn to_device<B: Backend>(x: FloatTensor<B>, device: &B::Device) -> FloatTensor<B> {
    if Profile::of::<B>().transfers || B::float_device(&x) == *device {
        return B::float_to_device(x, device);
    }
    match try_read_sync(B::float_into_data(x)) {
        Some(Ok(data)) => B::float_from_data(data, device),
        Some(Err(error)) => panic!("to_device: the tensor could not be read from its device: {error}"),
        None => panic!("to_device: wgpu cannot move a tensor here. Use `into_data_async`, and `from_data` there"),
    }
}
