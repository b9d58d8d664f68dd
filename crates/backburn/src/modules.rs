//! The parameters of Burn's modules, as values.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use backburn_core::training::{ParameterList, flat};
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;
use burn_core::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_tensor::Tensor;

use crate::runtime::Burn;
use crate::tensors::{Ties, primitive, tensor};
use crate::{Differentiable, Gradients, Tensors};

/// Every float tensor of `module`, in the order of its visit. Quantized ones are constants, and are left out.
pub(crate) fn floats<B: Backend>(module: &impl Module<B>) -> Vec<(ParamId, FloatTensor<B>)> {
    struct Collect<B: Backend>(Vec<(ParamId, FloatTensor<B>)>);

    impl<B: Backend> ModuleVisitor<B> for Collect<B> {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
            self.0.extend(Some(param.val()).filter(is_plain).map(|value| (param.id, primitive(value))));
        }
    }

    let mut collect = Collect(Vec::new());
    module.visit(&mut collect);
    collect.0
}

/// `module` with each of its [`floats`] replaced by what `replacement` gives for it.
pub(crate) fn replace<B: Backend, M: Module<B>>(
    module: M,
    replacement: impl FnMut(ParamId, FloatTensor<B>) -> Option<FloatTensor<B>>,
) -> M {
    struct Replace<F>(F);

    impl<B: Backend, F: FnMut(ParamId, FloatTensor<B>) -> Option<FloatTensor<B>>> ModuleMapper<B> for Replace<F> {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<B, D>>) -> Param<Tensor<B, D>> {
            let id = param.id;
            param.map(|old| if is_plain(&old) { self.0(id, primitive(old.clone())).map_or(old, tensor) } else { old })
        }
    }

    module.map(&mut Replace(replacement))
}

/// Replaces the running statistics of `module`, and nothing else.
///
/// Burn shows them as parameters, from which they differ only in being shared with the module's clones.
pub(crate) fn replace_statistics<B: Backend>(
    module: &impl Module<B>,
    mut replacement: impl FnMut(FloatTensor<B>) -> Option<FloatTensor<B>>,
) {
    // A clone would draw lazy parameters anew, so a visit initialises them first.
    drop(floats(module));
    drop(replace(module.clone(), |_, float| replacement(float)));
}

/// The tracked tensors of `module` in the order of its visit, each with the id of its parameter.
///
/// `load_record` leaves running statistics tracked. They become constants again.
pub(crate) fn tracked<A: Differentiable>(module: &impl Module<A>) -> Vec<(ParamId, FloatTensor<A>)> {
    replace_statistics(module, |float| float.is_tracked().then(|| A::from_inner(float.primitive)));
    floats(module).into_iter().filter(|(_, float)| float.is_tracked()).collect()
}

fn is_plain<B: Backend, const D: usize>(value: &Tensor<B, D>) -> bool {
    value.dtype().is_float()
}

/// The tracked parameters of a module, as a group of [`Tensors`] that derivatives can be taken in.
///
/// Gradients and directions with respect to a module have this type too. A parameter is known by its `ParamId`, so a
/// tied one appears once.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// # use burn_core::module::Param;
/// let weight = Param::from_tensor(Vector::from([3.0]));
/// let gradients = backburn::grad(&weight.val().square(), &backburn::Parameters::of(&weight))?;
/// assert_eq!(gradients.get::<1>(weight.id).unwrap().into_scalar(), 6.0);
/// # Ok::<(), backburn::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Parameters<A: Differentiable>(pub(crate) ParameterList<ParamId, FloatTensor<A>>);

impl<A: Differentiable> Parameters<A> {
    /// Those of `module`, in the order of its visit. Frozen parameters and running statistics are left out.
    pub fn of(module: &impl Module<A>) -> Self {
        Self(ParameterList::of(tracked(module), |float| float.node.id))
    }

    /// A copy of `module` that computes with these tensors, whatever their history.
    pub fn bind<M: Module<A>>(&self, module: &M) -> M {
        let by_id: BTreeMap<_, _> = self.0.iter().collect();
        replace(module.clone(), |id, _| by_id.get(&id).map(|&value| value.clone()))
    }

    /// The tensor for one parameter.
    ///
    /// # Panics
    ///
    /// If it has another rank.
    pub fn get<const D: usize>(&self, id: ParamId) -> Option<Tensor<A, D>> {
        self.0.get(id).cloned().map(tensor)
    }

    /// Each tensor as a vector, with the id of its parameter.
    pub fn iter(&self) -> impl Iterator<Item = (ParamId, Tensor<A, 1>)> {
        self.0.iter().map(|(id, value)| (id, tensor(flat::<Burn<A>>(value.clone()))))
    }

    /// Changes each tensor, which `change` gets and gives as a vector.
    pub fn map(&self, mut change: impl FnMut(Tensor<A, 1>) -> Tensor<A, 1>) -> Self {
        Self(self.0.map::<Burn<A>>(|own| primitive(change(tensor(own)))))
    }

    /// Combines each tensor with the one for the same parameter in `other`, both as vectors.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    pub fn zip_map(&self, other: &Self, mut combine: impl FnMut(Tensor<A, 1>, Tensor<A, 1>) -> Tensor<A, 1>) -> Self {
        Self(self.0.zip_map::<Burn<A>>(&other.0, |own, other| primitive(combine(tensor(own), tensor(other)))))
    }

    /// The sum of the products of the elements in the same places, in at least `f32`.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    pub fn dot(&self, other: &Self) -> Tensor<A, 1> {
        self.0.dot::<Burn<A>>(&other.0).map_or_else(|| Tensor::zeros([1], &Default::default()), tensor)
    }

    /// Each tensor times the one number in `factor`.
    #[must_use]
    pub fn scale(&self, factor: Tensor<A, 1>) -> Self {
        Self(self.0.scale::<Burn<A>>(primitive(factor)))
    }

    /// Each tensor plus `factor` times that of `other`.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    #[must_use]
    pub fn axpy(&self, factor: Tensor<A, 1>, other: &Self) -> Self {
        Self(self.0.axpy::<Burn<A>>(primitive(factor), &other.0))
    }

    /// The same values as constants. A transform at this point gives constants too.
    #[must_use]
    pub fn stop_gradient(&self) -> Self {
        Self(self.0.stop_gradient::<Burn<A>>())
    }

    /// These tensors as the gradients of `module`, for `GradientsParams::from_grads`.
    pub fn to_gradients(&self, module: &impl Module<A>) -> Gradients {
        Self::of(module).file(self.0.iter().map(|(id, value)| (id, value.primitive.clone())).collect())
    }

    /// The given gradients as those of these tensors.
    pub(crate) fn file(&self, mut by_id: BTreeMap<ParamId, FloatTensor<A::InnerBackend>>) -> Gradients {
        let mut gradients = Gradients::default();
        for (place, gradient) in self.0.iter().filter_map(|(id, place)| Some((place, by_id.remove(&id)?))) {
            gradients.add(place, gradient);
        }
        gradients
    }
}

impl<A: Differentiable> Tensors for Parameters<A> {
    type Backend = A;

    fn flatten_into(&self, all: &mut Vec<FloatTensor<A>>) {
        all.extend(self.0.iter().map(|(_, value)| value.clone()));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<A>>) -> Self {
        Self(self.0.with(all))
    }

    fn ties_into(&self, pairs: &mut Ties<A>) {
        pairs.extend_from_slice(self.0.ties());
    }
}
