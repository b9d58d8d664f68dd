//! The corpus as compiled steps. Each input is a parameter, so no value of a case can find its way into a plan.

use super::assert_all_pass_in;
use super::judge::{Kind, Verdict, compare, derivative, evaluate, tensor};
use super::programs::traceable;
use crate::support::{OnFlex as A, ranked, unranked};
use backburn::program::Rewrite;
use backburn::{Autodiff, Error, Trace, compile, with_budget};
use backburn_corpus::case::{Case, Input};
use backburn_testkit::strategy::Mode;
use burn::module::{Module, Param};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensorOps;
use burn_flex::Flex;

type T = Autodiff<Trace<Flex>>;

fn flat<B: Backend>(values: &[f64]) -> Tensor<B, 1> {
    ranked(tensor::<B>(&[values.len()], values.iter().copied()))
}

fn parameters<B: Backend>(case: &Case) -> Vec<Param<Tensor<B, 1>>> {
    let parameter = |input: &Input| {
        Param::from_tensor(flat::<B>(&Vec::from_iter(input.values.iter().map(|number| number.0))))
            .set_require_grad(input.is_tracked())
    };
    case.inputs.iter().map(parameter).collect()
}

/// Judges a plan for each list of rewrites that are off, with its budget.
pub fn judge(case: &Case, mut plans: impl Iterator<Item = (&'static [Rewrite], usize)>) -> Verdict {
    let (model, seed, count) = (parameters::<A>(case), flat::<Flex>(&case.output.cotangent), case.output.values.len());
    let loss = |twin: &Vec<Param<Tensor<T, 1>>>, seed: Tensor<T, 1>| {
        let shaped = twin
            .iter()
            .zip(&case.inputs)
            .map(|(own, input)| T::float_reshape(unranked(own.val()), input.shape.clone().into()));
        let y = ranked::<T, 1>(T::float_reshape(evaluate::<T>(case, &shaped.collect::<Vec<_>>()), [count].into()));
        (y.clone() * seed, y)
    };
    let twin = parameters::<T>(case);
    plans.try_for_each(|(off, budget)| {
        let mut step = off.iter().fold(compile(twin.clone(), loss, &seed)?, |step, &off| step.without(off));
        let (y, grads) = match with_budget(budget, || step.run(&model, &seed)).0 {
            Err(Error::Untracked) => (step.run(&parameters::<A>(case).no_grad(), &seed)?.0.1, None),
            outcome => outcome.map(|((_, y), grads)| (y, Some(grads)))?,
        };
        compare::<Flex>(case, Kind::Output, "y", unranked(y), &[count], &case.output.values)?;
        model.iter().zip(&case.inputs).filter(|(_, input)| input.is_tracked()).try_for_each(|(own, input)| {
            let got = grads.as_ref().and_then(|grads| own.grad(grads)).map(unranked);
            derivative::<Flex>(case, &input.name, got, &[input.values.len()], input.grad.as_ref().unwrap())
        })
    })
}

#[test]
fn compiled_steps_agree_with_pytorch_with_each_rewrite_on_and_off() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], traceable(), 2216, |case| {
        // A few steps leave one rewrite nothing to meet another in.
        let each_off = Rewrite::ALL.chunks(1).filter(|_| case.steps.len() > 5).map(|off| (off, usize::MAX));
        judge(case, each_off.chain([(Rewrite::ALL, usize::MAX), (&[], usize::MAX), (&[], 0)]))
    });
}
