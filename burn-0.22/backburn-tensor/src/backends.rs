//! From tensors whose backend is known only when the program runs, to the core, which is generic over backends.

#![allow(deprecated, reason = "Burn still ships the backends that it has deprecated")]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::marker::PhantomData;

use backburn_backend::AutodiffTensor;
use backburn_backend::engine::{self, Concrete, Eager, Value};
use backburn_core::engine::graph::{NodeRef, Tracked};
use backburn_core::errors;
use backburn_core::transform::{List, Ties};
use burn_core::backend::DispatchAutodiffContext::{self, Disabled, Enabled};
use burn_core::backend::{Backend, BackendTensor, DispatchTensor, DispatchTensorKind, GradientCheckpointingStrategy};

use crate::tensors::flatten;
use crate::{Error, Tensors};

/// Runs `$body` once for each backend that is turned on, as the type `$backend`.
macro_rules! each_backend {
    (|$backend:ident| $body:expr) => {
        each_backend!($backend, $body; "flex" Flex, "cubecl" Cube, "ndarray" NdArray, "tch" LibTorch, "trace" Capture)
    };
    ($backend:ident, $body:expr; $($feature:literal $name:ident),+) => {{$(
        #[cfg(feature = $feature)]
        {
            #[allow(deprecated, reason = "Burn still ships the backends that it has deprecated")]
            type $backend = burn_core::backend::$name;
            $body;
        }
    )+
        // No tensor gets here, but the callers' types follow from the body.
        #[cfg(not(any($(feature = $feature),+)))]
        {
            type $backend = burn_core::backend::Dispatch;
            $body;
        }
    }};
}

/// The `Result` that `$body` gives for the backend of a [`Place`], as an [`On`], and for the type of its strategy.
macro_rules! on_backend {
    ($place:expr, |$on:ident| $body:expr) => {
        'found: {
            let place: $crate::backends::Place = $place;
            each_backend!(|Found| if let Some($on) = place.on::<Found>() {
                let result = $body;
                break 'found result;
            });
            Err($crate::backends::unknown_backend())
        }
    };
    ($place:expr, |$on:ident, $strategy:ident| $body:expr) => {
        on_backend!($place, |$on| if $on.is_balanced() {
            type $strategy = backburn_backend::checkpoint::strategy::BalancedCheckpointing;
            $body
        } else {
            type $strategy = backburn_backend::checkpoint::strategy::NoCheckpointing;
            $body
        })
    };
}

pub fn unknown_backend() -> Error {
    let expected = "at least one, on a backend whose feature of backburn-tensor is on (flex, cubecl, ndarray or tch)";
    errors::mismatch("the tensors", expected, "none, or on another backend")
}

/// For a call that has no way to give an error.
#[track_caller]
pub fn or_panic<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}

/// A backend that is one of the variants of a dispatch tensor.
pub trait Variant: Backend {
    fn holds(kind: &DispatchTensorKind) -> bool;
    fn unwrap(kind: DispatchTensorKind) -> Option<BackendTensor<Self>>;
    fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind;
}

macro_rules! variants {
    ($($feature:literal $name:ident),+) => {$(
        #[cfg(feature = $feature)]
        impl Variant for burn_core::backend::$name {
            fn holds(kind: &DispatchTensorKind) -> bool {
                matches!(kind, DispatchTensorKind::$name(_))
            }

            fn unwrap(kind: DispatchTensorKind) -> Option<BackendTensor<Self>> {
                if let DispatchTensorKind::$name(tensor) = kind { Some(tensor) } else { None }
            }

            fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind {
                DispatchTensorKind::$name(tensor)
            }
        }
    )+};
}

variants!("flex" Flex, "cubecl" Cube, "ndarray" NdArray, "tch" LibTorch, "trace" Capture);

#[cfg(not(any(feature = "flex", feature = "cubecl", feature = "ndarray", feature = "tch", feature = "trace")))]
impl Variant for burn_core::backend::Dispatch {
    fn holds(_: &DispatchTensorKind) -> bool {
        false
    }

    fn unwrap(_: DispatchTensorKind) -> Option<BackendTensor<Self>> {
        None
    }

    fn wrap(_: BackendTensor<Self>) -> DispatchTensorKind {
        unreachable!("no tensor is on this backend")
    }
}

/// Where work on some tensors runs: on the backend of the first, and with autodiff if any has it.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    backend: Option<TypeId>,
    pub context: DispatchAutodiffContext,
}

