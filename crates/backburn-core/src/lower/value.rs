//! The machine that runs ops on a backend, and its values.

use alloc::boxed::Box;
use alloc::string::String;
use core::marker::PhantomData;

use super::prelude::*;
use super::spread::Compact;
use super::{Primitive, Runtime};
use crate::meta::Meta;
use crate::ops::machine::{Contents, Severity, Storage, Stowed, Values};

/// Runs each op at once, on the backend `K`.
pub struct Eager<K>(PhantomData<K>);

/// A tensor of the backend `K`, of any kind and rank.
pub type Concrete<K> = Val<Eager<K>>;

/// What a [`Concrete`] value is. All but plain floats are boxed, so that a value is a float with no tag beside it.
#[expect(missing_docs, reason = "a variant that is named after its type needs no words")]
pub enum Value<K: Runtime> {
    Float(K::Float),
    /// Floats whose broadcast is put off. Only rules make them.
    Spread(Box<Compact<K>>),
    Int(Box<K::Int>),
    Mask(Box<K::Mask>),
    Quantized(Box<K::Quantized>),
    /// No tensor, but only the place for a constant to be made.
    Device(Box<K::Device>),
}

impl<K: Kernels> Machine for Eager<K> {}

impl<K: Runtime> Values for Eager<K> {
    type Repr = Value<K>;

    #[inline]
    fn meta(value: &Value<K>) -> Meta {
        Self::with_meta(value, |shape, dtype| Meta { shape: shape.into(), dtype })
    }

    #[inline]
    fn with_meta<T>(value: &Value<K>, look: impl FnOnce(&[usize], DType) -> T) -> T {
        if let Value::Float(float) = value {
            return K::with_shape(float, |shape| look(shape, K::dtype(float)));
        }
        let (Meta { shape, dtype }, _) = value.describe();
        look(&shape, dtype)
    }

    #[inline]
    fn dtype(value: &Value<K>) -> DType {
        if let Value::Float(float) = value { K::dtype(float) } else { value.describe().0.dtype }
    }

    #[inline]
    fn rank(value: &Value<K>) -> usize {
        if let Value::Float(float) = value { K::rank(float) } else { value.describe().0.shape.len() }
    }

    fn bytes(value: &Value<K>) -> usize {
        let (meta, element) = value.describe();
        meta.shape.count() * element
    }

    fn device(value: &Value<K>) -> u64 {
        K::device_id(&value.device())
    }

    #[inline]
    fn storage(value: &Value<K>) -> Option<Storage<'_>> {
        K::storage(value.primitive()?)
    }

    /// A history, a tangent or a place in a trace would not come back.
    fn can_offload(value: &Value<K>) -> bool {
        !K::can(Capability::OnHost) && !K::can(Capability::Traces) && !K::takes_derivatives(&value.device())
    }

    fn offload(value: Value<K>) -> Stowed<Value<K>> {
        let Value::Float(float) = value else { unreachable!("only floats of a forward pass are offloaded") };
        K::offload(float)
    }

    fn severity(value: &Value<K>) -> Severity {
        let severity = |element: f64| match element {
            _ if element.is_nan() => Severity::NaN,
            _ if element.is_infinite() => Severity::Infinite,
            _ => Severity::Finite,
        };
        match value.primitive() {
            Some(Primitive::Float(float)) if !K::with_shape(float, |shape| shape.contains(&0)) => {
                K::read(float.clone()).into_iter().map(severity).max().unwrap_or_default()
            }
            _ => Severity::Finite,
        }
    }

    #[inline]
    fn contents(value: &Value<K>) -> Option<Contents> {
        let Primitive::Float(float) = value.primitive()? else { return None };
        #[cfg(feature = "cpu")]
        if K::can(Capability::CpuKernels)
            && !super::small::is_small::<K>(float)
            && let Some(contents) = super::cpu::survey::<K>(float)
        {
            return Some(contents);
        }
        K::contents(float)
    }

    fn lacks(value: &Value<K>, dtype: DType) -> Option<String> {
        K::lacks(&value.device(), dtype)
    }

    fn note_replacing_hook(value: &Value<K>) {
        if let Value::Float(float) = value {
            K::note_replacing_hook(float);
        }
    }

    fn is_differentiable() -> bool {
        K::can(Capability::Differentiates)
    }

    fn lives_on_host() -> bool {
        K::can(Capability::OnHost)
    }

    fn has_exact_products() -> bool {
        K::can(Capability::ExactProducts)
    }

    fn permutes_result(op: &Op) -> bool {
        use Op::*;
        K::can(Capability::ChannelsLast)
            && matches!(op, Conv(_) | DeformConv(_) | Interpolate(_) | MaxPool(_) | AvgPool(_) | AdaptiveAvgPool(_))
    }

    fn copies(op: &Op) -> bool {
        matches!(op, Op::Unfold(op) if op.step < op.size)
            && (K::has(Quirk::IgnoresStrides) || K::has(Quirk::WritesThroughViews))
    }

    fn processor(dtype: DType) -> Processor {
        match K::can(Capability::OnHost) {
            true if K::can(Capability::CpuKernels) && dtype != DType::F64 => Processor::Vector,
            true => Processor::Scalar,
            false => Processor::Gpu,
        }
    }
}

