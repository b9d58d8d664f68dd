//! How a value is computed again.

use crate::ops::Op;
use crate::ops::machine::{Val, Values};

/// Runs an op again, and gives the result of the given index. It is the very call that the forward pass made.
pub(crate) type Replay<M> = fn(&Op, usize, &mut dyn Iterator<Item = Val<M>>) -> Val<M>;

/// One result of an op on some inputs. Whoever holds the recipe chooses how the inputs are named.
pub(crate) struct Recipe<M: Values, Inputs> {
    pub op: Op,
    pub replay: Replay<M>,
    pub output: usize,
    pub inputs: Inputs,
}

impl<M: Values, Inputs> Recipe<M, Inputs> {
    /// The same op and result, with its inputs named in another way.
    pub fn with_inputs<Others>(&self, inputs: Others) -> Recipe<M, Others> {
        Recipe { op: self.op.clone(), replay: self.replay, output: self.output, inputs }
    }

    /// Computes the result from the values of the inputs.
    pub fn run(self, mut value_of: impl FnMut(Inputs::Item) -> Val<M>) -> Val<M>
    where
        Inputs: IntoIterator,
    {
        (self.replay)(&self.op, self.output, &mut self.inputs.into_iter().map(&mut value_of))
    }
}
