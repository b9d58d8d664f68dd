//! One device's part in a pass that all devices run together, and whose gradients a server reduces.

use alloc::vec::Vec;

use crate::Error;
use crate::engine::backward::{GradientMaps, Listener, ReachedLeaf, Request, backward_announcing};
use crate::engine::graph::Label;
use crate::ops::machine::{Machine, Val};

/// What reduces the gradients of labelled leaves over several devices.
pub trait Server<M: Machine> {
    /// A gradient that the server may still write to.
    type Loan;

    /// May refuse a pass that would reach a labelled leaf.
    fn connect(&mut self) -> Result<(), Error>;

    /// The pass will lend a gradient for each of these.
    fn register(&self, labels: &[&Label]);

    /// Hands a gradient over.
    fn lend(&self, gradient: Val<M>, label: &Label) -> Self::Loan;

    /// Waits for all devices, and gives the reduced gradients.
    fn recall(&self, loans: Vec<Self::Loan>) -> Vec<Val<M>>;
}

/// Like [`backward_announcing`], with the gradients of labelled leaves reduced. Those reach `listener` last.
pub fn backward_reducing<M: Machine>(
    request: Request<M>,
    listener: Option<&mut dyn Listener<M>>,
    server: impl Server<M>,
) -> Result<GradientMaps, Error> {
    let mut round = Round { listener, server, is_connected: false, lent: Vec::new() };
    let mut gradients = backward_announcing(request, Some(&mut round))?;
    if round.is_connected {
        let (leaves, loans): (Vec<_>, Vec<_>) = round.lent.drain(..).unzip();
        for (leaf, reduced) in leaves.iter().zip(round.server.recall(loans)) {
            gradients.of_mut().extend(round.pass_on(leaf, Some(reduced)).map(|kept| (leaf.id, kept)));
        }
    }
    Ok(gradients)
}

struct Round<'l, M: Machine, S: Server<M>> {
    listener: Option<&'l mut dyn Listener<M>>,
    server: S,
    is_connected: bool,
    lent: Vec<(ReachedLeaf, S::Loan)>,
}

impl<M: Machine, S: Server<M>> Round<'_, M, S> {
    fn pass_on(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<M>>) -> Option<Val<M>> {
        match &mut self.listener {
            Some(listener) => listener.ready(leaf, gradient),
            None => gradient,
        }
    }
}

impl<M: Machine, S: Server<M>> Listener<M> for Round<'_, M, S> {
    fn check(&mut self, leaves: &[ReachedLeaf]) -> Result<(), Error> {
        if leaves.iter().any(|leaf| leaf.label.is_some()) {
            self.server.connect()?;
            self.is_connected = true;
        }
        self.listener.as_mut().map_or(Ok(()), |listener| listener.check(leaves))
    }

    fn begin(&mut self, leaves: &[ReachedLeaf]) {
        if self.is_connected {
            self.server.register(&Vec::from_iter(leaves.iter().filter_map(|leaf| leaf.label.as_ref())));
        }
        if let Some(listener) = &mut self.listener {
            listener.begin(leaves);
        }
    }

    fn ready(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<M>>) -> Option<Val<M>> {
        let Some(label) = &leaf.label else { return self.pass_on(leaf, gradient) };
        self.lent.push((leaf.clone(), self.server.lend(gradient?, label)));
        None
    }
}
