//! The corpus as programs. They are traced on placeholders, so no value of a case can find its way into one.

use super::judge::tensor;
use super::judge::{self, Fault, Kind, Verdict, compare, derivative, evaluate, guarded, values};
use super::{assert_all_pass, assert_all_pass_in};
use crate::support::{OnFlex, backward, gradient_of, ranked, unranked};
use backburn::program::{Feeds, Outputs, ProgramError, Traceable, Tracer};
use backburn::{Autodiff, Error, Program, Trace, capture_backward};
use backburn_corpus::case::{self, Case, Input};
use backburn_testkit::Unranked;
use backburn_testkit::strategy::Mode;
use burn::tensor::backend::Backend;
use burn::tensor::ops::{FloatTensor, FloatTensorOps};
use burn::tensor::{Float, TensorMetadata, read_sync};
use burn_flex::Flex;
use burn_ndarray::NdArray;
use std::collections::BTreeSet;

type T = Trace<Flex>;

/// Burn's LU decomposition reads its pivots on the host.
const READS_ON_THE_HOST: &str = "lu";

macro_rules! by_rank {
    ($rank:expr, |$d:ident| $body:expr) => {
        by_rank!($rank, $d, $body, 1 2 3 4 5 6 7)
    };
    ($rank:expr, $d:ident, $body:expr, $($each:literal)+) => {
        match $rank {
            $($each => {
                const $d: usize = $each;
                $body
            })+
            rank => panic!("no case has the rank {rank}"),
        }
    };
}

fn placeholder<B: Traceable>(tracer: &mut Tracer<B>, name: &str, shape: &[usize]) -> FloatTensor<B> {
    by_rank!(shape.len(), |D| unranked(tracer.placeholder::<D, Float>(name, shape.try_into().unwrap())))
}

fn output<B: Traceable>(tracer: &mut Tracer<B>, name: &str, value: FloatTensor<B>) {
    by_rank!(value.rank(), |D| tracer.output(name, ranked::<B, D>(value)));
}

fn feed<B: Backend>(feeds: Feeds<B>, (name, value): (String, FloatTensor<B>)) -> Feeds<B> {
    by_rank!(value.rank(), |D| feeds.with(&name, ranked::<B, D>(value)))
}

/// An output, whose shape must be the one that `infer` gives.
fn fetch<B: Backend>(program: &Program, outputs: &Outputs<B>, name: &str) -> Result<FloatTensor<B>, Fault> {
    let inferred = program.infer(&[])?;
    let (shape, _) = inferred.of(name).expect("an output");
    let value = by_rank!(shape.len(), |D| unranked(outputs.float::<D>(name)?));
    assert_eq!(value.shape().as_slice(), shape, "the inferred shape of {name}");
    Ok(value)
}

fn tracked(case: &Case) -> impl Iterator<Item = &Input> {
    case.inputs.iter().filter(|input| input.is_tracked())
}

fn tracked_names(case: &Case) -> Vec<&str> {
    tracked(case).map(|input| input.name.as_str()).collect()
}

fn is_traceable(case: &Case) -> bool {
    !uses(case, &[READS_ON_THE_HOST])
}

fn uses(case: &Case, ops: &[&str]) -> bool {
    case.steps.iter().any(|step| ops.contains(&step.op.as_str()))
}

/// Burn 0.22 moves no traced tensor.
pub fn traceable() -> impl Iterator<Item = Case> {
    case::all().filter(|case| is_traceable(case) && !(cfg!(burn_0_22) && uses(case, &["to_device"])))
}

/// The case's output, or what `finish` makes of it, as `y`.
fn traced(case: &Case, finish: impl FnOnce(FloatTensor<T>) -> FloatTensor<T>) -> Result<Program, Error> {
    Tracer::<T>::capture(&Default::default(), |tracer| {
        let inputs: Vec<_> = case.inputs.iter().map(|input| placeholder(tracer, &input.name, &input.shape)).collect();
        output(tracer, "y", finish(evaluate::<T>(case, &inputs)));
    })
}

fn gradient_program(case: &Case) -> Result<Program, Error> {
    traced(case, |y| y)?.seeded_gradient(&["y"], &tracked_names(case))
}

fn feeds_of<B: Backend>(case: &Case) -> Vec<(String, FloatTensor<B>)> {
    let seed = tensor::<B>(&case.output.shape, case.output.cotangent.iter().copied());
    case.inputs.iter().map(|input| (input.name.clone(), values::<B>(input))).chain([("seed.y".into(), seed)]).collect()
}

