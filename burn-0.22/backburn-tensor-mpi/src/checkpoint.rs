//! Checkpoints. Burn has no record of a model together with its optimizer, so the two share one burnpack file here.
//!
//! The model's tensors keep their names, and Burn alone loads them with `allow_unused`.

use std::io;
use std::path::Path;

use burn_core::module::{Module, ModuleMapper, Param};
use burn_core::store::{ModuleRecord, RecordError};
use burn_core::tensor;
use burn_optim::{ModuleOptimizer, OptimizerRecord};
use burn_pack::{Bytes, Reader, Tensor, Writer};

use crate::{Error, Job};

/// The key in the file's metadata whose value is the version of this layout.
const FORMAT: &str = "backburn-checkpoint";
const VERSION: &str = "1";

const STEP: &str = "step";

/// Begins the names of the optimizer's tensors. Its scalars and metadata begin with the number of a parameter.
const STATE: &str = "optimizer/";

impl Job {
    /// Saves the model and the optimizer of rank 0, and the number of the next step. The file is replaced only once its
    /// successor is on the disk.
    ///
    /// # Errors
    ///
    /// If rank 0 cannot write the file, which is then as it was; or if another rank makes another call.
    pub fn save(
        &self,
        path: impl AsRef<Path>,
        model: &impl Module,
        optimizer: &ModuleOptimizer,
        step: usize,
    ) -> Result<(), Error> {
        let joined = || join(model.clone().into_record(), optimizer.to_record(), step);
        self.world.save(path.as_ref(), || joined().map_err(io::Error::other))
    }

    /// Loads what [`save`](Self::save) wrote into `model` and `optimizer` on every rank, and gives the step. If rank 0
    /// has no such file, it changes nothing and gives `None`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or is of another model; or if another rank makes another call. Nothing is loaded then.
    pub fn load<M: Module>(
        &self,
        path: impl AsRef<Path>,
        model: &mut M,
        optimizer: &mut ModuleOptimizer,
    ) -> Result<Option<usize>, Error> {
        let mut load = |bytes| {
            let (state, step) = load_into(model, bytes)?;
            *optimizer = optimizer.clone().load_record(state);
            Ok(step)
        };
        self.world.load(path.as_ref(), |bytes| load(bytes).map_err(|error: RecordError| error.to_string()))
    }
}

/// Loads the weights in `bytes`, or nothing, and gives the rest.
pub(crate) fn load_into(model: &mut impl Module, bytes: Vec<u8>) -> Result<(OptimizerRecord, usize), RecordError> {
    let (weights, state, step) = split(bytes)?;
    // A clone would share its running statistics, and a refused record would already have changed those.
    model.valid().map(&mut AsSaved).try_load_record(weights.clone())?;
    *model = model.clone().map(&mut AsSaved).try_load_record(weights)?;
    Ok((state, step))
}

/// Burn checks a record against the shapes that initialised parameters have, and some are saved in another, as the
/// weight of a column-major `Linear` is.
struct AsSaved;

impl ModuleMapper for AsSaved {
    fn map_float<const D: usize>(&mut self, param: Param<tensor::Tensor<D>>) -> Param<tensor::Tensor<D>> {
        let (id, value, mapper) = param.consume();
        Param::from_mapped_value(id, mapper.on_save(value), mapper)
    }
}

pub(crate) fn join(weights: ModuleRecord, state: OptimizerRecord, step: usize) -> Result<Vec<u8>, RecordError> {
    let state = Reader::from_bytes(state.into_bytes()?)?;
    let weights = Reader::from_bytes(weights.into_bytes()?)?.into_tensors()?;
    let with_numbers = numbers_of(&state);
    let states = state.into_tensors()?.into_iter().map(|mut tensor| {
        tensor.name.insert_str(0, STATE);
        tensor
    });
    let file = with_numbers(weights.into_iter().chain(states).collect());
    Ok(file.with_metadata(FORMAT, VERSION).with_scalar(STEP, step.into()).into_bytes()?.to_vec())
}

fn split(bytes: Vec<u8>) -> Result<(ModuleRecord, OptimizerRecord, usize), RecordError> {
    let file = Reader::from_bytes(Bytes::from_bytes_vec(bytes))?;
    let step = file.scalars().get(STEP).and_then(|&step| usize::try_from(step).ok());
    let step = step.filter(|_| file.metadata().get(FORMAT).is_some_and(|version| version == VERSION));
    let step = step.ok_or_else(|| RecordError::Validation(format!("it is no `{FORMAT}` of version {VERSION}")))?;
    let with_numbers = numbers_of(&file);
    let (mut states, weights): (Vec<_>, _) =
        file.into_tensors()?.into_iter().partition(|tensor| tensor.name.starts_with(STATE));
    states.iter_mut().for_each(|tensor| tensor.name.replace_range(..STATE.len(), ""));
    let weights = ModuleRecord::from_bytes(Writer::new(weights).into_bytes()?)?;
    Ok((weights, OptimizerRecord::from_bytes(with_numbers(states).into_bytes()?)?, step))
}

/// Makes a file of tensors, with the scalars and the metadata of `source`.
fn numbers_of(source: &Reader) -> impl FnOnce(Vec<Tensor>) -> Writer + use<> {
    let (scalars, metadata) = (source.scalars().clone(), source.metadata().clone());
    move |tensors| {
        let file = scalars.iter().fold(Writer::new(tensors), |file, (key, &value)| file.with_scalar(key, value));
        metadata.iter().fold(file, |file, (key, value)| file.with_metadata(key, value))
    }
}
