//! The machine that records a graph while another machine computes.

use alloc::boxed::Box;
use alloc::string::String;
use core::marker::PhantomData;

use super::draft::{Draft, metas_of};
use super::keep::{self, Call, Keeper, Provenance, Runner};
use super::{Mark, Tracked};
use crate::engine::autocast;
use crate::meta::{DType, Meta};
use crate::ops::machine::{Args, Arity, Contents, Machine, Outputs, Runs, Severity, Val, Values};
use crate::ops::rule::{Composite, Rule};
use crate::ops::*;
use crate::scope::{Mode, Modes};
use crate::strategy::{CheckpointStrategy, Policy};

/// Runs ops on `M` and records those with a tracked operand, keeping what the strategy `S` chooses.
pub struct Recording<M, S>(PhantomData<(M, S)>);

impl<M: Values, S: 'static> Values for Recording<M, S> {
    type Repr = Tracked<M>;

    #[inline]
    fn meta(tracked: &Tracked<M>) -> Meta {
        tracked.value.meta()
    }

    #[inline]
    fn with_meta<T>(tracked: &Tracked<M>, look: impl FnOnce(&[usize], DType) -> T) -> T {
        M::with_meta(&tracked.value.0, look)
    }

    #[inline]
    fn dtype(tracked: &Tracked<M>) -> DType {
        M::dtype(&tracked.value.0)
    }

    fn is_parameter(tracked: &Tracked<M>) -> bool {
        tracked.node.is_parameter()
            || !tracked.node.is_tracked() && !tracked.backing.is_some() && keep::is_shared(&tracked.value)
    }

    fn lacks(tracked: &Tracked<M>, dtype: DType) -> Option<String> {
        M::lacks(&tracked.value.0, dtype)
    }

    fn bytes(tracked: &Tracked<M>) -> usize {
        M::bytes(&tracked.value.0)
    }

    fn device(tracked: &Tracked<M>) -> u64 {
        M::device(&tracked.value.0)
    }

    fn severity(tracked: &Tracked<M>) -> Severity {
        M::severity(&tracked.value.0)
    }

    fn contents(tracked: &Tracked<M>) -> Option<Contents> {
        M::contents(&tracked.value.0)
    }
}

impl<M: Machine, S: CheckpointStrategy> Machine for Recording<M, S> {}

macro_rules! recording {
    ($($section:ident $op:ty;)+) => {$(
        impl<M: Machine, S: CheckpointStrategy> Runs<$op> for Recording<M, S> {
            #[inline]
            fn run(op: &$op, mut args: Args<$op, Val<Self>>) -> Outputs<$op, Val<Self>> {
                let _casts = autocast::cast_operands(op, args.as_mut());
                Self::$section(op, args)
            }
        }
    )+};
}

each_op!(recording);

impl<M: Machine, S: CheckpointStrategy> Recording<M, S> {
    /// Whether untracked values may go unseen, because no region or budget is open.
    #[inline]
    pub fn ignores_constants() -> bool {
        let (policy, modes) = Self::settings();
        !keep::watches_constants(&policy, modes)
    }

    /// Floats that came from no op, as a constant.
    #[inline]
    pub fn receive(value: Val<M>, from: Provenance) -> Tracked<M> {
        let (mut tracked, (policy, modes)) = (Tracked::constant(value), Self::settings());
        if keep::watches_constants(&policy, modes) {
            keep::receive(&mut tracked, from, (&policy, modes));
        }
        tracked
    }

    #[inline]
    fn settings() -> (Policy, Modes) {
        let policy = Policy::of::<S>();
        (policy, if policy.ignores_scopes { Modes::default() } else { Modes::current() })
    }

    /// Runs a differentiable op. This is the only code of the forward pass that is compiled once per op.
    #[inline(always)]
    fn differentiable<O: Recorded>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        let ((policy, modes), args) = (Self::settings(), O::Args::map(args, Val::into_repr));
        let unbounded = Rule::<O::Family>::is_unbounded(op, args.as_ref().iter().any(|arg| arg.node.is_unbounded()));
        let tracked = args.as_ref().iter().enumerate().filter(|(_, arg)| arg.node.is_tracked());
        let needs = tracked.map(|(index, _)| Rule::<O::Family>::needs(op, index)).reduce(|all, one| all | one);
        let Some(needs) = needs.filter(|_| !modes.has(Mode::NoGrad)) else {
            let mark = match unbounded {
                _ if O::FACTS.only_rearranges() => args.as_ref()[0].node.mark(),
                true => Mark::Unbounded,
                false => Mark::Plain,
            };
            return Self::untracked(op, args, mark, (&policy, modes));
        };

