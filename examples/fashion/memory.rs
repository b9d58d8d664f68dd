//! A global allocator that counts live bytes, to measure peak memory. It sees the host's heap and no device's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIVE: AtomicUsize = AtomicUsize::new(0);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The most bytes that have been live at once, above those live at its creation. A new one resets any other.
pub struct Peak {
    baseline: usize,
}

impl Peak {
    pub fn from_now() -> Self {
        let baseline = LIVE.load(Relaxed);
        HIGHEST.store(baseline, Relaxed);
        Self { baseline }
    }

    pub fn bytes(&self) -> usize {
        HIGHEST.load(Relaxed).saturating_sub(self.baseline)
    }
}

struct Counting;

/// Counts a block that went from `old` to `new` bytes, unless the allocation failed.
fn counted(block: *mut u8, old: usize, new: usize) -> *mut u8 {
    if !block.is_null() {
        LIVE.fetch_sub(old, Relaxed);
        HIGHEST.fetch_max(LIVE.fetch_add(new, Relaxed) + new, Relaxed);
    }
    block
}

// SAFETY: every call is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(unsafe { System.realloc(block, layout, size) }, layout.size(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}
