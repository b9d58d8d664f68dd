//! Tests of floats for equality. With AVX2, ndarray finds NaN equal to everything, which would hide it from a rule
//! that looks for zeros. Its tests of order are right, so they stand in.

use burn_backend::tensor::BoolTensor;
use burn_backend::{BoolDType, Scalar};

use super::elementwise::mappable;
use super::prelude::*;

fn is_trusted<B: Backend>() -> bool {
    Profile::of::<B>().unequal_nans
}

pub fn equal<B: Backend>(a: FloatTensor<B>, b: FloatTensor<B>, dtype: BoolDType) -> BoolTensor<B> {
    if is_trusted::<B>() {
        return B::float_equal(a, b, dtype);
    }
    B::bool_and(B::float_lower_equal(a.clone(), b.clone(), dtype), B::float_greater_equal(a, b, dtype))
}

pub fn equal_elem<B: Backend>(x: FloatTensor<B>, c: Scalar, dtype: BoolDType) -> BoolTensor<B> {
    if is_trusted::<B>() {
        return B::float_equal_elem(x, c, dtype);
    }
    B::bool_and(B::float_lower_equal_elem(x.clone(), c, dtype), B::float_greater_equal_elem(x, c, dtype))
}

/// Defines functions that call the backend's method if it is trusted, and else compose it of those above.
macro_rules! composed {
    ($($name:ident($x:ident $(, $arg:ident: $type:ty)*; $dtype:ident) = $method:ident or $formula:expr;)+) => {$(
        pub fn $name<B: Backend>($x: FloatTensor<B> $(, $arg: $type)*, $dtype: BoolDType) -> BoolTensor<B> {
            if is_trusted::<B>() { B::$method($x $(, $arg)*, $dtype) } else { $formula }
        }
    )+};
}

composed! {
    not_equal(a, b: FloatTensor<B>; dtype) = float_not_equal or B::bool_not(equal::<B>(a, b, dtype));
    not_equal_elem(x, c: Scalar; dtype) = float_not_equal_elem or B::bool_not(equal_elem::<B>(x, c, dtype));
    is_nan(x; dtype) = float_is_nan or not_equal::<B>(x.clone(), x, dtype);
    is_inf(x; dtype) = float_is_inf or equal_elem::<B>(B::float_abs(mappable::<B>(x)), f64::INFINITY.into(), dtype);
    any(x; dtype) = float_any or B::bool_any(not_equal_elem::<B>(x, 0.into(), dtype));
    all(x; dtype) = float_all or B::bool_all(not_equal_elem::<B>(x, 0.into(), dtype));
    any_dim(x, dim: usize; dtype) = float_any_dim or B::bool_any_dim(not_equal_elem::<B>(x, 0.into(), dtype), dim);
    all_dim(x, dim: usize; dtype) = float_all_dim or B::bool_all_dim(not_equal_elem::<B>(x, 0.into(), dtype), dim);
}
