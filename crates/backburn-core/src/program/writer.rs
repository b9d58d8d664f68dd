//! Symbols for what a backend is asked that is no single op: constants, draws, and integers with their widths.

use alloc::sync::Arc;
use alloc::vec;
use core::marker::PhantomData;
use core::ops::Range;

use super::{Symbol, tracing};
use crate::lower::Runtime;
use crate::meta::{DType, Meta};
use crate::ops::machine::Signature;
use crate::ops::*;

/// A number from the host. An `f64` does not hold every integer.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "each variant is named after its kind of number")]
pub enum Number {
    Real(f64),
    Whole(i64),
}

/// Makes the symbols of a trace whose tensors are said to lie on the devices of `K`.
pub struct Writer<K>(PhantomData<K>);

impl<K: Runtime<Device: Default + PartialEq>> Writer<K> {
    /// A value that no op makes.
    pub fn placeholder(meta: Meta, device: &K::Device) -> Symbol {
        Symbol::placeholder(meta.retyped(Self::in_program(meta.dtype, device)), Self::place(device))
    }

    /// Where `symbol` is said to lie.
    pub fn device_of(symbol: &Symbol) -> K::Device {
        symbol.place().and_then(|place| place.downcast_ref()).cloned().unwrap_or_default()
    }

    /// A program runs on one device, so a move changes only what the tensor says of itself.
    pub fn moved(symbol: Symbol, device: &K::Device) -> Symbol {
        if Self::device_of(&symbol) == *device {
            return symbol;
        }
        Symbol::all_from(Alias, [symbol], Self::place(device)).remove(0)
    }

    /// Integers in `dtype`, with no op if they have it.
    pub fn ints(symbol: Symbol, dtype: DType) -> Symbol {
        let dtype = Self::in_program(dtype, &Self::device_of(&symbol));
        symbol.to_ints(dtype)
    }

    /// Unlike [`ints`](Self::ints), this holds also if a feed comes in another width than it was traced with.
    pub fn cast(symbol: Symbol, dtype: DType) -> Symbol {
        ToInts::new(Self::in_program(dtype, &Self::device_of(&symbol))).of([symbol])
    }

    /// What the source `op` makes, in `dtype`.
    pub fn source(op: impl Into<Op>, device: &K::Device, dtype: DType) -> Symbol {
        let symbol = Symbol::all_from(op, [], Self::place(device)).remove(0);
        if symbol.dtype().is_int() { Self::ints(symbol, dtype) } else { symbol }
    }

    /// `value` everywhere.
    pub fn full(like: Meta, value: Number, device: &K::Device) -> Symbol {
        let meta = made(&like);
        let whole = match value {
            Number::Real(value) if meta.dtype.is_float() => {
                return Self::source(Full { meta, value }, device, like.dtype);
            }
            Number::Real(value) => value as i64,
            Number::Whole(whole) => whole,
        };
        if meta.dtype.is_float() || i32::try_from(whole).is_ok() {
            return Self::source(Full { meta, value: whole as f64 }, device, like.dtype);
        }
        Self::source(Integers { meta: meta.reshaped([1]), values: [whole].into() }, device, like.dtype)
            .expand(meta.shape)
    }

    /// The number `value` in the type of `x`, in a shape that broadcasts to its own.
    pub fn scalar(x: &Symbol, value: Number) -> Symbol {
        Self::full(x.meta().reshaped(&vec![1; x.rank()][..]), value, &Self::device_of(x))
    }

    /// `op` of the integers `x` and a number.
    pub fn with_scalar(op: impl Into<Op>, x: Symbol, number: Number) -> Symbol {
        Symbol::from_op(op, [x.clone(), Self::scalar(&x, number)])
    }

    /// Every so many integers of `range`.
    pub fn arange(range: Range<i64>, step: usize, device: &K::Device, dtype: DType) -> Symbol {
        let counts = Self::source(Arange { len: range.clone().step_by(step).count() }, device, dtype);
        let steps = if step == 1 { counts } else { Self::with_scalar(Mul, counts, Number::Whole(step as i64)) };
        if range.start == 0 { steps } else { Self::with_scalar(Add, steps, Number::Whole(range.start)) }
    }

    /// A draw that is no part of a traced function is some parameter's value, which only a feed can supply.
    pub fn random(like: Meta, (law, parameters): (Law, &[f64]), device: &K::Device) -> Symbol {
        if !tracing::draws_again() {
            return Self::placeholder(like, device);
        }
        Self::source(Random { meta: made(&like), law, parameters: parameters.into() }, device, like.dtype)
    }

    /// Whether any element of a mask is set, or any number is not zero, along an axis or at all.
    pub fn any(x: Symbol, dim: Option<usize>) -> Symbol {
        let ones = ToInts(None).of([if x.dtype() == DType::Bool { x } else { !is_zero(x) }]);
        !is_zero(match dim {
            Some(dim) => ones.sum_dim(dim),
            None => Sum.of([ones]),
        })
    }

    /// Like [`any`](Self::any), for all elements.
    pub fn all(x: Symbol, dim: Option<usize>) -> Symbol {
        !Self::any(if x.dtype() == DType::Bool { !x } else { is_zero(x) }, dim)
    }

    /// A program does not name the usual integer type of `device`, and so suits a device with another.
    fn in_program(dtype: DType, device: &K::Device) -> DType {
        if dtype == K::int_dtype(device) { DType::Int } else { dtype }
    }

    fn place(device: &K::Device) -> Option<AnyDevice> {
        Some(Arc::new(device.clone()))
    }
}

/// What a source makes in place of such a tensor. Integers get their width afterwards.
fn made(like: &Meta) -> Meta {
    if like.dtype.is_int() { like.retyped(DType::Int) } else { like.clone() }
}

fn is_zero(x: Symbol) -> Symbol {
    if x.dtype().is_float() {
        return x.equals(0.0);
    }
    Relate(Relation::Equal).of([x.clone(), x.zeros(&vec![1; x.rank()][..])])
}
