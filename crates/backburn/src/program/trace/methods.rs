//! The words of the method tables, as they apply to a trace: every method is its formula.

macro_rules! rust_type {
    (Float) => { TracedTensor };
    (Like) => { TracedTensor };
    (Int) => { TracedTensor };
    (Bool) => { TracedTensor };
    (MaybeFloat) => { Option<TracedTensor> };
    (MaybeBool) => { Option<TracedTensor> };
    (Device) => { &B::Device };
    ({$type:ty}) => { $type };
    ($type:ty) => { $type };
}

/// An argument as an op's operand or attribute.
macro_rules! operand {
    ($arg:ident: Float) => {
        $arg.symbol
    };
    ($arg:ident: Int) => {
        $arg.symbol
    };
    ($arg:ident: Bool) => {
        $arg.symbol
    };
    ($arg:ident: MaybeFloat) => {
        $arg.map(|tensor| tensor.symbol)
    };
    ($arg:ident: MaybeBool) => {
        $arg.map(|tensor| tensor.symbol)
    };
    ($arg:ident: Like) => {
        $arg.symbol.shape()
    };
    ($arg:ident: Scalar) => {
        $arg.elem::<f64>()
    };
    ($arg:ident: $type:tt) => {
        $arg
    };
}

/// The symbol of an argument that is a tensor.
macro_rules! symbol {
    ($arg:ident: Float) => {
        Some(&$arg.symbol)
    };
    ($arg:ident: Int) => {
        Some(&$arg.symbol)
    };
    ($arg:ident: Bool) => {
        Some(&$arg.symbol)
    };
    ($arg:ident: MaybeFloat) => {
        $arg.as_ref().map(|tensor| &tensor.symbol)
    };
    ($arg:ident: MaybeBool) => {
        $arg.as_ref().map(|tensor| &tensor.symbol)
    };
    ($arg:ident: $type:tt) => {
        None::<&Symbol>
    };
}

/// Methods that give a float.
macro_rules! recorded {
    ($(fn $name:ident($($arg:ident: $type:tt),+) => $formula:expr;)+) => {$(
        fn $name($($arg: rust_type!($type)),+) -> TracedTensor {
            super::checks::excuse(stringify!($name), [$(symbol!($arg: $type)),+].into_iter().flatten());
            $(let $arg = operand!($arg: $type);)+
            Self::tensor($formula)
        }
    )+};
}

macro_rules! views {
    ($($methods:tt)+) => { recorded! { $($methods)+ } };
}

macro_rules! picking {
    ($($methods:tt)+) => { recorded! { $($methods)+ } };
}

/// A trace of the plain backend ignores `autocast`, as that backend does.
macro_rules! autocast {
    ($($operands:tt)+) => {};
}

/// Methods whose formula takes their arguments as they are, and gives a tensor.
macro_rules! written {
    ($(fn $name:ident($($arg:ident: $type:tt),+) => $formula:expr;)+) => {$(
        fn $name($($arg: rust_type!($type)),+) -> TracedTensor {
            super::checks::excuse(stringify!($name), [$(symbol!($arg: $type)),+].into_iter().flatten());
            $formula
        }
    )+};
}

/// The methods that move and index elements, which are the same for integers and masks but for their names.
macro_rules! layout {
    (
        $kind:ident: $into_data:ident $from_data:ident $device:ident $to_device:ident $empty:ident $zeros:ident
        $ones:ident $reshape:ident $expand:ident $swap_dims:ident $permute:ident $flip:ident $repeat_dim:ident
        $unfold:ident $slice:ident $slice_assign:ident $cat:ident $mask_where:ident $mask_fill:ident $gather:ident
        $select:ident $scatter:ident $select_add:ident
    ) => {
        fn $into_data(x: TracedTensor) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            Self::data(x)
        }

        fn $device(x: &TracedTensor) -> B::Device {
            Self::device(x)
        }

        fn $cat(parts: Vec<TracedTensor>, dim: usize) -> TracedTensor {
            super::checks::excuse("cat", parts.iter().map(|part| &part.symbol));
            parts[0].apply(Cat { dim }, parts[1..].iter().map(|part| part.symbol.clone()))
        }

        written! {
            fn $from_data(data: TensorData, device: Device) => Self::constant(data, device);
            fn $to_device(x: Int, device: Device) => Self::moved(x, device);
            fn $empty(shape: Shape, device: Device, dtype: $kind) => Self::full(shape, 0.into(), device, dtype);
            fn $zeros(shape: Shape, device: Device, dtype: $kind) => Self::full(shape, 0.into(), device, dtype);
            fn $ones(shape: Shape, device: Device, dtype: $kind) => Self::full(shape, 1.into(), device, dtype);

            fn $reshape(x: Int, shape: Shape) => x.apply(Reshape(shape.as_slice().into()), []);
            fn $expand(x: Int, shape: Shape) => x.apply(Expand(shape.as_slice().into()), []);
            fn $swap_dims(x: Int, a: usize, b: usize) => x.apply(SwapDims(a, b), []);
            fn $permute(x: Int, axes: {&[usize]}) => x.apply(Permute(axes.into()), []);
            fn $flip(x: Int, axes: {&[usize]}) => x.apply(Flip(axes.into()), []);
            fn $repeat_dim(x: Int, dim: usize, times: usize) => x.apply(RepeatDim { dim, times }, []);
            fn $unfold(x: Int, dim: usize, size: usize, step: usize) => x.apply(Unfold { dim, size, step }, []);
            fn $slice(x: Int, slices: Slices) => x.apply(Slice(convert::spans(slices, &x.shape())), []);
            fn $slice_assign(x: Int, slices: Slices, values: Int) =>
                x.apply(SliceAssign(convert::spans(slices, &x.shape())), [values.symbol]);
            fn $mask_where(x: Int, mask: Bool, other: Int) => x.apply(MaskWhere, [mask.symbol, other.symbol]);
            fn $mask_fill(x: Int, mask: Bool, value: Scalar) => x.apply(MaskWhere, [mask.symbol, x.scalar::<B>(value)]);

            fn $gather(dim: usize, x: Int, indices: Int) => x.apply(Gather { dim }, [indices.symbol]);
            fn $select(x: Int, dim: usize, indices: Int) => x.apply(Select { dim }, [indices.symbol]);
            fn $scatter(dim: usize, x: Int, indices: Int, values: Int) =>
                x.apply(ScatterAdd { dim }, [indices.symbol, values.symbol]);
            fn $select_add(x: Int, dim: usize, indices: Int, values: Int) =>
                x.apply(SelectAdd { dim }, [indices.symbol, values.symbol]);
        }
    };
}
