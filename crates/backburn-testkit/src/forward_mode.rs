//! Holds an op's forward rule against its backward rule: `<u, Jv>` must equal `<J'u, v>`, at kinks and ties too.

use burn_backend::DType;
use burn_flex::Flex;

use crate::Unranked;
use crate::array::Array;
use crate::context::{Context, attempt};
use crate::subject::{Cotangent, Instances, Layout, Op, Pass, Subject, Tracked};

pub(crate) fn check(op: &Instances<Flex>, point: &[Array], tolerance: f64) {
    let direction: Vec<_> = point.iter().zip(1..).map(|(input, seed)| Array::uneven(&input.shape, seed)).collect();
    let backward = op.differentiate(point, &Pass::full(point.len(), Cotangent::Uneven));
    let weights = Cotangent::Uneven.weights(&backward.value.shape);
    // A cast rounds the tangent as it does the value.
    let tolerance = if matches!(backward.value.dtype, DType::F16 | DType::BF16) { 0.02 } else { tolerance };
    let inputs: Vec<usize> = (0..point.len()).collect();

    for moving in inputs.chunks(1).chain((inputs.len() > 1).then_some(&inputs[..])) {
        let _context = Context(format!("in forward mode, with inputs {moving:?} moving"));
        let share = |&input: &usize| dot(backward.gradients[input].as_ref().expect("a gradient"), &direction[input]);
        let expected = Array::new(&[1], vec![moving.iter().map(share).sum()]);
        let got = Array::new(&[1], vec![dot(&tangent(&op.tracked, point, &direction, moving), &weights)]);
        got.assert_close(&expected, tolerance, "the weighted tangent");
    }

    let _context = Context("in forward mode, in half precision".into());
    let halved = |arrays: &[Array]| arrays.iter().map(|array| array.cast(DType::F16)).collect::<Vec<_>>();
    if attempt(|| op.plain(&halved(point), Layout::Contiguous)).is_some() {
        tangent(&op.tracked, &halved(point), &halved(&direction), &inputs);
    }
}

/// The derivative along `direction` in the inputs that are `moving`. It must be like the value.
fn tangent(op: &Op<Tracked<Flex>>, point: &[Array], direction: &[Array], moving: &[usize]) -> Array {
    type Input = Unranked<Tracked<Flex>>;
    let picked = |all: &[Array]| moving.iter().map(|&input| Unranked(all[input].upload::<Tracked<Flex>>())).collect();
    let function = |moved: Vec<Input>| -> Input {
        let mut inputs: Vec<_> = point.iter().map(Array::upload::<Tracked<Flex>>).collect();
        moving.iter().zip(moved).for_each(|(&input, moved)| inputs[input] = moved.0);
        Unranked(op(inputs))
    };
    let (value, tangent) = backburn::jvp(function, picked(point), picked(direction)).expect("every op has a jvp");
    let [value, tangent] = [value.0, tangent.0].map(Array::download::<Tracked<Flex>>);
    assert_eq!((&tangent.shape, tangent.dtype), (&value.shape, value.dtype), "the tangent is not like the value");
    tangent
}

fn dot(lhs: &Array, rhs: &Array) -> f64 {
    lhs.values.iter().zip(&rhs.values).map(|(lhs, rhs)| lhs * rhs).sum()
}
