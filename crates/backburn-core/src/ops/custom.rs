//! Ops defined outside this crate.
//!
//! Their code cannot be generic over machines, so an op brings one body for each type of value that it runs on.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use crate::machine::{Machine, Signature, Val, Values};
use crate::meta::{Inferred, Meta, Metas, ShapeError};
use crate::ops::Full;
use crate::rule::{Needs, Role, Rule, Saved, Slots};

/// What is known of a custom op on any machine.
pub trait Outline: Send + Sync {
    /// See [`Rule::needs`].
    fn needs(&self, arg: usize) -> Needs;

    /// The metas of the results, if the op can tell.
    fn infer(&self, args: &[Meta]) -> Option<Metas>;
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
    pub outline: Box<dyn Outline>,
    /// Each is a `Box<dyn Body<R>>`.
    pub bodies: Vec<Box<dyn Any + Send + Sync>>,
    /// Whether the backward rule can be recorded.
    pub any_order: bool,
}

#[derive(Clone)]
pub struct Custom(pub Arc<Definition>);

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}

impl Custom {
    /// Runs the op's own forward code. A budget stays out of it, since this may be a replay for that very budget.
    pub fn forward<M: Values>(&self, args: Vec<Val<M>>) -> Vec<Val<M>> {
        let args = args.into_iter().map(Val::into_repr).collect();
        let outputs = crate::scope::unbudgeted(|| self.body::<M>().forward(args));
        let (name, count) = (self.0.name, outputs.len());
        assert!(
            (1..=u8::MAX.into()).contains(&count),
            "the custom op `{name}` gave {count} results, and must give 1 to 255"
        );
        outputs.into_iter().map(Val).collect()
    }

    fn body<M: Values>(&self) -> &dyn Body<M::Repr> {
        let body = self.0.bodies.iter().find_map(|body| body.downcast_ref::<Box<dyn Body<M::Repr>>>());
        &**body.expect("a custom op has a body for each machine that it can reach")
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
        self.0.outline.infer(args).ok_or(ShapeError("the custom op does not tell its shapes"))
    }

    fn needs(&self, arg: usize) -> Needs {
        self.0.outline.needs(arg)
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let (name, arity) = (self.0.name, at.arity());
        let beside = grads.iter().flatten().next().cloned().expect("a gradient has reached the step");
        let gradients = self.body::<M>().vjp(point(at), reprs(grads));
        let count = gradients.len();
        assert!(
            count == arity,
            "the custom op `{name}` gave {count} gradients for {arity} inputs. Give one for each, or `None`"
        );
        for (arg, gradient) in gradients.into_iter().enumerate() {
            let meta = at.meta(arg);
            at.give(arg, |_| {
                let gradient = gradient.map_or_else(|| Full { meta: meta.clone(), value: 0.0 }.of([beside.clone()]), Val);
                let given = gradient.meta();
                assert!(given == *meta, "the custom op `{name}` gave a gradient of {given} for input {arg} of {meta}. Sum or cast it to match");
                gradient
            });
        }
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        Some(self.body::<M>().jvp(point(at), reprs(tangents))?.into_iter().map(|tangent| tangent.map(Val)).collect())
    }
}
