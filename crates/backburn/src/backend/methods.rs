//! The macros in which the method tables are written.
//!
//! A parameter's type is one token. `Float`, `Int`, `Bool` and `Quantized` stand for tensors, and `Like` for a float
//! tensor of which only the shape counts. `ReducedInt`, `MappedInt` and `SelectingInt` are integers for a kernel that
//! may misread a view. Any other type that is longer than a token goes in braces.

only_in_0_21! {
    /// Implements one of Burn's traits for every decorator, from one list of methods.
    macro_rules! decorate {
        ($trait:ident { $($methods:tt)+ }) => {
            impl<B: Backend, S: $crate::CheckpointStrategy> $trait<Self> for $crate::Autodiff<B, S> { $($methods)+ }
            impl<B: Backend> $trait<Self> for $crate::Forward<B> { $($methods)+ }
        };
    }
}

/// The Rust type for a type token.
macro_rules! rust_type {
    (Float) => { Own<Self> };
    (Like) => { Own<Self> };
    (FloatRef) => { &Own<Self> };
    (MaybeFloat) => { Option<Own<Self>> };
    (Int) => { B::IntTensorPrimitive };
    (ReducedInt) => { B::IntTensorPrimitive };
    (MappedInt) => { B::IntTensorPrimitive };
    (SelectingInt) => { B::IntTensorPrimitive };
    (Bool) => { B::BoolTensorPrimitive };
    (MaybeBool) => { Option<B::BoolTensorPrimitive> };
    (Quantized) => { B::QuantizedTensorPrimitive };
    (FloatOrQuantized) => { burn_backend::TensorPrimitive<Self> };
    (Device) => { &B::Device };
    (Data) => { impl Future<Output = Result<burn_backend::TensorData, burn_backend::ExecutionError>> + Send };
    ({$type:ty}) => { $type };
    ($type:ty) => { $type };
}

/// An argument as the inner backend takes it.
macro_rules! lower {
    ($arg:ident: Float) => {
        $arg.primitive
    };
    ($arg:ident: Like) => {
        $arg.primitive
    };
    ($arg:ident: FloatRef) => {
        &$arg.primitive
    };
    ($arg:ident: MaybeFloat) => {
        $arg.map(|tensor| tensor.primitive)
    };
    ($arg:ident: ReducedInt) => {
        views::dense_unless::<B, Ints>(Profile::of::<B>().reduces_views && Profile::of::<B>().maps_views, $arg)
    };
    ($arg:ident: SelectingInt) => {
        views::unstrided::<B, views::Ints>($arg)
    };
    ($arg:ident: MappedInt) => {
        views::dense_unless::<B, Ints>(Profile::of::<B>().maps_views, $arg)
    };
    ($arg:ident: $type:tt) => {
        $arg
    };
}

/// The inner backend's result as ours.
macro_rules! lift {
    ($result:expr, Float) => {
        Self::lift($result)
    };
    ($result:expr, FloatOrQuantized) => {
        lift_primitive::<Self>($result)
    };
    ($result:expr, $type:tt) => {
        $result
    };
}

/// An argument as an op's operand or attribute.
macro_rules! operand {
    ($arg:ident: Float) => { Self::live($arg) };
    ($arg:ident: MaybeFloat) => { $arg.map(Self::live) };
    ($arg:ident: Like) => { Self::live($arg).shape() };
    ($arg:ident: Int) => { Self::fixed($crate::kernels::Value::int($arg)) };
    ($arg:ident: Bool) => { Self::fixed($crate::kernels::Value::mask($arg)) };
    ($arg:ident: MaybeBool) => { $arg.map(|mask| operand!(mask: Bool)) };
    ($arg:ident: Scalar) => { $arg.elem::<f64>() };
    ($arg:ident: $type:tt) => { $arg };
}

/// Methods without a derivative: they go straight to the inner backend.
macro_rules! forwarded {
    ($(fn $name:ident($($arg:ident: $type:tt),*) -> $result:tt;)+) => {$(
        #[inline]
        fn $name($($arg: rust_type!($type)),*) -> rust_type!($result) {
            autocast_comparison!($name($($arg: $type),*));
            lift!(B::$name($(lower!($arg: $type)),*), $result)
        }
    )+};
}

