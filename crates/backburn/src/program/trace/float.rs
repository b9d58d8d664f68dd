//! Burn's float, activation and module methods.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::ops::machine::Signature;
use backburn_core::ops::rule::families::{Bilinear, bias_gradient};
use backburn_core::ops::*;
use backburn_core::program::Symbol;
use burn_backend::ops::*;
use burn_backend::tensor::{FloatTensor as Own, IndexingUpdateOp, IntTensor};
use burn_backend::{
    Backend, BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, TensorData, TensorMetadata,
    get_device_settings,
};

use super::{Trace, TracedTensor};
use crate::backend::activation::activation_formulas;
use crate::backend::float::{Slices, float_formulas, grid_sample, scatter_nd};
use crate::backend::geometry::*;
use crate::backend::module::{Pair, module_formulas, operands, transposed_input_grad};
use crate::kernels::convert;

/// What the formulas ask of their backend.
impl<B: Backend> Trace<B> {
    fn live(tensor: TracedTensor) -> Symbol {
        tensor.symbol
    }

    fn product(a: Symbol, b: Symbol) -> Symbol {
        a * b
    }

    fn values([values, _]: [Symbol; 2]) -> Symbol {
        values
    }

    fn picked([values, indices]: [Symbol; 2], dtype: IntDType) -> (TracedTensor, TracedTensor) {
        (Self::tensor(values), Self::ints(indices, dtype))
    }

    fn indices(indices: Symbol) -> TracedTensor {
        let dtype = get_device_settings::<B>(&Self::device_of(&indices)).int_dtype;
        TracedTensor::new(indices, dtype)
    }

    fn positions([_, indices]: [Symbol; 2], dtype: IntDType) -> TracedTensor {
        Self::ints(indices, dtype)
    }

    fn compared(x: TracedTensor, relation: Relation, c: Scalar, dtype: BoolDType) -> TracedTensor {
        TracedTensor::new(Compare(relation, c.elem()).of([x.symbol]), dtype)
    }
}

impl<B: Backend> ActivationOps<Self> for Trace<B> {
    activation_formulas! {}
}

impl<B: Backend> ModuleOps<Self> for Trace<B> {
    module_formulas! {}
}

impl<B: Backend> FloatTensorOps<Self> for Trace<B> {
    float_formulas! {}

    written! {
        fn float_from_data(data: TensorData, device: Device) => Self::constant(data, device);
        fn float_empty(shape: Shape, device: Device, dtype: FloatDType) => Self::full(shape, 0.into(), device, dtype);
        fn float_zeros(shape: Shape, device: Device, dtype: FloatDType) => Self::full(shape, 0.into(), device, dtype);
        fn float_ones(shape: Shape, device: Device, dtype: FloatDType) => Self::full(shape, 1.into(), device, dtype);
        fn float_full(shape: Shape, value: Scalar, device: Device, dtype: FloatDType) =>
            Self::full(shape, value, device, dtype);
        fn float_random(shape: Shape, distribution: Distribution, device: Device, dtype: FloatDType) =>
            Self::random(shape, distribution, device, dtype);
        fn float_to_device(x: Float, device: Device) => Self::moved(x, device);

        fn float_detach(x: Float) => x.stopped();
        fn float_set_require_grad(x: Float, require_grad: bool) => if require_grad { x } else { x.stopped() };

        fn float_into_int(x: Float, dtype: IntDType) => Self::ints(x.symbol.to_index(), dtype);
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) => Self::positions(MaxDim(dim).all_of([x.symbol]), dtype);
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) => Self::positions(MinDim(dim).all_of([x.symbol]), dtype);
        fn float_argtopk(x: Float, dim: usize, k: usize, dtype: IntDType) =>
            Self::positions(TopK { dim, k }.all_of([x.symbol]), dtype);
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) =>
            Self::positions(Sort { dim, descending }.all_of([x.symbol]), dtype);

        fn float_equal(a: Float, b: Float, dtype: BoolDType) => a.related(Relation::Equal, b.symbol, dtype);
        fn float_lower(a: Float, b: Float, dtype: BoolDType) => a.related(Relation::Below, b.symbol, dtype);
        fn float_lower_equal(a: Float, b: Float, dtype: BoolDType) => a.related(Relation::AtMost, b.symbol, dtype);
        fn float_greater(a: Float, b: Float, dtype: BoolDType) => a.related(Relation::Above, b.symbol, dtype);
        fn float_greater_equal(a: Float, b: Float, dtype: BoolDType) => a.related(Relation::AtLeast, b.symbol, dtype);
        fn float_not_equal(a: Float, b: Float, dtype: BoolDType) => TracedTensor::new(a.symbol.differs_from(b.symbol), dtype);
        fn float_equal_elem(x: Float, c: Scalar, dtype: BoolDType) => Self::compared(x, Relation::Equal, c, dtype);
        fn float_lower_elem(x: Float, c: Scalar, dtype: BoolDType) => Self::compared(x, Relation::Below, c, dtype);
        fn float_lower_equal_elem(x: Float, c: Scalar, dtype: BoolDType) => Self::compared(x, Relation::AtMost, c, dtype);
        fn float_greater_elem(x: Float, c: Scalar, dtype: BoolDType) => Self::compared(x, Relation::Above, c, dtype);
        fn float_greater_equal_elem(x: Float, c: Scalar, dtype: BoolDType) => Self::compared(x, Relation::AtLeast, c, dtype);

        fn float_any(x: Float, dtype: BoolDType) => Self::bool_any(Self::float_not_equal_elem(x, 0.into(), dtype));
        fn float_all(x: Float, dtype: BoolDType) => Self::bool_all(Self::float_not_equal_elem(x, 0.into(), dtype));
        fn float_any_dim(x: Float, dim: usize, dtype: BoolDType) =>
            Self::bool_any_dim(Self::float_not_equal_elem(x, 0.into(), dtype), dim);
        fn float_all_dim(x: Float, dim: usize, dtype: BoolDType) =>
            Self::bool_all_dim(Self::float_not_equal_elem(x, 0.into(), dtype), dim);
    }

    fn float_cat(parts: Vec<TracedTensor>, dim: usize) -> TracedTensor {
        super::checks::excuse("cat", parts.iter().map(|part| &part.symbol));
        Self::tensor(Cat { dim }.of(parts.into_iter().map(Self::live).collect()))
    }

    fn float_into_data(x: TracedTensor) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
        Self::data(x)
    }

    fn float_device(x: &TracedTensor) -> B::Device {
        Self::device(x)
    }
}
