//! Lends the buffers of burn-flex to the kernels of backburn-cpu, and makes its tensors from their results.

#![allow(unsafe_code, reason = "Burn takes a foreign buffer in no other way")]

use alloc::boxed::Box;
use core::any::Any;
use core::mem::MaybeUninit;

use backburn_core::lower::cpu::kernels::{Array, Buffer, Element, Layout, View};
use burn_backend::{BoolStore, DType, bf16, f16};
use burn_flex::{FlexQTensor, FlexTensor};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

#[inline]
pub fn view(tensor: &dyn Any) -> Option<View<'_>> {
    let tensor = tensor.downcast_ref::<FlexTensor>()?;
    View::new(tensor.bytes(), element(tensor.dtype())?, layout(tensor))
}

#[inline]
pub fn spare_view(float: &mut dyn Any) -> Option<View<'_>> {
    let tensor = float.downcast_mut::<FlexTensor>()?;
    let element = element(tensor.dtype())?;
    let storage: Option<*mut [u8]> = match element {
        _ if !tensor.is_unique() => None,
        Element::F64 => tensor.try_storage_mut::<f64>().map(bytes),
        Element::F32 => tensor.try_storage_mut::<f32>().map(bytes),
        Element::F16 => tensor.try_storage_mut::<f16>().map(bytes),
        Element::BF16 => tensor.try_storage_mut::<bf16>().map(bytes),
        _ => None,
    };
    let Some(storage) = storage else { return View::new(tensor.bytes(), element, layout(tensor)) };
    // SAFETY: the tensor is borrowed alone for as long as the view lives, and its layout lies outside its storage.
    View::spare(unsafe { &mut *storage }, element, layout(tensor))
}

/// Only a tensor with one scale is lent, since a block of this release need not be a run of elements.
pub fn quantized_view(tensor: &dyn Any) -> Option<View<'_>> {
    let tensor = tensor.downcast_ref::<FlexQTensor>()?;
    let DType::QFloat(scheme) = burn_backend::TensorMetadata::dtype(tensor) else { return None };
    view(tensor.tensor()).filter(|_| scheme.block_size().is_none())?.scaled(tensor.scales())
}

/// The tensor that owns `array`. `T` must be burn-flex's.
#[inline]
pub fn adopt<T: Any>(array: Array) -> T {
    let tensor: &mut dyn Any = &mut Some(tensor(array));
    tensor.downcast_mut::<Option<T>>().and_then(Option::take).expect("only burn-flex lends its buffers")
}

fn tensor(Array { buffer, element, shape }: Array) -> FlexTensor {
    let dtype = match element {
        Element::F64 => DType::F64,
        Element::F32 => DType::F32,
        Element::F16 => DType::F16,
        Element::BF16 => DType::BF16,
        Element::I64 => DType::I64,
        Element::I32 => DType::I32,
        Element::I8 => DType::I8,
        Element::Bool => DType::Bool(BoolStore::Native),
    };
    let len = buffer.memory().len();
    // SAFETY: a kernel initialises all of its result.
    let bytes = unsafe { Bytes::from_controller(Box::new(Adopted(buffer)), len) };
    FlexTensor::new(bytes, burn_flex::Layout::contiguous(super::convert::shape(&shape)), dtype)
}

#[inline]
fn bytes<T>(elements: &mut [T]) -> *mut [u8] {
    let len = size_of_val(elements);
    core::ptr::slice_from_raw_parts_mut(elements.as_mut_ptr().cast(), len)
}

#[inline]
fn element(dtype: DType) -> Option<Element> {
    Some(match dtype {
        DType::F64 => Element::F64,
        DType::F32 => Element::F32,
        DType::F16 => Element::F16,
        DType::BF16 => Element::BF16,
        DType::I64 => Element::I64,
        DType::I32 => Element::I32,
        DType::I8 => Element::I8,
        DType::Bool(_) if dtype.size() == 1 => Element::Bool,
        _ => return None,
    })
}

#[inline]
fn layout(tensor: &FlexTensor) -> Layout<'_> {
    let layout = tensor.layout();
    Layout { shape: layout.shape(), strides: layout.strides(), start: layout.start_offset() }
}

struct Adopted(Buffer);

impl AllocationController for Adopted {
    fn alloc_align(&self) -> usize {
        Buffer::ALIGN
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(self.0.memory())
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        Ok(self.0.memory_mut())
    }
}
