//! What a program does on a backend.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_backend::engine::{Eager, Value, data_of, source_of};
use backburn_core::engine::graph::{Recording, Tracked};
use backburn_core::ops::machine::Val;
use backburn_core::strategy::CheckpointStrategy;
use backburn_core::{program as untyped, scope};
use burn_core::backend::{Dispatch, DispatchAutodiffContext, DispatchTensor};
use burn_core::tensor::{Device, Tensor};

use super::groups::{Erased, erase, primitive};
use super::{Feeds, Outputs, Program};
use crate::Error;
use crate::backends::{On, Place, Variant, or_panic};

impl Program {
    /// Computes the outputs `targets`, and only what they need. They have autodiff if a feed has it.
    ///
    /// A feed may have a new shape where [`infer`](Self::infer) allows it.
    ///
    /// # Errors
    ///
    /// If a name is unknown, or a feed that is needed is missing or does not fit. With a tracked feed also if the
    /// program lacks a derivative, as that of a custom op or a hook. No kernel has run then.
    #[inline]
    pub fn eval(&self, feeds: Feeds, targets: &[&str]) -> Result<Outputs, Error> {
        self.eval_at(feeds, self.0.outputs().select(targets)?)
    }

    /// Computes all outputs.
    ///
    /// # Errors
    ///
    /// As [`eval`](Self::eval).
    #[inline]
    pub fn eval_all(&self, feeds: Feeds) -> Result<Outputs, Error> {
        self.eval_at(feeds, self.0.all_outputs())
    }

    /// The program with what depends on no feed and no draw computed now, on `device`. A large tensor that a small
    /// one expands to is left to be made at run time.
    #[inline]
    pub fn folded(&self, device: &Device) -> Self {
        let anchor = anchor(device.clone());
        or_panic(on_backend!(Place::of([&anchor]), |on| {
            let beside = Value::on(or_panic(on.take("a device", anchor)).value.device());
            Ok(Self(Arc::new(self.0.folded(&beside, |value| source_of(&data_of::<Found>(value))))))
        }))
    }

    #[inline]
    fn eval_at(&self, Feeds(feeds): Feeds, targets: Vec<usize>) -> Result<Outputs, Error> {
        let anchor = anchor(Device::new(feeds.device()));
        let place = self.place_for(feeds.values.iter().cloned(), &anchor, &targets)?;
        let results = on_backend!(place, |on, S| evaluating(place, || {
            let beside = Val(Tracked::anonymous(Value::on(on.take("a device", anchor)?.value.device())));
            let values =
                feeds.values.into_iter().map(|value| live::<_, S>(on, value)).collect::<Result<Vec<_>, _>>()?;
            let results = self.0.run_on(feeds.names.iter().zip(values), &targets, &beside)?;
            Ok(Vec::from_iter(results.into_iter().map(|result| erase(on.give(result.0)))))
        }))?;
        Ok(Outputs(untyped::Outputs::new(self.0.clone(), targets.into_iter().zip(results))))
    }

    /// Where it runs on these feeds. Fails if that would lose a derivative of `targets`.
    pub(super) fn place_for(
        &self,
        feeds: impl Iterator<Item = Erased>,
        anchor: &DispatchTensor,
        targets: &[usize],
    ) -> Result<Place, Error> {
        let (floats, others): (Vec<_>, Vec<_>) = feeds.partition(|feed| feed.dtype().is_float());
        let [floats, others] = [floats, others].map(|feeds| Vec::from_iter(feeds.into_iter().map(primitive)));
        if floats.iter().any(Dispatch::is_tracked) {
            self.0.expect_differentiable(targets)?;
        }
        Ok(Place::of([anchor].into_iter().chain(&floats).chain(&others)))
    }
}

/// A tensor that only tells its device.
fn anchor(device: Device) -> DispatchTensor {
    let context =
        device.gradient_checkpointing_strategy().map_or_else(Default::default, DispatchAutodiffContext::Enabled);
    DispatchTensor { autodiff: context, ..Tensor::<1>::empty([1], &device.without_autodiff()).into_dispatch() }
}

/// Programs always run on the machine that records, so that one interpreter is compiled. No budget is for one that
/// runs without autodiff.
pub(crate) fn evaluating<T>(place: Place, work: impl FnOnce() -> T) -> T {
    if place.context == DispatchAutodiffContext::Disabled { scope::unbudgeted(work) } else { work() }
}

pub(super) fn live<B: Variant, S: CheckpointStrategy>(
    on: On<B>,
    feed: Erased,
) -> Result<Val<Recording<Eager<B>, S>>, Error> {
    on.take("a program: a feed", primitive(feed)).map(Val)
}
