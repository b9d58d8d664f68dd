//! The rule of a custom kernel, and the helpers that such rules call.

use core::fmt::Debug;

use backburn_core::compat;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, Shape};

use super::Checkpointer;
use super::prep::OpsPrep;
use crate::runtime::Value;
use crate::{CheckpointStrategy, Gradients, NodeRef};

/// The backward step of an op with `N` inputs on the backend `B`. Errors and reports name the op by this type.
pub trait Backward<B: Backend, const N: usize>: Send + Debug + Sized + 'static {
    /// What the forward pass leaves for the step. Tensors in it are beyond the reach of regions and budgets, unlike
    /// those given to [`OpsPrep::checkpoint`].
    type State: Clone + Send + Debug + 'static;

    /// Takes the gradient of `ops.node` out of `grads`, and registers one there for each of `ops.parents`.
    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, checkpointer: &mut Checkpointer);

    /// Starts to record the op under the strategy `C`, with these inputs.
    fn prepare<C: CheckpointStrategy>(self, nodes: [NodeRef; N]) -> OpsPrep<Self, B, Self::State, C, N> {
        OpsPrep::start(self, nodes)
    }
}

/// What a [`Backward`] step is told. Its nodes carry an id and no history.
#[derive(Debug, derive_new::new)]
pub struct Ops<S, const N: usize> {
    /// The inputs, with `None` for each that needs no gradient.
    pub parents: [Option<NodeRef>; N],
    /// The result.
    pub node: NodeRef,
    /// What the forward pass left.
    pub state: S,
}

/// Gives the one input what `func` makes of the gradient of `node`.
pub fn unary<B, F>([parent]: [Option<NodeRef>; 1], node: NodeRef, grads: &mut Gradients, func: F)
where
    B: Backend,
    F: FnOnce(FloatTensor<B>) -> FloatTensor<B>,
{
    binary::<B, _, _>([parent, None], node, grads, func, |grad| grad);
}

/// Gives each of two inputs what its function makes of the gradient of `node`. That of an untracked input is not
/// called.
pub fn binary<B, FLhs, FRhs>(
    parents: [Option<NodeRef>; 2],
    node: NodeRef,
    grads: &mut Gradients,
    func_lhs: FLhs,
    func_rhs: FRhs,
) where
    B: Backend,
    FLhs: FnOnce(FloatTensor<B>) -> FloatTensor<B>,
    FRhs: FnOnce(FloatTensor<B>) -> FloatTensor<B>,
{
    let grad = grads.consume::<B>(&node);
    match parents {
        [Some(lhs), Some(rhs)] => {
            grads.register::<B>(lhs.id, func_lhs(grad.clone()));
            grads.register::<B>(rhs.id, func_rhs(grad));
        }
        [Some(lhs), None] => grads.register::<B>(lhs.id, func_lhs(grad)),
        [None, Some(rhs)] => grads.register::<B>(rhs.id, func_rhs(grad)),
        [None, None] => {}
    }
}

/// Undoes a broadcast from `shape` by summing `grad`.
///
/// # Panics
///
/// If `shape` does not broadcast to that of `grad`.
pub fn broadcast_shape<B: Backend>(grad: FloatTensor<B>, shape: &Shape) -> FloatTensor<B> {
    compat::broadcast_shape(Value::<B>::float(grad), shape.as_slice()).float()
}
