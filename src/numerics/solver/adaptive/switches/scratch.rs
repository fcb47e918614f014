//! Buffers for the work at an event, so that it allocates nothing.
//!
//! That work needs many short-lived vectors, and passes them from one function to another. So they are
//! borrowed from a pool, and are free again once they are dropped.

use std::cell::{RefCell, RefMut};

use super::constraint::Part;
use super::event::Touch;
use super::multipliers::MultiplierSolver;
use super::twins::{Member, Twin};
use crate::numerics::solver::lanes::{Lanes, Mask};

/// No function here is recursive, so the most vectors in use at once are known. The deepest chain, from
/// an equivalent control down to the accelerations at a rest, holds about 30 of numbers and 6 of any other kind.
const MOST_NUMBERS: usize = 48;
const MOST_LISTS: usize = 8;

/// A vector of a fixed length.
pub type Numbers<'a> = RefMut<'a, [f64]>;
/// A vector that may grow.
pub type List<'a, T> = RefMut<'a, Vec<T>>;

#[derive(Default)]
pub struct Scratch {
    numbers: Pool<f64, MOST_NUMBERS>,
    flags: Pool<bool, MOST_LISTS>,
    pub(super) entries: Pool<f64, MOST_LISTS>,
    pub(super) indices: Pool<usize, MOST_LISTS>,
    pub(super) words: Pool<u64, MOST_LISTS>,
    pub(super) pairs: Pool<(usize, usize), MOST_LISTS>,
    pub(super) parts: Pool<Part, MOST_LISTS>,
    pub(super) touches: Pool<Touch, MOST_LISTS>,
    pub(super) twins: Pool<Twin, MOST_LISTS>,
    pub(super) members: Pool<Member, MOST_LISTS>,
    pub(super) solver: RefCell<MultiplierSolver>,
}

impl Scratch {
    /// Any numbers, for the caller to overwrite.
    #[inline(always)]
    pub fn buffer(&self, len: usize) -> Numbers<'_> {
        self.numbers.of_len(len)
    }

    #[inline(always)]
    pub fn vector(&self, len: usize, element: impl Fn(usize) -> f64) -> Numbers<'_> {
        let mut numbers = self.buffer(len);
        f64::update_each(&mut numbers, Mask::ALL, |index| {
            let value = element(index);
            move |_, _| value
        });
        numbers
    }

    #[inline]
    pub fn copy_of(&self, numbers: &[f64]) -> Numbers<'_> {
        self.vector(numbers.len(), |index| numbers[index])
    }

    /// The numbers that a vector has in one lane.
    #[inline]
    pub fn lane_of(&self, vector: &[impl Lanes], lane: usize) -> Numbers<'_> {
        self.vector(vector.len(), |index| vector[index].at(lane))
    }

    /// All are false.
    #[inline]
    pub fn flags(&self, len: usize) -> RefMut<'_, [bool]> {
        let mut flags = self.flags.of_len(len);
        // Nearly all are false still, and a call of `memset` would cost more than this loop.
        for flag in flags.iter_mut().filter(|flag| **flag) {
            *flag = false;
        }
        flags
    }
}

pub struct Pool<T, const N: usize>([RefCell<Vec<T>>; N]);

impl<T, const N: usize> Default for Pool<T, N> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| RefCell::default()))
    }
}

impl<T: Copy, const N: usize> Pool<T, N> {
    #[inline(always)]
    fn first_free(&self) -> List<'_, T> {
        let free = self.0.iter().find_map(|vector| vector.try_borrow_mut().ok());
        free.expect("the pool has more vectors than can be in use")
    }

    #[inline(always)]
    pub fn empty(&self) -> List<'_, T> {
        let mut list = self.first_free();
        list.clear();
        list
    }

    #[inline]
    pub fn copy_of(&self, items: &[T]) -> List<'_, T> {
        let mut list = self.empty();
        list.extend_from_slice(items);
        list
    }

    #[inline(always)]
    fn of_len(&self, len: usize) -> RefMut<'_, [T]>
    where
        T: Default,
    {
        let mut list = self.first_free();
        if list.len() < len {
            std::hint::cold_path();
            list.resize(len, T::default());
        }
        RefMut::map(list, |list| &mut list[..len])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_used_again_once_it_is_dropped() {
        let scratch = Scratch::default();
        let first = scratch.copy_of(&[1.0, 2.0, 3.0]);
        let address = first.as_ptr();
        assert_ne!(scratch.buffer(3).as_ptr(), address);
        drop(first);
        let again = scratch.copy_of(&[4.0]);
        assert_eq!((again.as_ptr(), &*again), (address, &[4.0][..]));
    }
}
