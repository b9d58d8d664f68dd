//! A hand-written CubeCL kernel with its own gradient: `cargo run --release --example kernel --features wgpu`.
//!
//! This is a backend extension as Burn users write it for burn-autodiff, with only the crate's name changed. It makes
//! the gate `x * sigmoid(y)` one kernel in each direction, and checks its gradients against finite differences.

use anyhow::{Result, ensure};
use backburn::checkpoint::base::Checkpointer;
use backburn::checkpoint::strategy::CheckpointStrategy;
use backburn::grads::Gradients;
use backburn::ops::{Backward, Ops, OpsKind};
use backburn::{Autodiff, NodeId};
use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensor;
use burn::tensor::{DType, Distribution, Tensor, TensorMetadata, TensorPrimitive};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_wgpu::{CubeBackend, CubeTensor, WgpuRuntime};
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

/// burn-wgpu without fusion, whose tensors a kernel can take as they are.
type Gpu = CubeBackend<WgpuRuntime, f32, i32, u32>;
type Buffer = CubeTensor<WgpuRuntime>;

#[cube(launch)]
fn gate_kernel(x: &Array<f32>, y: &Array<f32>, output: &mut Array<f32>) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = x[ABSOLUTE_POS] / (1.0 + f32::exp(-y[ABSOLUTE_POS]));
    }
}

#[cube(launch)]
fn gate_grad_kernel(x: &Array<f32>, y: &Array<f32>, grad: &Array<f32>, of_x: &mut Array<f32>, of_y: &mut Array<f32>) {
    if ABSOLUTE_POS < of_x.len() {
        let open = 1.0 / (1.0 + f32::exp(-y[ABSOLUTE_POS]));
        of_x[ABSOLUTE_POS] = grad[ABSOLUTE_POS] * open;
        of_y[ABSOLUTE_POS] = grad[ABSOLUTE_POS] * x[ABSOLUTE_POS] * open * (1.0 - open);
    }
}

/// A backend with the gate.
trait Gate: Backend {
    fn gate(x: FloatTensor<Self>, y: FloatTensor<Self>) -> FloatTensor<Self>;
}

/// A backend with its gradients, in `x` and in `y`.
trait GateGrad: Gate {
    fn gate_grad(x: FloatTensor<Self>, y: FloatTensor<Self>, grad: FloatTensor<Self>) -> [FloatTensor<Self>; 2];
}

impl Gate for Gpu {
    fn gate(x: Buffer, y: Buffer) -> Buffer {
        assert!(x.shape() == y.shape(), "gate: the shapes {:?} and {:?} must be equal", x.shape(), y.shape());
        assert!([x.dtype, y.dtype] == [DType::F32; 2], "gate: cast both operands to f32");
        let (output, (count, dim)) = (empty_like(&x), grid(&x));
        gate_kernel::launch(&output.client, count, dim, input(x), input(y), output.clone().into_array_arg());
        output
    }
}

impl GateGrad for Gpu {
    fn gate_grad(x: Buffer, y: Buffer, grad: Buffer) -> [Buffer; 2] {
        let (grads, (count, dim)) = ([empty_like(&x), empty_like(&y)], grid(&x));
        let [of_x, of_y] = grads.clone().map(Buffer::into_array_arg);
        gate_grad_kernel::launch(&grads[0].client, count, dim, input(x), input(y), input(grad), of_x, of_y);
        grads
    }
}

/// Any operand or gradient may be a view, and these kernels read plain arrays.
fn input(tensor: Buffer) -> ArrayArg<WgpuRuntime> {
    into_contiguous(tensor).into_array_arg()
}

fn empty_like(tensor: &Buffer) -> Buffer {
    empty_device_contiguous_dtype(tensor.client.clone(), tensor.device.clone(), tensor.shape(), tensor.dtype)
}

/// One unit for each element.
fn grid(tensor: &Buffer) -> (CubeCount, CubeDim) {
    let elements = tensor.shape().num_elements();
    let dim = CubeDim::new(&tensor.client, elements);
    (calculate_cube_count_elemwise(&tensor.client, elements, dim), dim)
}

#[derive(Debug)]
struct GateBackward;

impl<B: GateGrad> Backward<B, 2> for GateBackward {
    type State = [NodeId; 2];

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, checkpointer: &mut Checkpointer) {
        let [x, y] = ops.state.map(|id| checkpointer.retrieve_node_output(id));
        let results = B::gate_grad(x, y, grads.consume::<B>(&ops.node));
        for (parent, grad) in ops.parents.into_iter().zip(results) {
            if let Some(parent) = parent {
                grads.register::<B>(parent.id, grad);
            }
        }
    }
}

impl<B: GateGrad, C: CheckpointStrategy> Gate for Autodiff<B, C> {
    fn gate(x: FloatTensor<Self>, y: FloatTensor<Self>) -> FloatTensor<Self> {
        match GateBackward.prepare::<C>([x.node.clone(), y.node.clone()]).compute_bound().stateful() {
            OpsKind::Tracked(mut prep) => {
                let state = [prep.checkpoint(&x), prep.checkpoint(&y)];
                prep.finish(state, B::gate(x.primitive, y.primitive))
            }
            OpsKind::UnTracked(prep) => prep.finish(B::gate(x.primitive, y.primitive)),
        }
    }
}

fn gate<B: Gate, const D: usize>(x: Tensor<B, D>, y: Tensor<B, D>) -> Tensor<B, D> {
    let output = B::gate(x.into_primitive().tensor(), y.into_primitive().tensor());
    Tensor::from_primitive(TensorPrimitive::Float(output))
}

fn main() -> Result<()> {
    type Matrix = Tensor<Autodiff<Gpu>, 2>;

    let device = Default::default();
    Gpu::seed(&device, 0);
    let point = [(); 2].map(|()| Matrix::random([5, 5], Distribution::Normal(0.0, 1.0), &device));
    let network =
        |[x, y]: [Matrix; 2]| (0..3).fold(x, |x, _| gate(x.clone().cos(), x.matmul(y.clone()).transpose())).sum_dim(1);

    backburn::gradcheck(network, &point)?;
    println!("the kernel's gradients agree with finite differences");

    let gradient = || {
        let [x, y] = point.clone().map(Matrix::require_grad);
        x.grad(&network([x.clone(), y]).backward()).expect("`x` is tracked").into_data()
    };
    let (within_budget, report) = backburn::with_budget(0, gradient);
    ensure!(within_budget == gradient(), "a budget changed the gradient");
    ensure!(report.recomputed_ops() > 0, "the budget dropped nothing");
    println!("they are the same under a budget, which recomputed {} ops", report.recomputed_ops());
    Ok(())
}

#[test]
fn the_kernel_has_right_gradients_on_wgpu() {
    main().unwrap();
}
