//! What an adapter supplies: the tensors of a backend, and one kernel for each op.

use alloc::string::String;
use alloc::vec::Vec;

#[cfg(feature = "cpu")]
use backburn_cpu::{Array, View};

use super::matrices::HostFloats;
use super::{Capability, Concrete, Quirk, Sharing, Slow, Value};
use crate::meta::{DType, Meta};
use crate::ops::machine::{Args, Contents, Outputs, Signature, Storage, Stowed};
use crate::ops::*;

/// A backend's tensors and devices.
pub trait Runtime: Sized + 'static {
    /// A tensor of floats. Like the other kinds, it is a handle whose clones share the data.
    type Float: Clone + Send + Sync + 'static;
    /// A tensor of integers.
    type Int: Clone + Send + Sync + 'static;
    /// A tensor of booleans.
    type Mask: Clone + Send + Sync + 'static;
    /// A tensor of quantized floats.
    type Quantized: Clone + Send + Sync + 'static;
    /// Where a tensor lies.
    type Device: Clone + Send + Sync + 'static;

    /// Whether the backend has this fault. Like the next two, it should be settled when the program is compiled.
    fn has(quirk: Quirk) -> bool;

    /// Whether the backend has this property.
    fn can(capability: Capability) -> bool;

    /// Whether another way is worth taking for this work.
    fn is_slow_at(work: Slow) -> bool;

    /// How views are kept safe on `device`. Asked only of a backend that [writes through](Quirk::WritesThroughViews)
    /// them.
    fn sharing(device: &Self::Device) -> Sharing;

    /// Shows the shape of `float` to `look`, without a copy if it can.
    fn with_shape<T>(float: &Self::Float, look: impl FnOnce(&[usize]) -> T) -> T;

    /// The number of axes of `float`.
    fn rank(float: &Self::Float) -> usize;

    /// The element type of `float`.
    fn dtype(float: &Self::Float) -> DType;

    /// The meta of `tensor`, and the bytes of one element.
    fn describe(tensor: Primitive<Self>) -> (Meta, usize);

    /// The device of `tensor`.
    fn device(tensor: Primitive<Self>) -> Self::Device;

    /// A number that tells `device` from the backend's others.
    fn device_id(device: &Self::Device) -> u64;

    /// What [`DType::Int`] stands for on `device`.
    fn int_dtype(device: &Self::Device) -> DType;

    /// Whether floats on `device` get a history or a tangent.
    fn takes_derivatives(device: &Self::Device) -> bool;

    /// The name of `device`, if it cannot compute in `dtype`.
    fn lacks(device: &Self::Device, dtype: DType) -> Option<String>;

    /// The elements of `float` in row-major order. It waits for the device.
    fn read(float: Self::Float) -> Vec<f64>;

    /// The same in their own type, which is `f32` or `f64`.
    fn download(float: Self::Float) -> HostFloats;

    /// A float on `device` with these elements.
    fn upload(elements: HostFloats, shape: &[usize], device: &Self::Device) -> Self::Float;

    /// Runs an op of linear algebra: [on the host](super::matrices::on_host), unless the backend records it.
    fn run_matrix_op(op: Op, args: Vec<Concrete<Self>>) -> Vec<Concrete<Self>>;

    /// Moves `float` to the host. It waits for the device.
    fn offload(float: Self::Float) -> Stowed<Value<Self>>;

    /// The buffer that `tensor` lies in, if that can be seen.
    fn storage(tensor: Primitive<'_, Self>) -> Option<Storage<'_>>;

    /// Whether `tensor` is known to lie in row-major order.
    fn is_dense(tensor: Primitive<Self>) -> bool;

    /// What kinds of number `float` holds, if that can be seen without a kernel.
    fn contents(float: &Self::Float) -> Option<Contents>;

    /// The elements of `float`, if they are of `f32`, can be seen without a kernel, and fill their buffer in order.
    fn floats(float: &Self::Float) -> Option<&[f32]>;

    /// Like [`floats`](Self::floats), to be changed. They are copied first if something else holds them.
    fn floats_mut(float: &mut Self::Float) -> Option<&mut [f32]>;

    /// Whether it is known that nothing else holds the buffer of `float`.
    fn is_unique(float: &Self::Float) -> bool;

    /// The elements of `tensor`, if the backend has [our kernels](Capability::CpuKernels) and they know its type.
    #[cfg(feature = "cpu")]
    fn view(_tensor: Primitive<'_, Self>) -> Option<View<'_>> {
        None
    }

    /// Like [`view`](Self::view), and [spare](View::spare) if nothing else holds the buffer.
    #[cfg(feature = "cpu")]
    fn spare_view(_float: &mut Self::Float) -> Option<View<'_>> {
        None
    }

    /// The tensor that owns the result of one of our kernels.
    #[cfg(feature = "cpu")]
    fn adopt(_array: Array) -> Concrete<Self> {
        unreachable!("a backend that has our kernels takes their results")
    }

    /// Hears that a hook replaces the gradient of `float`. Only a trace has a use for that.
    fn note_replacing_hook(_float: &Self::Float) {}
}

