//! Forward-mode differentiation, as a backend.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::marker::PhantomData;

use backburn_core::dual::Dual;
use backburn_core::engine::graph::Mark;
use backburn_core::errors;
use backburn_core::ops::machine::Val;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, Shape, TensorMetadata};
use burn_core::module::Module;
use burn_tensor::Tensor;

use crate::runtime::convert::meta;
use crate::runtime::{Eager, Value};
use crate::tensors::{primitive, tensor};
use crate::{Error, modules};

/// Makes the backend `B` carry a derivative, the *tangent*, beside each float tensor.
///
/// Nothing is recorded, so memory does not grow with the depth of the computation. It nests with itself and with
/// [`Autodiff`](crate::Autodiff) in either order, and is in training mode if `B` is.
///
/// # Example
///
/// ```
/// # use {backburn::Forward, burn_flex::Flex, burn_tensor::Tensor};
/// let x = Forward::<Flex>::dual::<1>(Tensor::from([3.0]), Tensor::from([1.0]));
/// let (y, tangent) = Forward::split(x.square());
/// assert_eq!((y.into_scalar(), tangent.into_scalar()), (9.0, 6.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Forward<B>(PhantomData<B>);

/// The float primitive of [`Forward`].
#[derive(Clone, Debug)]
pub struct DualTensor<B: Backend> {
    pub(crate) primitive: FloatTensor<B>,
    pub(crate) tangent: Option<FloatTensor<B>>,
    /// Whether an op that can turn numbers into infinities took part in it.
    pub(crate) unbounded: bool,
}

impl<B: Backend> Forward<B> {
    /// A tensor that moves along `tangent`.
    ///
    /// # Panics
    ///
    /// If the two differ in shape or type.
    pub fn dual<const D: usize>(value: Tensor<B, D>, tangent: Tensor<B, D>) -> Tensor<Self, D> {
        let dual = DualTensor::new(primitive(value), Some(primitive(tangent)));
        tensor(dual.unwrap_or_else(|error| panic!("{error}")))
    }

    /// A tensor that does not move.
    pub fn constant<const D: usize>(value: Tensor<B, D>) -> Tensor<Self, D> {
        tensor(DualTensor { primitive: primitive(value), tangent: None, unbounded: false })
    }

    /// The value of a tensor and its tangent, which is zeros if nothing moved it.
    pub fn split<const D: usize>(dual: Tensor<Self, D>) -> (Tensor<B, D>, Tensor<B, D>) {
        let (value, tangent) = primitive(dual).into_parts();
        let value = tensor(value);
        let tangent = tangent.map_or_else(|| value.zeros_like(), tensor);
        (value, tangent)
    }

    /// Gives `twin` the float tensors of `source`, and as their tangents those of `direction`.
    ///
    /// A Burn module cannot change its backend, so build the twin from the same config. Tensors are paired in the
    /// order in which the modules visit them. A tied parameter of `source` has one tangent, that of its first place,
    /// and running statistics have none.
    ///
    /// # Errors
    ///
    /// If the modules differ in the number, shapes or types of their tensors.
    pub fn load<Twin: Module<Self>, M: Module<B>>(
        twin: Twin,
        source: &M,
        direction: Option<&M>,
    ) -> Result<Twin, Error> {
        let (values, places, direction) =
            (modules::floats(source), modules::floats(&twin), direction.map(modules::floats));
        if let Some(count) = direction.iter().map(Vec::len).chain([places.len()]).find(|&count| count != values.len()) {
            return Err(errors::mismatch("Forward::load: the number of tensors", values.len(), count));
        }
        let (mut tangents, mut by_id, mut duals) = (direction.into_iter().flatten(), BTreeMap::new(), Vec::new());
        for ((id, value), (_, place)) in values.into_iter().zip(places) {
            errors::expect_like("Forward::load: a tensor of the twin", &meta(&value), &meta(&place))?;
            let tangent = tangents.next().map(|(_, tangent)| by_id.entry(id).or_insert(tangent).clone());
            duals.push(DualTensor::new(value, tangent)?);
        }
        let mut duals = duals.into_iter();
        let twin = modules::replace(twin, |_, _| duals.next());
        modules::replace_statistics(&twin, |dual| Some(DualTensor { tangent: None, ..dual }));
        Ok(twin)
    }
}

impl<B: Backend> DualTensor<B> {
    /// Joins a value and its tangent; `None` stands for zeros.
    ///
    /// # Errors
    ///
    /// If the two differ in shape or type.
    pub fn new(primitive: FloatTensor<B>, tangent: Option<FloatTensor<B>>) -> Result<Self, Error> {
        if let Some(tangent) = &tangent {
            errors::expect_like("Forward: the tangent", &meta(&primitive), &meta(tangent))?;
        }
        Ok(Self { primitive, tangent, unbounded: false })
    }

    /// The value and its tangent.
    pub fn into_parts(self) -> (FloatTensor<B>, Option<FloatTensor<B>>) {
        let Dual { value, tangent, .. } = self.into_dual();
        (value.for_users(), tangent.map(Val::for_users))
    }

    pub(crate) fn from_dual(Dual { value, tangent, unbounded }: Dual<Eager<B>>) -> Self {
        Self { primitive: value.float(), tangent: tangent.map(Val::float), unbounded }
    }

    pub(crate) fn into_dual(self) -> Dual<Eager<B>> {
        Dual { value: Value::float(self.primitive), tangent: self.tangent.map(Value::float), unbounded: self.unbounded }
    }

    pub(crate) fn is_tracked(&self) -> bool {
        self.tangent.is_some()
    }

    pub(crate) fn marked(primitive: FloatTensor<B>, mark: Mark) -> Self {
        Self { primitive, tangent: None, unbounded: mark == Mark::Unbounded }
    }

    /// Tracking is the inner backend's matter. What ends a gradient there ends the tangent here.
    pub(crate) fn detached(self) -> Self {
        Self::marked(B::float_detach(self.primitive), Mark::Plain)
    }

    pub(crate) fn frozen(self) -> Self {
        Self { primitive: B::float_set_require_grad(self.primitive, false), tangent: None, ..self }
    }

    pub(crate) fn require_grad(self) -> Self {
        Self { primitive: B::float_set_require_grad(self.primitive, true), ..self }
    }

    pub(crate) fn is_leaf(&self) -> bool {
        B::float_is_require_grad(&self.primitive)
    }
}

impl<B: Backend> TensorMetadata for DualTensor<B> {
    fn dtype(&self) -> DType {
        self.primitive.dtype()
    }

    fn shape(&self) -> Shape {
        self.primitive.shape()
    }

    fn rank(&self) -> usize {
        self.primitive.rank()
    }
}
