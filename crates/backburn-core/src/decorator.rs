//! The tables from a tensor library's methods to ops, which one list of rows gives to all of an adapter's backends.

use alloc::vec::Vec;

use crate::meta::DType;
use crate::ops::machine::{Machine, Val};

/// A backend whose methods are formulas on a machine of ours.
pub trait Decorator {
    /// What the formulas run on.
    type Machine: Machine;
    /// The backend's floats.
    type Float;
    /// Its integers.
    type Int;
    /// Its booleans.
    type Mask;

    /// Floats as an operand.
    fn from_float(tensor: Self::Float) -> Val<Self::Machine>;

    /// Integers as an operand.
    fn from_int(tensor: Self::Int) -> Val<Self::Machine>;

    /// A mask as an operand.
    fn from_mask(tensor: Self::Mask) -> Val<Self::Machine>;

    /// A result that is a float.
    fn into_float(value: Val<Self::Machine>) -> Self::Float;

    /// A result that is an integer.
    fn into_int(value: Val<Self::Machine>) -> Self::Int;

    /// A result that is a mask.
    fn into_mask(value: Val<Self::Machine>) -> Self::Mask;

    /// Integers in the type that the caller has asked for.
    fn as_ints(value: Val<Self::Machine>, dtype: DType) -> Val<Self::Machine> {
        value.to_ints(dtype)
    }

    /// `a * b`, which may be recorded as one op together with the one that made `b`.
    #[inline]
    fn product(a: Val<Self::Machine>, b: Val<Self::Machine>) -> Val<Self::Machine> {
        a * b
    }

    /// Whether arithmetic on `tensors` has nothing to record, to cast or to mark, so that it can skip the machine.
    ///
    /// A decorator that can say so has inherent methods of this name and the next two, which Rust prefers.
    #[inline]
    fn are_bare<const N: usize>(_tensors: [&Self::Float; N]) -> bool {
        false
    }

    /// Such a tensor as an operand of the inner machine.
    fn into_bare(tensor: Self::Float) -> Val<Self::Machine> {
        Self::from_float(tensor)
    }

    /// A result of the inner machine.
    fn from_bare(value: Val<Self::Machine>) -> Self::Float {
        Self::into_float(value)
    }

    /// Hears that `method` is called with the tensors `operands`, before its formula runs.
    #[inline]
    fn begin<'a>(_method: &str, _operands: impl IntoIterator<Item = &'a Val<Self::Machine>>) {}

    /// The two results of an op that picks values, with the positions in the type that the caller has asked for.
    fn picked([values, positions]: [Val<Self::Machine>; 2], dtype: DType) -> (Self::Float, Self::Int) {
        (Self::into_float(values), Self::into_int(Self::as_ints(positions, dtype)))
    }
}

/// The required operands, then those of the optional ones that are given.
pub fn operands<T, const R: usize, const O: usize>(required: [T; R], optional: [Option<T>; O]) -> Vec<T> {
    let mut all = Vec::with_capacity(R + O);
    all.extend(required.into_iter().chain(optional.into_iter().flatten()));
    all
}

/// The first result of an op that picks values.
pub fn values<T>([values, _]: [T; 2]) -> T {
    values
}

/// The second result of an op that picks values.
pub fn positions<T>([_, positions]: [T; 2]) -> T {
    positions
}

