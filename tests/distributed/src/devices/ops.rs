//! The methods that every backend must have, passed on to flex.

use burn_backend::ops::*;
use burn_backend::quantization::{QuantScheme, QuantizationParametersPrimitive};
use burn_backend::{BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData};
use burn_flex::{Flex, FlexDevice, FlexQTensor, FlexTensor};

use super::{Device, Devices, Placed};

type Plain = Placed<FlexTensor>;
type Quantized = Placed<FlexQTensor>;
type Scales = QuantizationParametersPrimitive<Devices>;
type Pair = [usize; 2];

/// An argument, which may say on which device the op runs.
trait Argument {
    type OnFlex;

    fn lower(self, device: &mut Option<Device>) -> Self::OnFlex;
}

impl Argument for &Device {
    type OnFlex = &'static FlexDevice;

    fn lower(self, device: &mut Option<Device>) -> Self::OnFlex {
        assert_eq!(device.get_or_insert(*self), self, "the operands are on different devices");
        &FlexDevice
    }
}

impl<T: Clone> Argument for Placed<T> {
    type OnFlex = T;

    fn lower(self, device: &mut Option<Device>) -> T {
        self.device.lower(device);
        self.into_value()
    }
}

impl<T: Argument> Argument for Option<T> {
    type OnFlex = Option<T::OnFlex>;

    fn lower(self, device: &mut Option<Device>) -> Self::OnFlex {
        self.map(|present| present.lower(device))
    }
}

impl Argument for Scales {
    type OnFlex = QuantizationParametersPrimitive<Flex>;

    fn lower(self, device: &mut Option<Device>) -> Self::OnFlex {
        QuantizationParametersPrimitive { scales: self.scales.lower(device) }
    }
}

macro_rules! attributes {
    ($($type:ty),+) => {$(
        impl Argument for $type {
            type OnFlex = Self;

            fn lower(self, _: &mut Option<Device>) -> Self {
                self
            }
        }
    )+};
}

attributes!(bool, usize, Pair, &[usize], &[Slice], &QuantScheme, Scalar, Shape, TensorData, Distribution);
attributes!(FloatDType, IntDType, BoolDType, InterpolateOptions, AttentionModuleOptions, DeformConvOptions<2>);
attributes!(ConvOptions<2>, ConvOptions<3>, ConvTransposeOptions<2>, ConvTransposeOptions<3>);

/// A result, made from that of flex.
trait Lift<OnFlex> {
    fn lift(result: OnFlex, device: Device) -> Self;
}

impl<T: Clone> Lift<T> for Placed<T> {
    fn lift(result: T, device: Device) -> Self {
        Self::new(result, device)
    }
}

impl Lift<Option<FlexTensor>> for Option<Plain> {
    fn lift(result: Option<FlexTensor>, device: Device) -> Self {
        result.map(|present| Placed::new(present, device))
    }
}

impl Lift<(FlexTensor, FlexTensor)> for (Plain, Plain) {
    fn lift((first, second): (FlexTensor, FlexTensor), device: Device) -> Self {
        (Placed::new(first, device), Placed::new(second, device))
    }
}

macro_rules! structs {
    ($($name:ident { $($field:ident)+ })+) => {$(
        impl Lift<$name<Flex>> for $name<Devices> {
            fn lift(result: $name<Flex>, device: Device) -> Self {
                Self { $($field: Lift::lift(result.$field, device)),+ }
            }
        }
    )+};
}

structs! {
    DeformConv2dBackward { x_grad offset_grad weight_grad mask_grad bias_grad }
    MaxPool2dWithIndices { output indices }
    MaxPool2dBackward { x_grad }
}

