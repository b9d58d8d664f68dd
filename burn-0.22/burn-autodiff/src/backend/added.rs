//! The methods that Burn 0.22 has added or changed, as further rows of the shared tables.
//!
//! The rows are expanded inside those tables, so they reach all else by the paths that those have.

macro_rules! added {
    (FloatTensorOps) => {
        recorded! {
            fn float_hypot(a: Float, b: Float) => {
                let [x, y] = [&a, &b].map(|side| Self::inner(Self::tensor(side.clone())));
                super::formulas::hypot(a, b, Self::live(Self::lift(B::float_hypot(x, y))))
            };
            fn float_sum_dims(x: Float, dims: {&[usize]}) => dims.iter().fold(x, |x, &dim| x.sum_dim(dim));
            fn float_pad(x: Float, padding: {&[(usize, usize)]}, mode: {burn_backend::ops::PadMode}) =>
                super::formulas::pad(x, padding, mode);
        }

        fn float_scatter(
            dim: usize,
            x: Own<Self>,
            indices: IntTensor<B>,
            values: Own<Self>,
            update: IndexingUpdateOp,
        ) -> Own<Self> {
            if let IndexingUpdateOp::Add = update {
                return Self::tensor(Self::live(x).scatter_add(dim, operand!(indices: Int), Self::live(values)));
            }
            let read = |all| B::int_gather(dim, all, indices.clone());
            let write = |x, values| B::float_scatter(dim, x, indices.clone(), values, update);
            super::updates::apply::<B, S>(scatter_nd(update).0, x, values, &read, &write)
        }

        fn float_select_assign(
            x: Own<Self>,
            dim: usize,
            indices: IntTensor<B>,
            values: Own<Self>,
            update: IndexingUpdateOp,
        ) -> Own<Self> {
            if let IndexingUpdateOp::Add = update {
                return Self::tensor(SelectAdd { dim }.of([Self::live(x), operand!(indices: Int), Self::live(values)]));
            }
            let read = |all| B::int_select(all, dim, indices.clone());
            let write = |x, values| B::float_select_assign(x, dim, indices.clone(), values, update);
            super::updates::apply::<B, S>(scatter_nd(update).0, x, values, &read, &write)
        }

        fn float_topk_with_indices(x: Own<Self>, dim: usize, k: usize, dtype: IntDType) -> (Own<Self>, IntTensor<B>) {
            Self::picked(TopK { dim, k }.all_of([Self::live(x)]), dtype)
        }
    };

    (ModuleOps) => {
        recorded! {
            fn adaptive_avg_pool3d(x: Float, size: {[usize; 3]}) => super::formulas::adaptive_avg_pool3d(x, size);
            fn adaptive_avg_pool3d_backward(input: Like, grad: Float) =>
                super::formulas::adaptive_avg_pool3d_grad(&input, grad);
            fn batch_norm(x: Float, gamma: Float, beta: Float, mean: Float, variance: Float, epsilon: f64) =>
                super::formulas::batch_norm(x, gamma, beta, mean, variance, epsilon);
            fn interpolate(x: Float, size: Pair, options: InterpolateOptions) => match options.mode {
                InterpolateMode::NearestExact => super::formulas::nearest_exact(x, size),
                _ => resize(size, options).of([x]),
            };
            fn interpolate_backward(x: Like, grad: Float, size: Pair, options: InterpolateOptions) =>
                match options.mode {
                    InterpolateMode::NearestExact => super::formulas::nearest_exact_grad(&x, grad),
                    _ => InterpolateGrad { resize: resize(size, options), input: Arc::new(x) }.of([grad]),
                };
        }

        /// The statistics that it gives are constants, as Burn defines them.
        fn batch_norm_train(x: Own<Self>, gamma: Own<Self>, beta: Own<Self>, epsilon: f64) -> BatchNormTrain<Self> {
            if ![&x, &gamma, &beta].iter().any(|operand| operand.is_tracked()) {
                let BatchNormTrain { output, mean, variance } =
                    B::batch_norm_train(x.primitive, gamma.primitive, beta.primitive, epsilon);
                return BatchNormTrain::new(Self::lift(output), Self::lift(mean), Self::lift(variance));
            }
            let [x, gamma, beta] = [x, gamma, beta].map(Self::live);
            let [output, mean, variance] = super::formulas::batch_norm_train(x, gamma, beta, epsilon).map(Self::tensor);
            BatchNormTrain::new(output, Self::lift(mean.primitive), Self::lift(variance.primitive))
        }

        fn max_pool1d_with_indices(
            x: Own<Self>,
            kernel: usize,
            stride: usize,
            padding: usize,
            dilation: usize,
            ceil_mode: bool,
            dtype: burn_backend::IntDType,
        ) -> MaxPool1dWithIndices<Self> {
            let pool = max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
            let (output, indices) = Self::picked(pool.all_of([Self::live(x)]), dtype);
            MaxPool1dWithIndices { output, indices }
        }

        fn max_pool2d_with_indices(
            x: Own<Self>,
            kernel: Pair,
            stride: Pair,
            padding: Pair,
            dilation: Pair,
            ceil_mode: bool,
            dtype: burn_backend::IntDType,
        ) -> MaxPool2dWithIndices<Self> {
            let pool = max_pool([kernel, stride, padding, dilation], ceil_mode);
            let (output, indices) = Self::picked(pool.all_of([Self::live(x)]), dtype);
            MaxPool2dWithIndices { output, indices }
        }
    };

    (IntTensorOps) => {
        forwarded! {
            fn int_mask_select(x: Int, mask: Bool) -> {impl Future<Output = IntTensor<B>> + 'static + Send};
            fn int_pad(x: Int, padding: {&[(usize, usize)]}, mode: {burn_backend::ops::PadMode}) -> Int;
            fn int_scatter(dim: usize, x: Int, indices: Int, values: Int, update: IndexingUpdateOp) -> Int;
            fn int_select_assign(x: Int, dim: usize, indices: Int, values: Int, update: IndexingUpdateOp) -> Int;
            fn int_square(x: Int) -> Int;
            fn int_topk_with_indices(x: Int, dim: usize, k: usize) -> {(IntTensor<B>, IntTensor<B>)};
        }
    };

    (BoolTensorOps) => {
        forwarded! {
            fn bool_mask_select(x: Bool, mask: Bool) -> {impl Future<Output = BoolTensor<B>> + 'static + Send};
        }
    };

    (QTensorOps) => {
        forwarded! {
            fn q_topk_with_indices(x: Quantized, dim: usize, k: usize, dtype: IntDType)
                -> {(QuantizedTensor<B>, IntTensor<B>)};
        }

        fn quantize(
            x: Own<Self>,
            scheme: &QuantScheme,
            QuantizationParametersPrimitive { scales, global }: QuantizationParametersPrimitive<Self>,
        ) -> QuantizedTensor<B> {
            let (scales, global) = (scales.primitive, global.map(|global| global.primitive));
            B::quantize(x.primitive, scheme, QuantizationParametersPrimitive { scales, global })
        }
    };

    ($unchanged:ident) => {};
}
