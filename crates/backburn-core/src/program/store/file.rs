//! Programs in files.

use alloc::string::ToString;
use alloc::vec::Vec;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use super::BYTES;
use crate::program::{Program, ProgramError};

impl Program {
    /// Writes the program to `path`, which holds either the old file or the whole new one at every moment.
    pub fn save(&self, path: &Path) -> Result<(), ProgramError> {
        // A rename onto a directory would fail only after the new file is written, and leave that behind.
        if path.is_dir() {
            return Err(unusable(path, &io::ErrorKind::IsADirectory.into()));
        }
        let json = self.to_json()?;
        let write = |mut file: AtomicWriteFile| file.write_all(json.as_bytes()).and_then(|()| file.commit());
        AtomicWriteFile::open(path).and_then(write).map_err(|error| unusable(path, &error))
    }

    /// Reads the program at `path`.
    pub fn load(path: &Path) -> Result<Self, ProgramError> {
        let file = File::open(path).map_err(|error| unusable(path, &error))?;
        // The length is a quick answer for a plain file, but a pipe has none.
        let len = file.metadata().map_or(0, |metadata| metadata.len());
        BYTES.check(len.try_into().unwrap_or(usize::MAX))?;
        let mut bytes = Vec::new();
        file.take(BYTES.most as u64 + 1).read_to_end(&mut bytes).map_err(|error| unusable(path, &error))?;
        Self::from_json(&bytes)
    }
}

fn unusable(path: &Path, error: &io::Error) -> ProgramError {
    ProgramError::File { path: path.display().to_string(), reason: error.to_string() }
}
