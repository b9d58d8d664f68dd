//! What a rule sees of the forward pass, and where it sends its results.

use alloc::boxed::Box;
use core::any::Any;

use smallvec::SmallVec;

use super::{Gradient, Needs};
use crate::meta::{Meta, Shape};
use crate::ops::machine::{Val, Values};

/// Values by place: the saved ones, which are `None` once read, or gradients or tangents, where `None` is zeros.
pub type Slots<M> = SmallVec<[Option<Val<M>>; 2]>;

/// Receives the gradients of an op's operands.
pub trait Sink<M: Values> {
    /// Whether operand `arg` is to get a gradient.
    fn wants(&self, arg: usize) -> bool;

    /// Whether an op that can turn numbers into infinities took part in an operand.
    fn has_unbounded_operand(&self) -> bool;

    /// Takes the gradient of operand `arg`.
    fn give(&mut self, arg: usize, gradient: Gradient<M>);

    /// Ends the pass with this error.
    fn fail(&mut self, _error: Box<dyn Any>) {
        unreachable!("only a pass over the graph runs a rule that can fail")
    }
}

/// The point at which an op is differentiated.
///
/// Reading a value moves it out, so that kernels can work in place: a rule reads each value once.
pub struct Saved<'a, M: Values> {
    metas: &'a [Meta],
    held: Needs,
    values: &'a mut Slots<M>,
    /// Values that the gradient of a later operand reads too; these are cloned.
    reserved: Needs,
    sink: &'a mut dyn Sink<M>,
}

impl<'a, M: Values> Saved<'a, M> {
    /// The point with operands like `metas`, of which the `values` named by `held` are at hand.
    pub fn new(metas: &'a [Meta], held: Needs, values: &'a mut Slots<M>, sink: &'a mut dyn Sink<M>) -> Self {
        Self { metas, held, values, reserved: Needs::NOTHING, sink }
    }

    /// The same point, at which values can be read any number of times.
    pub(crate) fn reusable(self) -> Self {
        Self { reserved: self.held, ..self }
    }

    /// The metas of the operands, and the saved values with their names.
    pub(crate) fn parts(&mut self) -> (&'a [Meta], Needs, &mut Slots<M>) {
        (self.metas, self.held, self.values)
    }

    /// The saved values that have not been read, each with its name.
    #[inline]
    pub(super) fn values(&self) -> impl Iterator<Item = (Needs, &Val<M>)> {
        self.held.each().zip(self.values.iter()).filter_map(|(role, value)| Some((role, value.as_ref()?)))
    }

    pub(crate) fn fail(&mut self, error: Box<dyn Any>) {
        self.sink.fail(error);
    }

    pub(crate) fn has_unbounded_operand(&self) -> bool {
        self.sink.has_unbounded_operand()
    }

    /// The metas of all operands.
    pub fn metas(&self) -> &'a [Meta] {
        self.metas
    }

    /// The number of operands.
    pub fn arity(&self) -> usize {
        self.metas.len()
    }

    /// The meta of operand `arg`, which is always known.
    pub fn meta(&self, arg: usize) -> &'a Meta {
        &self.metas[arg]
    }

    /// The shape of operand `arg`.
    pub fn shape(&self, arg: usize) -> &'a Shape {
        &self.metas[arg].shape
    }

    /// The first operand.
    pub fn input(&mut self) -> Val<M> {
        self.read(Needs::INPUT)
    }

    /// Operand `arg`.
    pub fn arg(&mut self, arg: usize) -> Val<M> {
        self.read(Needs::input(arg))
    }

    /// The first result.
    pub fn output(&mut self) -> Val<M> {
        self.read(Needs::OUTPUT)
    }

    /// Result `index`.
    pub fn result(&mut self, index: usize) -> Val<M> {
        self.read(Needs::output(index))
    }

    /// The second result, which says where the first was found.
    pub fn output_indices(&mut self) -> Val<M> {
        self.read(Needs::output(1))
    }

    /// Whether operand `arg` exists and is to get a gradient.
    pub fn wants(&self, arg: usize) -> bool {
        arg < self.arity() && self.sink.wants(arg)
    }

    /// Hands over the gradient of operand `arg`, computing it only if it is wanted.
    #[inline]
    pub fn give<G: Into<Gradient<M>>>(&mut self, arg: usize, gradient: impl FnOnce(&mut Self) -> G) {
        if self.wants(arg) {
            let gradient = gradient(self).into();
            self.sink.give(arg, gradient);
        }
    }

    /// Gives each wanted operand `partial(arg, self, grad)`, which may read what `needs(arg)` names. The last use
    /// of `grad` and of each value moves it.
    ///
    /// The first operand comes last. It is usually the activation, whose gradient can then take the place of `grad`.
    #[inline]
    pub fn give_each(
        &mut self,
        grad: Val<M>,
        needs: impl Fn(usize) -> Needs,
        partial: impl Fn(usize, &mut Self, Val<M>) -> Val<M>,
    ) {
        let Some(first) = (0..self.arity()).find(|&arg| self.wants(arg)) else { return };
        for arg in (first + 1..self.arity()).rev() {
            self.give(arg, |at| {
                let later = (first + 1..arg).filter(|&later| at.wants(later));
                at.reserved = later.fold(needs(first), |all, later| all | needs(later));
                partial(arg, at, grad.clone())
            });
        }
        self.reserved = Needs::NOTHING;
        let gradient = partial(first, self, grad).into();
        self.sink.give(first, gradient);
    }

    #[inline]
    fn read(&mut self, value: Needs) -> Val<M> {
        let slot = &mut self.values[self.held.position(value).expect("a rule reads only what it declares")];
        let value = if self.reserved.meets(value) { slot.clone() } else { slot.take() };
        value.expect("a rule reads each value once")
    }
}
