//! Burn's backends as the core sees them. The kernels are beside the methods, in `backend/ops`.

pub(crate) mod convert;
mod family;
mod flex;
#[cfg(feature = "cpu")]
mod lending;
pub(crate) mod transfer;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::marker::PhantomData;

#[cfg(feature = "cpu")]
use backburn_core::lower::cpu::kernels::{Array, Element, View};
use backburn_core::lower::matrices::{self, HostFloats};
use backburn_core::lower::{self, Capability, Kernels, Primitive, Quirk, Runtime, Sharing, Slow};
use backburn_core::meta::{DType, Meta};
use backburn_core::ops::Op;
use backburn_core::ops::machine::{Contents, Storage, Stowed};
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{Backend, DeviceId, DeviceOps, TensorData, TensorMetadata, read_sync};
pub use family::BackendFamily;

/// The backend `B`.
pub struct Burn<B>(PhantomData<B>);

/// The machine that runs ops on `B`, what its values are, and a tensor of any kind and rank there.
pub(crate) type Eager<B> = lower::Eager<Burn<B>>;
pub(crate) type Value<B> = lower::Value<Burn<B>>;
pub(crate) type Concrete<B> = lower::Concrete<Burn<B>>;

impl<B: Backend> Kernels for Burn<B> {}

impl<B: Backend> Runtime for Burn<B> {
    type Float = FloatTensor<B>;
    type Int = IntTensor<B>;
    type Mask = BoolTensor<B>;
    type Quantized = QuantizedTensor<B>;
    type Device = B::Device;

    #[inline]
    fn has(quirk: Quirk) -> bool {
        BackendFamily::of::<B>().has(quirk)
    }

    #[inline]
    fn can(capability: Capability) -> bool {
        BackendFamily::of::<B>().can::<B>(capability)
    }

    #[inline]
    fn is_slow_at(work: Slow) -> bool {
        BackendFamily::of::<B>().is_slow_at(work)
    }

    fn sharing(device: &B::Device) -> Sharing {
        match BackendFamily::on::<B>(device) {
            BackendFamily::LibTorch => Sharing::Unfolded,
            BackendFamily::Unknown => Sharing::Copied,
            _ => Sharing::Counted,
        }
    }

    /// Burn's traits give only a copy of the shape, which takes a good part of a small op's time.
    #[inline]
    fn with_shape<T>(float: &FloatTensor<B>, look: impl FnOnce(&[usize]) -> T) -> T {
        let copy;
        look(match flex::shape(float) {
            Some(shape) => shape,
            None => {
                copy = float.shape();
                &copy
            }
        })
    }

    #[inline]
    fn rank(float: &FloatTensor<B>) -> usize {
        float.rank()
    }

    #[inline]
    fn dtype(float: &FloatTensor<B>) -> DType {
        convert::our_dtype(float.dtype())
    }

    fn describe(tensor: Primitive<Self>) -> (Meta, usize) {
        match tensor {
            Primitive::Float(tensor) => (convert::meta(tensor), tensor.dtype().size()),
            Primitive::Int(tensor) => (convert::meta(tensor), tensor.dtype().size()),
            Primitive::Mask(tensor) => (convert::meta(tensor), tensor.dtype().size()),
            Primitive::Quantized(tensor) => (convert::meta(tensor), tensor.dtype().size()),
        }
    }

    fn device(tensor: Primitive<Self>) -> B::Device {
        match tensor {
            Primitive::Float(tensor) => B::float_device(tensor),
            Primitive::Int(tensor) => B::int_device(tensor),
            Primitive::Mask(tensor) => B::bool_device(tensor),
            Primitive::Quantized(tensor) => B::q_device(tensor),
        }
    }

    fn device_id(device: &B::Device) -> u64 {
        let DeviceId { type_id, index_id } = device.id();
        u64::from(type_id) << 32 | u64::from(index_id)
    }

    fn int_dtype(device: &B::Device) -> DType {
        convert::our_dtype(convert::int_dtype::<B>(device).into())
    }

    fn takes_derivatives(device: &B::Device) -> bool {
        match BackendFamily::of::<B>() {
            BackendFamily::Trace => false,
            family => family == BackendFamily::Decorator || B::ad_enabled(device),
        }
    }

