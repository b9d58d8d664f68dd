//! What the examples share: Fashion-MNIST and, for those of higher derivatives, a network, a training loop, a gradient
//! check and a plot.

pub mod fashion;
mod mlp;
mod plot;
mod training;

use backburn::{Parameters, gradcheck};
use burn::prelude::{Module, Tensor};
use burn::tensor::DType;

pub use mlp::Mlp;
pub use plot::{Curve, Plot, Stroke};
pub use training::Settings;

/// The backend of these examples. Derivatives of every order are tensors of this one type.
pub type Training = backburn::Autodiff<burn_flex::Flex>;

/// Checks the gradient of `loss` in the parameters of `model` against finite differences.
///
/// `loss` is given a model in `f64`, and must bring its data in that type too.
pub fn check_in_f64<M: Module<Training>>(
    model: &M,
    loss: impl Fn(&M) -> Tensor<Training, 1>,
) -> Result<(), backburn::Error> {
    let precise = Parameters::of(model).map(|parameter| parameter.cast(DType::F64));
    gradcheck(|parameters| loss(&parameters.bind(model)), &precise)
}
