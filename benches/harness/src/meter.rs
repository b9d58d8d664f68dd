//! The counting allocator and the process CPU clock.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

static COUNTING: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// While it has room, each block that is allocated or freed: its address, and its size, which is negative if it is freed.
static TRACE: Mutex<Vec<(usize, isize)>> = Mutex::new(Vec::new());
static TRACING: AtomicBool = AtomicBool::new(false);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn record(block: *mut u8, change: isize) -> *mut u8 {
    if COUNTING.load(Relaxed) {
        PEAK.fetch_max(LIVE.fetch_add(change, Relaxed) + change, Relaxed);
    }
    if TRACING.load(Relaxed)
        && let Ok(mut trace) = TRACE.lock()
        && trace.len() < trace.capacity()
    {
        trace.push((block.addr(), change));
    }
    block
}

// SAFETY: every call is forwarded unchanged to the system allocator, and `record` never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(unsafe { System.alloc(layout) }, layout.size().cast_signed())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(unsafe { System.alloc_zeroed(layout) }, layout.size().cast_signed())
    }

    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(ptr, -layout.size().cast_signed());
        record(unsafe { System.realloc(ptr, layout, size) }, size.cast_signed())
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        unsafe { System.dealloc(record(ptr, -layout.size().cast_signed()), layout) }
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

/// The most bytes that `work` held at once in blocks that it also freed. So a gradient that it returns is left out from
/// the moment it is made, and no earlier.
///
/// # Panics
///
/// If it allocates millions of blocks.
pub fn transient_peak<T>(work: impl FnOnce() -> T) -> usize {
    let trace = || TRACE.lock().expect("no holder panics");
    *trace() = Vec::with_capacity(1 << 23);
    TRACING.store(true, Relaxed);
    let _result = work();
    TRACING.store(false, Relaxed);
    let events = std::mem::take(&mut *trace());
    assert!(events.len() < events.capacity(), "the trace is full");

    // Seen from the end, a block comes with its freeing and goes with its allocation.
    let (mut changes, mut freed_at) = (vec![0; events.len()], HashMap::new());
    for (place, &(address, change)) in events.iter().enumerate().rev() {
        if change < 0 {
            freed_at.insert(address, place);
        } else if let Some(end) = freed_at.remove(&address) {
            (changes[place], changes[end]) = (change, -change);
        }
    }
    let step = |(live, peak): (isize, isize), change: isize| (live + change, peak.max(live + change));
    changes.into_iter().fold((0, 0), step).1.cast_unsigned()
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
