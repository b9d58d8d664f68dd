//! The device's choice of checkpointing, regions and budgets, as the allocator sees them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use backburn_tensor::{Error, checkpoint, no_grad, with_budget, with_strict_budget};
use burn::tensor::{Device, Tensor};

use crate::support::{assert_close, device, values};

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

/// Counts for each thread, since tests run side by side.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is forwarded unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.set(LIVE.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        unsafe { System.dealloc(ptr, layout) }
    }
}

const LEN: usize = 1 << 15;
const BYTES: usize = 4 * LEN;
const DEPTH: usize = 16;
const START: f64 = 0.5;

fn start(device: &Device) -> Tensor<1> {
    Tensor::full([LEN], START, device).require_grad()
}

/// Each sine saves its input, which a cheap op made.
fn tower(x: Tensor<1>) -> Tensor<1> {
    (0..DEPTH).fold(x, |x, _| (x * 1.25).sin())
}

fn assert_gradient_of_tower(x: &Tensor<1>, y: Tensor<1>) {
    let (_, slope) = (0..DEPTH).fold((START, 1.0), |(x, slope), _| ((1.25 * x).sin(), 1.25 * (1.25 * x).cos() * slope));
    let got = values(x.grad(&y.backward()).unwrap());
    assert_close(&[got[0] / slope, got[LEN - 1] / slope], &[1.0; 2]);
}

/// How many tensors of the full size `forward` leaves alive beside its result.
fn kept(device: &Device, forward: impl FnOnce(Tensor<1>) -> Tensor<1>) -> usize {
    let x = start(device);
    let before = LIVE.get();
    let y = forward(x.clone());
    let kept = (LIVE.get() - before) as usize / BYTES - 1;
    assert_gradient_of_tower(&x, y);
    kept
}

#[test]
fn the_device_chooses_whether_cheap_results_are_kept() {
    assert_eq!(kept(&device(), tower), DEPTH);
    assert!(kept(&device().gradient_checkpointing(), tower) <= DEPTH / 2);
}

#[test]
fn a_region_keeps_only_its_input() {
    assert_eq!(kept(&device(), |x| checkpoint(|| tower(x))), 0);
}

#[test]
fn a_budget_is_met_by_recomputing() {
    let x = start(&device());
    let ((), report) = with_budget(DEPTH / 2 * BYTES, || assert_gradient_of_tower(&x, tower(x.clone())));

    assert!(report.peak_bytes() <= DEPTH / 2 * BYTES && report.recomputed_ops() > 0, "{report}");
}

#[test]
fn a_strict_budget_that_nothing_fits_is_an_error() {
    let outcome = with_strict_budget(BYTES / 2, || drop(tower(start(&device())).backward()));

    assert!(matches!(outcome, Err(Error::OverBudget { .. })));
}

#[test]
fn nothing_is_recorded_under_no_grad() {
    assert!(!no_grad(|| tower(start(&device()))).is_tracked());
}
