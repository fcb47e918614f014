//! Finds the agents that are really near, in runs of the grid, and packs them into dense buffers.
//!
//! Each is a short loop of its own over many askers' windows. Its turns do not wait for each other,
//! and it ends seldom, so the processor runs far ahead.

use super::grid::{Grid, PADDING};

/// The most pairs that are worked on at a time.
pub const BATCH: usize = 256;

#[derive(Clone)]
#[repr(align(64))]
pub struct Lanes<T = f64>(pub [T; BATCH + PADDING]);

impl<T: Copy + Default> Default for Lanes<T> {
    fn default() -> Self {
        Self([T::default(); BATCH + PADDING])
    }
}

#[derive(Default)]
pub struct Pairs {
    pub len: usize,
    /// The neighbour's position in the grid's order.
    pub neighbours: Lanes<u32>,
    /// From the neighbour to the asker.
    pub offsets: [Lanes; 3],
}

/// What an asker looks for.
#[derive(Clone, Copy)]
pub struct Probe<const D: usize> {
    pub centre: [f64; D],
    /// From [`square_limit`].
    pub limit: f64,
}

/// Some agents that follow each other in the grid, with a bit for each that may be near a probe.
#[derive(Clone, Copy)]
pub struct Window {
    pub probe: u32,
    pub start: u32,
    pub is_near: u32,
}

impl Window {
    /// The agents from `start` up to `end`, as far as they fit, but for the one at `skipped`.
    #[inline(always)]
    pub fn new<const LANES: usize>(probe: usize, start: usize, end: usize, skipped: usize) -> Self {
        let (all, own) =
            ((1 << (end - start).min(width(LANES))) - 1, 1 << skipped.wrapping_sub(start).min(31));
        Self { probe: probe as u32, start: start as u32, is_near: all & !own }
    }
}

/// How many agents are compared at once. Most runs are shorter, so loop ends are guessed right.
pub const fn width(lanes: usize) -> usize {
    if lanes == 8 { 16 } else { 12 }
}

/// The least square whose root is not below `radius`, so that comparing squares is exact.
pub fn square_limit(radius: f64) -> f64 {
    let mut limit = radius * radius;
    while limit > 0.0 && limit.next_down().sqrt() >= radius {
        limit = limit.next_down();
    }
    while limit.sqrt() < radius {
        limit = limit.next_up();
    }
    limit
}

/// The grid's agents in the order of their cells. Each slice goes on for the grid's padding.
#[derive(Clone, Copy)]
pub struct Sorted<'a, const D: usize> {
    agents: &'a [u32],
    coordinates: [&'a [f64]; D],
}

impl<'a, const D: usize> Sorted<'a, D> {
    #[inline(always)]
    pub fn of(grid: &'a Grid) -> Self {
        let len = grid.len + PADDING;
        Self {
            agents: &grid.agents[..len],
            coordinates: std::array::from_fn(|axis| &grid.coordinates[axis][..len]),
        }
    }

    /// An agent's number and place.
    #[inline(always)]
    pub fn agent(self, at: usize) -> (usize, [f64; D]) {
        (self.agents[at] as usize, self.coordinates.map(|axis| axis[at]))
    }

    /// Clears the bit of the agent with this number.
    #[inline(always)]
    pub fn skip<const LANES: usize>(self, window: &mut Window, number: usize) {
        let agents = self.agents[window.start as usize..][..width(LANES)].iter().enumerate();
        window.is_near &=
            agents.fold(0, |mask, (lane, &agent)| mask | u32::from(agent != number as u32) << lane);
    }

