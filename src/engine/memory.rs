//! The block of floats that holds all slots.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

/// Wide loads are fastest from the start of a cache line.
const LINE: usize = 64;

pub struct Memory {
    allocation: NonNull<u8>,
    layout: Layout,
    cells: *mut f64,
    len: usize,
}

// SAFETY: it owns its allocation.
unsafe impl Send for Memory {}

impl Memory {
    /// Unlike `vec!`, this survives a refusal; and pages that are never written cost nothing.
    pub fn zeroed(len: usize) -> Option<Self> {
        let layout = Layout::array::<f64>(len + LINE).ok()?;
        // SAFETY: the layout is not empty, and has room for the shift to a line's start.
        unsafe {
            let allocation = NonNull::new(alloc_zeroed(layout))?;
            let cells =
                allocation.as_ptr().add(allocation.as_ptr().addr().wrapping_neg() % LINE).cast();
            Some(Self { allocation, layout, cells, len })
        }
    }

    pub fn start(&self) -> *mut f64 {
        self.cells
    }

    pub fn cell(&self, offset: usize) -> *mut f64 {
        assert!(offset < self.len);
        self.cells.wrapping_add(offset)
    }

    /// # Safety
    ///
    /// Nothing may write these cells while the slice lives.
    pub unsafe fn slice(&self, offset: usize, len: usize) -> &[f64] {
        assert!(offset + len <= self.len);
        // SAFETY: it is in bounds, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.cells.add(offset), len) }
    }

    /// # Safety
    ///
    /// Nothing else may read or write these cells while the slice lives.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn slice_mut(&self, offset: usize, len: usize) -> &mut [f64] {
        assert!(offset + len <= self.len);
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
