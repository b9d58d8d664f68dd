//! Programs as JSON. `docs/programs.md` has the format.

#[cfg(all(feature = "std", any(unix, windows, target_os = "wasi")))]
mod file;
mod json;
mod read;
mod write;

use super::ProgramError;

const FORMAT: &str = "backburn-program";
/// Version 2 added the op `custom_rule`, and `fixed` on a feed. A program without those is written as version 1.
const VERSION: u64 = 2;

/// A bound on one kind of thing in a file. It keeps a small file from asking for much memory or time.
#[derive(Clone, Copy)]
struct Limit {
    what: &'static str,
    most: usize,
}

const BYTES: Limit = Limit { what: "bytes", most: 1 << 28 };
const ITEMS: Limit = Limit { what: "entries in a list (of steps, feeds, outputs, operands or values)", most: 1 << 22 };

impl Limit {
    fn check(self, count: usize) -> Result<(), ProgramError> {
        if count <= self.most { Ok(()) } else { Err(self.exceeded()) }
    }

    fn exceeded(self) -> ProgramError {
        ProgramError::TooLarge { what: self.what, limit: self.most }
    }
}
