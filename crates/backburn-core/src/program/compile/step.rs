//! Which outputs of a program make a training step.

use alloc::vec::Vec;

use crate::meta::Meta;
use crate::ops::Op;
use crate::program::{Program, ProgramError};

impl Program {
    pub(crate) fn feed(&self, feed: usize) -> &Meta {
        &self.metas[feed]
    }

    /// The places of the output `loss`, and of the further results `output.*`.
    pub(crate) fn step_results(&self) -> Result<Vec<usize>, ProgramError> {
        let loss = self.outputs.place("loss")?;
        match &self.metas[self.results[loss]] {
            meta if meta.dtype.is_float() => {
                Ok([loss].into_iter().chain(self.outputs.select(&["output"]).into_iter().flatten()).collect())
            }
            meta => Err(ProgramError::unfit("output", "loss", "a float, to be differentiated", meta)),
        }
    }

    /// This step with the loss as its only result, which must be a vector.
    pub fn with_only_loss(&self) -> Result<Self, ProgramError> {
        let results = self.step_results()?;
        match &self.metas[self.results[results[0]]] {
            meta if meta.shape.len() == 1 => self
                .with_only(&Vec::from_iter(self.all_outputs().into_iter().filter(|own| !results[1..].contains(own)))),
            meta => Err(ProgramError::unfit("output", "loss", "of rank 1", meta)),
        }
    }

    /// This traced step without its gradients, unless a custom op or a hook took part in them. The rules give them again.
    pub fn without_plain_gradients(self) -> Result<Self, ProgramError> {
        let reads = self.reads(&[self.results[self.step_results()?[0]]]);
        if self.needed(&reads).any(|step| matches!(self.steps[step].op, Op::CustomRule(_)))
            && self.outputs.select(&["grad"]).is_ok()
        {
            return Ok(self);
        }
        let others: Vec<_> =
            (0..self.outputs.len()).filter(|&output| !self.outputs[output].starts_with("grad.")).collect();
        let mut forward = self.with_only(&others)?;
        forward.backward_from = forward.backward_from.filter(|&first| first < forward.steps.len());
        Ok(forward)
    }

    /// Whether a run gives a module new running statistics.
    pub fn has_statistics(&self) -> bool {
        self.outputs.iter().any(|name| name.starts_with("next."))
    }
}
