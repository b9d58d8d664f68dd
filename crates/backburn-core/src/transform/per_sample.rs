//! The gradient of each sample's own loss.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::Samples;
use super::rows::{Rows, Term};
use crate::lower::{Concrete, Eager, Kernels};
use crate::program::{Program, ProgramError, Seeds};

/// The traced `loss` of one sample. Its further outputs, if it has any, are the gradients of its parameters.
#[derive(Clone)]
pub struct PerSampleGrad {
    traced: Arc<Program>,
    last: Option<Arc<Batched>>,
}

/// The gradients of a batch.
struct Batched {
    purpose: Purpose,
    program: Program,
    /// The size of each gradient that it gives as factors.
    factored: BTreeMap<String, [usize; 2]>,
}

/// What a batched program was made for.
#[derive(PartialEq)]
struct Purpose {
    size: usize,
    stacked: Vec<String>,
    tracked: Vec<String>,
}

impl PerSampleGrad {
    /// Fails if the function updates running statistics, which mix the samples.
    pub fn new(traced: Arc<Program>) -> Result<Self, ProgramError> {
        if traced.outputs().iter().any(|name| name.starts_with("next.")) {
            let remedy = "One sample has no batch statistics: use GroupNorm or LayerNorm, or trace in inference mode";
            return Err(ProgramError::unsupported("the update of a running statistic per sample", remedy));
        }
        Ok(Self { traced, last: None })
    }

    /// The gradients of the `tracked` feeds among the `weights`. Each comes with the id of its parameter, and those of
    /// one parameter are added.
    pub fn of<'a, K: Kernels, Id: Ord + Copy>(
        &mut self,
        samples: &'a Samples<Eager<K>>,
        weights: impl IntoIterator<Item = (&'a str, Concrete<K>)>,
        tracked: &[(Id, String)],
    ) -> Result<SampleGradients<K, Id>, ProgramError> {
        let ((size, stacked), paths) =
            (samples.layout(), Vec::from_iter(tracked.iter().map(|(_, path)| path.as_str())));
        let owned = |names: &[&str]| names.iter().copied().map(String::from).collect();
        let purpose = Purpose { size, stacked: owned(&stacked), tracked: owned(&paths) };
        let Batched { program, factored, .. } = &**match &mut self.last {
            Some(last) if last.purpose == purpose => last,
            last => {
                let (program, factored) = gradient(&self.traced, &paths)?.factored("grad")?;
                last.insert(Arc::new(Batched { purpose, program: samples.batched(&program)?, factored }))
            }
        };

        if K::takes_derivatives(&samples.first().device()) {
            program.expect_differentiable(&program.all_outputs())?;
        }
        let stacks = samples.eval(program, weights)?;
        let matrix = |name: &str| {
            let stack = stacks[program.outputs().place(name)?].clone();
            let (samples, elements) = stack.shape().split_counts(1);
            Ok::<_, ProgramError>(stack.reshape([samples, elements]))
        };
        let terms = |name: &str| {
            let factor =
                |side: &str, term| Some(stacks[program.outputs().find(&format!("{side}.{term}.{name}"))?].clone());
            (0_usize..).map_while(|term| Some(Term([factor("left", term)?, factor("right", term)?]))).collect()
        };
        let (mut rows, mut order) = (BTreeMap::new(), Vec::new());
        for (id, path) in tracked {
            let name = format!("grad.{path}");
            let own = match factored.get(&name) {
                Some(&size) => Rows::Factored(size, terms(&name)),
                None => Rows::Dense(matrix(&name)?),
            };
            let tied: Option<Rows<Eager<K>>> = rows.remove(id);
            order.extend(tied.is_none().then_some(*id));
            rows.insert(*id, tied.into_iter().fold(own, Rows::plus));
        }
        Ok(SampleGradients { losses: matrix("loss")?, rows, order })
    }
}

/// The program of the loss and of the gradients of the parameters at `paths`.
#[inline]
fn gradient(traced: &Program, paths: &[&str]) -> Result<Program, ProgramError> {
    if traced.outputs().len() == 1 {
        return traced.gradient(&["loss"], paths, Seeds::Ones);
    }
    let names: Vec<String> = paths.iter().map(|path| format!("grad.{path}")).chain(["loss".into()]).collect();
    traced.with_only(&traced.outputs().select(&Vec::from_iter(names.iter().map(String::as_str)))?)
}

impl fmt::Debug for PerSampleGrad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced").field("feeds", &&self.traced.feeds()[..]).finish_non_exhaustive()
    }
}

/// The loss and the gradients of each sample of a batch, by parameter.
pub struct SampleGradients<K: Kernels, Id> {
    /// One column.
    losses: Concrete<K>,
    rows: BTreeMap<Id, Rows<Eager<K>>>,
    /// The order of the module, which unlike that of the ids is the same in every run.
    order: Vec<Id>,
}

impl<K: Kernels, Id: Ord> SampleGradients<K, Id> {
    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.losses.shape()[0]
    }

    /// The loss of each sample.
    pub fn losses(&self) -> Concrete<K> {
        self.losses.clone().reshape([self.samples()])
    }

    /// The gradients of one parameter, with a row for each sample.
    pub fn get(&self, id: &Id) -> Option<Concrete<K>> {
        self.rows.get(id).map(Rows::dense)
    }

    /// The Euclidean norm of each sample's gradient, over all parameters.
    pub fn norms(&self) -> Concrete<K> {
        let squares = self.order.iter().map(|id| self.rows[id].squares()).reduce(|sum, more| sum + more);
        squares.map_or_else(|| self.losses.zeros_like(), Concrete::sqrt).reshape([self.samples()])
    }

    /// The sum of the samples' gradients of one parameter, each times its weight, in any shape.
    ///
    /// # Panics
    ///
    /// If there is not one weight for each sample.
    pub fn weighted_sum(&self, id: &Id, weights: Concrete<K>) -> Concrete<K> {
        let (given, size) = (weights.shape().count(), self.samples());
        assert!(given == size, "weighted_sum: there are {given} weights for {size} samples. Give one for each sample");
        self.rows[id].weighted_sum(weights.reshape([size, 1]))
    }
}
