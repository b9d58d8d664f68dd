//! Ops defined outside this crate.
//!
//! Their code cannot be generic over machines, so an op brings one body for each type of value that it runs on.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use crate::lock::Lock;
use crate::meta::{Inferred, Meta, Metas, ShapeError};
use crate::ops::Full;
use crate::ops::machine::{Machine, Signature, Val, Values};
use crate::ops::rule::{Needs, Role, Rule, Saved, Slots};

/// What is known of a custom op on any machine.
pub trait Schema: Send + Sync {
    /// See [`Rule::needs`].
    fn needs(&self, arg: usize) -> Needs;

    /// The metas of the results, if the op can tell.
    fn infer(&self, args: &[Meta]) -> Option<Metas>;

    /// Whether the operands only stand in for values of other shapes, so that the op checks its gradients itself.
    fn has_stand_ins(&self) -> bool {
        false
    }

    /// Whether a trace sees the op as one of a program's own, which have their rules.
    fn is_traced(&self) -> bool {
        false
    }

    /// Whether the backward step consumes the op, even in a pass that retains the graph.
    fn runs_once(&self) -> bool {
        false
    }

    /// See [`Rule::scratch`].
    fn scratch(&self, _args: &[Meta]) -> usize {
        0
    }

    /// The error of the rule that has just run, if it failed. Its type belongs to a later layer.
    fn take_failure(&self) -> Option<Box<dyn Any>> {
        None
    }
}

/// The saved values of a custom op, each in the place of its operand or result.
pub struct Point<'a, R> {
    pub inputs: Vec<Option<R>>,
    pub outputs: Vec<Option<R>>,
    pub metas: &'a [Meta],
    pub wanted: Vec<bool>,
}

/// A custom op's code for values of type `R`. `None` among gradients and tangents stands for zeros.
pub trait Body<R>: Send + Sync {
    fn forward(&self, args: Vec<R>) -> Vec<R>;
    fn vjp(&self, at: Point<R>, grads: Vec<Option<R>>) -> Vec<Option<R>>;
    fn jvp(&self, at: Point<R>, tangents: Vec<Option<R>>) -> Option<Vec<Option<R>>>;
}

pub struct Definition {
    pub name: &'static str,
    pub schema: Box<dyn Schema>,
    /// Each is a `Box<dyn Body<R>>`.
    pub bodies: Vec<Box<dyn Any + Send + Sync>>,
    pub order: Order,
}

/// Which derivatives a custom op has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    First,
    /// Its backward rule can be recorded.
    Any,
}

/// One application of a custom op, with the metas of its results once it has run.
#[derive(Clone)]
pub struct Custom(pub Arc<Definition>, Arc<Lock<Metas>>);

op!(Custom "custom" unstored: [Float] + more -> _, Own looped, work: Heavy, precision: Given; |_, _| Ok(()));

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}

impl Custom {
    pub fn new(definition: Arc<Definition>) -> Self {
        Self(definition, Arc::default())
    }

    /// The metas of the results.
    pub(crate) fn results(&self) -> Metas {
        self.1.lock().clone()
    }

    /// Runs the op's own forward code. A budget stays out of it, since this may be a replay for that very budget.
    pub fn forward<M: Values>(&self, args: Vec<Val<M>>) -> Vec<Val<M>> {
        let told = self.0.schema.infer(&args.iter().map(Val::meta).collect::<Metas>());
        let args = args.into_iter().map(Val::into_repr).collect();
        let outputs = crate::scope::unbudgeted(|| self.body::<M>().forward(args));
        let (name, count) = (self.0.name, outputs.len());
        assert!(
            (1..=u8::MAX.into()).contains(&count),
            "the custom op `{name}` gave {count} results, and must give 1 to 255"
        );
        let metas: Metas = outputs.iter().map(M::meta).collect();
        if let Some(told) = told {
            self.expect("result", metas.iter().cloned().map(Some), &told, "Make `shapes` and `forward` agree");
        }
        *self.1.lock() = metas;
        outputs.into_iter().map(Val).collect()
    }

