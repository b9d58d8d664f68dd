//! The macros for methods that are no op, and go to the inner backend's own.
//!
//! A type is one token, and any longer one goes in braces. `Float`, `Int`, `Mask` and `Quantized` stand for tensors.
//! `Reduced` is integers for a kernel that may misread a view.

/// Implements one of Burn's traits for both decorators: the methods that are ops, and the given ones.
macro_rules! decorate {
    ($trait:ident { $($methods:tt)* }) => {
        impl<B: Backend, S: $crate::CheckpointStrategy> $trait<Self> for $crate::Autodiff<B, S> {
            op_methods!($trait);
            $($methods)*
        }

        impl<B: Backend> $trait<Self> for $crate::Forward<B> {
            op_methods!($trait);
            $($methods)*
        }
    };
}

/// Methods without a derivative: they go straight to the inner backend.
macro_rules! forwarded {
    (@type Reduced) => { B::IntTensorPrimitive };
    (@type Quantized) => { B::QuantizedTensorPrimitive };
    (@type FloatOrQuantized) => { burn_backend::TensorPrimitive<Self> };
    (@type Device) => { &B::Device };
    (@type Data) => { impl Future<Output = Result<TensorData, burn_backend::ExecutionError>> + Send };
    (@type $type:tt) => { methods!(@type $type) };

    (@inner $arg:ident: Float) => { $arg.primitive };
    (@inner $arg:ident: Reduced) => { Value::<B>::int($arg).reducible().int() };
    (@inner $arg:ident: $type:tt) => { $arg };

    (@outer $result:expr, Float) => { Self::lift($result) };
    (@outer $result:expr, FloatOrQuantized) => { with_float($result, Self::lift) };
    (@outer $result:expr, $type:tt) => { $result };

    ($(fn $name:ident($($arg:ident: $type:tt),*) -> $result:tt;)+) => {$(
        #[inline]
        fn $name($($arg: forwarded!(@type $type)),*) -> forwarded!(@type $result) {
            forwarded!(@outer B::$name($(forwarded!(@inner $arg: $type)),*), $result)
        }
    )+};
}

/// Like [`forwarded`], with a formula for the inner backends and the operands that the method is not trusted with.
macro_rules! forwarded_unless {
    (
        $is_distrusted:expr;
        $(fn $name:ident($x:ident: $kind:tt $(, $arg:ident: $type:tt)*) -> $result:tt => $formula:expr;)+
    ) => {$(
        fn $name($x: forwarded!(@type $kind) $(, $arg: forwarded!(@type $type))*) -> forwarded!(@type $result) {
            if $is_distrusted(&$x) {
                return $formula;
            }
            forwarded!(@outer B::$name(forwarded!(@inner $x: $kind) $(, forwarded!(@inner $arg: $type))*), $result)
        }
    )+};
}
