//! The counting allocator and the process CPU clock.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

static COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn record(allocated: usize, freed: usize) {
    if !COUNTING.load(Relaxed) {
        return;
    }
    let change = allocated as isize - freed as isize;
    let live = LIVE.fetch_add(change, Relaxed) + change;
    if allocated > 0 {
        PEAK.fetch_max(live, Relaxed);
    }
}

// SAFETY: every call is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size(), 0);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size(), 0);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(size, layout.size());
        unsafe { System.realloc(ptr, layout, size) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        record(0, layout.size());
        unsafe { System.dealloc(ptr, layout) }
    }
}

/// Counts from now on. Counting is off until then, so it does not tax the timings.
pub fn start_counting() {
    COUNTING.store(true, Relaxed);
}

/// Starts a new peak from what is live now.
pub fn reset_peak() {
    PEAK.store(live(), Relaxed);
}

/// Bytes allocated less bytes freed since counting began.
pub fn live() -> isize {
    LIVE.load(Relaxed)
}

/// The highest that [`live`] has been.
pub fn peak() -> isize {
    PEAK.load(Relaxed)
}

/// The CPU seconds (user and system, all threads) that a live process has used. Linux only.
pub fn cpu_clock(pid: u32) -> Option<f64> {
    unsafe extern "C" {
        fn clock_getcpuclockid(pid: c_int, clock: *mut c_int) -> c_int;
        fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
    }
    let (mut clock, mut time) = (0, [0; 2]);
    // SAFETY: both pointers are valid, and `time` has the layout of a `timespec`.
    let read = unsafe { clock_getcpuclockid(pid as c_int, &mut clock) == 0 && clock_gettime(clock, &mut time) == 0 };
    read.then(|| time[0] as f64 + time[1] as f64 * 1e-9)
}

/// The CPU seconds that `work` takes.
pub fn cpu_seconds(work: impl FnOnce()) -> f64 {
    let now = || cpu_clock(0).expect("own CPU clock");
    let start = now();
    work();
    now() - start
}
