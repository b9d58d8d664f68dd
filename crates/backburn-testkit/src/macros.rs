//! Compiles one expression for several backends, which a closure cannot do.

/// Checks a differentiable op.
///
/// The op is an expression over named float primitives, in which `B` is the backend. It may borrow local variables.
/// The result is a [`Check`](crate::Check), whose methods are the options.
///
/// ```
/// use backburn_testkit::{check_op, prelude::*};
///
/// check_op!(B::float_mul(x, y), x = signed([2, 3]), y = signed([2, 3])).broadcasts();
/// check_op!(B::float_cumprod(x, 0), x = [2.0, 0.0, 3.0]).gradient_of_sum_is([1.0, 8.0, 0.0]);
/// ```
///
/// On burn-flex and burn-ndarray, in `f64`:
/// - the value is the inner backend's, bit for bit;
/// - gradients match central differences on the plain backend, for a cotangent that is uneven, transposed, a window
///   of a larger tensor, or expanded;
/// - for every subset of tracked inputs, exactly those get a gradient, of their own shape and dtype;
/// - every [`Mode`](crate::strategy::Mode) gives the same bits, while the engine verifies inferred shapes and declared
///   needs.
///
/// The same holds for transposed inputs, and gradients in `f32` (on burn-flex also `f16` and `bf16`) keep their dtype
/// and are near those in `f64`. Each of these is tried only where the plain backend gets the forward op right.
///
/// On burn-flex, a Hessian-vector product by nesting matches differences of the gradient, and the forward rule is the
/// adjoint of the backward rule.
#[macro_export]
macro_rules! check_op {
    ($op:expr, $($name:ident = $input:expr),+ $(,)?) => {
        $crate::Check::on_cpu(
            vec![$((stringify!($name), $crate::Input::from($input))),+],
            $crate::instances!($crate::expansion::Flex, $op, $($name),+),
            $crate::instances!($crate::expansion::NdArray, $op, $($name),+),
            $crate::instance!(
                $crate::expansion::Tracked<$crate::expansion::Tracked<$crate::expansion::Flex>>, $op, $($name),+
            ),
        )
    };
}

/// Checks an op on a backend that lacks `f64` and is slow to start: one pass in `f32` with every input tracked,
/// against the gradient in `f64` on burn-flex, and one in `f16` where the plain backend gets the forward op right in
/// that type. After the backend's type, the arguments are those of [`check_op!`].
#[macro_export]
macro_rules! check_op_on {
    ($backend:ty, $op:expr, $($name:ident = $input:expr),+ $(,)?) => {
        $crate::Check::on_gpu(
            vec![$((stringify!($name), $crate::Input::from($input))),+],
            $crate::instances!($crate::expansion::Flex, $op, $($name),+),
            $crate::instances!($backend, $op, $($name),+),
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! instances {
    ($backend:ty, $op:expr, $($name:ident),+) => {
        $crate::expansion::Instances::<$backend> {
            plain: $crate::instance!($backend, $op, $($name),+),
            tracked: $crate::instance!($crate::expansion::Tracked<$backend>, $op, $($name),+),
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! instance {
    ($backend:ty, $op:expr, $($name:ident),+) => {{
        type B = $backend;
        let op: $crate::expansion::Op<B> = Box::new(|inputs| {
            let [$($name),+] = $crate::expansion::unpack(inputs);
            $op
        });
        op
    }};
}