/// A row is a signature, and the methods that have it.
macro_rules! on_flex {
    ($($parameters:tt -> $result:ty { $($method:ident)+ })+) => {
        $($(on_flex!($method $parameters -> $result);)+)+
    };
    ($method:ident ($($name:ident: $type:ty),+) -> $result:ty) => {
        fn $method($($name: $type),+) -> $result {
            let mut device = None;
            let result = <Flex>::$method($($name.lower(&mut device)),+);
            Lift::lift(result, device.expect("every method has a tensor or a device"))
        }
    };
}

macro_rules! placing {
    ($tensor:ty: $device:ident $to_device:ident $into_data:ident) => {
        fn $device(tensor: &$tensor) -> Device {
            tensor.device
        }

        fn $to_device(tensor: $tensor, device: &Device) -> $tensor {
            Placed::new(tensor.into_value(), *device)
        }

        fn $into_data(tensor: $tensor) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            <Flex>::$into_data(tensor.into_value())
        }
    };
}

impl ActivationOps<Self> for Devices {}

impl TransactionOps<Self> for Devices {}

impl FloatTensorOps<Self> for Devices {
    placing!(Plain: float_device float_to_device float_into_data);
    on_flex! {
        (a: TensorData, b: &Device) -> Plain { float_from_data }
        (a: Shape, b: Distribution, c: &Device, d: FloatDType) -> Plain { float_random }
        (a: Plain, b: IntDType) -> Plain { float_into_int }
        (a: Shape, b: &Device, c: FloatDType) -> Plain { float_empty }
        (a: Plain, b: Plain) -> Plain {
            float_add float_sub float_mul float_div float_remainder float_matmul float_powf float_atan2
        }
        (a: Plain, b: Scalar) -> Plain {
            float_add_scalar float_sub_scalar float_mul_scalar float_div_scalar float_remainder_scalar
            float_powf_scalar_impl
        }
        (a: Plain, b: Plain, c: usize) -> Plain { float_cross }
        (a: Plain) -> Plain {
            float_recip float_sum float_exp float_log float_log1p float_sqrt float_abs float_cos float_sin float_tan
            float_cosh float_sinh float_tanh float_acos float_acosh float_asin float_asinh float_atan float_atanh
            float_round float_floor float_ceil float_trunc float_erf
        }
        (a: Plain, b: usize, c: usize) -> Plain { float_swap_dims }
        (a: Plain, b: &[usize]) -> Plain { float_permute float_flip }
        (a: Plain, b: Shape) -> Plain { float_reshape float_expand }
        (a: usize, b: Plain, c: Plain) -> Plain { float_gather }
        (a: usize, b: Plain, c: Plain, d: Plain) -> Plain { float_scatter_add }
        (a: Plain, b: usize, c: Plain) -> Plain { float_select }
        (a: Plain, b: usize, c: Plain, d: Plain) -> Plain { float_select_add }
        (a: Plain, b: &[Slice]) -> Plain { float_slice }
        (a: Plain, b: &[Slice], c: Plain) -> Plain { float_slice_assign }
        (a: Plain, b: Plain, c: Plain) -> Plain { float_mask_where }
        (a: Plain, b: Plain, c: Scalar) -> Plain { float_mask_fill }
        (a: Plain, b: Plain, c: BoolDType) -> Plain {
            float_equal float_greater float_greater_equal float_lower float_lower_equal
        }
        (a: Plain, b: Scalar, c: BoolDType) -> Plain {
            float_equal_elem float_greater_elem float_greater_equal_elem float_lower_elem float_lower_equal_elem
        }
        (a: Plain, b: usize) -> Plain {
            float_sum_dim float_mean_dim float_cumsum float_cumprod float_cummin float_cummax
        }
        (a: Plain, b: FloatDType) -> Plain { float_cast }
        (a: Plain, b: usize, c: IntDType) -> Plain { float_argmax float_argmin }
        (a: Plain, b: usize, c: usize, d: IntDType) -> Plain { float_argtopk }
        (a: Plain, b: usize, c: usize, d: usize) -> Plain { float_unfold }
    }
}

