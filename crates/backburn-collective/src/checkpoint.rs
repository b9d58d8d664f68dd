//! Checkpoints that are whole whenever a job dies. Only rank 0 touches the file.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::{Error, World};

impl World {
    /// Replaces the file at `path` by the bytes that `encode` gives on rank 0, once they are all on the disk.
    pub fn save(&self, path: &Path, encode: impl FnOnce() -> io::Result<Vec<u8>>) -> Result<(), Error> {
        self.agree_to("saves a checkpoint".into())?;
        self.on_first_rank(path, "cannot be saved", |path| {
            let mut file = create(path)?;
            file.write_all(&encode()?)?;
            file.commit()
        })
    }

    /// Has every rank `decode` the file of rank 0, if there is one.
    pub fn load<R>(&self, path: &Path, decode: impl FnOnce(Vec<u8>) -> Result<R, String>) -> Result<Option<R>, Error> {
        self.agree_to("loads a checkpoint".into())?;
        let bytes = self.on_first_rank(path, "cannot be read", |path| match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        })?;
        if self.first_where(bytes.is_some()).is_none() {
            return Ok(None);
        }
        decode(self.bytes_of(0, bytes.unwrap_or_default())).map(Some).map_err(|error| Error::foreign(path, &error))
    }

    /// Runs `work` on rank 0, and gives its error to all.
    pub(crate) fn on_first_rank<T: Default>(
        &self,
        path: &Path,
        failure: &str,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, Error> {
        let _abort = self.abort_on_panic();
        self.on_all_ranks(path, failure, if self.rank() == 0 { work(path) } else { Ok(T::default()) })
    }

    /// Gives all ranks the first error among their outcomes.
    pub(crate) fn on_all_ranks<T: Default>(
        &self,
        path: &Path,
        failure: &str,
        outcome: io::Result<T>,
    ) -> Result<T, Error> {
        match self.first_failure(outcome.as_ref().err().map(|error| format!("{failure}: {error}"))) {
            Some((_, reason)) => Err(Error::Checkpoint { path: path.into(), reason }),
            None => Ok(outcome.unwrap_or_default()),
        }
    }
}

/// A file that takes the place of `path` when it is committed.
pub(crate) fn create(path: &Path) -> io::Result<AtomicWriteFile> {
    // A rename onto a directory would fail only after the new file is written, and leave that behind.
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    AtomicWriteFile::open(path)
}