        let mut draft = Draft::new(needs, unbounded);
        if O::FACTS.only_rearranges() {
            draft.note_view(&op.clone().into(), &args.as_ref()[0]);
        }
        if !modes.is_empty() || !policy.keeps_everything() || policy.verifies {
            draft.consult(&op.clone().into(), args.as_ref(), runner::<M, O>(), &policy, modes);
        }
        let count = args.as_ref().len();
        let (mut operands, mut links) = (O::Args::defaults(count), O::Args::defaults(count));
        let mut places = operands.as_mut().iter_mut().zip(links.as_mut()).enumerate();
        let values = O::Args::map(args, |arg| {
            let (index, (operand, link)) = places.next().expect("one for each");
            draft.take_arg(index, arg, operand, link)
        });
        draft.release_args();

        let mut outputs = O::Outputs::map(M::run(op, values), Tracked::anonymous);

        draft.take_outputs(outputs.as_mut());
        draft.finish(op, operands, links, outputs.as_mut());
        O::Outputs::map(outputs, Val)
    }

    /// Records the formula of a composite op, or runs its kernel if there is nothing to record.
    fn composite<O: Composite + Listed>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        if args.as_ref().iter().any(|arg| arg.0.node.is_tracked()) { op.expand(args) } else { Self::discrete(op, args) }
    }

    /// Runs an op whose results do not vary with its operands, or only by jumps.
    fn discrete<O: Listed>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        let (policy, modes) = Self::settings();
        let mark = if dequantizes::<O>() { Mark::Frozen } else { Mark::Plain };
        Self::untracked(op, O::Args::map(args, Val::into_repr), mark, (&policy, modes))
    }

    /// Runs an op that gets no node. A region or a budget may still have to count its results, or to make them again.
    #[inline(always)]
    fn untracked<O: Listed>(
        op: &O,
        args: Args<O, Tracked<M>>,
        mark: Mark,
        settings: (&Policy, Modes),
    ) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        let converts = dequantizes::<O>() || args.as_ref()[0].backing.is_conversion();
        let is_watched = converts || keep::watches_constants(settings.0, settings.1);
        let mut keeper =
            is_watched.then(|| consult(&op.clone().into(), args.as_ref(), runner::<M, O>(), settings)).flatten();
        let values = O::Args::map(args, |arg| arg.value);
        keeper.iter_mut().for_each(|keeper| keeper.release_args());
        let mut outputs = O::Outputs::map(M::run(op, values), |output| Tracked::marked(output, mark));
        if let Some(keeper) = keeper {
            back(keeper, outputs.as_mut());
        }
        O::Outputs::map(outputs, Val)
    }
}

const fn dequantizes<O: Listed>() -> bool {
    matches!(O::FACTS.operands, [Kind::Quantized])
}

#[inline(never)]
fn consult<M: Machine>(
    op: &Op,
    args: &[Tracked<M>],
    runner: Runner<M>,
    settings: (&Policy, Modes),
) -> Option<Box<dyn Keeper<M>>> {
    let mut keeper = keep::constant_keeper(op, &args[0], settings)?;
    keeper.prepare(&Call::untracked(op, &metas_of(args), runner, settings.1), args);
    Some(keeper)
}

#[inline(never)]
fn back<M: Machine>(mut keeper: Box<dyn Keeper<M>>, outputs: &mut [Tracked<M>]) {
    outputs.iter_mut().enumerate().for_each(|(index, output)| keeper.back(index, output));
}

#[inline]
fn runner<M: Runs<O>, O: Listed>() -> Runner<M> {
    Runner { replay: replay::<M, O>, overwrites: M::overwrites() }
}

fn replay<M: Runs<O>, O: Listed>(op: &Op, output: usize, args: &mut dyn Iterator<Item = Val<M>>) -> Val<M> {
    let outputs = M::run(O::unwrap(op), O::Args::collect(args));
    outputs.into_iter().nth(output).expect("the op gave this result before")
}
