//! Keeps freed memory at hand for the next step.
//!
//! glibc gives the top of its heap back to the system when a step ends, and the next step pays a page fault for every
//! 4 KiB of it. A pool of our own would avoid that, but would hide its bytes from all other users of the heap, and so
//! raise the peak. So the heap itself is told to be the pool. Other allocators do that unasked.
//!
//! What is kept cannot serve every block: the holes may be too small, and the largest blocks are mapped apart. So a
//! process with a limit gives it back whenever a new block might take it over that.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use system::{advise, release_free_memory};

static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The bytes of new blocks that are sure to fit below the ceiling. The system is asked again only when they are spent.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(0);

/// Gives the heap's free memory back to the system whenever a new tensor might take the resident memory of the process
/// above `bytes`. `None` undoes it.
///
/// It frees nothing that is in use, so it goes with a budget. It acts on Linux with glibc, and for the tensors that
/// backburn's own CPU kernels make.
pub fn trim_heap_above(bytes: Option<usize>) {
    CEILING.store(bytes.unwrap_or(usize::MAX), Relaxed);
    ALLOWANCE.store(0, Relaxed);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod system {
    use std::ptr::NonNull;
    use std::sync::Once;
    use std::{env, fs};

    use super::{ALLOWANCE, CEILING, Relaxed};

    /// glibc's first threshold for giving memory back. A program with no larger tensor leaves its settings alone.
    const LARGE: usize = 128 << 10;

    /// The free memory that the top of the heap may hold.
    const MOST_KEPT: i32 = 1 << 30;

    /// Larger blocks are mapped one by one, and given back at once. glibc takes no higher value.
    const LARGEST_KEPT: i32 = (4 << 20) * size_of::<usize>() as i32;

    const HUGE_PAGE: usize = 2 << 20;

    /// Tells the system about a new block of `len` bytes.
    #[inline]
    pub fn advise(block: NonNull<u8>, len: usize) {
        if len >= LARGE {
            advise_large(block, len);
        }
    }

    fn advise_large(block: NonNull<u8>, len: usize) {
        static SETTINGS: Once = Once::new();
        SETTINGS.call_once(keep_free_memory);
        make_room(len);
        if len >= 2 * HUGE_PAGE {
            let skipped = block.addr().get().wrapping_neg() % HUGE_PAGE;
            let (start, len) = (block.as_ptr().wrapping_add(skipped), (len - skipped) / HUGE_PAGE * HUGE_PAGE);
            // SAFETY: the pages lie within the block, and this advice changes no contents.
            unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
        }
    }

    /// For a block that has not been written yet, and so may have no pages.
    fn make_room(len: usize) {
        let ceiling = CEILING.load(Relaxed);
        if ceiling == usize::MAX || ALLOWANCE.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(len)).is_ok() {
            return;
        }
        let left = || ceiling.checked_sub(resident_bytes().unwrap_or(0).saturating_add(len));
        let left = left().or_else(|| {
            release_free_memory();
            left()
        });
        ALLOWANCE.store(left.unwrap_or(0), Relaxed);
    }

    fn resident_bytes() -> Option<usize> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
        Some(kibibytes.trim().parse::<usize>().ok()? << 10)
    }

    fn keep_free_memory() {
        let is_tuned = env::var_os("MALLOC_TRIM_THRESHOLD_").is_some()
            || env::var_os("MALLOC_MMAP_THRESHOLD_").is_some()
            || env::var("GLIBC_TUNABLES").is_ok_and(|tunables| tunables.contains("glibc.malloc"));
        if !is_tuned {
            // SAFETY: both settings take the heap's lock, and only move thresholds.
            unsafe {
                libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_KEPT);
                libc::mallopt(libc::M_TRIM_THRESHOLD, MOST_KEPT);
            }
        }
    }

    /// Gives the free memory of the heap back to the system.
    pub fn release_free_memory() {
        // SAFETY: it takes the heap's locks, and touches only what is free.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod system {
    pub fn advise(_: std::ptr::NonNull<u8>, _: usize) {}

    /// Gives the free memory of the heap back to the system. Only glibc was asked to keep it.
    pub fn release_free_memory() {}
}
