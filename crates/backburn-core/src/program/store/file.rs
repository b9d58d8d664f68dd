//! Programs in files.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process;

use portable_atomic::{AtomicU64, Ordering};

use super::BYTES;
use crate::program::{Program, ProgramError};

impl Program {
    /// Writes the program to `path`, which holds either the old file or the whole new one at every moment.
    pub fn save(&self, path: &Path) -> Result<(), ProgramError> {
        replace(path, self.to_json()?.as_bytes()).map_err(|error| unusable(path, &error))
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

/// Renaming is atomic only within a file system, so the draft lies beside its target.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let draft =
        path.with_file_name(format!(".backburn-{}-{}.tmp", process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed)));
    let mut file = File::create_new(&draft)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn unusable(path: &Path, error: &io::Error) -> ProgramError {
    ProgramError::File { path: path.display().to_string(), reason: error.to_string() }
}
