//! Cures for convolutions.

use alloc::sync::Arc;

use super::prelude::*;
use super::{empty, patches};
use crate::ops::machine::Fixed;
use crate::ops::rule::Composite;

/// A convolution of no input still gives its bias.
fn if_empty<K: Kernels, O: Signature<Outputs = Fixed<1>> + Into<Op>>(
    op: &O,
    args: &[Concrete<K>],
) -> Option<[Concrete<K>; 1]> {
    empty::zeros(op, args).filter(|[result]| result.is_empty())
}

impl Conv {
    pub(super) fn lower<K: Kernels>(&self, mut args: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        if let Some(nothing) = if_empty(self, &args) {
            return nothing;
        }
        if K::has(Quirk::IgnoresStrides) {
            args[1..].iter_mut().for_each(|weight| *weight = weight.clone().dense_if(Quirk::IgnoresStrides));
        }
        if self.0.padding_out.is_none() {
            return self.kernel(args);
        }
        let excess;
        (args[1], excess) = lengthened(&self.0.sliding, args[1].clone());
        [shortened(self.call(args), &excess)]
    }
}

impl ConvInputGrad {
    pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 2]) -> [Concrete<K>; 1] {
        self.ours_or(args, |[grad, weight]| [self.cured(grad, weight.dense_if(Quirk::IgnoresStrides))])
    }

    fn cured<K: Kernels>(&self, grad: Concrete<K>, weight: Concrete<K>) -> Concrete<K> {
        let geometry = &self.conv.0;
        match patches::reversed(geometry, &weight.shape()) {
            _ if geometry.padding_out.is_some() => self.call([grad, weight]),
            Some(conv) if patches::suit([&grad, &weight]) => patches::input_grad(&conv, weight, grad.materialised()),
            _ => {
                let (weight, excess) = lengthened(&geometry.sliding, weight);
                let input = Arc::new(Shape::from_fn(excess.len(), |dim| self.input[dim] + excess[dim]));
                shortened(Self { input, ..self.clone() }.call([grad, weight]), &excess)
            }
        }
    }
}

impl ConvWeightGrad {
    pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 2]) -> [Concrete<K>; 1] {
        self.ours_or(args, |[x, grad]| [self.cured(x, grad)])
    }

    fn cured<K: Kernels>(&self, x: Concrete<K>, grad: Concrete<K>) -> Concrete<K> {
        match &*self.conv.0 {
            ConvGeometry { sliding, groups: 1, padding_out } if patches::suit([&x, &grad]) => {
                let (x, grad) = if padding_out.is_some() { (grad, x) } else { (x, grad) };
                patches::weight_grad(sliding, x.materialised(), &self.weight, grad.materialised())
            }
            ConvGeometry { sliding, groups: 2.., padding_out: None } if sliding.rank() == 1 => as_2d(self, x, grad),
            _ => self.call([x, grad]),
        }
    }
}

/// Where a transposed convolution would give zeros because a stride is longer than the kernel, the kernel is
/// lengthened with zeros. Also gives by how much that lengthens each axis of the result.
fn lengthened<K: Kernels>(sliding: &Sliding, mut weight: Concrete<K>) -> (Concrete<K>, Shape) {
    let mut excess = Shape::from_fn(weight.rank(), |_| 0);
    for axis in (0..sliding.rank()).filter(|_| K::has(Quirk::DropsLongStrides)) {
        let (dim, len) = (axis + 2, weight.shape()[axis + 2]);
        let missing = sliding.stride[axis].div_ceil(sliding.dilation[axis]).saturating_sub(len);
        weight = weight.resize(dim, len + missing);
        excess[dim] = missing * sliding.dilation[axis];
    }
    (weight, excess)
}

fn shortened<K: Kernels>(result: Concrete<K>, excess: &Shape) -> Concrete<K> {
    (0..excess.len()).filter(|&dim| excess[dim] > 0).fold(result, |result, dim| {
        let len = result.shape()[dim] - excess[dim];
        result.narrow(dim, 0, len)
    })
}

/// Most backends get the gradient of a grouped 1-D weight wrong when the stride leaves a rest. The 2-D one is right.
fn as_2d<K: Kernels>(op: &ConvWeightGrad, x: Concrete<K>, grad: Concrete<K>) -> Concrete<K> {
    let ConvGeometry { sliding: Sliding { stride, padding, dilation }, groups, .. } = &*op.conv.0;
    let sliding =
        Sliding { stride: [1, stride[0]].into(), padding: [0, padding[0]].into(), dilation: [1, dilation[0]].into() };
    let conv = Conv(Arc::new(ConvGeometry { sliding, groups: *groups, padding_out: None }));
    let as_row = |shape: &Shape| Shape::from([shape[0], shape[1], 1, shape[2]]);
    let operands = [x, grad].map(|operand| views::plain_reshape(operand.clone(), as_row(&operand.shape())));
    views::plain_reshape(ConvWeightGrad { conv, weight: Arc::new(as_row(&op.weight)) }.call(operands), &*op.weight)
}

impl DeformConv {
    pub(super) fn lower<K: Kernels>(&self, args: Vec<Concrete<K>>) -> [Concrete<K>; 1] {
        if_empty(self, &args).unwrap_or_else(|| K::call(self, args))
    }
}

impl DeformConvGrad {
    pub(super) fn lower<K: Kernels>(&self, args: Vec<Concrete<K>>) -> Vec<Concrete<K>> {
        if K::has(Quirk::WrongDeformGrad) { self.expand(args) } else { K::call(self, args) }
    }
}
