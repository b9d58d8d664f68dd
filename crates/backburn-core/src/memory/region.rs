//! Checkpoint regions, which form a tree.

use alloc::sync::{Arc, Weak};
use core::hash::{Hash, Hasher};
use core::mem;

use super::open;
use crate::scope::Mode;

/// Runs `forward` and keeps, for the backward pass, only the values that enter or leave it. The rest are computed
/// again when they are needed.
///
/// The recorded ops are replayed, never the closure: random draws stay as they were, and side effects happen once.
/// Regions nest, and do nothing on other backends or for work on other threads.
pub fn checkpoint<T>(forward: impl FnOnce() -> T) -> T {
    let _region = OpenRegion::enter();
    forward()
}

/// A [`checkpoint`] region that lasts until this is dropped.
#[must_use]
pub struct OpenRegion {
    outer: Option<Region>,
}

impl OpenRegion {
    /// Opens a region inside those that are open. It must end before they do.
    pub fn enter() -> Self {
        Mode::Region.set(true);
        Self { outer: open::with(|state| state.open.region.replace(Region::inside(state.open.region.clone()))) }
    }
}

impl Drop for OpenRegion {
    fn drop(&mut self) {
        leave(self.outer.take());
    }
}

fn leave(outer: Option<Region>) {
    Mode::Region.set(outer.is_some());
    let holds = open::with(|state| {
        state.open.region = outer;
        state.open.region.is_none().then(|| mem::take(&mut state.region_holds))
    });
    holds.iter().flatten().filter_map(Weak::upgrade).for_each(|hold| hold.expire());
}

/// A tensor's hold on its recipe. No op can use the recipe once the outermost region has ended, so the hold ends
/// then too, and a tensor that lives on does not keep the region's inputs alive.
pub(crate) trait Expire: Send + Sync {
    fn expire(&self);
}

/// One call of [`checkpoint`].
#[derive(Clone)]
pub(crate) struct Region(Arc<Nesting>);

struct Nesting {
    outer: Option<Region>,
    depth: usize,
}

impl Region {
    fn inside(outer: Option<Self>) -> Self {
        let depth = outer.as_ref().map_or(0, |outer| outer.0.depth + 1);
        Self(Arc::new(Nesting { outer, depth }))
    }

    /// The innermost region that contains both, where `None` is the outside of all regions.
    pub fn common<'a>(a: Option<&'a Self>, b: Option<&'a Self>) -> Option<&'a Self> {
        let (mut a, mut b) = (a?, b?);
        while a != b {
            let deeper = if a.0.depth >= b.0.depth { &mut a } else { &mut b };
            *deeper = deeper.0.outer.as_ref()?;
        }
        Some(a)
    }

    /// Ends `hold` when the outermost region ends.
    pub fn until_left(hold: Weak<dyn Expire>) {
        open::with(|state| {
            let holds = &mut state.region_holds;
            if holds.len() == holds.capacity() {
                holds.retain(|hold| hold.strong_count() > 0);
                holds.reserve(holds.len());
            }
            holds.push(hold);
        });
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Region {}

/// By depth alone, so that two steps with the same regions hash alike.
impl Hash for Region {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.depth.hash(state);
    }
}