fn judge_program<B: Backend>(case: &Case, program: &Program) -> Verdict {
    let known = feeds_of::<B>(case).into_iter().filter(|(name, _)| program.feeds().contains(name));
    let outputs = program.eval_all(known.fold(Feeds::<B>::new(), feed))?;
    compare::<B>(case, Kind::Output, "y", fetch(program, &outputs, "y")?, &case.output.shape, &case.output.values)?;
    tracked(case).try_for_each(|Input { name, shape, grad, .. }| {
        let name = format!("grad.{name}");
        let got = program.outputs().contains(&name).then(|| fetch(program, &outputs, &name)).transpose()?;
        derivative::<B>(case, &name, got, shape, grad.as_ref().unwrap())
    })
}

pub fn before_and_after_storing<B: Backend>(case: &Case) -> Verdict {
    let program = gradient_program(case)?;
    judge_program::<B>(case, &program)?;
    let loaded = Program::from_json(program.to_json()?)?;
    assert_eq!(loaded.to_string(), program.to_string());
    judge_program::<B>(case, &loaded)
}

#[test]
fn gradient_programs_agree_with_pytorch_before_and_after_storing() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], traceable(), 2216, before_and_after_storing::<Flex>);
}

#[test]
#[cfg(not(burn_0_22))]
fn programs_traced_for_flex_agree_with_pytorch_on_ndarray() {
    assert_all_pass_in::<NdArray>(&[Mode::Keep], traceable(), 2124, before_and_after_storing::<NdArray>);
}

#[test]
fn the_other_cases_are_refused_for_reading_on_the_host() {
    let refused = |case: &Case| matches!(traced(case, |y| y), Err(Error::Program(ProgramError::HostRead { .. })));
    let others: Vec<_> = case::all().filter(|case| !is_traceable(case)).collect();
    let wrong: Vec<&String> = others.iter().filter(|case| !refused(case)).map(|case| &case.name).collect();
    assert_eq!((others.len(), wrong), (6, vec![]));
}

#[test]
fn simplified_programs_agree_with_pytorch() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], traceable(), 2216, |case| {
        let program = gradient_program(case)?.deduplicated().folded::<Flex>(&Default::default());
        judge_program::<Flex>(case, &program.pruned(&["y", "grad"])?)
    });
}

#[test]
fn traced_backward_passes_agree_with_pytorch() {
    type A = Autodiff<T, backburn_testkit::strategy::Switched>;
    assert_all_pass::<Flex>(traceable(), 2216, |case| {
        let program = Tracer::<A>::capture(&Default::default(), |tracer| {
            let leaf = |input: &Input| judge::leaf::<A>(input, placeholder(tracer, &input.name, &input.shape));
            let leaves: Vec<_> = case.inputs.iter().map(leaf).collect();
            let y = evaluate::<A>(case, &leaves);
            output(tracer, "y", y.clone());
            let seed = placeholder(tracer, "seed.y", &case.output.shape);
            let grads = backward::<A>(vec![A::float_sum(A::float_mul(y, seed))]);
            for (input, grad) in
                case.inputs.iter().zip(&leaves).filter_map(|(input, x)| Some((input, gradient_of::<A>(x, &grads)?)))
            {
                output(tracer, &format!("grad.{}", input.name), grad);
            }
        })?;
        judge_program::<Flex>(case, &program)
    });
}

#[test]
fn captured_backward_passes_agree_with_pytorch() {
    // On Burn 0.22 these come as custom kernels.
    const TRANSFORMS: &[&str] = if cfg!(burn_0_22) { &["rfft", "irfft", "cfft", "stft", "istft"] } else { &[] };
    let count = if cfg!(burn_0_22) { 2190 } else { 2222 };
    assert_all_pass::<Flex>(case::all().filter(|case| !uses(case, TRANSFORMS)), count, |case| {
        let leaves = judge::leaves::<OnFlex>(case);
        let y = Unranked::<OnFlex>(evaluate::<OnFlex>(case, &leaves));
        let (program, feeds) = match capture_backward(&y, &judge::tracked::<OnFlex>(case, &leaves)) {
            Err(Error::Untracked) => return judge::first_order::<OnFlex>(case),
            captured => captured?,
        };
        let seed = tensor::<Flex>(&case.output.shape, case.output.cotangent.iter().copied());
        let program = Program::from_json(program.to_json()?)?;
        let outputs = program.eval_all(feed(feeds, ("seed.0".into(), seed)))?;
        tracked(case).zip(program.outputs()).try_for_each(|(input, name)| {
            derivative::<Flex>(
                case,
                name,
                Some(fetch(&program, &outputs, name)?),
                &input.shape,
                input.grad.as_ref().unwrap(),
            )
        })
    });
}

