//! Saving and loading programs. The adapter for Burn 0.22 compiles this file too.

use alloc::string::String;
#[cfg(all(feature = "std", any(unix, windows, target_os = "wasi")))]
use std::path::Path;

use backburn_core::{Error, program as untyped};

use super::Program;

impl Program {
    /// The program in its stored format.
    ///
    /// # Errors
    ///
    /// If it is beyond the limits of that format.
    pub fn to_json(&self) -> Result<String, Error> {
        Ok(self.0.to_json()?)
    }

    /// The program that `json` holds. Every step is checked, so the text may come from anywhere.
    ///
    /// # Errors
    ///
    /// If the text is damaged, ill-typed, too large, or from a later release.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::new(untyped::Program::from_json(json.as_ref()))
    }

    /// Writes the program to a file. At every moment `path` holds either what it held or the whole program.
    ///
    /// # Errors
    ///
    /// As [`to_json`](Self::to_json), or if the file cannot be written.
    #[cfg(all(feature = "std", any(unix, windows, target_os = "wasi")))]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Ok(self.0.save(path.as_ref())?)
    }

    /// Reads a program from a file.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), or if the file cannot be read.
    #[cfg(all(feature = "std", any(unix, windows, target_os = "wasi")))]
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(untyped::Program::load(path.as_ref()))
    }
}