impl IntTensorOps<Self> for Devices {
    placing!(Plain: int_device int_to_device int_into_data);
    on_flex! {
        (a: Shape, b: &Device, c: IntDType) -> Plain { int_empty }
        (a: TensorData, b: &Device) -> Plain { int_from_data }
        (a: Plain, b: Shape) -> Plain { int_reshape int_expand }
        (a: Plain, b: &[Slice]) -> Plain { int_slice }
        (a: Plain, b: &[Slice], c: Plain) -> Plain { int_slice_assign }
        (a: Plain, b: FloatDType) -> Plain { int_into_float }
        (a: Plain, b: Plain, c: Plain) -> Plain { int_mask_where }
        (a: Plain, b: Plain, c: Scalar) -> Plain { int_mask_fill }
        (a: usize, b: Plain, c: Plain) -> Plain { int_gather }
        (a: usize, b: Plain, c: Plain, d: Plain) -> Plain { int_scatter_add }
        (a: Plain, b: usize, c: Plain) -> Plain { int_select }
        (a: Plain, b: usize, c: Plain, d: Plain) -> Plain { int_select_add }
        (a: Plain, b: Plain, c: BoolDType) -> Plain {
            int_equal int_greater int_greater_equal int_lower int_lower_equal
        }
        (a: Plain, b: Scalar, c: BoolDType) -> Plain {
            int_equal_elem int_greater_elem int_greater_equal_elem int_lower_elem int_lower_equal_elem
        }
        (a: Plain, b: Plain) -> Plain {
            int_add int_sub int_mul int_div int_remainder int_matmul bitwise_and bitwise_or bitwise_xor
            bitwise_left_shift bitwise_right_shift
        }
        (a: Plain, b: Scalar) -> Plain {
            int_add_scalar int_sub_scalar int_mul_scalar int_div_scalar int_remainder_scalar bitwise_and_scalar
            bitwise_or_scalar bitwise_xor_scalar bitwise_left_shift_scalar bitwise_right_shift_scalar
        }
        (a: Plain) -> Plain { int_sum int_prod int_abs bitwise_not }
        (a: Plain, b: usize) -> Plain {
            int_sum_dim int_prod_dim int_mean_dim int_cumsum int_cumprod int_cummin int_cummax int_argmax int_argmin
        }
        (a: Plain, b: usize, c: usize) -> Plain { int_argtopk int_swap_dims }
        (a: Plain, b: &[usize]) -> Plain { int_permute int_flip }
        (a: Shape, b: Distribution, c: &Device, d: IntDType) -> Plain { int_random }
        (a: Plain, b: IntDType) -> Plain { int_cast }
        (a: Plain, b: usize, c: usize, d: usize) -> Plain { int_unfold }
    }
}

impl BoolTensorOps<Self> for Devices {
    placing!(Plain: bool_device bool_to_device bool_into_data);
    on_flex! {
        (a: Shape, b: &Device, c: BoolDType) -> Plain { bool_empty bool_zeros bool_ones }
        (a: TensorData, b: &Device) -> Plain { bool_from_data }
        (a: Plain, b: IntDType) -> Plain { bool_into_int }
        (a: Plain, b: FloatDType) -> Plain { bool_into_float }
        (a: Plain, b: Shape) -> Plain { bool_reshape bool_expand }
        (a: Plain, b: &[Slice]) -> Plain { bool_slice }
        (a: Plain, b: &[Slice], c: Plain) -> Plain { bool_slice_assign }
        (a: Plain, b: Plain, c: Plain) -> Plain { bool_mask_where }
        (a: Plain, b: Plain, c: Scalar) -> Plain { bool_mask_fill }
        (a: usize, b: Plain, c: Plain) -> Plain { bool_gather }
        (a: usize, b: Plain, c: Plain, d: Plain) -> Plain { bool_scatter_or }
        (a: Plain, b: usize, c: Plain) -> Plain { bool_select }
        (a: Plain, b: usize, c: Plain, d: Plain) -> Plain { bool_select_or }
        (a: Plain, b: Plain) -> Plain { bool_equal bool_and bool_or }
        (a: Plain, b: Scalar) -> Plain { bool_equal_elem }
        (a: Plain) -> Plain { bool_not }
        (a: Plain, b: usize, c: usize) -> Plain { bool_swap_dims }
        (a: Plain, b: &[usize]) -> Plain { bool_permute bool_flip }
        (a: Plain, b: usize, c: usize, d: usize) -> Plain { bool_unfold }
    }
}

