//! A call of each op. `cargo xtask audit` sees to it that none is missing.

/// Lists cases. Each group gives their scope, and what turns a result into floats. A row names methods, and then the
/// arguments that they all take. Those are made of the operands `$o` and the lengths of the trial.
macro_rules! cases {
    ($o:ident, $size:pat, $($scope:ident, |$y:pat_param| $floats:expr => { $($($op:ident)+ ($($arg:expr),+);)+ })+) => {
        cases!(@all $o, $size, $($($scope, $y, $floats, [$($op)+] ($($arg),+);)+)+);
    };
    (@all $o:ident, $size:pat, $($scope:ident, $y:pat, $floats:expr, [$($op:ident)+] $args:tt;)+) => {
        #[allow(unused_variables, reason = "few cases need all the lengths")]
        pub fn all<B: Backend>() -> Vec<Case<B>> {
            vec![$($(Case {
                about: About { op: stringify!($op), arguments: stringify!($args), scope: Scope::$scope },
                call: |$o, $size| {
                    let $y = B::$op $args;
                    $floats
                },
            },)+)+]
        }
    };
}

#[cfg(not(feature = "burn-0-22"))]
mod burn_0_21;
#[cfg(feature = "burn-0-22")]
mod burn_0_22;
mod discrete;
mod floats;
mod layers;

#[cfg(not(feature = "burn-0-22"))]
use burn_0_21 as release;
#[cfg(feature = "burn-0-22")]
use burn_0_22 as release;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, TensorMetadata};

use crate::operands::Operands;
use crate::trial::Size;

pub struct Case<B: Backend> {
    pub about: About,
    pub call: fn(&mut Operands<B>, Size) -> FloatTensor<B>,
}

#[derive(Clone, Copy)]
pub struct About {
    pub op: &'static str,
    /// As they are written.
    pub arguments: &'static str,
    pub scope: Scope,
}

/// Which sizes a case can take.
#[derive(Clone, Copy)]
pub struct Scope {
    pub takes_empty: bool,
    pub is_costly: bool,
}

impl Scope {
    const ANY: Self = Self { takes_empty: true, is_costly: false };
    const NONEMPTY: Self = Self { takes_empty: false, is_costly: false };
    const COSTLY: Self = Self { takes_empty: true, is_costly: true };
    const COSTLY_NONEMPTY: Self = Self { takes_empty: false, is_costly: true };
}

pub fn all<B: Backend>() -> Vec<Case<B>> {
    [floats::all, layers::all, discrete::all, release::all].into_iter().flat_map(|all| all()).collect()
}

fn of_ints<B: Backend>(operands: &Operands<B>, ints: IntTensor<B>) -> FloatTensor<B> {
    B::int_into_float(ints, operands.float_dtype())
}

fn of_mask<B: Backend>(operands: &Operands<B>, mask: BoolTensor<B>) -> FloatTensor<B> {
    B::bool_into_float(mask, operands.float_dtype())
}

/// Positions among ties may differ, so those of a result are judged by their shape here, and by its gradient.
fn with_positions<B: Backend>((values, positions): (FloatTensor<B>, IntTensor<B>)) -> FloatTensor<B> {
    assert_eq!(values.shape(), positions.shape(), "the shapes of the values and of their positions");
    values
}

/// Many terms for one sum, but so few that `f32` adds them up one by one within the tolerance, even if all are equal.
fn terms(size: Size) -> usize {
    size.iter().product::<usize>().min(20_000)
}
