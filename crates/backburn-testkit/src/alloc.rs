//! An allocator that counts, so that tests can assert on memory instead of time.
//!
//! Counters belong to a thread, so tests that run side by side do not disturb each other. A block is credited to the
//! thread that frees it, and what a backend allocates on its worker threads is not seen.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// What a piece of work did to the heap, relative to the moment it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Bytes allocated less bytes freed. It is negative when the work freed older blocks.
    pub live: isize,
    /// The highest value that `live` reached.
    pub peak: isize,
    /// Calls that allocated or resized a block.
    pub allocations: usize,
}

thread_local! {
    // Constant and without a destructor, so the allocator may touch it at any point in a thread's life.
    static TOTAL: Cell<Usage> = const { Cell::new(Usage { live: 0, peak: 0, allocations: 0 }) };
}

/// Runs `work` and reports this thread's use of the heap. The result is still alive, so its bytes count as live.
///
/// Calls may nest.
///
/// # Panics
///
/// If [`Counting`] is not the global allocator, since every count would then be zero.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Usage) {
    let before = TOTAL.get();
    assert!(
        before.allocations > 0,
        "nothing is counted: make `backburn_testkit::alloc::Counting` the #[global_allocator]"
    );
    TOTAL.set(Usage { peak: before.live, ..before });
    let result = work();
    let after = TOTAL.get();
    TOTAL.set(Usage { peak: after.peak.max(before.peak), ..after });

    let usage = Usage {
        live: after.live - before.live,
        peak: after.peak - before.live,
        allocations: after.allocations - before.allocations,
    };
    (result, usage)
}

/// The system allocator with counters. Install it with `#[global_allocator]`.
#[derive(Debug)]
pub struct Counting;

fn record(growth: isize, allocations: usize) {
    let total = TOTAL.get();
    let live = total.live + growth;
    TOTAL.set(Usage { live, peak: total.peak.max(live), allocations: total.allocations + allocations });
}

// SAFETY: every call goes to `System` with its arguments unchanged, and `record` never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size().cast_signed(), 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size().cast_signed(), 1);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        record(new_size.cast_signed() - layout.size().cast_signed(), 1);
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        record(-layout.size().cast_signed(), 0);
        unsafe { System.dealloc(block, layout) }
    }
}
