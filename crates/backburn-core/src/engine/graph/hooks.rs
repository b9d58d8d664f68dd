//! Hooks: what a backward pass does with a tensor's whole gradient before it goes on.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use portable_atomic::{AtomicBool, Ordering::Relaxed};
use spin::mutex::SpinMutex;

use super::Tracked;
use crate::NodeId;
use crate::ops::machine::{Val, Values};
use crate::{Error, errors};

type Callback<M> = Box<dyn Fn(Val<M>) -> Option<Val<M>> + Send + Sync>;

/// One hook, which may be attached to many tensors.
pub struct Hook {
    /// Hooks run in the order in which they were made.
    rank: NodeId,
    removed: AtomicBool,
    effect: Effect,
}

enum Effect {
    /// Calls a [`Callback`] that gives nothing back.
    Observe(Box<dyn Any + Send + Sync>),
    /// Calls one that gives another gradient.
    Replace(Box<dyn Any + Send + Sync>),
    Retain,
    Label(Label),
}

/// What an adapter notes on a leaf, for a [`Listener`](crate::engine::backward::Listener). It is one word, like other
/// backings.
#[derive(Clone)]
pub struct Label(Arc<Box<dyn Any + Send + Sync>>);

impl Label {
    /// A label that says `content`.
    pub fn new(content: impl Any + Send + Sync) -> Self {
        Self(Arc::new(Box::new(content)))
    }

    /// What it says, if that is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }
}

impl Hook {
    /// Sees the gradient.
    pub fn observing<M: Values>(observe: impl Fn(Val<M>) + Send + Sync + 'static) -> Arc<Self> {
        let callback: Callback<M> = Box::new(move |grad| {
            observe(grad);
            None
        });
        Self::new(Effect::Observe(Box::new(callback)))
    }

    /// Gives the gradient that is used instead.
    pub fn replacing<M: Values>(replace: impl Fn(Val<M>) -> Val<M> + Send + Sync + 'static) -> Arc<Self> {
        let callback: Callback<M> = Box::new(move |grad| Some(replace(grad)));
        Self::new(Effect::Replace(Box::new(callback)))
    }

    /// Keeps the gradient, as all other hooks leave it, among the results of the pass.
    pub fn retaining() -> Arc<Self> {
        Self::new(Effect::Retain)
    }

    pub(super) fn labelling(label: Label) -> Arc<Self> {
        Self::new(Effect::Label(label))
    }

    fn new(effect: Effect) -> Arc<Self> {
        Arc::new(Self { rank: NodeId::reserve(1), removed: AtomicBool::new(false), effect })
    }

    /// Attaches the hook to `tensor` and its clones, once. An untracked tensor has no gradient to hook.
    pub fn attach<M: Values>(self: &Arc<Self>, tensor: &Tracked<M>) {
        if self.replaces() {
            M::note_replacing_hook(&tensor.value.0);
        }
        let Some(hooks) = tensor.node.source().map(|node| node.hooks()) else { return };
        let mut list = hooks.list.lock();
        let _removed: Vec<_> = list.extract_if(.., |(_, hook)| hook.removed.load(Relaxed)).collect();
        if !list.iter().any(|(id, hook)| *id == tensor.node.id && Arc::ptr_eq(hook, self)) {
            list.push((tensor.node.id, self.clone()));
        }
        hooks.any.store(true, Relaxed);
    }

    /// Whether it changes the gradient.
    pub fn replaces(&self) -> bool {
        matches!(self.effect, Effect::Replace(_))
    }

    /// The hooks that are on `tensor` now.
    pub fn all_on<M: Values>(tensor: &Tracked<M>) -> Vec<Arc<Self>> {
        tensor.node.source().map(|node| node.hooks_on(tensor.node.id).0).unwrap_or_default()
    }

    /// The means to take it off every tensor.
    pub fn handle(self: Arc<Self>) -> HookHandle {
        HookHandle(self)
    }
}

/// The hooks of a leaf, or of the results of a node.
#[derive(Default)]
pub(crate) struct Hooks {
    any: AtomicBool,
    list: SpinMutex<Vec<(NodeId, Arc<Hook>)>>,
}

impl Hooks {
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// The hooks on `id` at this moment. They are copied out, so that a hook may add hooks or run a pass.
    pub fn on(&self, id: NodeId) -> HookChain {
        let list = self.list.lock();
        let attached = list.iter().filter(|(on, hook)| *on == id && !hook.removed.load(Relaxed));
        HookChain(attached.map(|(_, hook)| hook.clone()).collect())
    }
}

/// The hooks on one gradient.
#[derive(Default)]
pub(crate) struct HookChain(Vec<Arc<Hook>>);

impl HookChain {
    pub fn replaces(&self) -> bool {
        self.0.iter().any(|hook| hook.replaces())
    }

    pub fn retains(&self) -> bool {
        self.0.iter().any(|hook| matches!(hook.effect, Effect::Retain))
    }

    /// The latest label.
    pub fn label(&self) -> Option<Label> {
        self.0
            .iter()
            .rev()
            .find_map(|hook| if let Effect::Label(label) = &hook.effect { Some(label.clone()) } else { None })
    }

    pub fn run<M: Values>(mut self, mut grad: Val<M>) -> Result<Val<M>, Error> {
        self.0.sort_by_key(|hook| hook.rank);
        self.0.dedup_by_key(|hook| hook.rank);
        for hook in &self.0 {
            let (Effect::Observe(callback) | Effect::Replace(callback)) = &hook.effect else { continue };
            let callback = callback.downcast_ref::<Callback<M>>().expect("a hook has the machine of its tensor");
            if let Some(replacement) = callback(grad.clone()) {
                errors::expect_like("the result of a hook", &grad.meta(), &replacement.meta())?;
                grad = replacement;
            }
        }
        Ok(grad)
    }
}

/// Removes a hook. Dropping the handle leaves the hook in place.
#[derive(Clone)]
pub struct HookHandle(Arc<Hook>);

impl HookHandle {
    /// Takes the hook off, for all passes that have not run it yet.
    pub fn remove(self) {
        self.0.removed.store(true, Relaxed);
    }
}

impl fmt::Debug for HookHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookHandle").finish_non_exhaustive()
    }
}