impl<K: Runtime> Clone for Value<K> {
    #[inline]
    fn clone(&self) -> Self {
        if let Self::Float(float) = self { Self::Float(float.clone()) } else { self.clone_boxed() }
    }
}

impl<K: Runtime> Value<K> {
    /// A float as a value.
    #[inline]
    pub fn float(tensor: K::Float) -> Concrete<K> {
        Val(Self::Float(tensor))
    }

    /// Integers as a value.
    pub fn int(tensor: K::Int) -> Concrete<K> {
        Val(Self::Int(Box::new(tensor)))
    }

    /// A mask as a value.
    pub fn mask(tensor: K::Mask) -> Concrete<K> {
        Val(Self::Mask(Box::new(tensor)))
    }

    /// Quantized floats as a value.
    pub fn quantized(tensor: K::Quantized) -> Concrete<K> {
        Val(Self::Quantized(Box::new(tensor)))
    }

    /// A value beside which constants are made on `device`.
    pub fn on(device: K::Device) -> Concrete<K> {
        Val(Self::Device(Box::new(device)))
    }

    /// The tensor that holds the elements.
    #[inline]
    pub(super) fn primitive(&self) -> Option<Primitive<'_, K>> {
        Some(match self {
            Self::Float(tensor) => Primitive::Float(tensor),
            Self::Spread(compact) => Primitive::Float(&compact.values),
            Self::Int(tensor) => Primitive::Int(&**tensor),
            Self::Mask(tensor) => Primitive::Mask(&**tensor),
            Self::Quantized(tensor) => Primitive::Quantized(&**tensor),
            Self::Device(_) => return None,
        })
    }

    fn device(&self) -> K::Device {
        match (self, self.primitive()) {
            (Self::Device(device), _) => (**device).clone(),
            (_, tensor) => K::device(tensor.expect("any other value has a tensor")),
        }
    }

    #[inline(never)]
    fn describe(&self) -> (Meta, usize) {
        let (meta, element) = self.primitive().map_or((Meta { shape: [0].into(), dtype: DType::Bool }, 0), K::describe);
        (if let Self::Spread(compact) = self { meta.reshaped(&compact.shape) } else { meta }, element)
    }

    #[inline(never)]
    fn clone_boxed(&self) -> Self {
        match self {
            Self::Float(tensor) => Self::Float(tensor.clone()),
            Self::Spread(compact) => {
                Self::Spread(Box::new(Compact { values: compact.values.clone(), shape: compact.shape.clone() }))
            }
            Self::Int(tensor) => Self::Int(tensor.clone()),
            Self::Mask(tensor) => Self::Mask(tensor.clone()),
            Self::Quantized(tensor) => Self::Quantized(tensor.clone()),
            Self::Device(device) => Self::Device(device.clone()),
        }
    }
}

/// Takes the tensor out of a value whose kind the op's signature fixes.
impl<K: Kernels> Concrete<K> {
    /// The floats.
    #[inline(always)]
    pub fn float(self) -> K::Float {
        match self.0 {
            Value::Float(tensor) => tensor,
            Value::Spread(compact) => compact.expanded(),
            other => not_a_float(other),
        }
    }

    /// The floats in a form that every op of their backend reads rightly, for code that is not ours.
    pub fn for_users(self) -> K::Float {
        views::for_users(self).float()
    }

    /// The integers.
    pub fn int(self) -> K::Int {
        let Value::Int(tensor) = self.0 else { unreachable!("this operand is an integer") };
        *tensor
    }

    /// The mask.
    pub fn mask(self) -> K::Mask {
        let Value::Mask(tensor) = self.0 else { unreachable!("this operand is a mask") };
        *tensor
    }

    /// The quantized floats.
    pub fn quantized(self) -> K::Quantized {
        let Value::Quantized(tensor) = self.0 else { unreachable!("this operand is quantized") };
        *tensor
    }

    /// Where it lies.
    pub fn device(&self) -> K::Device {
        self.0.device()
    }

    /// The floats in row-major order. It waits for the device.
    pub fn read(self) -> Vec<f64> {
        if self.is_empty() { Vec::new() } else { K::read(self.float()) }
    }

    /// Whether it has no element.
    #[inline]
    pub fn is_empty(&self) -> bool {
        Eager::<K>::with_meta(&self.0, |shape, _| shape.contains(&0))
    }

    #[inline]
    pub(super) fn is_float(&self) -> bool {
        matches!(self.0, Value::Float(_) | Value::Spread(_))
    }

    /// The same value, with a broadcast that was put off made now.
    #[inline]
    pub(super) fn materialised(self) -> Self {
        if let Value::Spread(compact) = self.0 { Value::float(compact.expanded()) } else { self }
    }
}

/// It takes the value, so that the caller holds no code to drop one.
#[cold]
fn not_a_float<K: Runtime>(_: Value<K>) -> ! {
    unreachable!("this operand is a float")
}
