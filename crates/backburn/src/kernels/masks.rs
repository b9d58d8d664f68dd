//! Ops of a mask and a boolean scalar. Fusion has no such scalars, and cannot go on after it has met one.

use burn_backend::tensor::BoolTensor;
use burn_backend::{Backend, Scalar};

pub fn equal_elem<B: Backend>(mask: BoolTensor<B>, value: Scalar) -> BoolTensor<B> {
    if value.elem() { mask } else { B::bool_not(mask) }
}

pub fn not_equal_elem<B: Backend>(mask: BoolTensor<B>, value: Scalar) -> BoolTensor<B> {
    equal_elem::<B>(mask, (!value.elem::<bool>()).into())
}

pub fn fill<B: Backend>(x: BoolTensor<B>, mask: BoolTensor<B>, value: Scalar) -> BoolTensor<B> {
    if value.elem() { B::bool_or(x, mask) } else { B::bool_and(x, B::bool_not(mask)) }
}
