//! The parameters of Burn's modules, as values.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use backburn_backend::engine::Burn;
use backburn_core::engine::backward::GradientMaps;
use backburn_core::training::{ParameterList, flat};
use burn_core::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn_core::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Device, Gradients, Tensor};

use crate::Tensors;
use crate::backends::{Place, node, or_panic};
use crate::gradients::wrapped;
use crate::tensors::{Ties, tensor};

/// Every float tensor of `module`, in the order of its visit. Quantized ones are constants, and are left out.
pub(crate) fn floats(module: &impl Module) -> Vec<(ParamId, DispatchTensor)> {
    struct Collect(Vec<(ParamId, DispatchTensor)>);

    impl ModuleVisitor for Collect {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.0.extend(param.dtype().is_float().then(|| (param.id, param.val().into_dispatch())));
        }
    }

    let mut collect = Collect(Vec::new());
    module.visit(&mut collect);
    collect.0
}

pub(crate) fn tracked(module: &impl Module) -> Vec<(ParamId, DispatchTensor)> {
    floats(module).into_iter().filter(|(_, float)| Dispatch::is_tracked(float)).collect()
}

/// `module` with each tensor of a float parameter replaced by what `replacement` gives for it.
fn replace<M: Module>(module: M, replacement: impl FnMut(ParamId) -> Option<DispatchTensor>) -> M {
    struct Replace<F>(F);

    impl<F: FnMut(ParamId) -> Option<DispatchTensor>> ModuleMapper for Replace<F> {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            match self.0(param.id) {
                Some(new) => param.map(|_| tensor(new)),
                None => param,
            }
        }
    }

    module.map(&mut Replace(replacement))
}

/// The ids of the running statistics of `module`, which are brought up to date.
///
/// Burn shows them as parameters, from which they differ only in being shared with the module's clones.
#[doc(hidden)]
pub fn running_statistics(module: &impl Module) -> BTreeSet<ParamId> {
    struct Empty;

    impl ModuleMapper for Empty {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            param.map(|old| Tensor::empty([0; D], &old.device()))
        }
    }

    // This copy shares nothing with `module`.
    let copy = module.valid();
    let before = floats(&copy);
    drop(copy.clone().map(&mut Empty));
    before
        .iter()
        .zip(floats(&copy))
        .filter(|((_, old), (_, new))| old.shape() != new.shape())
        .map(|(old, _)| old.0)
        .collect()
}

/// The tracked parameters of a module, as a group of [`Tensors`] that derivatives can be taken in.
///
/// Gradients and directions with respect to a module have this type too. A parameter is known by its `ParamId`, so a
/// tied one appears once.
#[derive(Clone, Debug)]
pub struct Parameters(pub(crate) ParameterList<ParamId, DispatchTensor>);

impl Parameters {
    /// Those of `module`, in the order of its visit. Frozen parameters and running statistics are left out.
    pub fn of(module: &impl Module) -> Self {
        Self(ParameterList::of(tracked(module), |float| node(float).id))
    }

    /// A copy of `module` that computes with these tensors, whatever their history.
    pub fn bind<M: Module>(&self, module: &M) -> M {
        let by_id: BTreeMap<_, _> = self.0.iter().collect();
        replace(module.clone(), |id| by_id.get(&id).map(|&value| value.clone()))
    }

    /// The tensor for one parameter.
    ///
    /// # Panics
    ///
    /// If it has another rank.
    pub fn get<const D: usize>(&self, id: ParamId) -> Option<Tensor<D>> {
        self.0.get(id).cloned().map(tensor)
    }

    /// Each tensor as a vector, with the id of its parameter.
    pub fn iter(&self) -> impl Iterator<Item = (ParamId, Tensor<1>)> {
        self.0.iter().map(|(id, value)| (id, tensor(flat::<Burn<Dispatch>>(value.clone()))))
    }

    /// Changes each tensor, which `change` gets and gives as a vector.
    pub fn map(&self, mut change: impl FnMut(Tensor<1>) -> Tensor<1>) -> Self {
        Self(self.0.map::<Burn<Dispatch>>(|own| change(tensor(own)).into_dispatch()))
    }

    /// Combines each tensor with the one for the same parameter in `other`, both as vectors.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    pub fn zip_map(&self, other: &Self, mut combine: impl FnMut(Tensor<1>, Tensor<1>) -> Tensor<1>) -> Self {
        Self(
            self.0
                .zip_map::<Burn<Dispatch>>(&other.0, |own, other| combine(tensor(own), tensor(other)).into_dispatch()),
        )
    }

    /// The sum of the products of the elements in the same places, in at least `f32`.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    pub fn dot(&self, other: &Self) -> Tensor<1> {
        self.0.dot::<Burn<Dispatch>>(&other.0).map_or_else(|| Tensor::zeros([1], &Default::default()), tensor)
    }

    /// Each tensor times the one number in `factor`.
    #[must_use]
    pub fn scale(&self, factor: Tensor<1>) -> Self {
        Self(self.0.scale::<Burn<Dispatch>>(factor.into_dispatch()))
    }

    /// Each tensor plus `factor` times that of `other`.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    #[must_use]
    pub fn axpy(&self, factor: Tensor<1>, other: &Self) -> Self {
        Self(self.0.axpy::<Burn<Dispatch>>(factor.into_dispatch(), &other.0))
    }

    /// The same values as constants. A transform at this point gives constants too.
    #[must_use]
    pub fn stop_gradient(&self) -> Self {
        Self(self.0.stop_gradient::<Burn<Dispatch>>())
    }

    /// These tensors as the gradients of `module`, for `GradientsParams::from_grads`.
    pub fn to_gradients(&self, module: &impl Module) -> Gradients {
        Self::of(module).file(self.0.iter().map(|(id, value)| (id, value.clone())).collect())
    }

    /// The given gradients as those of these tensors.
    pub(crate) fn file(&self, mut by_id: BTreeMap<ParamId, DispatchTensor>) -> Gradients {
        let mut maps = GradientMaps::default();
        for (place, gradient) in self.0.iter().filter_map(|(id, place)| Some((place, by_id.remove(&id)?))) {
            or_panic(on_backend!(Place::of([place]), |on| {
                on.float("a gradient", gradient).map(|gradient| maps.add(&node(place), &place.shape(), gradient.value))
            }));
        }
        wrapped(maps, self.0.iter().next().map(|(_, first)| Device::new(first.device())).as_ref())
    }
}

impl Tensors for Parameters {
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
        all.extend(self.0.iter().map(|(_, value)| value.clone()));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
        Self(self.0.with(all))
    }

    fn ties_into(&self, pairs: &mut Ties) {
        pairs.extend_from_slice(self.0.ties());
    }
}
