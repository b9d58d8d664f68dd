//! Backend extensions as they are written for burn-autodiff. Only the crate's name in the imports is ours.

use backburn::checkpoint::base::Checkpointer;
use backburn::checkpoint::retro_forward::RetroForward;
use backburn::checkpoint::state::BackwardStates;
use backburn::checkpoint::strategy::CheckpointStrategy;
use backburn::grads::Gradients;
use backburn::ops::{Backward, Ops, OpsKind, binary, broadcast_shape, unary};
use backburn::{Autodiff, NodeId, retro_binary, retro_unary, retro_unary_scalar};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, Scalar, Shape, TensorMetadata};
use std::marker::PhantomData;

pub trait Kernels: Backend {
    /// `relu(lhs · rhs + bias)`: compute-bound, with checkpoints and its own result in its state.
    fn dense(lhs: FloatTensor<Self>, rhs: FloatTensor<Self>, bias: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::relu(Self::float_add(Self::float_matmul(lhs, rhs), bias))
    }

    /// Memory-bound, with a checkpoint.
    fn sine(x: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_sin(x)
    }

    /// Memory-bound, with a constant for its state.
    fn scale(x: FloatTensor<Self>, factor: Scalar) -> FloatTensor<Self> {
        Self::float_mul_scalar(x, factor)
    }

    /// Memory-bound, with two inputs that may broadcast.
    fn plus(lhs: FloatTensor<Self>, rhs: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_add(lhs, rhs)
    }

    /// `-x`, with no state.
    fn negate(x: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_neg(x)
    }

    /// A row repeated. Its rule sums the gradient with the inner backend's own kernel.
    fn stack(row: FloatTensor<Self>, times: usize) -> FloatTensor<Self> {
        Self::float_repeat_dim(row, 0, times)
    }
}

impl Kernels for burn_flex::Flex {}

impl<B: Kernels, C: CheckpointStrategy> Kernels for Autodiff<B, C> {
    fn dense(lhs: FloatTensor<Self>, rhs: FloatTensor<Self>, bias: FloatTensor<Self>) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Dense;

        impl<B: Backend> Backward<B, 3> for Dense {
            type State = (NodeId, NodeId, FloatTensor<B>, Shape);

            fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, checkpointer: &mut Checkpointer) {
                let (lhs, rhs, output, bias_shape) = ops.state;
                let [lhs, rhs]: [FloatTensor<B>; 2] = [lhs, rhs].map(|id| checkpointer.retrieve_node_output(id));
                let grad = B::relu_backward(output, grads.consume::<B>(&ops.node));
                let [lhs_node, rhs_node, bias_node] = ops.parents;
                if let Some(node) = lhs_node {
                    grads.register::<B>(node.id, B::float_matmul(grad.clone(), B::float_transpose(rhs)));
                }
                if let Some(node) = rhs_node {
                    grads.register::<B>(node.id, B::float_matmul(B::float_transpose(lhs), grad.clone()));
                }
                if let Some(node) = bias_node {
                    grads.register::<B>(node.id, broadcast_shape::<B>(grad, &bias_shape));
                }
            }
        }

        match Dense.prepare::<C>([lhs.node.clone(), rhs.node.clone(), bias.node.clone()]).compute_bound().stateful() {
            OpsKind::Tracked(mut prep) => {
                let (lhs_id, rhs_id, shape) = (prep.checkpoint(&lhs), prep.checkpoint(&rhs), bias.primitive.shape());
                let output = B::dense(lhs.primitive, rhs.primitive, bias.primitive);
                prep.finish((lhs_id, rhs_id, output.clone(), shape), output)
            }
            OpsKind::UnTracked(prep) => prep.finish(B::dense(lhs.primitive, rhs.primitive, bias.primitive)),
        }
    }

    fn sine(x: FloatTensor<Self>) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Sine<B>(PhantomData<B>);
        retro_unary!(SineAgain, B::float_sin);

        impl<B: Backend> Backward<B, 1> for Sine<B> {
            type State = NodeId;

            fn backward(self, ops: Ops<NodeId, 1>, grads: &mut Gradients, checkpointer: &mut Checkpointer) {
                let x = checkpointer.retrieve_node_output(ops.state);
                unary::<B, _>(ops.parents, ops.node, grads, |grad| B::float_mul(grad, B::float_cos(x)));
            }
        }

        let prep = Sine::<B>(PhantomData).prepare::<C>([x.node.clone()]).memory_bound();
        match prep.retro_forward(SineAgain::<B>::new(x.node.id)).parents([&x]).stateful() {
            OpsKind::Tracked(mut prep) => {
                let id = prep.checkpoint(&x);
                prep.finish(id, B::sine(x.primitive))
            }
            OpsKind::UnTracked(prep) => prep.finish(B::sine(x.primitive)),
        }
    }

    fn scale(x: FloatTensor<Self>, factor: Scalar) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Scale;
        retro_unary_scalar!(ScaleAgain, B::float_mul_scalar);

        impl<B: Backend> Backward<B, 1> for Scale {
            type State = Scalar;

            fn backward(self, ops: Ops<Scalar, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
                unary::<B, _>(ops.parents, ops.node, grads, |grad| B::float_mul_scalar(grad, ops.state));
            }
        }

        let prep = Scale.prepare::<C>([x.node.clone()]).memory_bound();
        match prep.retro_forward(ScaleAgain::<B>::new(x.node.id, factor)).parents([&x]).stateful() {
            OpsKind::Tracked(prep) => prep.finish(factor, B::scale(x.primitive, factor)),
            OpsKind::UnTracked(prep) => prep.finish(B::scale(x.primitive, factor)),
        }
    }

    fn plus(lhs: FloatTensor<Self>, rhs: FloatTensor<Self>) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Plus;
        retro_binary!(PlusAgain, B::float_add);

        impl<B: Backend> Backward<B, 2> for Plus {
            type State = [Shape; 2];

            fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
                let [lhs, rhs] = ops.state.map(|shape| move |grad| broadcast_shape::<B>(grad, &shape));
                binary::<B, _, _>(ops.parents, ops.node, grads, lhs, rhs);
            }
        }

        let prep = Plus.prepare::<C>([lhs.node.clone(), rhs.node.clone()]).memory_bound();
        let shapes = [lhs.shape(), rhs.shape()];
        match prep.retro_forward(PlusAgain::<B>::new(lhs.node.id, rhs.node.id)).parents([&lhs, &rhs]).stateful() {
            OpsKind::Tracked(prep) => prep.finish(shapes, B::plus(lhs.primitive, rhs.primitive)),
            OpsKind::UnTracked(prep) => prep.finish(B::plus(lhs.primitive, rhs.primitive)),
        }
    }

    fn negate(x: FloatTensor<Self>) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Negate;

        impl<B: Backend> Backward<B, 1> for Negate {
            type State = ();

            fn backward(self, ops: Ops<(), 1>, grads: &mut Gradients, _: &mut Checkpointer) {
                unary::<B, _>(ops.parents, ops.node, grads, B::float_neg);
            }
        }

        Negate.prepare::<C>([x.node]).compute_bound().stateless(B::negate(x.primitive))
    }

    fn stack(row: FloatTensor<Self>, times: usize) -> FloatTensor<Self> {
        #[derive(Debug)]
        struct Stack;

        impl<B: Backend> Backward<B, 1> for Stack {
            type State = ();

            fn backward(self, ops: Ops<(), 1>, grads: &mut Gradients, _: &mut Checkpointer) {
                unary::<B, _>(ops.parents, ops.node, grads, |grad| B::float_sum_dim(grad, 0));
            }
        }

        Stack.prepare::<C>([row.node]).compute_bound().stateless(B::stack(row.primitive, times))
    }
}
