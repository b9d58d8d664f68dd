//! Burn's trait for layers. Those of its methods that are no op are here.

use super::float::needs_positions;
use super::ops::prelude::*;

decorate! { ModuleOps {
    forwarded_unless! {
        |x: &FloatTensor<Self>| needs_positions(x, x.is_tracked())
            || Burn::<B>::can(Capability::CpuKernels)
            || Burn::<B>::has(Quirk::MisfusesUnitAxes) && x.shape()[1] == 1;
        fn max_pool1d(
            x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool
        ) -> Float => {
            let pool = geometry::max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
            Self::into_float(values(formulas::max_pool(pool, Self::from_float(x))))
        };
        fn max_pool2d(
            x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool
        ) -> Float => {
            let pool = geometry::max_pool([kernel, stride, padding, dilation], ceil_mode);
            Self::into_float(values(formulas::max_pool(pool, Self::from_float(x))))
        };
    }

    /// The statistics that it gives are constants, as Burn defines them.
    fn batch_norm_train(
        x: FloatTensor<Self>,
        gamma: FloatTensor<Self>,
        beta: FloatTensor<Self>,
        epsilon: f64,
    ) -> BatchNormTrain<Self> {
        let is_plain = |operand: &&FloatTensor<Self>| !operand.is_tracked() && operand.dtype() == gamma.dtype();
        if [&x, &gamma, &beta].iter().all(is_plain) && !Burn::<B>::can(Capability::Traces) {
            let BatchNormTrain { output, mean, variance } =
                B::batch_norm_train(x.primitive, gamma.primitive, beta.primitive, epsilon);
            return BatchNormTrain::new(Self::lift(output), Self::lift(mean), Self::lift(variance));
        }
        let [x, gamma, beta] = [x, gamma, beta].map(Self::from_float);
        let [output, mean, variance] = formulas::batch_norm_train(x, gamma, beta, epsilon).map(Self::into_float);
        let [mean, variance] = [mean, variance].map(|statistic| Self::lift(statistic.primitive).cut_in_trace());
        BatchNormTrain::new(output, mean, variance)
    }
}}
