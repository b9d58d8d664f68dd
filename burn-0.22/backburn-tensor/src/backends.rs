//! From a tensor whose backend is known only when the program runs, to code that is generic over backends.

use alloc::boxed::Box;

use burn_core::backend::autodiff::AutodiffTensor;
use burn_core::backend::{Backend, BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};

use crate::Error;
use crate::engine::errors;

/// A backend that is one of the variants of a dispatch tensor.
pub trait Variant: Backend {
    fn unwrap(kind: &DispatchTensorKind) -> Option<&BackendTensor<Self>>;
    fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind;

    /// `tensor` with its history, if it has one, or else as a constant. `what` names it in the error.
    fn primitive(what: &'static str, tensor: &DispatchTensor) -> Result<AutodiffTensor<Self>, Error> {
        match Self::unwrap(innermost(tensor)) {
            Some(BackendTensor::Autodiff(tensor)) => Ok(tensor.clone()),
            Some(BackendTensor::Float(tensor)) => Ok(AutodiffTensor::new(tensor.clone())),
            Some(_) => Err(errors::mismatch(what, "a float", "quantized")),
            None => Err(errors::mismatch(what, "on the backend of the first root", "on another backend")),
        }
    }

    fn dispatch(tensor: AutodiffTensor<Self>, autodiff: DispatchAutodiffContext) -> DispatchTensor {
        let kind = DispatchTensorKind::Autodiff(Box::new(Self::wrap(BackendTensor::Autodiff(tensor))));
        DispatchTensor { kind, autodiff }
    }
}

/// Work that needs the type of a backend.
pub trait Job {
    type Output;

    fn on<B: Variant>(self) -> Result<Self::Output, Error>;
}

pub fn innermost(tensor: &DispatchTensor) -> &DispatchTensorKind {
    match &tensor.kind {
        DispatchTensorKind::Autodiff(kind) => kind,
        kind => kind,
    }
}

macro_rules! backends {
    ($($backend:ident: $feature:literal,)+) => {
        $(
            #[cfg(feature = $feature)]
            #[allow(deprecated, reason = "Burn still ships the backends that it has deprecated")]
            impl Variant for burn_core::backend::$backend {
                fn unwrap(kind: &DispatchTensorKind) -> Option<&BackendTensor<Self>> {
                    if let DispatchTensorKind::$backend(tensor) = kind { Some(tensor) } else { None }
                }

                fn wrap(tensor: BackendTensor<Self>) -> DispatchTensorKind {
                    DispatchTensorKind::$backend(tensor)
                }
            }
        )+

        /// Does `job` on the backend of `root`.
        #[allow(deprecated, unused_variables, reason = "it depends on which backends are turned on")]
        pub fn run<J: Job>(root: &DispatchTensor, job: J) -> Result<J::Output, Error> {
            match innermost(root) {
                $(
                    #[cfg(feature = $feature)]
                    DispatchTensorKind::$backend(_) => job.on::<burn_core::backend::$backend>(),
                )+
                _ => Err(errors::mismatch(
                    "backward: the root",
                    "on a backend whose feature of backburn-tensor is turned on (flex, cubecl, ndarray or tch)",
                    "on another backend",
                )),
            }
        }
    };
}

backends! {
    Flex: "flex",
    Cube: "cubecl",
    NdArray: "ndarray",
    LibTorch: "tch",
}
