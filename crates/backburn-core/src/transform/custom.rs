//! Users' ops, for plain values and for those that are recorded.

use alloc::boxed::Box;

use alloc::vec;
use alloc::vec::Vec;

use crate::engine::graph::Tracked;
use crate::ops::machine::{Val, Values};
use crate::ops::{Body, Definition, Order, Point, Schema};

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