/// Takes arithmetic on constants straight to its kernel. On a small tensor, moving the operands through the decorator's
/// machine would add nearly half to its time. None of these ops makes an infinity, so their results need no mark.
macro_rules! on_constants {
    (float_add($a:ident, $b:ident)) => { on_constants!(@run $a, $b => $a + $b) };
    (float_sub($a:ident, $b:ident)) => { on_constants!(@run $a, $b => $a - $b) };
    (float_mul($a:ident, $b:ident)) => { on_constants!(@run $a, $b => $a * $b) };
    (float_neg($x:ident)) => { on_constants!(@run $x => -$x) };
    (float_add_scalar($x:ident, $c:ident)) => { on_constants!(@run $x => $x + $c.elem::<f64>()) };
    (float_sub_scalar($x:ident, $c:ident)) => { on_constants!(@run $x => $x - $c.elem::<f64>()) };
    (@run $x:ident $(, $other:ident)? => $formula:expr) => {{
        use $crate::kernels::{Unwrap, Value};
        if Self::is_bounded_constant(&$x) $(
            && Self::is_bounded_constant(&$other)
            && burn_backend::TensorMetadata::dtype(&$other) == burn_backend::TensorMetadata::dtype(&$x)
        )? {
            let $x = Value::<B>::float(Self::inner($x));
            $(let $other = Value::<B>::float(Self::inner($other));)?
            return Self::lift($formula.float());
        }
    }};
    ($method:ident($($arg:ident),+)) => {};
}

/// Methods that give a float, as formulas of ops. Untracked tensors take the same way, since they need the same cures.
macro_rules! recorded {
    ($(fn $name:ident($($arg:ident: $type:tt),+) => $formula:expr;)+) => {$(
        #[allow(unused_mut)]
        fn $name($(mut $arg: rust_type!($type)),+) -> Own<Self> {
            on_constants!($name($($arg),+));
            autocast!($name($($arg: $type),+));
            $(let $arg = operand!($arg: $type);)+
            Self::tensor($formula)
        }
    )+};
}

/// Like [`recorded`], for methods that only rearrange `x`: what is known of an untracked tensor stays known.
macro_rules! views {
    ($(fn $name:ident($x:ident: Float $(, $arg:ident: $type:tt)*) => $formula:expr;)+) => {$(
        fn $name($x: Own<Self> $(, $arg: rust_type!($type))*) -> Own<Self> {
            let (mark, $x) = (Self::mark(&$x), Self::live($x));
            Self::remarked(Self::tensor($formula), mark)
        }
    )+};
}

/// Like [`recorded`], for methods whose op also finds positions. Only a gradient needs those.
macro_rules! picking {
    ($(fn $name:ident($x:ident: Float $(, $arg:ident: $type:tt)*) => $formula:expr;)+) => {$(
        fn $name($x: Own<Self> $(, $arg: rust_type!($type))*) -> Own<Self> {
            if !$x.is_tracked() && !burn_backend::TensorMetadata::shape(&$x).contains(&0) {
                return Self::lift(B::$name($x.primitive $(, $arg)*));
            }
            let $x = Self::live($x);
            Self::tensor($formula)
        }
    )+};
}

/// Like [`forwarded`], for methods that go through a cure.
macro_rules! cured {
    ($(fn $name:ident($($arg:ident: $type:tt),+) -> $result:tt => $cure:expr;)+) => {$(
        #[inline]
        fn $name($($arg: rust_type!($type)),+) -> rust_type!($result) {
            autocast_comparison!($name($($arg: $type),+));
            $cure($(lower!($arg: $type)),+)
        }
    )+};
}

/// Like [`forwarded`] or [`cured`], for methods that work element by element. Some backends fail on empty operands.
macro_rules! mapped {
    ($(fn $name:ident($x:ident: $kind:tt $(, $arg:ident: $type:tt)*) -> $result:tt $(=> $cure:expr)?;)+) => {$(
        #[inline]
        fn $name($x: rust_type!($kind) $(, $arg: rust_type!($type))*) -> rust_type!($result) {
            autocast_comparison!($name($x: $kind $(, $arg: $type)*));
            let $x = lower!($x: $kind);
            $(let $arg = lower!($arg: $type);)*
            match empty::broadcast::<B>(|| [mapped!(@shape $x: $kind) $(, mapped!(@shape $arg: $type))*].into()) {
                Some(shape) => mapped!(@empty $result, $x: $kind, shape),
                None => mapped!(@first $($cure,)? B::$name)($x $(, $arg)*),
            }
        }
    )+};
    (@first $first:expr $(, $other:expr)?) => { $first };
    (@shape $arg:ident: Scalar) => { None };
    (@shape $arg:ident: BoolDType) => { None };
    (@shape $arg:ident: $tensor:tt) => { Some(burn_backend::TensorMetadata::shape(&$arg)) };
    (@empty Int, $x:ident: $kind:tt, $shape:ident) => { <Ints as views::Kind<B>>::empty_like(&$x, $shape) };
    (@empty Bool, $x:ident: Float, $shape:ident) => { empty::mask::<B, views::Floats>(&$x, $shape) };
    (@empty Bool, $x:ident: Int, $shape:ident) => { empty::mask::<B, Ints>(&$x, $shape) };
    (@empty Bool, $x:ident: Bool, $shape:ident) => { <Masks as views::Kind<B>>::empty_like(&$x, $shape) };
}
