//! Hooks: what a backward pass does with a tensor's whole gradient before it goes on.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

use portable_atomic::{AtomicBool, Ordering::Relaxed};
use spin::mutex::SpinMutex;

use super::{NodeRef, Tracked};
use crate::NodeId;
use crate::ops::machine::{Val, Values};
use crate::{Error, errors};

type Callback<M> = Box<dyn Fn(Val<M>) -> Option<Val<M>> + Send + Sync>;

/// The code of one hook, for each machine that it may meet.
#[derive(Default)]
pub struct Callbacks(Vec<Box<dyn Any + Send + Sync>>);

impl Callbacks {
    /// Adds the code for `M`. It is given the gradient, and may give another.
    #[must_use]
    pub fn with<M: Values>(mut self, callback: impl Fn(Val<M>) -> Option<Val<M>> + Send + Sync + 'static) -> Self {
        self.0.push(Box::new(Box::new(callback) as Callback<M>));
        self
    }

    fn on<M: Values>(&self) -> &Callback<M> {
        self.0.iter().find_map(|callback| callback.downcast_ref()).expect("a hook has the machine of its tensor")
    }
}

/// One hook, which may be attached to many tensors.
pub struct Hook {
    /// Hooks run in the order in which they were made.
    rank: NodeId,
    removed: AtomicBool,
    effect: Effect,
}

enum Effect {
    Observe(Callbacks),
    Replace(Callbacks),
    Retain,
    /// Does nothing, and says that a pass was asked for this gradient.
    Target,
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
    /// Sees the gradient. Its callbacks give nothing back.
    pub fn observing(callbacks: Callbacks) -> Arc<Self> {
        Self::new(Effect::Observe(callbacks))
    }

    /// Gives the gradient that is used instead.
    pub fn replacing(callbacks: Callbacks) -> Arc<Self> {
        Self::new(Effect::Replace(callbacks))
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
        self.attach_to(&tensor.node);
    }

    fn attach_to(self: &Arc<Self>, tensor: &NodeRef) {
        let Some(hooks) = tensor.source().map(|node| node.hooks()) else { return };
        let mut list = hooks.list.lock();
        let _removed: Vec<_> = list.extract_if(.., |(_, hook)| hook.removed.load(Relaxed)).collect();
        if !list.iter().any(|(id, hook)| *id == tensor.id && Arc::ptr_eq(hook, self)) {
            list.push((tensor.id, self.clone()));
        }
        hooks.any.store(true, Relaxed);
    }

    /// Whether a hook changes the gradient of `tensor`.
    pub fn any_replaces(tensor: &NodeRef) -> bool {
        Self::all_on(tensor).iter().any(|hook| hook.replaces())
    }

    fn replaces(&self) -> bool {
        matches!(self.effect, Effect::Replace(_))
    }

    fn all_on(tensor: &NodeRef) -> Vec<Arc<Self>> {
        tensor.source().map(|node| node.hooks_on(tensor.id).0).unwrap_or_default()
    }

    /// The means to take it off every tensor.
    pub fn handle(self: Arc<Self>) -> HookHandle {
        HookHandle(self)
    }
}

impl NodeRef {
    /// Whether the results of a pass may hold its gradient: it is a leaf, retains its gradient, or was a target.
    pub fn has_readable_gradient(&self) -> bool {
        let is_read = |hook: &Arc<Hook>| matches!(hook.effect, Effect::Retain | Effect::Target);
        self.is_leaf() || self.node().is_some_and(|node| node.has_hooks()) && Hook::all_on(self).iter().any(is_read)
    }

    /// What the hooks of this leaf make of a gradient that no pass has computed.
    #[inline]
    pub fn hooked<M: Values>(&self, gradient: Val<M>) -> Result<Val<M>, Error> {
        match self.source().filter(|node| node.has_hooks()) {
            Some(node) => node.hooks_on(self.id).run(gradient),
            None => Ok(gradient),
        }
    }

    /// Whether it has a label, for a listener of the pass that computes its gradient.
    #[inline]
    pub fn is_labelled(&self) -> bool {
        self.source().is_some_and(|node| node.has_hooks() && node.hooks_on(self.id).label().is_some())
    }

    /// Keeps its gradient among the results of each pass, though it is no leaf.
    pub fn retain_gradient(&self) {
        if self.op().is_some() {
            Hook::new(Effect::Retain).attach_to(self);
        }
    }

    /// Notes that it is a target, for an adapter that must know [which gradients](Self::has_readable_gradient) can be
    /// read.
    pub fn note_target(&self) {
        if !self.has_readable_gradient() {
            Hook::new(Effect::Target).attach_to(self);
        }
    }
}

impl<M: Values> Tracked<M> {
    /// This feed of a trace as a leaf with the hooks of `parameter`, for which it stands.
    pub fn standing_in_for(self, parameter: &NodeRef) -> Self {
        let leaf = self.into_leaf();
        Hook::all_on(parameter).iter().for_each(|hook| hook.attach(&leaf));
        leaf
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
            let (Effect::Observe(callbacks) | Effect::Replace(callbacks)) = &hook.effect else { continue };
            if let Some(replacement) = callbacks.on::<M>()(grad.clone()) {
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
