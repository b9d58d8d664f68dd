//! A backend with any number of devices, which all compute with burn-flex.
//!
//! It refuses operands on different devices. Like a GPU, it gives the result of a collective before it is there.

mod collective;
mod ops;

use std::sync::{Arc, OnceLock};

use burn_backend::quantization::QuantScheme;
use burn_backend::{Backend, BackendTypes, DType, DTypeUsageSet, DeviceId, DeviceOps, QTensorPrimitive};
use burn_backend::{Shape, TensorMetadata};
use burn_flex::{Flex, FlexDevice, FlexQTensor, FlexTensor};

#[derive(Clone, Debug, Default)]
pub struct Devices;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Device(pub u16);

impl burn_backend::Device for Device {
    fn from_id(id: DeviceId) -> Self {
        Self(id.index_id)
    }

    fn to_id(&self) -> DeviceId {
        DeviceId::new(0, self.0)
    }
}

impl DeviceOps for Device {}

/// A tensor of flex, on a device.
#[derive(Clone, Debug)]
pub struct Placed<T> {
    device: Device,
    /// The value, or one of the same shape and type if it is `awaited`.
    value: T,
    awaited: Option<Arc<OnceLock<T>>>,
}

impl<T: Clone> Placed<T> {
    fn new(value: T, device: Device) -> Self {
        Self { device, value, awaited: None }
    }

    fn into_value(self) -> T {
        self.awaited.map_or(self.value, |result| result.get().expect("a collective was read too soon").clone())
    }
}

impl<T: TensorMetadata> TensorMetadata for Placed<T> {
    fn dtype(&self) -> DType {
        self.value.dtype()
    }

    fn shape(&self) -> Shape {
        self.value.shape()
    }
}

impl QTensorPrimitive for Placed<FlexQTensor> {
    fn scheme(&self) -> &QuantScheme {
        self.value.scheme()
    }
}

impl BackendTypes for Devices {
    type Device = Device;
    type FloatTensorPrimitive = Placed<FlexTensor>;
    type FloatElem = f32;
    type IntTensorPrimitive = Placed<FlexTensor>;
    type IntElem = i32;
    type BoolTensorPrimitive = Placed<FlexTensor>;
    type BoolElem = bool;
    type QuantizedTensorPrimitive = Placed<FlexQTensor>;
}

impl Backend for Devices {
    fn name(_: &Device) -> String {
        "devices".into()
    }

    fn seed(_: &Device, seed: u64) {
        <Flex>::seed(&FlexDevice, seed);
    }

    fn dtype_usage(_: &Device, dtype: DType) -> DTypeUsageSet {
        <Flex>::dtype_usage(&FlexDevice, dtype)
    }

    fn device_count(_: u16) -> usize {
        u16::MAX.into()
    }
}