/// Writes methods of a [`Decorator`] as formulas.
///
/// A type is one token, and any longer one goes in braces. `Float`, `Int` and `Mask` stand for tensors, `MaybeFloat`
/// and `MaybeMask` for optional ones, and `Floats`, `Ints` and `Masks` for lists. The formula sees those as values. It
/// sees `Like`, a float of which only the shape counts, as that shape. The result is a float unless the row says so,
/// and one of any other type than these three is given as it is.
///
/// After `quick:` come floats' methods that make no infinity, and whose kernels are so short that the machine would
/// double their time. Their formula also runs on [bare](Decorator::are_bare) operands, unless a second one is given.
#[doc(hidden)]
#[macro_export]
macro_rules! methods {
    (@type Float) => { <Self as $crate::decorator::Decorator>::Float };
    (@type Int) => { <Self as $crate::decorator::Decorator>::Int };
    (@type Mask) => { <Self as $crate::decorator::Decorator>::Mask };
    (@type Like) => { $crate::methods!(@type Float) };
    (@type MaybeFloat) => { Option<$crate::methods!(@type Float)> };
    (@type MaybeMask) => { Option<$crate::methods!(@type Mask)> };
    (@type Floats) => { Vec<$crate::methods!(@type Float)> };
    (@type Ints) => { Vec<$crate::methods!(@type Int)> };
    (@type Masks) => { Vec<$crate::methods!(@type Mask)> };
    (@type {$type:ty}) => { $type };
    (@type $type:ty) => { $type };
    (@result_type $type:tt $($default:tt)?) => { $crate::methods!(@type $type) };

    (@value $arg:ident: Float) => { Self::from_float($arg) };
    (@value $arg:ident: Int) => { Self::from_int($arg) };
    (@value $arg:ident: Mask) => { Self::from_mask($arg) };
    (@value $arg:ident: Like) => { Self::from_float($arg).shape() };
    (@value $arg:ident: MaybeFloat) => { $arg.map(Self::from_float) };
    (@value $arg:ident: MaybeMask) => { $arg.map(Self::from_mask) };
    (@value $arg:ident: Floats) => { Vec::from_iter($arg.into_iter().map(Self::from_float)) };
    (@value $arg:ident: Ints) => { Vec::from_iter($arg.into_iter().map(Self::from_int)) };
    (@value $arg:ident: Masks) => { Vec::from_iter($arg.into_iter().map(Self::from_mask)) };
    (@value $arg:ident: $type:tt) => { $arg };

    (@tensors $arg:ident: Float) => { core::slice::from_ref(&$arg) };
    (@tensors $arg:ident: Int) => { core::slice::from_ref(&$arg) };
    (@tensors $arg:ident: Mask) => { core::slice::from_ref(&$arg) };
    (@tensors $arg:ident: MaybeFloat) => { $arg.as_slice() };
    (@tensors $arg:ident: MaybeMask) => { $arg.as_slice() };
    (@tensors $arg:ident: Floats) => { &$arg[..] };
    (@tensors $arg:ident: Ints) => { &$arg[..] };
    (@tensors $arg:ident: Masks) => { &$arg[..] };
    (@tensors $arg:ident: $type:tt) => { &[][..] };

    (@result $value:expr, Float $($default:tt)?) => { Self::into_float($value) };
    (@result $value:expr, Int $default:tt) => { Self::into_int($value) };
    (@result $value:expr, Mask $default:tt) => { Self::into_mask($value) };
    (@result $value:expr, $type:tt $default:tt) => { $value };

    (@first $formula:expr $(, $other:expr)?) => { $formula };
    (quick: $(fn $name:ident($($arg:ident),+ $(; $scalar:ident: $type:ty)?) => $formula:expr $(, $bare:expr)?;)+) => {$(
        fn $name($($arg: $crate::methods!(@type Float)),+ $(, $scalar: $type)?) -> $crate::methods!(@type Float) {
            if Self::are_bare([$(&$arg),+]) {
                $(let $arg = Self::into_bare($arg);)+
                return Self::from_bare($crate::methods!(@first $($bare,)? $formula));
            }
            $(let $arg = Self::from_float($arg);)+
            Self::begin(stringify!($name), [$(&$arg),+]);
            Self::into_float($formula)
        }
    )+};
    ($(fn $name:ident($($arg:ident: $type:tt),+) $(-> $result:tt)? => $formula:expr;)+) => {$(
        fn $name($($arg: $crate::methods!(@type $type)),+) -> $crate::methods!(@result_type $($result)? Float) {
            $(let $arg = $crate::methods!(@value $arg: $type);)+
            Self::begin(stringify!($name), [$($crate::methods!(@tensors $arg: $type)),+].into_iter().flatten());
            $crate::methods!(@result $formula, $($result)? Float)
        }
    )+};
}