    /// Clears the bits of the agents that are too far.
    ///
    /// # Safety
    ///
    /// `LANES` must be what [`Simd::run`](super::simd::Simd::run) gave.
    #[inline(always)]
    pub unsafe fn find<const LANES: usize>(self, probes: &[Probe<D>], windows: &mut [Window]) {
        for window in windows {
            let (probe, start) = (&probes[window.probe as usize], window.start as usize);
            assert!(start + PADDING <= self.agents.len());
            window.is_near &= match LANES {
                _ if D == 0 => u32::MAX,
                // SAFETY: the caller vouches for the instructions, and the assert for the lengths.
                #[cfg(target_arch = "x86_64")]
                4 => unsafe { x86::find_avx2(self, start, probe) },
                // SAFETY: as above.
                #[cfg(target_arch = "x86_64")]
                8 => unsafe { x86::find_avx512(self, start, probe) },
                #[cfg(target_arch = "aarch64")]
                // SAFETY: every such processor has NEON, and the assert vouches for the lengths.
                _ => unsafe { find_neon(self, start, probe) },
                #[cfg(not(target_arch = "aarch64"))]
                _ => (0..width(LANES)).fold(0, |mask, lane| {
                    let offsets = (0..D)
                        .map(|axis| probe.centre[axis] - self.coordinates[axis][start + lane]);
                    mask | u32::from(
                        offsets.fold(0.0, |sum, offset| sum + offset * offset) < probe.limit,
                    ) << lane
                }),
            };
        }
    }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn find_neon<const D: usize>(grid: Sorted<D>, start: usize, probe: &Probe<D>) -> u32 {
    use std::arch::aarch64::*;
    // SAFETY: see `find`.
    unsafe {
        let mut mask = vdupq_n_u64(0);
        for first in (0..width(2)).step_by(2) {
            let mut square = vdupq_n_f64(0.0);
            for axis in 0..D {
                let offset = vsubq_f64(
                    vdupq_n_f64(probe.centre[axis]),
                    vld1q_f64(grid.coordinates[axis].as_ptr().add(start + first)),
                );
                square = vaddq_f64(square, vmulq_f64(offset, offset));
            }
            let bits = vld1q_u64([1 << first, 2 << first].as_ptr());
            mask = vorrq_u64(mask, vandq_u64(vcltq_f64(square, vdupq_n_f64(probe.limit)), bits));
        }
        vaddvq_u64(mask) as u32
    }
}

impl Pairs {
    /// Starts a batch with as many windows as fit, and returns their number. For each of their
    /// probes, `ends` gets the length of the batch after its last pair.
    ///
    /// # Safety
    ///
    /// As for [`Sorted::find`].
    #[inline(always)]
    pub unsafe fn pack<const LANES: usize, const D: usize>(
        &mut self,
        grid: Sorted<D>,
        probes: &[Probe<D>],
        windows: &[Window],
        ends: &mut [usize],
    ) -> usize {
        let (mut len, mut packed, ends) = (0, 0, &mut ends[..probes.len()]);
        while let Some(&window) = windows.get(packed).filter(|_| len + width(LANES) <= BATCH) {
            let centre = probes[window.probe as usize].centre;
            assert!(window.start as usize + PADDING <= grid.agents.len());
            len = match LANES {
                // SAFETY: the caller vouches for the instructions, and the loop for the lengths.
                #[cfg(target_arch = "x86_64")]
                4 => unsafe { x86::pack_avx2(self, len, grid, window, centre) },
                // SAFETY: as above.
                #[cfg(target_arch = "x86_64")]
                8 => unsafe { x86::pack_avx512(self, len, grid, window, centre) },
                _ => self.pack_one_by_one(len, grid, window, centre),
            };
            (ends[window.probe as usize], packed) = (len, packed + 1);
        }
        self.len = len;
        packed
    }

    #[inline(always)]
    fn pack_one_by_one<const D: usize>(
        &mut self,
        mut len: usize,
        grid: Sorted<D>,
        window: Window,
        centre: [f64; D],
    ) -> usize {
        let mut left = window.is_near;
        while left != 0 {
            let at = window.start + left.trailing_zeros();
            (0..D).for_each(|axis| {
                self.offsets[axis].0[len] = centre[axis] - grid.coordinates[axis][at as usize]
            });
            self.neighbours.0[len] = at;
            (len, left) = (len + 1, left & (left - 1));
        }
        len
    }
}

/// Loads and stores overshoot by less than the padding of the grid and of the buffers.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Pairs, Probe, Sorted, Window};

    /// For one mask of four lanes: the 32-bit halves of the lanes that are set, and those lanes.
    #[derive(Clone, Copy)]
    #[repr(C, align(64))]
    struct Packing([i32; 8], [i32; 4]);

    static PACKINGS: [Packing; 16] = {
        let mut table = [Packing([0; 8], [0; 4]); 16];
        let mut step = 0;
        while step < 64 {
            let (mask, lane): (usize, usize) = (step / 4, step % 4);
            if mask >> lane & 1 == 1 {
                let to = (mask & ((1 << lane) - 1)).count_ones() as usize;
                table[mask].0[2 * to] = 2 * lane as i32;
                table[mask].0[2 * to + 1] = 2 * lane as i32 + 1;
                table[mask].1[to] = lane as i32;
            }
            step += 1;
        }
        table
    };

