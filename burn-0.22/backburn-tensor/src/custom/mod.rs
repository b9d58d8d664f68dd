//! Ops with rules of your own.

mod bodies;
mod list;
mod stated;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use backburn_backend::engine::Eager;
use backburn_core::engine::graph::{Recording, Tracked};
use backburn_core::ops::machine::{Signature, Val};
pub use backburn_core::ops::rule::Needs;
use backburn_core::ops::{self, Body, Definition, Order};
use backburn_core::transform::{self, Converted, complete};
use bodies::{FromClosures, Typed};
use burn_core::backend::DispatchAutodiffContext;
use burn_core::tensor::Shape;
pub use list::TensorList;
pub use stated::custom_vjp;

use crate::backends::{On, Place, Variant, or_panic};

/// An op on float tensors, with its derivatives.
///
/// A region or a budget may call `forward` again, so it must give the same results each time. Its tensors have no
/// autodiff, and neither have those of the rules, unless a higher derivative is being taken.
pub trait CustomOp: Send + Sync + 'static {
    /// The name in errors and reports.
    fn name(&self) -> &'static str;

    /// The results.
    fn forward(&self, inputs: TensorList) -> TensorList;

    /// The inputs and results that the derivative in input `input` reads. Only those are saved.
    fn needs(&self, input: usize) -> Needs;

    /// One gradient for each input, from those of the results. An absent one stands for zeros, in both lists.
    fn vjp(&self, at: Saved, grads: TensorList) -> TensorList;

    /// One tangent for each result, from those of the inputs, for [`jvp`](crate::jvp). `None` says that there is no
    /// such rule.
    fn jvp(&self, _at: Saved, _tangents: TensorList) -> Option<TensorList> {
        None
    }

    /// The shapes of the results, which have the type of the first input. A budget or a strategy can drop and
    /// recompute the results only of an op that tells them.
    fn shapes(&self, _inputs: &[Shape]) -> Option<Vec<Shape>> {
        None
    }
}

/// The point at which a custom op is differentiated.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved {
    /// The inputs that were saved, each in its place.
    pub inputs: TensorList,
    /// The results that were saved, each in its place.
    pub outputs: TensorList,
    /// The shapes of all inputs.
    pub shapes: Vec<Shape>,
    /// For each input, whether it is to get a gradient, or has a tangent. Only what these need was saved.
    pub wanted: Vec<bool>,
}

/// A custom op that is ready to be applied, any number of times and on any device.
#[derive(Clone)]
pub struct Custom {
    op: Arc<dyn CustomOp>,
    order: Order,
}

impl Custom {
    /// An op that can be differentiated once. Its rules may call kernels that have no derivative.
    pub fn new(op: impl CustomOp) -> Self {
        Self { op: Arc::new(op), order: Order::First }
    }

    /// An op that can be differentiated to any order, because its rules are made of ops that autodiff records.
    pub fn to_any_order(op: impl CustomOp) -> Self {
        Self { op: Arc::new(op), order: Order::Any }
    }

    /// An op from two closures, which stand for [`CustomOp::forward`] and [`CustomOp::vjp`]. It saves `needs`.
    pub fn from_fns<Outputs: Into<TensorList>, Gradients: Into<TensorList>>(
        name: &'static str,
        needs: Needs,
        forward: impl Fn(TensorList) -> Outputs + Send + Sync + 'static,
        vjp: impl Fn(Saved, TensorList) -> Gradients + Send + Sync + 'static,
    ) -> Self {
        let (forward, vjp) =
            (Box::new(move |inputs| forward(inputs).into()), Box::new(move |at, grads| vjp(at, grads).into()));
        Self::new(FromClosures { name, needs, forward, vjp })
    }

    /// Runs the op, and records it if an input has autodiff.
    ///
    /// # Panics
    ///
    /// If there is no input, one is absent, or they are on different backends.
    pub fn apply(&self, inputs: impl Into<TensorList>) -> TensorList {
        let inputs = complete(self.op.name(), inputs.into().into_primitives());
        let place = Place::of(&inputs);
        if place.context == DispatchAutodiffContext::Disabled {
            return TensorList::from_primitives(Typed(self.op.clone()).forward(inputs).into_iter().map(Some));
        }
        or_panic(on_backend!(place, |on, S| {
            let inputs = inputs.into_iter().map(|input| Val::<Recording<_, S>>(or_panic(on.float(TENSOR, input))));
            let outputs = ops::Custom::new(Arc::new(self.definition(on))).all_of(inputs.collect());
            Ok(TensorList::from_primitives(outputs.into_iter().map(|output| Some(on.give(output.0)))))
        }))
    }

    fn definition<B: Variant>(&self, on: On<B>) -> Definition {
        let (name, schema, body) = (self.op.name(), Typed(self.op.clone()), Arc::new(Typed(self.op.clone())));
        let take = move |tensor| or_panic(on.float(TENSOR, tensor));
        let plain = Converted {
            body: body.clone(),
            give: Arc::new(move |value| on.plain(Val(value))),
            take: Arc::new(move |tensor| take(tensor).value.0),
        };
        if self.order == Order::First {
            return transform::first_order::<Eager<B>>(name, schema, plain);
        }
        let give = Arc::new(move |tracked: Tracked<Eager<B>>| on.give(tracked));
        transform::any_order(name, schema, plain, Converted { body, give, take: Arc::new(take) })
    }
}

const TENSOR: &str = "a custom op: a tensor";

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.op.name()).finish()
    }
}
