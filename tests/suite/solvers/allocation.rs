//! An event allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use blocktree::{Model, Options};

use super::model;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

/// The system's allocator, with a count for each thread.
struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller vouches for the layout.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system's allocator has made it.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Those of a run of one row.
fn allocations(signals: &[&str], until: u32) -> u64 {
    let text = model(&format!("method: auto, dt: {until}, until: {until}, atol: 1e-9"), signals);
    let model = Model::parse(&text, &Options::new().threads(1)).unwrap();
    let before = ALLOCATIONS.get();
    model.run().unwrap();
    ALLOCATIONS.get() - before
}

#[test]
fn a_hundred_more_events_of_any_kind_cost_no_allocation() {
    let models: [&[&str]; 4] = [
        &["x: integrator(pwm(0.3, 1) - x)"],
        &["v: integrator(2 * sin(3 * t) - sign(v) - 0.1 * sign(2 * v))"],
        &[
            "a: integrator(2 * sin(3 * t) - sign(a))",
            "b: integrator(2 * sin(3 * t) - 1.5 * sign(b))",
            "heat: integrator(sign(a)^2, initial=1)",
        ],
        &["h: integrator(v, initial=1)", "v: integrator(30 * sin(3 * t) - 20, reset=h < 0, to=0)"],
    ];
    for signals in models {
        assert_eq!(allocations(signals, 120), allocations(signals, 20), "{signals:?}");
    }
}
