//! Ops that keep the values and change how or where they are held. A gradient goes back the same way.

use alloc::sync::Arc;
use core::any::Any;

use crate::meta::{DType, Inferred, Meta, require};
use crate::ops::StopGradient;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Broadcasting, Linear, Pointwise};
use crate::ops::rule::{Gradient, Needs, Saved};

/// The same floats in another float type.
#[derive(Clone, Debug)]
pub struct Cast(pub DType);

op! {
    Cast(dtype) "cast": [Float] -> 1, AsLinear elementwise;
    |op, _| require(op.0.is_float(), "the op does not work on this element type")
}

impl Linear for Cast {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].retyped(self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.cast(at.meta(0).dtype).into()
    }
}

/// A device, in the type that its machine knows it by.
pub type AnyDevice = Arc<dyn Any + Send + Sync>;

/// The same floats on another device.
#[derive(Clone, Debug)]
pub struct ToDevice {
    pub from: AnyDevice,
    pub to: AnyDevice,
}

op! {
    ToDevice "to_device" unstored: [Float] -> 1, AsLinear looped, work: BulkCopy, on_empty: Kernel;
    |_, _| Ok(())
}

impl Linear for ToDevice {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Self { from: self.to.clone(), to: self.from.clone() }.of([grad]).into()
    }
}

/// The same value under another identity, so that one use of a tensor can be told from its others.
#[derive(Clone, Debug)]
pub struct Alias;

op!(Alias "alias": [Any] -> 1, AsPointwise, aliasing: Identity);

impl Pointwise for Alias {
    const NEEDS: Needs = Needs::NOTHING;

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta
    }
}

/// Of `(value, carrier)`: exactly `value`, with the derivative of `carrier`.
#[derive(Clone, Debug)]
pub struct StraightThrough;

op!(StraightThrough "straight_through" unstored: [Float, Same] -> 1, AsBroadcasting, work: Copy, precision: Given);

impl StraightThrough {
    /// The same where the op itself cannot be kept, as in a program: it adds a zero that has the carrier's history.
    pub fn graft<M: Machine>(value: Val<M>, carrier: Val<M>) -> Val<M> {
        let zero = carrier.clone() - StopGradient.of([carrier]);
        let was_infinite = !zero.clone().equals(0.0);
        StopGradient.of([value]) + zero.zero_where(was_infinite)
    }
}

impl Broadcasting for StraightThrough {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn scale<M: Machine>(&self, arg: usize, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta.zeros_like() } else { delta }
    }
}
