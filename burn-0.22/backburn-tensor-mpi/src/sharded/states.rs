//! The state of a piece, which is a copy of the optimizer that has seen nothing else.

use backburn_collective::{Block, Numbers, Places};
use burn_core::module::ParamId;
use burn_core::store::RecordError;
use burn_optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
use burn_optim::{ModuleOptimizer, OptimizerRecord, SgdConfig};
use burn_pack::{Bytes, Reader, Tensor, Writer};

use crate::census::Float;

pub struct State {
    /// That of the parameter when the state began.
    id: ParamId,
    optimizer: ModuleOptimizer,
}

impl State {
    pub fn to_bytes(&self) -> Result<Vec<u8>, RecordError> {
        Ok(self.optimizer.into_bytes()?.to_vec())
    }
}

/// An optimizer with its groups, and without any state.
pub struct Stateless(ModuleOptimizer);

impl Stateless {
    pub fn of(optimizer: ModuleOptimizer) -> Self {
        Self(optimizer.load_record(SgdConfig::new().init().to_record()))
    }

    pub fn record(&self) -> OptimizerRecord {
        self.0.to_record()
    }

    pub fn with(&self, id: ParamId, record: OptimizerRecord) -> State {
        State { id, optimizer: self.0.clone().load_record(record) }
    }

    /// The state in `bytes`, for the parameter that has this `id` here. The rank that saved it knew another.
    pub fn read(&self, id: ParamId, bytes: Vec<u8>) -> Result<State, String> {
        let mut stored = Stored::read(Bytes::from_bytes_vec(bytes)).map_err(|error| error.to_string())?;
        let Some(record) = stored.first().and_then(|saved| stored.take(saved, id)) else {
            return Ok(self.with(id, self.record()));
        };
        let state = self.with(id, record.map_err(|error| error.to_string())?);
        // Burn drops a state that it cannot read.
        Stored::of(&state.optimizer).first().map(|_| state).ok_or_else(|| "it has other fields".into())
    }

    pub fn step(
        &self,
        lr: &ModuleLearningRate,
        places: &Places<ParamId, Box<dyn Float>>,
        block: Block,
        state: Option<State>,
    ) -> (Numbers, Option<State>) {
        let (float, lr) = (&places.tensors[block.place], block.trial.map_or_else(|| lr.clone(), Into::into));
        let mut state = state.unwrap_or_else(|| State { id: float.id(), optimizer: self.0.clone() });
        (float.step(&mut state.optimizer, lr, state.id, block), Some(state))
    }
}

/// The record of an optimizer, in which each name begins with the id of its parameter.
pub struct Stored {
    tensors: Vec<Tensor>,
    scalars: Vec<(String, burn_pack::Scalar)>,
    paths: Vec<(String, String)>,
}

impl Stored {
    pub fn of(optimizer: &ModuleOptimizer) -> Self {
        optimizer.into_bytes().and_then(Self::read).expect("Burn reads its own record")
    }

    fn read(bytes: Bytes) -> Result<Self, RecordError> {
        let file = Reader::from_bytes(bytes)?;
        let (scalars, paths) =
            (file.scalars().clone().into_iter().collect(), file.metadata().clone().into_iter().collect());
        Ok(Self { tensors: file.into_tensors()?, scalars, paths })
    }

    fn first(&self) -> Option<ParamId> {
        self.scalars.iter().find_map(|(name, _)| name.split('.').next()?.parse::<u64>().ok()).map(Into::into)
    }

    /// Takes out the state of the parameter `saved`, if there is one, as a record for the parameter `id`.
    pub fn take(&mut self, saved: ParamId, id: ParamId) -> Option<Result<OptimizerRecord, RecordError>> {
        let [old, new] = [saved, id].map(|id| id.val().to_string());
        let renamed = |name: &mut String| {
            let is_own = name.split('.').next() == Some(&old);
            if is_own {
                name.replace_range(..old.len(), &new);
            }
            is_own
        };
        let scalars = Vec::from_iter(self.scalars.extract_if(.., |(name, _)| renamed(name)));
        scalars.first()?;
        let mut tensors = Vec::from_iter(self.tensors.extract_if(.., |tensor| renamed(&mut tensor.name)));
        tensors.iter_mut().for_each(|tensor| tensor.param_id = Some(id.val()));
        let file = scalars.into_iter().fold(Writer::new(tensors), |file, (key, value)| file.with_scalar(&key, value));
        let paths = self.paths.extract_if(.., |(name, _)| renamed(name));
        let file = paths.fold(file, |file, (key, path)| file.with_metadata(&key, &path));
        Some(file.into_bytes().map_err(Into::into).and_then(OptimizerRecord::from_bytes))
    }
}
