//! Runs a case on the backend under test, and brings all that it gave to the host.

use backburn::Autodiff;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Backend, DType, TensorMetadata};

use crate::cases::Case;
use crate::host::Array;
use crate::operands::{Making, Operands};
use crate::trial::{Trial, Use};

/// The gradient of each leaf from a loss, and what is to be known of it.
pub type Differentiate<B> = fn(FloatTensor<B>, &[FloatTensor<B>]) -> Vec<Option<Gradient>>;

#[derive(Default)]
pub struct Observed {
    /// The result, for each way of holding the operands.
    pub results: Vec<(&'static str, Array)>,
    /// The values that an operand had, and those that it has now.
    pub operands: Vec<[Array; 2]>,
    pub gradients: Option<Vec<Option<Gradient>>>,
}

/// A gradient as it is handed out, and what the inner backend makes of it in the ops that optimizers and users apply.
pub struct Gradient {
    pub values: Array,
    pub sum: Array,
    pub column_sums: Array,
    pub magnitudes: Array,
    pub largest: Array,
}

pub fn observe<B: Backend>(
    case: &Case<B>,
    trial: &Trial,
    device: &B::Device,
    differentiate: Option<Differentiate<B>>,
) -> Observed {
    let mut observed = Observed::default();
    for (making, name) in [(Making::Tracked, "kept"), (Making::Borrowed, "borrowed"), (Making::Owned, "owned")] {
        let mut operands = Operands::new(trial, making, device);
        let result = (case.call)(&mut operands, trial.size);
        observed.results.push((name, Array::read::<B>(result.clone())));
        if let Some(differentiate) = differentiate.filter(|_| making == Making::Tracked) {
            let leaves: Vec<_> = operands.leaves.iter().map(|(_, leaf)| leaf.clone()).collect();
            observed.gradients = Some(differentiate(loss::<B>(result, trial.usage, device), &leaves));
        }
        observed.operands.extend(operands.kept.into_iter().map(|(before, read)| [before, read()]));
    }
    observed
}

/// A weighted sum of `result`, in the same way on the backend under test and on the reference.
pub fn loss<B: Backend>(result: FloatTensor<B>, usage: Use, device: &B::Device) -> FloatTensor<B> {
    let (last, dtype) = (result.rank() - 1, result.dtype());
    let used = match usage {
        Use::Weighted => result,
        Use::Transposed => B::float_mul_scalar(B::float_swap_dims(result, 0, last), 2.into()),
        Use::SummedFirst => B::float_sum_dim(result, 0),
        Use::SummedLast => B::float_sum_dim(result, last),
    };
    let weights = B::float_from_data(Array::noise(&used.shape(), 0).data(dtype), device);
    B::float_sum(B::float_mul(used, weights))
}

pub fn differentiate<B: Backend>(
    loss: FloatTensor<Autodiff<B>>,
    leaves: &[FloatTensor<Autodiff<B>>],
) -> Vec<Option<Gradient>> {
    let gradients = loss.is_tracked().then(|| Autodiff::<B>::backward(loss));
    leaves.iter().map(|leaf| Some(probe::<B>(Autodiff::<B>::grad(leaf, gradients.as_ref()?)?))).collect()
}

fn probe<B: Backend>(gradient: FloatTensor<B>) -> Gradient {
    assert_eq!(gradient.dtype(), DType::F32, "the type of a gradient");
    let apply = |op: fn(FloatTensor<B>) -> FloatTensor<B>| {
        Array::read::<B>(if gradient.shape().contains(&0) { gradient.clone() } else { op(gradient.clone()) })
    };
    Gradient {
        sum: apply(B::float_sum),
        column_sums: apply(|x| B::float_sum_dim(x, 0)),
        magnitudes: apply(B::float_abs),
        largest: apply(B::float_max),
        values: apply(|x| x),
    }
}