impl QTensorOps<Self> for Devices {
    placing!(Quantized: q_device q_to_device q_into_data);
    on_flex! {
        (a: TensorData, b: &Device) -> Quantized { q_from_data }
        (a: Plain, b: &QuantScheme, c: Scales) -> Quantized { quantize }
        (a: Quantized, b: FloatDType) -> Plain { dequantize }
        (a: Quantized, b: Shape) -> Quantized { q_reshape q_expand }
        (a: Quantized, b: usize, c: usize) -> Quantized { q_swap_dims }
        (a: Quantized, b: &[usize]) -> Quantized { q_permute q_flip }
        (a: Quantized, b: usize, c: Plain) -> Quantized { q_select }
        (a: Quantized, b: &[Slice]) -> Quantized { q_slice }
    }
}

impl ModuleOps<Self> for Devices {
    on_flex! {
        (a: Plain, b: Plain, c: Option<Plain>, d: ConvOptions<2>) -> Plain { conv2d }
        (a: Plain, b: Plain, c: Plain, d: Option<Plain>, e: Option<Plain>, f: DeformConvOptions<2>) -> Plain {
            deform_conv2d
        }
        (a: Plain, b: Plain, c: Plain, d: Option<Plain>, e: Option<Plain>, f: Plain, g: DeformConvOptions<2>)
        -> DeformConv2dBackward<Self> {
            deform_conv2d_backward
        }
        (a: Plain, b: Plain, c: Option<Plain>, d: ConvOptions<3>) -> Plain { conv3d }
        (a: Plain, b: Plain, c: Option<Plain>, d: ConvTransposeOptions<2>) -> Plain { conv_transpose2d }
        (a: Plain, b: Plain, c: Option<Plain>, d: ConvTransposeOptions<3>) -> Plain { conv_transpose3d }
        (a: Plain, b: Pair, c: Pair, d: Pair, e: bool, f: bool) -> Plain { avg_pool2d }
        (a: Plain, b: Plain, c: Pair, d: Pair, e: Pair, f: bool, g: bool) -> Plain { avg_pool2d_backward }
        (a: Plain, b: Pair) -> Plain { adaptive_avg_pool2d }
        (a: Plain, b: Plain) -> Plain { adaptive_avg_pool2d_backward }
        (a: Plain, b: Pair, c: Pair, d: Pair, e: Pair, f: bool) -> Plain { max_pool2d }
        (a: Plain, b: Pair, c: Pair, d: Pair, e: Pair, f: bool) -> MaxPool2dWithIndices<Self> {
            max_pool2d_with_indices
        }
        (a: Plain, b: Pair, c: Pair, d: Pair, e: Pair, f: bool, g: Plain, h: Plain) -> MaxPool2dBackward<Self> {
            max_pool2d_with_indices_backward
        }
        (a: Plain, b: Pair, c: InterpolateOptions) -> Plain { interpolate }
        (a: Plain, b: Plain, c: Pair, d: InterpolateOptions) -> Plain { interpolate_backward }
        (a: Plain, b: Plain, c: Plain, d: Option<Plain>, e: Option<Plain>, f: AttentionModuleOptions) -> Plain {
            attention
        }
        (a: Plain, b: usize, c: Option<usize>) -> (Plain, Plain) { rfft }
        (a: Plain, b: Plain, c: usize, d: Option<usize>) -> Plain { irfft }
    }
}
