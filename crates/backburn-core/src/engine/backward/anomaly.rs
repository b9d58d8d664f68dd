//! Finding the op that first made a NaN or an infinity in the forward pass.
//!
//! An op that was watched has its verdict. For the others only the saved values are left, and whatever can be
//! computed from them again. That covers the usual suspects, whose rules save either operands or results.

use alloc::vec::Vec;

use hashbrown::HashMap;

use super::Graph;
use super::Root;
use super::plan::{self, Visit};
use crate::NodeId;
use crate::Phase;

use crate::engine::graph::{Edge, Node, excuse, intended};
use crate::ops::machine::{Machine, Severity, Val};
use crate::ops::rule::{Gradient, Needs, Piece, Role, Slots};
use crate::{Error, error};

pub(super) type Audit<M> = fn(&[Visit], &[Root<M>]) -> Result<(), Error>;

pub(super) fn blame(node: &Node, phase: Phase, severity: Severity, certain: bool) -> Error {
    let (shapes, source) = (error::shapes(&node.metas()), node.watch().and_then(|watch| watch.source()));
    Error::Anomaly { op: node.kind(), phase, nan: severity == Severity::NaN, shapes, certain, source }
}

/// The worst element of a gradient.
pub(super) fn severity<M: Machine>(gradient: &Gradient<M>) -> Severity {
    match gradient {
        Gradient::Dense(dense) => M::severity(&dense.0),
        Gradient::Piece(piece) => match &**piece {
            Piece::Product([left, right]) => M::severity(&left.clone().transposed().matmul(right.clone()).0),
            piece => M::severity(&piece.floats()[0].0),
        },
    }
}

pub(super) fn audit<M: Machine>(steps: &[Visit], roots: &[Root<M>]) -> Result<(), Error> {
    let all_saved = |Visit { node, .. }: &Visit| Visit {
        node: node.clone(),
        needs: if node.is_consumed() { Needs::NOTHING } else { node.needs },
    };
    let steps: Vec<Visit> = steps.iter().rev().map(all_saved).collect();
    let mut stores = plan::claim(&steps, Graph::Retain)?;
    let states = &mut stores.of::<M>().states;

    let mut known: HashMap<NodeId, Val<M>> =
        roots.iter().map(|root| (root.tensor.node.id, root.tensor.value.clone())).collect();
    // Integers and masks have no identity, so they are filed under their reader.
    let mut anonymous = HashMap::new();
    for Visit { node, needs } in &steps {
        let mut values = Slots::new();
        states.next(*needs, &mut values);
        states.end_reads();
        for (role, value) in needs.each().map(Needs::role).zip(values.into_iter().flatten()) {
            match role {
                Role::Input(arg) if node.edge(arg).id() == NodeId::NONE => anonymous.insert((node.id, arg), value),
                Role::Input(arg) => known.insert(node.edge(arg).id(), value),
                Role::Output(index) => known.insert(node.id.plus(index), value),
            };
        }
    }

    let mut severities: HashMap<NodeId, Severity> = HashMap::new();
    for Visit { node, .. } in steps {
        let op = node.record.op();
        let operand =
            |(arg, parent): (usize, Edge)| anonymous.get(&(node.id, arg)).or(known.get(&parent.id())).cloned();
        let args: Vec<Option<Val<M>>> = node.edges().enumerate().map(operand).collect();
        let excuses = args.iter().zip(node.edges()).map(|(arg, parent)| {
            let severity =
                severities.get(&parent.id()).copied().or_else(|| arg.as_ref().map(|arg| M::severity(&arg.0)));
            excuse(severity.unwrap_or(Severity::Finite), parent.is_result())
        });
        let excused = excuses.fold(intended(&op), Ord::max);
        let args: Option<Vec<Val<M>>> = args.into_iter().collect();
        let certain = args.is_some() || node.watch().is_some();
        if let (Some(args), false) = (args, known.contains_key(&node.id)) {
            known.extend(node.output_ids().zip(op.run(args)));
        }
        let (found, at_fault) = node.watch().map(|watch| watch.verdict()).unwrap_or_else(|| {
            let seen = node.output_ids().filter_map(|id| known.get(&id)).map(|output| M::severity(&output.0)).max();
            seen.map_or((excused, false), |found| (found, found > excused))
        });
        if at_fault {
            return Err(blame(&node, Phase::Forward, found, certain));
        }
        severities.extend(node.output_ids().map(|id| (id, found)));
    }
    Ok(())
}
