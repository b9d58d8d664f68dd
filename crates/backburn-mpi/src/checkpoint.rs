//! Burn's records as checkpoints.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use burn_core::record::{BurnRecord, BytesRecorder, Record, RecorderError};
use burn_tensor::backend::Backend;

use crate::{Error, Job};

impl Job {
    /// Saves the `record` of rank 0, which holds what all ranks have: a tuple of the model's record, the optimizer's
    /// and the step, say. The file is replaced only once its successor is on the disk.
    ///
    /// # Errors
    ///
    /// If rank 0 cannot write the file, which is then as it was; or if another rank makes another call.
    pub fn save<B: Backend>(
        &self,
        path: impl AsRef<Path>,
        recorder: &impl BytesRecorder<B, Vec<u8>>,
        record: impl Record<B>,
    ) -> Result<(), Error> {
        self.world.save(path.as_ref(), || recorder.record(record, ()).map_err(io::Error::other))
    }

    /// Gives every rank the record that [`save`](Self::save) wrote, or `None` if rank 0 has no such file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or holds another kind of record; or if another rank makes another call.
    pub fn load<B: Backend, R: Record<B>>(
        &self,
        path: impl AsRef<Path>,
        recorder: &impl BytesRecorder<B, Vec<u8>>,
        device: &B::Device,
    ) -> Result<Option<R>, Error> {
        self.world.load(path.as_ref(), |bytes| decode(bytes, recorder, device))
    }
}

/// The record that `bytes` hold, if they hold that and nothing else.
pub(crate) fn decode<B: Backend, R: Record<B>, Format: BytesRecorder<B, Vec<u8>>>(
    mut bytes: Vec<u8>,
    recorder: &Format,
    device: &B::Device,
) -> Result<R, String> {
    let attempt = || {
        let stored: BurnRecord<R::Item<Format::Settings>, B> = recorder.load_item(&mut bytes)?;
        // Recorders pass over fields and bytes that they were not asked for, as those of a model with more layers.
        let is_whole = recorder.save_item(&stored, ())?.len() >= bytes.len();
        Ok(is_whole.then(|| R::from_item(stored.item, device)))
    };
    // Burn's binary recorder panics on what it cannot decode, and all of them on a tensor of another rank.
    match panic::catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Ok(record)) => record.ok_or_else(|| "it holds more".into()),
        Ok(Err::<_, RecorderError>(error)) => Err(error.to_string()),
        Err(_) => Err("its contents have another layout".into()),
    }
}