    fn lacks(device: &B::Device, dtype: DType) -> Option<String> {
        let is_supported = B::supports_dtype(device, convert::dtype::<B>(dtype, device));
        (!is_supported).then(|| format!("{} on {device:?}", B::name(device)))
    }

    fn read(float: FloatTensor<B>) -> Vec<f64> {
        into_data::<B>(float).iter().collect()
    }

    fn download(float: FloatTensor<B>) -> HostFloats {
        let data = into_data::<B>(float);
        let elements = match data.dtype {
            burn_backend::DType::F64 => data.into_vec().map(HostFloats::F64),
            _ => data.into_vec().map(HostFloats::F32),
        };
        elements.expect("they have that type")
    }

    fn upload(elements: HostFloats, shape: &[usize], device: &B::Device) -> FloatTensor<B> {
        let data = match elements {
            HostFloats::F32(elements) => TensorData::new(elements, convert::shape(shape)),
            HostFloats::F64(elements) => TensorData::new(elements, convert::shape(shape)),
        };
        B::float_from_data(data, device)
    }

    fn run_matrix_op(op: Op, args: Vec<Concrete<B>>) -> Vec<Concrete<B>> {
        #[cfg(feature = "std")]
        if let Some(entrance) = crate::backend::entrance::entrance::<B>() {
            let floats = args.into_iter().map(Concrete::float).collect();
            return (entrance.run_matrix_op)(&op, floats).into_iter().map(Value::float).collect();
        }
        matrices::on_host(&op, args)
    }

    fn offload(float: FloatTensor<B>) -> Stowed<Value<B>> {
        let device = B::float_device(&float);
        let data = into_data::<B>(float);
        Arc::new(move || Value::Float(B::float_from_data(data.clone(), &device)))
    }

    #[inline]
    fn storage(tensor: Primitive<'_, Self>) -> Option<Storage<'_>> {
        match tensor {
            Primitive::Float(tensor) => flex::storage(tensor),
            Primitive::Int(tensor) => flex::storage(tensor),
            Primitive::Mask(tensor) => flex::storage(tensor),
            Primitive::Quantized(tensor) => flex::storage(tensor),
        }
    }

    #[inline]
    fn is_dense(tensor: Primitive<Self>) -> bool {
        match tensor {
            Primitive::Float(tensor) => flex::is_dense(tensor),
            Primitive::Int(tensor) => flex::is_dense(tensor),
            Primitive::Mask(_) | Primitive::Quantized(_) => false,
        }
    }

    #[inline]
    fn contents(float: &FloatTensor<B>) -> Option<Contents> {
        flex::contents(float)
    }

    #[inline]
    fn floats(float: &FloatTensor<B>) -> Option<&[f32]> {
        flex::floats(float)
    }

    #[inline]
    fn floats_mut(float: &mut FloatTensor<B>) -> Option<&mut [f32]> {
        flex::floats_mut(float)
    }

    #[inline]
    fn is_unique(float: &FloatTensor<B>) -> bool {
        flex::is_unique(float)
    }

    #[cfg(feature = "cpu")]
    #[inline]
    fn view(tensor: Primitive<'_, Self>) -> Option<View<'_>> {
        match tensor {
            _ if !Self::can(Capability::CpuKernels) => None,
            Primitive::Float(tensor) => lending::view(tensor),
            Primitive::Int(tensor) => lending::view(tensor),
            Primitive::Mask(tensor) => lending::view(tensor),
            Primitive::Quantized(tensor) => lending::quantized_view(tensor),
        }
    }

    #[cfg(feature = "cpu")]
    #[inline]
    fn spare_view(float: &mut FloatTensor<B>) -> Option<View<'_>> {
        lending::spare_view(float).filter(|_| Self::can(Capability::CpuKernels))
    }

    #[cfg(feature = "cpu")]
    #[inline]
    fn adopt(array: Array) -> Concrete<B> {
        match array.element {
            Element::I64 | Element::I32 | Element::I8 => Value::int(lending::adopt(array)),
            Element::Bool => Value::mask(lending::adopt(array)),
            _ => Value::float(lending::adopt(array)),
        }
    }

    #[cfg(feature = "std")]
    fn note_replacing_hook(float: &FloatTensor<B>) {
        crate::program::note_hook::<B>(float);
    }
}

/// It waits for the device.
fn into_data<B: Backend>(float: FloatTensor<B>) -> TensorData {
    read_sync(B::float_into_data(float)).expect("a tensor can be read from its device")
}
