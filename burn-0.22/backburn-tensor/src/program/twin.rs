//! A module's twin on the capture device.
//!
//! Burn neither moves a captured tensor that has autodiff, nor gives autodiff to one or takes it away. So the twin is
//! made without autodiff, moved, and then given it by hand. Running statistics stay without, since batch norm moves them.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::vec::Vec;
use core::slice;

use backburn_backend::engine::Value;
use backburn_core::engine::graph::NodeRef;
use backburn_core::program::{ProgramError, tracing};
use burn_core::backend::{Capture, DispatchTensor, TensorMetadata};
use burn_core::module::{Flag, Module, ModuleMapper, ModuleVisitor, Param};

use super::{Tracer, named};
use crate::backends::{On, Place, node, or_panic};
use crate::running_statistics;

/// Which floats of a twin are leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Tracking {
    AsInModule,
    All,
}

impl Tracer {
    pub(super) fn twin<M: Module + 'static>(&mut self, name: &str, module: &M, tracking: Tracking) -> M {
        let (statistics, on, plain) = (running_statistics(module), self.on(), On::<Capture>::PLAIN);
        // It shares its running statistics with the twin, and none with `module`.
        let watched = module.valid();
        let mut unchanged = BTreeMap::new();
        let twin = named::map(watched.clone(), name, &mut |path, id, old| {
            let feed = plain.give(self.feed(path, &old.shape(), old.dtype()));
            unchanged.extend(statistics.contains(&id).then(|| (id, (identity(&feed), old))));
            feed
        });
        let twin = twin.to_device(&self.device().without_autodiff());

        let mut nodes = Vec::new();
        named::visit(module, name, &mut |_, _, own| nodes.push(own.dtype().is_float().then(|| node(&own))));
        let mut nodes = nodes.into_iter();
        let twin = named::map(twin, name, &mut |_, id, feed| {
            let (own, feed) = (nodes.next().flatten(), or_panic(on.take("a feed", feed)));
            match own.filter(|own: &NodeRef| own.is_leaf() || tracking == Tracking::All) {
                _ if statistics.contains(&id) => plain.give(feed),
                Some(own) => on.give(feed.standing_in_for(&own)),
                None => on.give(feed),
            }
        });

        let root = format!("next.{name}");
        self.modules.push(Box::new(move |tracer| {
            // Only `valid` and `train` bring statistics up to date, and those must meet no tensor that they would change.
            named::map(watched.clone(), &root, &mut |_, id, now| match unchanged.get(&id) {
                Some((feed, old)) if identity(&now) == *feed => old.clone(),
                _ => now,
            });
            let settled = if tracer.device().is_autodiff() { watched.train() } else { watched.valid() };
            let mut updated = BTreeSet::new();
            named::visit(&settled, &root, &mut |path, id, now| {
                if unchanged.contains_key(&id) && identity(&now).is_some() {
                    // The twin's places of one statistic are apart, so the second update would not see the first.
                    if !updated.insert(id) {
                        let remedy = "Join the batches, or trace each by itself";
                        tracing::refuse(ProgramError::unsupported("a `BatchNorm` that trains in two fields", remedy));
                    }
                    tracer.name(path, now);
                }
            });
        }));
        with_modes(twin, &modes(module))
    }
}

/// What tells a captured float from all others. Any other tensor has nothing.
fn identity(tensor: &DispatchTensor) -> Option<u64> {
    match Place::of([tensor]).on::<Capture>()?.take("a tensor", tensor.clone()).ok()?.value.0 {
        Value::Float(captured) => Some(captured.id().value()),
        _ => None,
    }
}

/// Whether each layer of `module` trains, which `valid` turns off.
pub(super) fn modes(module: &impl Module) -> Vec<bool> {
    struct Read(Vec<bool>);

    impl ModuleVisitor for Read {
        fn visit_flag(&mut self, flag: &Param<Flag>) {
            self.0.push(flag.is_enabled());
        }
    }

    let mut read = Read(Vec::new());
    module.visit(&mut read);
    read.0
}

pub(super) fn with_modes<M: Module>(module: M, modes: &[bool]) -> M {
    struct Set<'a>(slice::Iter<'a, bool>);

    impl ModuleMapper for Set<'_> {
        fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
            let mode = self.0.next().copied().unwrap_or(flag.is_enabled());
            flag.with_value(mode)
        }
    }

    module.map(&mut Set(modes.iter()))
}
