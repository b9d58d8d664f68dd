//! Users' ops in the forms that the engine calls.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::meta::{Meta, Metas};
use backburn_core::ops::{Body, Point, Schema};
use backburn_core::transform::complete;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::{CustomOp, Needs, Saved, TensorList};
use crate::runtime::convert;

/// An op on the floats of `B`.
pub struct Typed<B>(pub Arc<dyn CustomOp<B>>);

impl<B: Backend> Schema for Typed<B> {
    fn needs(&self, arg: usize) -> Needs {
        self.0.needs(arg)
    }

    fn infer(&self, args: &[Meta]) -> Option<Metas> {
        let shapes = self.0.shapes(&args.iter().map(|arg| convert::shape(&arg.shape)).collect::<Vec<_>>())?;
        Some(shapes.iter().map(|shape| args[0].reshaped(shape.as_slice())).collect())
    }
}

type Optionals<B> = Vec<Option<FloatTensor<B>>>;

impl<B: Backend> Body<FloatTensor<B>> for Typed<B> {
    fn forward(&self, args: Vec<FloatTensor<B>>) -> Vec<FloatTensor<B>> {
        complete(
            self.0.name(),
            self.0.forward(TensorList::from_primitives(args.into_iter().map(Some))).into_primitives(),
        )
    }

    fn vjp(&self, at: Point<FloatTensor<B>>, grads: Optionals<B>) -> Optionals<B> {
        self.0.vjp(saved(at), TensorList::from_primitives(grads)).into_primitives()
    }

    fn jvp(&self, at: Point<FloatTensor<B>>, tangents: Optionals<B>) -> Option<Optionals<B>> {
        Some(self.0.jvp(saved(at), TensorList::from_primitives(tangents))?.into_primitives())
    }
}

fn saved<B: Backend>(Point { inputs, outputs, metas, wanted }: Point<FloatTensor<B>>) -> Saved<B> {
    let [inputs, outputs] = [inputs, outputs].map(TensorList::from_primitives);
    Saved { inputs, outputs, shapes: metas.iter().map(|meta| convert::shape(&meta.shape)).collect(), wanted }
}

type ForwardFn<B> = dyn Fn(TensorList<B>) -> TensorList<B> + Send + Sync;
type VjpFn<B> = dyn Fn(Saved<B>, TensorList<B>) -> TensorList<B> + Send + Sync;

pub struct FromClosures<B: Backend> {
    pub name: &'static str,
    pub needs: Needs,
    pub forward: Box<ForwardFn<B>>,
    pub vjp: Box<VjpFn<B>>,
}

impl<B: Backend> CustomOp<B> for FromClosures<B> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn needs(&self, _: usize) -> Needs {
        self.needs
    }

    fn forward(&self, inputs: TensorList<B>) -> TensorList<B> {
        (self.forward)(inputs)
    }

    fn vjp(&self, at: Saved<B>, grads: TensorList<B>) -> TensorList<B> {
        (self.vjp)(at, grads)
    }
}
