//! The machine that carries a tangent beside each value. It keeps nothing, so its memory does not grow with depth.

use alloc::string::String;
use core::marker::PhantomData;

use crate::Error;
use crate::engine::autocast;
use crate::engine::jvp::{self, push_forward};
use crate::meta::{DType, Meta, Metas};
use crate::ops::machine::{Args, Arity, Machine, Outputs, Runs, Severity, Signature, Val, Values};
use crate::ops::rule::{Composite, Needs, Rule, Slots};
use crate::ops::*;
use crate::scope;

/// A value of the machine `M`, and its derivative along one direction; `None` stands for zeros.
pub struct Dual<M: Values> {
    /// The value.
    pub value: Val<M>,
    /// Its derivative.
    pub tangent: Option<Val<M>>,
    /// Whether an op that can turn numbers into infinities took part in it.
    pub unbounded: bool,
}

impl<M: Values> Clone for Dual<M> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), tangent: self.tangent.clone(), unbounded: self.unbounded }
    }
}

/// Runs each op on `M`, and its forward rule right after it.
pub struct Tangents<M>(PhantomData<M>);

impl<M: Values> Values for Tangents<M> {
    type Repr = Dual<M>;

    fn meta(dual: &Dual<M>) -> Meta {
        dual.value.meta()
    }

    fn lacks(dual: &Dual<M>, dtype: DType) -> Option<String> {
        M::lacks(&dual.value.0, dtype)
    }

    fn bytes(dual: &Dual<M>) -> usize {
        M::bytes(&dual.value.0)
    }

    fn device(dual: &Dual<M>) -> u64 {
        M::device(&dual.value.0)
    }

    fn severity(dual: &Dual<M>) -> Severity {
        M::severity(&dual.value.0)
    }
}

impl<M: Machine> Machine for Tangents<M> {}

macro_rules! with_tangents {
    ($($section:ident $op:ty;)+) => {$(
        impl<M: Machine> Runs<$op> for Tangents<M> {
            fn run(op: &$op, mut args: Args<$op, Val<Self>>) -> Outputs<$op, Val<Self>> {
                let _casts = autocast::cast_operands(op, args.as_mut());
                Self::$section(op, args)
            }
        }
    )+};
}

each_op!(with_tangents);

impl<M: Machine> Tangents<M> {
    fn differentiable<O: Recorded>(op: &O, mut args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        let (is_paused, unbounded) = (scope::is_paused(), args.as_ref().iter().any(|arg| arg.0.unbounded));
        let tangents: Slots<M> =
            args.as_mut().iter_mut().map(|arg| arg.0.tangent.take().filter(|_| !is_paused)).collect();
        let moving = (0..tangents.len()).filter(|&arg| tangents[arg].is_some());
        let needs = moving.fold(Needs::NOTHING, |needs, arg| needs | Rule::<O::Family>::needs(op, arg));
        let metas: Metas = args.as_ref().iter().map(Val::meta).collect();
        let mut values = Self::needed(args.as_ref(), needs, Needs::has_input);

        let mut outputs = Self::discrete(op, args);
        values.extend(Self::needed(outputs.as_ref(), needs, Needs::has_output));
        let results =
            push_forward(&metas, needs, values, tangents, unbounded, |at, tangents| jvp::of(op, at, tangents));
        let results =
            results.unwrap_or_else(|| panic!("{}", Error::MissingRule { op: op.clone().into().kind(), forward: true }));
        outputs.as_mut().iter_mut().zip(results).for_each(|(output, tangent)| output.0.tangent = tangent);
        let unbounded = Rule::<O::Family>::is_unbounded(op, unbounded);
        outputs.as_mut().iter_mut().for_each(|output| output.0.unbounded = unbounded);
        outputs
    }

    fn composite<O: Composite>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        if args.as_ref().iter().any(|arg| arg.0.tangent.is_some()) { op.expand(args) } else { Self::discrete(op, args) }
    }

    fn discrete<O: Signature>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        O::Outputs::map(op.all_of(O::Args::map(args, Self::value)), Self::constant)
    }

    fn needed(duals: &[Val<Self>], needs: Needs, has: fn(Needs, usize) -> bool) -> Slots<M> {
        let needed = duals.iter().enumerate().filter(|(index, _)| has(needs, *index));
        needed.map(|(_, dual)| Some(dual.0.value.clone())).collect()
    }

    fn value(dual: Val<Self>) -> Val<M> {
        dual.0.value
    }

    fn constant(value: Val<M>) -> Val<Self> {
        Val(Dual { value, tangent: None, unbounded: false })
    }
}