    #[inline(always)]
    pub unsafe fn find_avx2<const D: usize>(
        grid: Sorted<D>,
        start: usize,
        probe: &Probe<D>,
    ) -> u32 {
        let mut mask = 0;
        for first in [0, 4, 8] {
            // SAFETY: see `find`.
            unsafe {
                let mut square = _mm256_setzero_pd();
                for axis in 0..D {
                    let offset = _mm256_sub_pd(
                        _mm256_set1_pd(probe.centre[axis]),
                        _mm256_loadu_pd(grid.coordinates[axis].as_ptr().add(start + first)),
                    );
                    let part = _mm256_mul_pd(offset, offset);
                    square = if axis == 0 { part } else { _mm256_add_pd(square, part) };
                }
                mask |= _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LT_OQ>(
                    square,
                    _mm256_set1_pd(probe.limit),
                )) << first;
            }
        }
        mask as u32
    }

    #[inline(always)]
    pub unsafe fn pack_avx2<const D: usize>(
        pairs: &mut Pairs,
        mut len: usize,
        grid: Sorted<D>,
        window: Window,
        centre: [f64; D],
    ) -> usize {
        for first in [0, 4, 8] {
            let (at, mask) = (window.start + first, window.is_near >> first & 15);
            let Packing(halves, lanes) = &PACKINGS[mask as usize];
            // SAFETY: see `pack`.
            unsafe {
                let order = _mm256_loadu_si256(halves.as_ptr().cast());
                for (axis, &centre) in centre.iter().enumerate() {
                    let packed = _mm256_permutevar8x32_ps(
                        _mm256_loadu_ps(grid.coordinates[axis].as_ptr().add(at as usize).cast()),
                        order,
                    );
                    _mm256_storeu_pd(
                        pairs.offsets[axis].0.as_mut_ptr().add(len),
                        _mm256_sub_pd(_mm256_set1_pd(centre), _mm256_castps_pd(packed)),
                    );
                }
                let neighbours = _mm_add_epi32(
                    _mm_loadu_si128(lanes.as_ptr().cast()),
                    _mm_set1_epi32(at as i32),
                );
                _mm_storeu_si128(pairs.neighbours.0.as_mut_ptr().add(len).cast(), neighbours);
            }
            len += mask.count_ones() as usize;
        }
        len
    }

    #[inline(always)]
    pub unsafe fn find_avx512<const D: usize>(
        grid: Sorted<D>,
        start: usize,
        probe: &Probe<D>,
    ) -> u32 {
        let mut mask = 0;
        // SAFETY: see `find`.
        unsafe {
            for first in [0, 8] {
                let mut square = _mm512_setzero_pd();
                for axis in 0..D {
                    let offset = _mm512_sub_pd(
                        _mm512_set1_pd(probe.centre[axis]),
                        _mm512_loadu_pd(grid.coordinates[axis].as_ptr().add(start + first)),
                    );
                    let part = _mm512_mul_pd(offset, offset);
                    square = if axis == 0 { part } else { _mm512_add_pd(square, part) };
                }
                mask |= u32::from(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(
                    square,
                    _mm512_set1_pd(probe.limit),
                )) << first;
            }
            mask
        }
    }

    #[inline(always)]
    pub unsafe fn pack_avx512<const D: usize>(
        pairs: &mut Pairs,
        mut len: usize,
        grid: Sorted<D>,
        window: Window,
        centre: [f64; D],
    ) -> usize {
        for first in [0, 8] {
            let (at, mask) = (window.start + first, (window.is_near >> first) as u8);
            // SAFETY: see `pack`.
            unsafe {
                for (axis, &centre) in centre.iter().enumerate() {
                    let packed = _mm512_maskz_compress_pd(
                        mask,
                        _mm512_loadu_pd(grid.coordinates[axis].as_ptr().add(at as usize)),
                    );
                    _mm512_storeu_pd(
                        pairs.offsets[axis].0.as_mut_ptr().add(len),
                        _mm512_sub_pd(_mm512_set1_pd(centre), packed),
                    );
                }
                let neighbours = _mm256_add_epi32(
                    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                    _mm256_set1_epi32(at as i32),
                );
                _mm256_storeu_si256(
                    pairs.neighbours.0.as_mut_ptr().add(len).cast(),
                    _mm256_maskz_compress_epi32(mask, neighbours),
                );
            }
            len += mask.count_ones() as usize;
        }
        len
    }
}
