//! What our decorators can do that Burn has no method for.
//!
//! Code that is generic over `B: Backend` cannot name a decorator. So it calls a method that few programs use, and the
//! decorator leaves its entrance in a slot of the thread.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::cell::Cell;

use backburn_core::decorator::Decorator;
use backburn_core::ops::machine::{Signature, Val};
use backburn_core::ops::{CustomRule, Op, RuleSource};
use backburn_core::transform::{Attach, StatedRule, converted_rule, with_rule};
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use crate::program::TracedTensor;
use crate::runtime::{Eager, Value};
use crate::{Autodiff, AutodiffTensor, BackendFamily, CheckpointStrategy, DualTensor, Forward, Trace};

/// No backend has devices of this type.
const KNOCK: u16 = u16::MAX;

std::thread_local!(static ANSWER: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) });

/// That of a decorator whose floats are `F`.
pub(crate) struct Entrance<F> {
    pub run_matrix_op: fn(&Op, Vec<F>) -> Vec<F>,
    attach: Attach<F>,
}

/// That of `B`, if it is a decorator of ours.
pub(crate) fn entrance<B: Backend>() -> Option<Entrance<FloatTensor<B>>> {
    matches!(BackendFamily::of::<B>(), BackendFamily::Decorator | BackendFamily::Trace).then(|| {
        B::device_count(KNOCK);
        *ANSWER
            .take()
            .and_then(|answer| answer.downcast().ok())
            .expect("a wrapper of a decorator passes on `device_count`")
    })
}

/// The method `device_count` of the decorator `D` over `B`.
pub(crate) fn answer<D: Attaches, B: Backend>(type_id: u16) -> usize {
    if type_id != KNOCK {
        return B::device_count(type_id);
    }
    let run_matrix_op = |op: &Op, args: Vec<D::Float>| {
        op.run_on_matrices(args.into_iter().map(D::from_float).collect()).into_iter().map(D::into_float).collect()
    };
    ANSWER.set(Some(Box::new(Entrance { run_matrix_op, attach: D::attach })));
    0
}

/// Gives results a rule in their inputs, if `B` is a decorator of ours.
pub(crate) fn attach<B: Backend>(
    rule: StatedRule<FloatTensor<B>>,
    lists: [Vec<FloatTensor<B>>; 2],
) -> Vec<FloatTensor<B>> {
    match entrance::<B>() {
        Some(entrance) => (entrance.attach)(rule, lists),
        None => {
            let [inputs, results] = lists;
            let is_lost = inputs.iter().any(|x| B::ad_enabled(&B::float_device(x)));
            assert!(!is_lost, "custom_vjp: this backend's autodiff cannot take the rule. Use `backburn::Autodiff`");
            results
        }
    }
}

pub(crate) trait Attaches: Decorator<Float: 'static> {
    fn attach(rule: StatedRule<Self::Float>, lists: [Vec<Self::Float>; 2]) -> Vec<Self::Float>;
}

impl<B: Backend, S: CheckpointStrategy> Attaches for Autodiff<B, S> {
    fn attach(rule: StatedRule<AutodiffTensor<B>>, lists: [Vec<AutodiffTensor<B>>; 2]) -> Vec<AutodiffTensor<B>> {
        let inner: Attach<Value<B>> = |rule, lists| {
            let (give, take) = (Value::<B>::Float, |value| Val::<Eager<B>>(value).float());
            let lists = lists.map(|list| list.into_iter().map(take).collect());
            attach::<B>(converted_rule(rule, give, take), lists).into_iter().map(give).collect()
        };
        let rule = converted_rule(rule, AutodiffTensor::for_users, AutodiffTensor::into_tracked);
        let lists = lists.map(|list| list.into_iter().map(AutodiffTensor::into_tracked).collect());
        with_rule::<_, S>(rule, lists, inner).into_iter().map(AutodiffTensor::from_tracked).collect()
    }
}

impl<B: Backend> Attaches for Forward<B> {
    fn attach(rule: StatedRule<DualTensor<B>>, lists: [Vec<DualTensor<B>>; 2]) -> Vec<DualTensor<B>> {
        let value = |dual: DualTensor<B>| {
            let (value, tangent) = dual.into_parts();
            assert!(
                tangent.is_none(),
                "custom_vjp: `Forward` cannot turn a backward rule around. Use `jvp`, which can"
            );
            value
        };
        let lists = lists.map(|list| list.into_iter().map(value).collect());
        attach::<B>(converted_rule(rule, Self::lift, value), lists).into_iter().map(Self::lift).collect()
    }
}

/// A program does not hold the rule, so it must refuse a derivative there.
impl<B: Backend> Attaches for Trace<B> {
    fn attach(_: StatedRule<TracedTensor>, [inputs, results]: [Vec<TracedTensor>; 2]) -> Vec<TracedTensor> {
        let marked = |result| {
            let operands = [result].into_iter().chain(inputs.iter().cloned()).map(Value::<Self>::float);
            CustomRule(RuleSource::CustomOp).of(operands.collect()).float()
        };
        results.into_iter().map(marked).collect()
    }
}
