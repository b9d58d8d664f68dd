//! Ops that keep the values and change how or where they are held. A gradient goes back the same way.

use alloc::sync::Arc;
use core::any::Any;

use crate::machine::{Machine, Signature, Val};
use crate::meta::{DType, Inferred, Meta};
use crate::rule::families::Linear;
use crate::rule::{Gradient, Saved};

/// The same floats in another float type.
#[derive(Clone, Debug)]
pub struct Cast(pub DType);

impl Linear for Cast {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].retyped(self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.cast(at.meta(0).dtype).into()
    }
}

/// A device, in the type that its machine knows it by.
pub type Place = Arc<dyn Any + Send + Sync>;

/// The same floats on another device.
#[derive(Clone, Debug)]
pub struct ToDevice {
    pub from: Place,
    pub to: Place,
}

impl Linear for ToDevice {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Self { from: self.to.clone(), to: self.from.clone() }.of([grad]).into()
    }
}
