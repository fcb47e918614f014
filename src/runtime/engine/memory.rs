//! The block of floats that holds all slots, and that all threads of a run share.
//!
//! Safe code sees each cell as an [`AtomicF64`], so it cannot cause a data race, whatever the
//! program does. Relaxed loads and stores are plain moves, but the compiler does not vectorise
//! them. Loops over whole vectors therefore borrow plain slices, which is `unsafe`.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

/// Wide loads are fastest from the start of a cache line.
const LINE: usize = 64;
/// The cells that are allocated beyond those asked for: up to 7 to reach the start of a line, and the
/// rest so that a vector load may overshoot the end of a table.
const SPARE_CELLS: usize = 64;

/// One cell. Its accesses need no ordering, since threads meet at the end of each parallel loop.
#[derive(Default)]
#[repr(transparent)]
pub struct AtomicF64(AtomicU64);

impl AtomicF64 {
    #[inline(always)]
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Ordering::Relaxed);
    }
}

/// A slot's cell for each agent. A slot of the model, or a local one, has one cell for all.
#[derive(Clone, Copy)]
pub struct Cells<'a>(&'a [AtomicF64]);

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn new(cells: &'a [AtomicF64]) -> Self {
        assert!(!cells.is_empty());
        Self(cells)
    }

    /// Its value, if that is the same for all agents.
    pub fn shared(self) -> Option<f64> {
        if self.0.len() == 1 { Some(self.get(0)) } else { None }
    }

    /// An agent beyond the last gets the last cell.
    #[inline(always)]
    pub fn cell(self, agent: usize) -> &'a AtomicF64 {
        // SAFETY: `new` has checked that there is a last cell, and the index is at most that.
        unsafe { self.0.get_unchecked(agent.min(self.0.len() - 1)) }
    }

    #[inline(always)]
    pub fn get(self, agent: usize) -> f64 {
        self.cell(agent).get()
    }

    #[inline(always)]
    pub fn set(self, agent: usize, value: f64) {
        self.cell(agent).set(value);
    }
}

/// Asks the system for pages of megabytes, as NumPy does for its arrays. Small ones cost a fault each
/// when they are first written, which takes longer than the writing.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let gap = start.align_offset(HUGE_PAGE);
    if bytes >= 2 * HUGE_PAGE {
        // SAFETY: the advice changes no contents, and the range lies within the allocation.
        unsafe { libc::madvise(start.as_ptr().add(gap).cast(), bytes - gap, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: NonNull<u8>, _: usize) {}

pub struct Memory {
    allocation: NonNull<u8>,
    layout: Layout,
    cells: *mut f64,
    len: usize,
}

// SAFETY: it owns its allocation.
unsafe impl Send for Memory {}
// SAFETY: through a shared reference, safe code reaches the cells only as atomics.
unsafe impl Sync for Memory {}

impl Memory {
    /// Unlike `vec!`, this survives a refusal; and pages that are never written cost nothing.
    pub fn zeroed(len: usize) -> Option<Self> {
        let layout = Layout::array::<f64>(len.checked_add(SPARE_CELLS)?).ok()?;
        // SAFETY: the layout is not empty, and has room for the shift to a line's start.
        unsafe {
            let allocation = NonNull::new(alloc_zeroed(layout))?;
            let cells =
                allocation.as_ptr().add(allocation.as_ptr().addr().wrapping_neg() % LINE).cast();
            prefer_huge_pages(allocation, layout.size());
            Some(Self { allocation, layout, cells, len })
        }
    }

    /// The address of the first cell, for native code.
    #[inline]
    pub fn start(&self) -> *mut f64 {
        self.cells
    }

    #[inline(always)]
    pub fn cells(&self) -> &[AtomicF64] {
        // SAFETY: these are the allocation's `len` cells, which are initialised, and start on a
        // cache line. An `AtomicF64` has the size of a float, and any bits are valid for both.
        unsafe { std::slice::from_raw_parts(self.cells.cast(), self.len) }
    }

    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        // SAFETY: these are the allocation's cells, and every other view of them borrows `self`.
        unsafe { std::slice::from_raw_parts_mut(self.cells, self.len) }
    }

    /// # Safety
    ///
    /// Nothing may write these cells while the slice lives.
    pub unsafe fn slice(&self, offset: usize, len: usize) -> &[f64] {
        assert!(len <= self.len && offset <= self.len - len);
        // SAFETY: it is in bounds, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.cells.add(offset), len) }
    }

    /// # Safety
    ///
    /// Nothing else may read or write these cells while the slice lives.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn slice_mut(&self, offset: usize, len: usize) -> &mut [f64] {
        assert!(len <= self.len && offset <= self.len - len);
        // SAFETY: it is in bounds, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.cells.add(offset), len) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `zeroed` made this allocation with this layout.
        unsafe { dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_views_show_the_same_cells_from_the_start_of_a_cache_line() {
        let mut memory = Memory::zeroed(3).unwrap();
        memory.as_mut_slice()[0] = 1.5;
        Cells::new(memory.cells()).set(usize::MAX, -2.0);
        assert_eq!(memory.cells()[0].get(), 1.5);
        assert_eq!(memory.as_mut_slice(), [1.5, 0.0, -2.0]);
        assert_eq!(memory.start().addr() % LINE, 0);
        assert!(Memory::zeroed(usize::MAX).is_none());
    }
}
