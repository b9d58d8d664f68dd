//! A backend decorator that notes the name of every method called on it.
//!
//! `Autodiff<Counting<B>>` shows exactly what backburn asks of `B`. Every method is forwarded, those with defaults
//! too, so what `B` does inside a call is not noted. The log is per thread: tests that run side by side do not see
//! each other's calls.

use burn_backend::ops::{TransactionOps, TransactionPrimitive, TransactionPrimitiveData};
use burn_backend::tensor::Device;
use burn_backend::{Backend, BackendTypes, DType, DTypeUsageSet, ExecutionError, TensorData};
use std::cell::RefCell;
use std::marker::PhantomData;

/// Implements the methods of a table. A row is a signature, optionally a function that converts the result, and the
/// methods that share them.
macro_rules! forward {
    ($($parameters:tt -> $result:ty $(where $convert:ident)? { $($method:ident)+ })+) => {
        $(forward!(@row $parameters -> $result, [$($convert)?] $($method)+);)+
    };
    (@row $parameters:tt -> $result:ty, $convert:tt $($method:ident)+) => {
        $(forward!(@method $method $parameters -> $result, $convert);)+
    };
    (@method $method:ident ($($name:ident: $type:ty),*) -> $result:ty, [$($convert:ident)?]) => {
        fn $method($($name: $type),*) -> $result {
            log(stringify!($method));
            $($convert)?(B::$method($($name),*))
        }
    };
}

mod discrete;
mod float;
mod modules;
mod quantized;

thread_local! {
    /// `None` outside [`calls`], so that a long test neither allocates for the log nor fills it.
    static LOG: RefCell<Option<Vec<&'static str>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the names of the methods that it called on any [`Counting`] on this thread, in order.
pub fn calls<T>(work: impl FnOnce() -> T) -> (T, Vec<&'static str>) {
    let outer = LOG.replace(Some(Vec::new()));
    let result = work();
    let names = LOG.replace(outer).unwrap_or_default();
    names.iter().copied().for_each(log);
    (result, names)
}

fn log(method: &'static str) {
    LOG.with_borrow_mut(|log| log.iter_mut().for_each(|names| names.push(method)));
}

/// The backend `B`, with its primitives, device and name, whose calls [`calls`] can list.
#[derive(Clone, Debug, Default)]
pub struct Counting<B>(PhantomData<B>);

impl<B: Backend> BackendTypes for Counting<B> {
    type Device = B::Device;
    type FloatTensorPrimitive = B::FloatTensorPrimitive;
    type FloatElem = B::FloatElem;
    type IntTensorPrimitive = B::IntTensorPrimitive;
    type IntElem = B::IntElem;
    type BoolTensorPrimitive = B::BoolTensorPrimitive;
    type BoolElem = B::BoolElem;
    type QuantizedTensorPrimitive = B::QuantizedTensorPrimitive;
}

impl<B: Backend> Backend for Counting<B> {
    forward! {
        (device: &Device<B>) -> bool { ad_enabled }
        (device: &Device<B>) -> () { memory_cleanup }
        (device: &Device<B>) -> String { name }
        (device: &Device<B>, seed: u64) -> () { seed }
        (device: &Device<B>) -> Result<(), ExecutionError> { sync }
        (device: &Device<B>, dtype: DType) -> bool { supports_dtype }
        (device: &Device<B>, dtype: DType) -> DTypeUsageSet { dtype_usage }
        (type_id: u16) -> usize { device_count }
    }

    fn memory_persistent_allocations<Output: Send, Input: Send, Func: Fn(Input) -> Output + Send>(
        device: &Device<B>,
        input: Input,
        func: Func,
    ) -> Output {
        log("memory_persistent_allocations");
        B::memory_persistent_allocations(device, input, func)
    }

    fn staging<'a, Iter: Iterator<Item = &'a mut TensorData>>(data: Iter, device: &Device<B>) {
        log("staging");
        B::staging(data, device);
    }
}

impl<B: Backend> TransactionOps<Self> for Counting<B> {
    fn tr_execute(
        transaction: TransactionPrimitive<Self>,
    ) -> impl Future<Output = Result<TransactionPrimitiveData, ExecutionError>> + Send {
        log("tr_execute");
        let TransactionPrimitive { read_floats, read_qfloats, read_ints, read_bools, .. } = transaction;
        B::tr_execute(TransactionPrimitive::new(read_floats, read_qfloats, read_ints, read_bools))
    }
}
