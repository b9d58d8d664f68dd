//! Checkpoints that are whole whenever a job dies. Only rank 0 touches the file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use burn_core::record::{BurnRecord, BytesRecorder, Record, RecorderError};
use burn_tensor::backend::Backend;

use crate::agreement::Intent;
use crate::{Error, Job};

impl Job {
    /// Saves the `record` of rank 0, which holds what all ranks have: a tuple of the model's record, the optimizer's
    /// and the step, say. The file is replaced only once its successor, `PATH.partial`, is on the disk.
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
        self.agree(&Intent::to("saves a checkpoint".into()))?;
        self.on_first_rank(path.as_ref(), "cannot be saved", |path| {
            replace(path, &recorder.record(record, ()).map_err(io::Error::other)?)
        })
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
        self.agree(&Intent::to("loads a checkpoint".into()))?;
        let bytes = self.on_first_rank(path.as_ref(), "cannot be read", |path| match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        })?;
        if self.first_where(bytes.is_some()).is_none() {
            return Ok(None);
        }
        decode(self.bytes_of(0, bytes.unwrap_or_default()), recorder, device).map(Some).map_err(|error| {
            let reason = format!("is not a record of this model: {error}. Move it away to start afresh");
            Error::Checkpoint { path: path.as_ref().into(), reason }
        })
    }

    /// Runs `work` on rank 0, and gives its error to all.
    fn on_first_rank<T: Default>(
        &self,
        path: &Path,
        failure: &str,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, Error> {
        let _abort = self.abort_on_panic();
        let outcome = if self.rank() == 0 { work(path) } else { Ok(T::default()) };
        match self.first_failure(outcome.as_ref().err().map(|error| format!("{failure}: {error}"))) {
            Some((_, reason)) => Err(Error::Checkpoint { path: path.into(), reason }),
            None => Ok(outcome.unwrap_or_default()),
        }
    }
}

/// The record that `bytes` hold, if they hold that and nothing else.
fn decode<B: Backend, R: Record<B>, Format: BytesRecorder<B, Vec<u8>>>(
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

/// The partial file has a fixed name, so that the next save clears away what a dead job left.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let partial = path.with_added_extension("partial");
    let mut file = File::create(&partial)?;
    let saved = file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&partial, path));
    saved.inspect_err(|_| drop(fs::remove_file(&partial)))?;
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
