//! Holds a Hessian-vector product, taken by nesting, against finite differences of the gradient.

use burn_backend::ops::FloatTensorOps;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, FloatDType, TensorMetadata};
use burn_flex::Flex;

use crate::array::Array;
use crate::context::Context;
use crate::differences::Accuracy;
use crate::strategy::Mode;
use crate::subject::{Op, Tracked, leaf};

type Once = Tracked<Flex>;
type Twice = Tracked<Once>;

pub(crate) fn check(once: &Op<Once>, twice: &Op<Twice>, names: &[&str], point: &[Array], accuracy: Accuracy) {
    let _context = Context("at second order".into());
    let direction: Vec<_> = point.iter().zip(1..).map(|(input, seed)| Array::uneven(&input.shape, seed)).collect();
    let [behind, ahead] = [-accuracy.step, accuracy.step].map(|step| {
        let moved = point.iter().zip(&direction).map(|(input, along)| input.plus(step, along).upload::<Flex>());
        curved_gradients::<Once>(once, moved.collect()).into_iter().map(Array::download::<Flex>).collect::<Vec<_>>()
    });

    let [kept, recomputed @ ..] = Mode::ALL.map(|mode| {
        let _context = Context(format!("in mode {mode:?}"));
        mode.run(|| hessian_times(twice, point, &direction))
    });
    for (input, name) in names.iter().enumerate() {
        let expected = accuracy.slope(&behind[input], &ahead[input]);
        kept[input].assert_close(&expected, accuracy.tolerance, &format!("the second derivative by `{name}`"));
    }
    // What the outer level recomputes, the inner one records as new ops, so its sums run in another order.
    for (again, first) in recomputed.iter().flat_map(|product| product.iter().zip(&kept)) {
        again.assert_close(first, accuracy.step.powi(2), "the second derivative under recomputation");
    }
}

fn hessian_times(op: &Op<Twice>, point: &[Array], direction: &[Array]) -> Vec<Array> {
    let inputs: Vec<_> = point.iter().map(|input| leaf::<Once>(input.upload::<Flex>(), true)).collect();
    let gradients = curved_gradients::<Twice>(op, inputs.clone());
    let terms = gradients.into_iter().zip(direction).map(|(gradient, along)| (gradient, along.upload::<Once>()));
    // An empty gradient may be a constant. These terms add nothing, but keep every input in the graph.
    let anchors = inputs.iter().map(|input| (input.clone(), Once::float_mul_scalar(input.clone(), 0.0.into())));
    gradients_of_dots::<Once>(terms.chain(anchors).collect(), &inputs)
        .into_iter()
        .map(Array::download::<Flex>)
        .collect()
}

/// The gradients of `Σ w·op(x)² + Σ x²`. The first square makes the op's cotangent depend on `x`, which exercises the
/// rule of even a linear op. The second gives each input a second derivative even when the op is flat.
fn curved_gradients<A: AutodiffBackend>(
    op: &Op<A>,
    point: Vec<FloatTensor<A::InnerBackend>>,
) -> Vec<FloatTensor<A::InnerBackend>> {
    let inputs: Vec<_> = point.into_iter().map(|input| leaf::<A>(input, true)).collect();
    let output = op(inputs.clone());
    let weights = Array::uneven(&output.shape(), 0).cast(output.dtype()).upload::<A>();
    let mut terms: Vec<_> = inputs.iter().map(|input| (input.clone(), input.clone())).collect();
    terms.push((A::float_mul(output.clone(), weights), output));
    gradients_of_dots::<A>(terms, &inputs)
}

/// The gradients of a sum of dot products.
fn gradients_of_dots<A: AutodiffBackend>(
    terms: Vec<(FloatTensor<A>, FloatTensor<A>)>,
    inputs: &[FloatTensor<A>],
) -> Vec<FloatTensor<A::InnerBackend>> {
    let dot = |(lhs, rhs)| A::float_cast(A::float_sum(A::float_mul(lhs, rhs)), FloatDType::F64);
    let all = A::backward(terms.into_iter().map(dot).reduce(A::float_add).expect("an op has an input"));
    inputs.iter().map(|input| A::grad(input, &all).expect("a tracked input got no gradient")).collect()
}