#[test]
fn gradients_of_gradient_programs_agree_with_pytorch() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], traceable().filter(Case::has_second_order), 2111, |case| {
        let curved =
            |y: FloatTensor<T>| T::float_add(y.clone(), T::float_mul_scalar(T::float_mul(y.clone(), y), 0.5.into()));
        let wrt = tracked_names(case);
        let program = traced(case, curved)?.seeded_gradient(&["y"], &wrt)?.seeded_gradient(&["grad"], &wrt)?;
        let direction = |input: &Input| {
            (format!("seed.grad.{}", input.name), tensor::<Flex>(&input.shape, input.v.clone().unwrap()))
        };
        let feeds = feeds_of::<Flex>(case).into_iter().chain(tracked(case).map(direction));
        let outputs = program.eval(feeds.fold(Feeds::<Flex>::new(), feed), &["grad.grad"])?;
        tracked(case).try_for_each(|Input { name, shape, hvp, .. }| {
            let name = format!("grad.grad.{name}");
            derivative::<Flex>(case, &name, Some(fetch(&program, &outputs, &name)?), shape, hvp.as_ref().unwrap())
        })
    });
}

fn numbers(tensor: FloatTensor<Flex>) -> Vec<f32> {
    if tensor.shape().contains(&0) {
        Vec::new()
    } else {
        read_sync(Flex::float_into_data(tensor)).unwrap().iter().collect()
    }
}

/// The batched gradient program beside a loop over three samples, which differ in the feeds that `is_stacked` picks.
fn batch_and_loop_agree(case: &Case, program: &Program, is_stacked: &dyn Fn(&str) -> bool) -> Verdict {
    let sample = |turn: usize, (name, value): &(String, FloatTensor<Flex>)| {
        let mut entries = numbers(value.clone());
        let turn = if is_stacked(name) { turn.min(entries.len()) } else { 0 };
        entries.rotate_left(turn);
        entries.into_iter().map(f64::from)
    };
    let (feeds, stacked) =
        (feeds_of::<Flex>(case), program.feeds().iter().map(String::as_str).filter(|name| is_stacked(name)));
    let batched = program.batched(3, &stacked.collect::<Vec<_>>())?;
    let stack = |named: &(String, FloatTensor<Flex>)| match is_stacked(&named.0) {
        true => {
            tensor::<Flex>(&[&[3], named.1.shape().as_slice()].concat(), (0..3).flat_map(|turn| sample(turn, named)))
        }
        false => named.1.clone(),
    };
    let at_once =
        batched.eval_all(feeds.iter().map(|named| (named.0.clone(), stack(named))).fold(Feeds::<Flex>::new(), feed))?;
    let one = |turn| {
        let own = feeds
            .iter()
            .map(|named| (named.0.clone(), tensor::<Flex>(named.1.shape().as_slice(), sample(turn, named))));
        program.eval_all(own.fold(Feeds::<Flex>::new(), feed))
    };
    let in_turn = (0..3).map(one).collect::<Result<Vec<_>, _>>()?;
    for name in program.outputs() {
        let got = numbers(fetch(&batched, &at_once, name)?);
        let want: Vec<f32> =
            in_turn.iter().flat_map(|outputs| numbers(fetch(program, outputs, name).unwrap())).collect();
        let floor =
            2e-5 * want.iter().filter(|want| want.is_finite()).fold(1.0, |most: f32, want| most.max(want.abs()));
        let same = |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= floor + 1e-4 * b.abs();
        assert!(got.len() == want.len() && got.iter().zip(&want).all(same), "{name}: got {got:?}, want {want:?}");
    }
    Ok(())
}

pub fn batches_agree(case: &Case) -> Verdict {
    let program = gradient_program(case)?;
    batch_and_loop_agree(case, &program, &|_| true)?;
    program.feeds().iter().try_for_each(|only| batch_and_loop_agree(case, &program, &|name| name == only))
}

#[test]
fn batches_agree_with_the_loop_on_every_op_and_its_gradient() {
    assert_all_pass_in::<Flex>(&[Mode::Keep], traceable(), 2216, batches_agree);
}

/// One line for each of some cases, which together have every op that the corpus reaches.
const STORED: &str = include_str!("../../fixtures/corpus-programs-v1.jsonl");

#[test]
fn programs_of_the_first_format_still_agree_with_pytorch() {
    let mut stored_ops = BTreeSet::new();
    for line in STORED.lines() {
        let (name, json): (String, serde_json::Value) = serde_json::from_str(line).unwrap();
        let program = Program::from_json(json.to_string()).unwrap();
        guarded(|| judge_program::<Flex>(&case::named(&name), &program)).unwrap();
        stored_ops.extend(program.ops());
    }
    assert_eq!(stored_ops.len(), 130);
}
