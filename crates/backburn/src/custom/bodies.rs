//! Users' ops in the forms that the engine calls.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::meta::{Meta, Metas};
use backburn_core::ops::{Body, Point, Schema};
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::{CustomOp, Needs, Saved, TensorList};
use crate::runtime::convert;

pub struct SchemaOf<B>(pub Arc<dyn CustomOp<B>>);

impl<B: Backend> Schema for SchemaOf<B> {
    fn needs(&self, arg: usize) -> Needs {
        self.0.needs(arg)
    }

    fn infer(&self, args: &[Meta]) -> Option<Metas> {
        let shapes = self.0.shapes(&args.iter().map(|arg| convert::shape(&arg.shape)).collect::<Vec<_>>())?;
        Some(shapes.iter().map(|shape| args[0].reshaped(shape.as_slice())).collect())
    }
}

/// An op on the backend `B`, for a machine whose values `R` hold that backend's floats.
#[derive(Clone)]
pub struct Adapted<B: Backend, R> {
    pub op: Arc<dyn CustomOp<B>>,
    pub lower: fn(R) -> FloatTensor<B>,
    pub lift: fn(FloatTensor<B>) -> R,
}

impl<B: Backend, R> Adapted<B, R> {
    fn list(&self, values: Vec<Option<R>>) -> TensorList<B> {
        TensorList::from_primitives(values.into_iter().map(|value| value.map(self.lower)))
    }

    fn values(&self, list: TensorList<B>) -> Vec<Option<R>> {
        list.into_primitives().into_iter().map(|tensor| tensor.map(self.lift)).collect()
    }

    fn saved(&self, Point { inputs, outputs, metas, wanted }: Point<R>) -> Saved<B> {
        let shapes = metas.iter().map(|meta| convert::shape(&meta.shape)).collect();
        Saved { inputs: self.list(inputs), outputs: self.list(outputs), shapes, wanted }
    }
}

impl<B: Backend, R> Body<R> for Adapted<B, R> {
    fn forward(&self, args: Vec<R>) -> Vec<R> {
        let outputs = self.op.forward(self.list(args.into_iter().map(Some).collect()));
        outputs.into_complete(self.op.name()).into_iter().map(self.lift).collect()
    }

    fn vjp(&self, at: Point<R>, grads: Vec<Option<R>>) -> Vec<Option<R>> {
        self.values(self.op.vjp(self.saved(at), self.list(grads)))
    }

    fn jvp(&self, at: Point<R>, tangents: Vec<Option<R>>) -> Option<Vec<Option<R>>> {
        Some(self.values(self.op.jvp(self.saved(at), self.list(tangents))?))
    }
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
