//! The custom ops that the tests apply, written as a user would.

use backburn::custom::{Custom, CustomOp, Needs, Saved, TensorList};
use burn::tensor::Shape;
use burn::tensor::backend::Backend;

/// The exponential, which saves its result. It has every optional rule.
pub struct Exp;

impl<B: Backend> CustomOp<B> for Exp {
    fn name(&self) -> &'static str {
        "my_exp"
    }

    fn forward(&self, mut inputs: TensorList<B>) -> TensorList<B> {
        inputs.take::<1>(0).exp().into()
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn vjp(&self, mut at: Saved<B>, mut grads: TensorList<B>) -> TensorList<B> {
        (at.outputs.take::<1>(0) * grads.take(0)).into()
    }

    fn jvp(&self, at: Saved<B>, tangents: TensorList<B>) -> Option<TensorList<B>> {
        Some(self.vjp(at, tangents))
    }

    fn shapes(&self, inputs: &[Shape]) -> Option<Vec<Shape>> {
        Some(inputs.to_vec())
    }
}

/// Of two vectors, their product and, as a column, their sum. Each input's derivative reads only the other input.
pub struct ProductAndSum;

impl<B: Backend> CustomOp<B> for ProductAndSum {
    fn name(&self) -> &'static str {
        "product_and_sum"
    }

    fn forward(&self, mut inputs: TensorList<B>) -> TensorList<B> {
        let (a, b) = (inputs.take::<1>(0), inputs.take::<1>(1));
        (a.clone() * b.clone(), (a + b).unsqueeze_dim::<2>(1)).into()
    }

    fn needs(&self, input: usize) -> Needs {
        Needs::input(1 - input)
    }

    fn vjp(&self, mut at: Saved<B>, mut grads: TensorList<B>) -> TensorList<B> {
        let (of_product, of_sum) = (grads.try_take::<1>(0), grads.try_take::<2>(1).map(|grad| grad.squeeze_dim(1)));
        (0..2).fold(TensorList::new(), |list, input| {
            let through_product = at.inputs.try_take::<1>(1 - input).zip(of_product.clone()).map(|(x, grad)| x * grad);
            list.with(through_product.into_iter().chain(of_sum.clone()).reduce(|a, b| a + b))
        })
    }

    fn jvp(&self, mut at: Saved<B>, mut tangents: TensorList<B>) -> Option<TensorList<B>> {
        let terms = (0..2).filter_map(|input| {
            let tangent = tangents.try_take::<1>(input)?;
            Some((at.inputs.take::<1>(1 - input) * tangent.clone(), tangent.unsqueeze_dim::<2>(1)))
        });
        terms.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(TensorList::from)
    }

    fn shapes(&self, inputs: &[Shape]) -> Option<Vec<Shape>> {
        Some(vec![inputs[0].clone(), [inputs[0][0], 1].into()])
    }
}

/// The cube, from closures, and so with no optional rule.
pub fn cube<B: Backend>() -> Custom<B> {
    Custom::from_fns(
        "cube",
        Needs::INPUT,
        |mut inputs| inputs.take::<1>(0).powi_scalar(3),
        |mut at, mut grads| at.inputs.take::<1>(0).square() * 3.0 * grads.take(0),
    )
}