/// A tensor of any kind.
#[expect(missing_docs, reason = "each variant is named after its type")]
pub enum Primitive<'a, K: Runtime> {
    Float(&'a K::Float),
    Int(&'a K::Int),
    Mask(&'a K::Mask),
    Quantized(&'a K::Quantized),
}

/// A backend's own way to run the op `O`, with no cure.
pub trait Kernel<O: Signature>: Runtime {
    /// Runs `op`. Integers among its operands have one width, unless they are indices.
    fn call(op: &O, args: Args<O, Concrete<Self>>) -> Outputs<O, Concrete<Self>>;
}

macro_rules! every_kernel {
    ($($section:ident $op:ty;)+) => {
        /// A backend with a kernel for every op.
        pub trait Kernels: $(Kernel<$op> +)+ {}
    };
}

each_op!(every_kernel);

/// Implements [`Kernel`] from a table, for the adapter's `Burn<B>` with any `B: Backend`.
///
/// - In a plain row, operands and the result are floats, unless they are marked `int`, `mask` or `quantized`. An
///   operand that is marked `device` is only its device.
/// - After `by_kind:`, a row names one method of `B` for each kind that its first operand may have. Operands without
///   a mark, and the result, are of that kind.
/// - After `values:`, a row takes and gives values, in the containers of the op's signature.
#[doc(hidden)]
#[macro_export]
macro_rules! kernels {
    (values: $($op:ty => |$this:pat_param, $args:pat_param| $body:expr;)+) => {$(
        impl<B: Backend> $crate::lower::Kernel<$op> for Burn<B> {
            #[inline]
            fn call(
                $this: &$op,
                $args: $crate::ops::machine::Args<$op, $crate::lower::Concrete<Self>>,
            ) -> $crate::ops::machine::Outputs<$op, $crate::lower::Concrete<Self>> {
                $body
            }
        }
    )+};
    (by_kind: $(
        $op:ty => |$this:pat_param, $x:ident $(, $arg:ident $(: $mark:ident)?)*| $methods:tt $call:tt;
    )+) => {
        $crate::kernels! { values: $(
            $op => |$this, [$x $(, $arg)*]| $crate::kernels!(@kinds $methods $x [$($arg $($mark)?),*] $call);
        )+ }
    };
    (@kinds [$($kind:ident: $method:ident),+] $x:ident $args:tt $call:tt) => {
        [match $x.0 {
            $($crate::kernels!(@pattern $kind) => $crate::kernels!(@kind $kind $method $x $args $call),)+
            _ => unreachable!("the op takes no operand of this kind"),
        }]
    };
    (@kind $kind:ident $method:ident $x:ident [$($arg:ident $($mark:ident)?),*] $call:tt) => {{
        let $x = $x.$kind();
        $(let $arg = $crate::kernels!(@unwrap $arg $($mark)? $kind);)*
        $crate::lower::Value::$kind(B::$method $call)
    }};
    (@pattern float) => { $crate::lower::Value::Float(_) | $crate::lower::Value::Spread(_) };
    (@pattern int) => { $crate::lower::Value::Int(_) };
    (@pattern mask) => { $crate::lower::Value::Mask(_) };
    (@unwrap $arg:ident $kind:ident $($default:ident)?) => { $arg.$kind() };
    (@wrap $body:expr, $kind:ident $($default:ident)?) => { $crate::lower::Value::$kind($body) };
    ($($op:ty $(as $result:ident)? => |$this:pat_param, $($arg:ident $(: $mark:ident)?),+| $body:expr;)+) => {
        $crate::kernels! { values: $(
            $op => |$this, [$($arg),+]| {
                $(let $arg = $crate::kernels!(@unwrap $arg $($mark)? float);)+
                [$crate::kernels!(@wrap $body, $($result)? float)]
            };
        )+ }
    };
}
