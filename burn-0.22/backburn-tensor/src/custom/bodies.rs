//! Users' ops in the forms that the engine calls.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::meta::{Meta, Metas};
use backburn_core::ops::{Body, Point, Schema};
use backburn_core::transform::complete;
use burn_core::backend::DispatchTensor;
use burn_core::tensor::Shape;

use super::{CustomOp, Needs, Saved, TensorList};

pub struct Typed(pub Arc<dyn CustomOp>);

impl Schema for Typed {
    fn needs(&self, arg: usize) -> Needs {
        self.0.needs(arg)
    }

    fn infer(&self, args: &[Meta]) -> Option<Metas> {
        let shapes = self.0.shapes(&args.iter().map(|arg| Shape::from(arg.shape.to_vec())).collect::<Vec<_>>())?;
        Some(shapes.iter().map(|shape| args[0].reshaped(shape.as_slice())).collect())
    }
}

type Optionals = Vec<Option<DispatchTensor>>;

impl Body<DispatchTensor> for Typed {
    fn forward(&self, args: Vec<DispatchTensor>) -> Vec<DispatchTensor> {
        complete(
            self.0.name(),
            self.0.forward(TensorList::from_primitives(args.into_iter().map(Some))).into_primitives(),
        )
    }

    fn vjp(&self, at: Point<DispatchTensor>, grads: Optionals) -> Optionals {
        self.0.vjp(saved(at), TensorList::from_primitives(grads)).into_primitives()
    }

    fn jvp(&self, at: Point<DispatchTensor>, tangents: Optionals) -> Option<Optionals> {
        Some(self.0.jvp(saved(at), TensorList::from_primitives(tangents))?.into_primitives())
    }
}

fn saved(Point { inputs, outputs, metas, wanted }: Point<DispatchTensor>) -> Saved {
    let [inputs, outputs] = [inputs, outputs].map(TensorList::from_primitives);
    Saved { inputs, outputs, shapes: metas.iter().map(|meta| Shape::from(meta.shape.to_vec())).collect(), wanted }
}

type ForwardFn = dyn Fn(TensorList) -> TensorList + Send + Sync;
type VjpFn = dyn Fn(Saved, TensorList) -> TensorList + Send + Sync;

pub struct FromClosures {
    pub name: &'static str,
    pub needs: Needs,
    pub forward: Box<ForwardFn>,
    pub vjp: Box<VjpFn>,
}

impl CustomOp for FromClosures {
    fn name(&self) -> &'static str {
        self.name
    }

    fn needs(&self, _: usize) -> Needs {
        self.needs
    }

    fn forward(&self, inputs: TensorList) -> TensorList {
        (self.forward)(inputs)
    }

    fn vjp(&self, at: Saved, grads: TensorList) -> TensorList {
        (self.vjp)(at, grads)
    }
}