impl Place {
    pub fn of<'a>(tensors: impl IntoIterator<Item = &'a DispatchTensor>) -> Self {
        let mut place = Self { backend: None, context: Disabled };
        for DispatchTensor { kind, autodiff } in tensors {
            let kind = if let DispatchTensorKind::Autodiff(inner) = kind { inner } else { kind };
            each_backend!(|B| place.backend = place.backend.or(B::holds(kind).then(TypeId::of::<B>)));
            place.context = place.context.merge(*autodiff);
        }
        place
    }

    /// The same with autodiff, as `Tensor::autodiff` gives it.
    pub fn lifted(self) -> Self {
        if self.context != Disabled { self } else { Self { context: Enabled(Default::default()), ..self } }
    }

    pub fn has_backend_of(self, other: Self) -> bool {
        self.backend == other.backend
    }

    pub fn on<B: Variant>(self) -> Option<On<B>> {
        (self.backend == Some(TypeId::of::<B>())).then(|| On::new(self.context))
    }
}

/// Converts between dispatch tensors and the core's values on the backend `B`.
pub struct On<B> {
    context: DispatchAutodiffContext,
    backend: PhantomData<fn() -> B>,
}

impl<B> Clone for On<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for On<B> {}

impl<B: Variant> On<B> {
    pub const PLAIN: Self = Self::new(Disabled);

    pub const fn new(context: DispatchAutodiffContext) -> Self {
        Self { context, backend: PhantomData }
    }

    pub fn is_balanced(self) -> bool {
        self.context == Enabled(GradientCheckpointingStrategy::Balanced)
    }

    /// A tensor of any kind with its history, or else as a constant. `what` names it in the error.
    pub fn take(self, what: &'static str, tensor: DispatchTensor) -> Result<Tracked<Eager<B>>, Error> {
        let kind = if let DispatchTensorKind::Autodiff(inner) = tensor.kind { *inner } else { tensor.kind };
        Ok(match B::unwrap(kind) {
            Some(BackendTensor::Autodiff(float)) => engine::tracked(float),
            Some(BackendTensor::Float(float)) => Tracked::constant(Value::float(float)),
            Some(BackendTensor::Int(ints)) => Tracked::anonymous(Value::int(ints)),
            Some(BackendTensor::Bool(mask)) => Tracked::anonymous(Value::mask(mask)),
            Some(BackendTensor::Quantized(quantized)) => Tracked::anonymous(Value::quantized(quantized)),
            None => return Err(errors::mismatch(what, "on the backend of the first tensor", "on another backend")),
        })
    }

    /// Like [`take`](Self::take), for a float.
    pub fn float(self, what: &'static str, tensor: DispatchTensor) -> Result<Tracked<Eager<B>>, Error> {
        let float = self.take(what, tensor)?;
        if float.value.dtype().is_float() { Ok(float) } else { Err(errors::mismatch(what, "a float", "quantized")) }
    }

    pub fn list(self, what: &'static str, group: &impl Tensors) -> Result<List<Eager<B>>, Error> {
        flatten(group).into_iter().map(|tensor| self.float(what, tensor)).collect()
    }

    pub fn ties(self, what: &'static str, group: &impl Tensors) -> Result<Ties<Eager<B>>, Error> {
        let mut pairs = Vec::new();
        group.ties_into(&mut pairs);
        pairs.into_iter().map(|(first, other)| Ok((self.float(what, first)?, self.float(what, other)?))).collect()
    }

    /// The inverse of [`take`](Self::take). Without autodiff the history is dropped.
    pub fn give(self, tracked: Tracked<Eager<B>>) -> DispatchTensor {
        let tensor = match &tracked.value.0 {
            Value::Int(_) => BackendTensor::Int(tracked.value.int()),
            Value::Mask(_) => BackendTensor::Bool(tracked.value.mask()),
            Value::Quantized(_) => BackendTensor::Quantized(tracked.value.quantized()),
            _ if self.context == Disabled => BackendTensor::Float(tracked.value.for_users()),
            _ => return self.wrap(engine::tensor(tracked)),
        };
        DispatchTensor { kind: B::wrap(tensor), autodiff: self.context }
    }

    pub fn wrap(self, tensor: AutodiffTensor<B>) -> DispatchTensor {
        let kind = DispatchTensorKind::Autodiff(Box::new(B::wrap(BackendTensor::Autodiff(tensor))));
        DispatchTensor { kind, autodiff: self.context }
    }

    /// `value` as a tensor without autodiff.
    pub fn plain(self, value: Concrete<B>) -> DispatchTensor {
        Self::PLAIN.give(Tracked::anonymous(value))
    }

    /// A group like `like`, of the tensors that the core gave.
    pub fn group<T: Tensors>(self, like: &T, list: List<Eager<B>>) -> T {
        like.rebuilt_from(&mut list.into_iter().map(|tracked| self.give(tracked)))
    }
}

/// The place of a float in the graph.
pub fn node(float: &DispatchTensor) -> NodeRef {
    or_panic(on_backend!(Place::of([float]), |on| on.take("a tensor", float.clone()).map(|float| float.node)))
}

/// The value of `float` as a constant, with autodiff if `like` has it.
pub fn constant_like(like: &DispatchTensor, float: DispatchTensor) -> DispatchTensor {
    or_panic(on_backend!(Place::of([like]), |on| {
        on.float("a new value", float).map(|float| on.give(Tracked::constant(float.value)))
    }))
}