    /// Panics unless there is one of `given` for each of `expected`, and those that are present are like theirs.
    fn expect(&self, what: &str, given: impl ExactSizeIterator<Item = Option<Meta>>, expected: &[Meta], remedy: &str) {
        let (name, count, places) = (self.0.name, given.len(), expected.len());
        assert!(count == places, "the custom op `{name}` gave {count} {what}s, and must give {places}. {remedy}");
        for (place, (given, expected)) in given.zip(expected).enumerate() {
            if let Some(given) = given.filter(|given| given != expected) {
                panic!(
                    "the custom op `{name}` gave a {what} of {given} at place {place}, and must give {expected}. \
                     {remedy}"
                );
            }
        }
    }

    fn body<M: Values>(&self) -> &dyn Body<M::Repr> {
        self.try_body::<M>().expect("a custom op has a body for each machine that it can reach")
    }

    fn try_body<M: Values>(&self) -> Option<&dyn Body<M::Repr>> {
        Some(&**self.0.bodies.iter().find_map(|body| body.downcast_ref::<Box<dyn Body<M::Repr>>>())?)
    }
}

fn point<'a, M: Machine>(at: &mut Saved<'a, M>) -> Point<'a, M::Repr> {
    let wanted = (0..at.arity()).map(|arg| at.wants(arg)).collect();
    let (metas, needs, values) = at.parts();
    let mut point = Point { inputs: Vec::new(), outputs: Vec::new(), metas, wanted };
    for (role, value) in needs.each().map(Needs::role).zip(values) {
        let (list, index) = match role {
            Role::Input(index) => (&mut point.inputs, index),
            Role::Output(index) => (&mut point.outputs, index),
        };
        list.resize_with(index, || None);
        list.push(value.take().map(Val::into_repr));
    }
    point
}

fn reprs<M: Values>(slots: &mut [Option<Val<M>>]) -> Vec<Option<M::Repr>> {
    slots.iter_mut().map(|slot| slot.take().map(Val::into_repr)).collect()
}

impl Rule for Custom {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        self.0.schema.infer(args).ok_or(ShapeError("the custom op does not tell its shapes"))
    }

    fn needs(&self, arg: usize) -> Needs {
        self.0.schema.needs(arg)
    }

    fn scratch(&self, args: &[Meta]) -> usize {
        self.0.schema.scratch(args)
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let beside = grads.iter().flatten().next().cloned().expect("a gradient has reached the step");
        let gradients = self.body::<M>().vjp(point(at), reprs(grads));
        if let Some(error) = self.0.schema.take_failure() {
            return at.fail(error);
        }
        if self.0.schema.has_stand_ins() {
            let given = gradients.into_iter().enumerate().filter_map(|(arg, gradient)| Some((arg, gradient?)));
            return given.for_each(|(arg, gradient)| at.give(arg, |_| Val::<M>(gradient)));
        }
        let given =
            gradients.iter().enumerate().map(|(arg, grad)| grad.as_ref().filter(|_| at.wants(arg)).map(M::meta));
        self.expect("gradient", given, at.metas(), "Give one for each input, summed and cast to match, or `None`");
        for (arg, gradient) in gradients.into_iter().enumerate() {
            let zeros = |meta: &Meta| Full { meta: meta.clone(), value: 0.0 }.of([beside.clone()]);
            at.give(arg, |at| gradient.map_or_else(|| zeros(at.meta(arg)), Val));
        }
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let tangents = self.try_body::<M>()?.jvp(point(at), reprs(tangents))?;
        let (given, results) = (tangents.iter().map(|tangent| tangent.as_ref().map(M::meta)), self.results());
        self.expect("tangent", given, &results, "Give one like each result, or `None`");
        Some(tangents.into_iter().map(|tangent| tangent.map(Val)).collect())
    }
}
