//! The gradients of the kernels.

use std::marker::PhantomData;

use burn::backend::Autodiff;
use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::retro_forward::RetroForward;
use burn::backend::autodiff::checkpoint::state::BackwardStates;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, broadcast_shape, unary};
use burn::tensor::TensorMetadata;
use burn::tensor::ops::FloatTensor;

use crate::Kernels;

impl<B: Kernels, C: CheckpointStrategy> Kernels for Autodiff<B, C> {
    fn scaled_square(x: FloatTensor<Self>, gain: FloatTensor<Self>) -> FloatTensor<Self> {
        match ScaledSquare.prepare::<C>([x.node.clone(), gain.node.clone()]).compute_bound().stateful() {
            OpsKind::Tracked(mut prep) => {
                let saved = [prep.checkpoint(&x), prep.checkpoint(&gain)];
                prep.finish(saved, B::scaled_square(x.primitive, gain.primitive))
            }
            OpsKind::UnTracked(prep) => prep.finish(B::scaled_square(x.into_primitive(), gain.into_primitive())),
        }
    }

    fn complement(x: FloatTensor<Self>) -> FloatTensor<Self> {
        let again = ComplementAgain::<B> { input: x.node.id, backend: PhantomData };
        let prep = Complement.prepare::<C>([x.node.clone()]).memory_bound().retro_forward(again).parents([&x]);
        prep.stateless(B::complement(x.primitive))
    }
}

#[derive(Debug)]
struct ScaledSquare;

impl<B: Kernels> Backward<B, 2> for ScaledSquare {
    type State = [NodeId; 2];

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, checkpointer: &mut Checkpointer) {
        let [x, gain] = ops.state.map(|id| checkpointer.retrieve_node_output::<FloatTensor<B>>(id));
        let grad = grads.consume::<B>(&ops.node);
        let [x_node, gain_node] = ops.parents;
        if let Some(node) = gain_node {
            let terms = B::scaled_square(x.clone(), grad.clone());
            grads.register::<B>(node.id, broadcast_shape::<B>(terms, &gain.shape()));
        }
        if let Some(node) = x_node {
            let slope = B::float_mul_scalar(B::float_mul(x, gain), 2.0.into());
            grads.register::<B>(node.id, B::float_mul(grad, slope));
        }
    }
}

#[derive(Debug)]
struct Complement;

impl<B: Kernels> Backward<B, 1> for Complement {
    type State = ();

    fn backward(self, ops: Ops<(), 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        unary::<B, _>(ops.parents, ops.node, grads, B::float_neg);
    }
}

#[derive(Debug)]
struct ComplementAgain<B> {
    input: NodeId,
    backend: PhantomData<B>,
}

impl<B: Kernels> RetroForward for ComplementAgain<B> {
    fn forward(&self, states: &mut BackwardStates, output: NodeId) {
        let x = states.get_state::<FloatTensor<B>>(&self.input);
        states.save(output, B::complement(x));
    }
}
