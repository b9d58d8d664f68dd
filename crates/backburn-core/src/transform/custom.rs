//! Users' ops, for plain values and for those that are recorded.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;

use crate::engine::graph::Tracked;
use crate::ops::machine::{Val, Values};
use crate::ops::{Body, Definition, Order, Point, Schema};

/// The tensor that a custom op has asked for at `place`.
///
/// # Panics
///
/// If there is none.
#[track_caller]
pub fn expect_at<T>(place: usize, tensor: Option<T>) -> T {
    let Some(tensor) = tensor else {
        panic!(
            "custom op: there is no tensor at place {place}. A saved value must be named by `needs` and is taken once; \
             a gradient or tangent may be absent, so use `try_take` for those"
        )
    };
    tensor
}

/// The inputs or the results of the custom op `name`.
///
/// # Panics
///
/// If there is none, or one is absent.
pub fn complete<T>(name: &str, places: Vec<Option<T>>) -> Vec<T> {
    let all = places.into_iter().collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    all.unwrap_or_else(|| {
        panic!("the custom op `{name}` needs at least one input and one result, and no empty place among them")
    })
}

/// Code for a user's tensors `T`, on a machine whose values `R` can be converted.
pub struct Converted<T, R> {
    /// The code.
    pub body: Arc<dyn Body<T>>,
    /// To the user.
    pub give: Arc<dyn Fn(R) -> T + Send + Sync>,
    /// From the user.
    pub take: Arc<dyn Fn(T) -> R + Send + Sync>,
}

impl<T, R> Clone for Converted<T, R> {
    fn clone(&self) -> Self {
        Self { body: self.body.clone(), give: self.give.clone(), take: self.take.clone() }
    }
}

impl<T, R> Converted<T, R> {
    fn given(&self, values: Vec<Option<R>>) -> Vec<Option<T>> {
        values.into_iter().map(|value| value.map(&*self.give)).collect()
    }

    fn taken(&self, tensors: Vec<Option<T>>) -> Vec<Option<R>> {
        tensors.into_iter().map(|tensor| tensor.map(&*self.take)).collect()
    }

    fn point<'a>(&self, Point { inputs, outputs, metas, wanted }: Point<'a, R>) -> Point<'a, T> {
        Point { inputs: self.given(inputs), outputs: self.given(outputs), metas, wanted }
    }
}

impl<T, R> Body<R> for Converted<T, R> {
    fn forward(&self, args: Vec<R>) -> Vec<R> {
        self.body.forward(args.into_iter().map(&*self.give).collect()).into_iter().map(&*self.take).collect()
    }

    fn vjp(&self, at: Point<R>, grads: Vec<Option<R>>) -> Vec<Option<R>> {
        self.taken(self.body.vjp(self.point(at), self.given(grads)))
    }

    fn jvp(&self, at: Point<R>, tangents: Vec<Option<R>>) -> Option<Vec<Option<R>>> {
        Some(self.taken(self.body.jvp(self.point(at), self.given(tangents))?))
    }
}

/// An op whose rules can be recorded, because they also run on tracked values.
pub fn any_order<M: Values>(
    name: &'static str,
    schema: impl Schema + 'static,
    plain: impl Body<M::Repr> + 'static,
    tracked: impl Body<Tracked<M>> + 'static,
) -> Definition {
    let plain: Box<dyn Body<M::Repr>> = Box::new(plain);
    let tracked: Box<dyn Body<Tracked<M>>> = Box::new(tracked);
    Definition { name, schema: Box::new(schema), bodies: vec![Box::new(plain), Box::new(tracked)], order: Order::Any }
}

/// An op whose rules run only on plain values.
pub fn first_order<M: Values>(
    name: &'static str,
    schema: impl Schema + 'static,
    plain: impl Body<M::Repr> + Clone + 'static,
) -> Definition {
    Definition { order: Order::First, ..any_order(name, schema, plain.clone(), OnConstants::<M>(Box::new(plain))) }
}

/// Such an op's forward rule still serves where there is nothing to record.
struct OnConstants<M: Values>(Box<dyn Body<M::Repr>>);

type Optionals<M> = Vec<Option<Tracked<M>>>;

impl<M: Values> Body<Tracked<M>> for OnConstants<M> {
    fn forward(&self, _: Vec<Tracked<M>>) -> Vec<Tracked<M>> {
        unreachable!("a custom op is recorded as one node")
    }

    fn vjp(&self, _: Point<Tracked<M>>, _: Optionals<M>) -> Optionals<M> {
        unreachable!("a pass that records refuses this op while it plans")
    }

    fn jvp(
        &self,
        Point { inputs, outputs, metas, wanted }: Point<Tracked<M>>,
        tangents: Optionals<M>,
    ) -> Option<Optionals<M>> {
        let constants = |slots: Optionals<M>| {
            let is_constant = !slots.iter().flatten().any(|tensor| tensor.node.is_tracked());
            is_constant.then(|| slots.into_iter().map(|tensor| Some(tensor?.value.0)).collect())
        };
        let at = Point { inputs: constants(inputs)?, outputs: constants(outputs)?, metas, wanted };
        let results = self.0.jvp(at, constants(tangents)?)?;
        Some(results.into_iter().map(|tangent| Some(Tracked::constant(Val(tangent?)))).collect())
    }
}
