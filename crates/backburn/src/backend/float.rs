//! Burn's traits for floats, activations and layers. Those of their methods that are no op are here.

use backburn_core::engine::graph::Mark;
use backburn_core::meta::Meta;

use super::ops::prelude::*;
use super::refuses_empty;
use crate::runtime::transfer;

decorate! { FloatTensorOps {
    forwarded! {
        fn float_from_data(data: TensorData, device: Device) -> Float;
        fn float_empty(shape: Shape, device: Device, dtype: FloatDType) -> Float;
        fn float_into_data(x: Float) -> Data;
        fn float_into_int(x: Float, dtype: IntDType) -> Int;
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) -> Int;
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) -> Int;
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) -> Int;
    }

    forwarded_unless! {
        |x| Burn::<B>::has(Quirk::EqualNans) || refuses_empty::<B>(x);
        fn float_not_equal_elem(x: Float, c: Scalar, dtype: BoolDType) -> Mask =>
            Self::bool_not(Self::float_equal_elem(x, c, dtype));
        fn float_is_nan(x: Float, dtype: BoolDType) -> Mask => Self::float_not_equal(x.clone(), x, dtype);
        fn float_is_inf(x: Float, dtype: BoolDType) -> Mask =>
            Self::into_mask(Self::from_float(Self::lift(x.primitive)).abs().equals(f64::INFINITY));
    }

    forwarded_unless! {
        |_| Burn::<B>::has(Quirk::EqualNans);
        fn float_any(x: Float, dtype: BoolDType) -> Mask => B::bool_any(Self::float_not_equal_elem(x, 0.into(), dtype));
        fn float_all(x: Float, dtype: BoolDType) -> Mask => B::bool_all(Self::float_not_equal_elem(x, 0.into(), dtype));
        fn float_any_dim(x: Float, dim: usize, dtype: BoolDType) -> Mask =>
            B::bool_any_dim(Self::float_not_equal_elem(x, 0.into(), dtype), dim);
        fn float_all_dim(x: Float, dim: usize, dtype: BoolDType) -> Mask =>
            B::bool_all_dim(Self::float_not_equal_elem(x, 0.into(), dtype), dim);
    }

    forwarded_unless! {
        |x: &FloatTensor<Self>| needs_positions(x, x.is_tracked());
        fn float_max_dim(x: Float, dim: usize) -> Float => Self::into_float(Self::from_float(x).max_dim(dim));
        fn float_min_dim(x: Float, dim: usize) -> Float =>
            Self::into_float(values(MinDim(dim).all_of([Self::from_float(x)])));
        fn float_sort(x: Float, dim: usize, descending: bool) -> Float =>
            Self::into_float(values(Sort { dim, descending }.all_of([Self::from_float(x)])));
    }

    fn float_argtopk(x: FloatTensor<Self>, dim: usize, k: usize, dtype: IntDType) -> IntTensor<B> {
        let picked = TopK { dim, k }.all_of([Value::<B>::float(x.primitive)]);
        positions(picked).to_ints(convert::our_dtype(dtype.into())).int()
    }

    fn float_zeros(shape: Shape, device: &B::Device, dtype: FloatDType) -> FloatTensor<Self> {
        Self::float_full(shape, 0.into(), device, dtype)
    }

    fn float_ones(shape: Shape, device: &B::Device, dtype: FloatDType) -> FloatTensor<Self> {
        Self::float_full(shape, 1.into(), device, dtype)
    }

    fn float_full(shape: Shape, value: Scalar, device: &B::Device, dtype: FloatDType) -> FloatTensor<Self> {
        let meta = Meta { shape: shape.as_slice().into(), dtype: convert::our_dtype(dtype.into()) };
        let value = meta.dtype.saturate(value.elem());
        Self::source(Full { meta, value }, device, if value.is_finite() { Mark::Plain } else { Mark::Unbounded })
    }

    fn float_random(shape: Shape, law: Distribution, device: &B::Device, dtype: FloatDType) -> FloatTensor<Self> {
        let Distribution::Bernoulli(probability) = law else { return Self::lift(B::float_random(shape, law, device, dtype)) };
        let meta = Meta { shape: shape.as_slice().into(), dtype: convert::our_dtype(dtype.into()) };
        Self::source(Random { meta, law: Law::Bernoulli, parameters: [probability].into() }, device, Mark::Plain)
    }

    fn float_device(x: &FloatTensor<Self>) -> B::Device {
        B::float_device(&x.primitive)
    }

    fn float_to_device(x: FloatTensor<Self>, device: &B::Device) -> FloatTensor<Self> {
        if !x.is_tracked() {
            if Self::float_device(&x) == *device {
                return x;
            }
            return Self::lift(transfer::float_to_device::<B>(x.primitive, device));
        }
        let transfer = ToDevice { from: Arc::new(Self::float_device(&x)), to: Arc::new(device.clone()) };
        Self::into_float(transfer.of([Self::from_float(x)]))
    }

    fn float_detach(x: FloatTensor<Self>) -> FloatTensor<Self> {
        x.detached()
    }

    fn float_set_require_grad(x: FloatTensor<Self>, require_grad: bool) -> FloatTensor<Self> {
        if require_grad { x.require_grad() } else { x.frozen() }
    }

    fn float_is_require_grad(x: &FloatTensor<Self>) -> bool {
        x.is_leaf()
    }
}}

decorate! { ActivationOps {} }

decorate! { ModuleOps {
    forwarded_unless! {
        |x: &FloatTensor<Self>| needs_positions(x, x.is_tracked()) || Burn::<B>::can(Capability::CpuKernels);
        fn max_pool1d(
            x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool
        ) -> Float => Self::max_pool1d_with_indices(x, kernel, stride, padding, dilation, ceil_mode).output;
        fn max_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool) -> Float =>
            Self::max_pool2d_with_indices(x, kernel, stride, padding, dilation, ceil_mode).output;
    }
}}

/// Whether a method that picks values must go by its op, which also finds their positions. A gradient needs those, and
/// the op knows what to do with an empty tensor.
fn needs_positions(x: &impl TensorMetadata, is_tracked: bool) -> bool {
    is_tracked || x.shape().contains(&0)
}
