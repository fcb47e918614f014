//! Packs the agents that are really near, out of a run of the grid, into dense buffers.

use std::ops::Range;

use super::grid::{Grid, PADDING};

/// The number of pairs that are worked on at a time.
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
    /// The asker's own number in the grid, if it has one.
    pub own: u32,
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

impl Pairs {
    /// Adds the neighbours in `run`, which must be no longer than the room that is left.
    ///
    /// # Safety
    ///
    /// `LANES` must be what [`Simd::run`](super::simd::Simd::run) gave.
    #[inline(always)]
    pub unsafe fn add<const LANES: usize, const D: usize>(
        &mut self,
        grid: &Grid,
        run: Range<usize>,
        probe: &Probe<D>,
    ) {
        assert!(self.len + run.len() <= BATCH && run.end + PADDING <= grid.agents.len());
        assert!(grid.coordinates[..D].iter().all(|axis| axis.len() >= run.end + PADDING));
        match LANES {
            // SAFETY: the caller vouches for the instructions, and the asserts for the lengths.
            #[cfg(target_arch = "x86_64")]
            4 if D > 0 => unsafe { self.add_avx2(grid, run, probe) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            8 if D > 0 => unsafe { self.add_avx512(grid, run, probe) },
            _ => self.add_portable(grid, run, probe),
        }
    }

    #[inline(always)]
    fn add_portable<const D: usize>(&mut self, grid: &Grid, run: Range<usize>, probe: &Probe<D>) {
        for at in run {
            let mut square = 0.0;
            for axis in 0..D {
                let offset = probe.centre[axis] - grid.coordinates[axis][at];
                self.offsets[axis].0[self.len] = offset;
                square += offset * offset;
            }
            self.neighbours.0[self.len] = at as u32;
            self.len += usize::from((square < probe.limit) & (grid.agents[at] != probe.own));
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Grid, Pairs, Probe, Range};

    /// For each mask of four lanes: the lanes that are set, and their 32-bit halves.
    static PACKING: [([i32; 4], [i32; 8]); 16] = {
        let mut table = [([0; 4], [0; 8]); 16];
        let mut step = 0;
        while step < 64 {
            let (mask, lane): (usize, usize) = (step / 4, step % 4);
            if mask >> lane & 1 == 1 {
                let to = (mask & ((1 << lane) - 1)).count_ones() as usize;
                table[mask].0[to] = lane as i32;
                table[mask].1[2 * to] = 2 * lane as i32;
                table[mask].1[2 * to + 1] = 2 * lane as i32 + 1;
            }
            step += 1;
        }
        table
    };

    impl Pairs {
        /// Loads and stores overshoot by less than the padding of the grid and of the buffers.
        #[inline(always)]
        pub(super) unsafe fn add_avx2<const D: usize>(
            &mut self,
            grid: &Grid,
            run: Range<usize>,
            probe: &Probe<D>,
        ) {
            let (mut len, mut at) = (self.len, run.start);
            // SAFETY: see `add`.
            unsafe {
                let (limit, own) = (_mm256_set1_pd(probe.limit), _mm_set1_epi32(probe.own as i32));
                let axes: [*const f64; D] =
                    std::array::from_fn(|axis| grid.coordinates[axis].as_ptr());
                let agents = grid.agents.as_ptr();
                while at < run.end {
                    let (mut offsets, mut square) = ([_mm256_setzero_pd(); D], _mm256_setzero_pd());
                    for axis in 0..D {
                        offsets[axis] = _mm256_sub_pd(
                            _mm256_set1_pd(probe.centre[axis]),
                            _mm256_loadu_pd(axes[axis].add(at)),
                        );
                        let part = _mm256_mul_pd(offsets[axis], offsets[axis]);
                        square = if axis == 0 { part } else { _mm256_add_pd(square, part) };
                    }
                    let is_near = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LT_OQ>(square, limit));
                    let is_own = _mm_movemask_ps(_mm_castsi128_ps(_mm_cmpeq_epi32(
                        _mm_loadu_si128(agents.add(at).cast()),
                        own,
                    )));
                    let mask = (is_near & !is_own) as usize & ((1 << (run.end - at).min(4)) - 1);
                    let (lanes, halves) = &PACKING[mask & 15];
                    let order = _mm256_loadu_si256(halves.as_ptr().cast());
                    for (buffer, offset) in self.offsets.iter_mut().zip(offsets) {
                        let packed = _mm256_permutevar8x32_ps(_mm256_castpd_ps(offset), order);
                        _mm256_storeu_pd(buffer.0.as_mut_ptr().add(len), _mm256_castps_pd(packed));
                    }
                    let neighbours = _mm_add_epi32(
                        _mm_loadu_si128(lanes.as_ptr().cast()),
                        _mm_set1_epi32(at as i32),
                    );
                    _mm_storeu_si128(self.neighbours.0.as_mut_ptr().add(len).cast(), neighbours);
                    len += mask.count_ones() as usize;
                    at += 4;
                }
            }
            self.len = len;
        }

        #[inline(always)]
        pub(super) unsafe fn add_avx512<const D: usize>(
            &mut self,
            grid: &Grid,
            run: Range<usize>,
            probe: &Probe<D>,
        ) {
            let (mut len, mut at) = (self.len, run.start);
            // SAFETY: see `add`.
            unsafe {
                let (limit, own) =
                    (_mm512_set1_pd(probe.limit), _mm256_set1_epi32(probe.own as i32));
                let axes: [*const f64; D] =
                    std::array::from_fn(|axis| grid.coordinates[axis].as_ptr());
                let (agents, lanes) =
                    (grid.agents.as_ptr(), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
                while at < run.end {
                    let (mut offsets, mut square) = ([_mm512_setzero_pd(); D], _mm512_setzero_pd());
                    for axis in 0..D {
                        offsets[axis] = _mm512_sub_pd(
                            _mm512_set1_pd(probe.centre[axis]),
                            _mm512_loadu_pd(axes[axis].add(at)),
                        );
                        let part = _mm512_mul_pd(offsets[axis], offsets[axis]);
                        square = if axis == 0 { part } else { _mm512_add_pd(square, part) };
                    }
                    let is_other =
                        _mm256_cmpneq_epi32_mask(_mm256_loadu_si256(agents.add(at).cast()), own);
                    let mask = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(square, limit)
                        & is_other
                        & ((1u32 << (run.end - at).min(8)) - 1) as u8;
                    for (buffer, offset) in self.offsets.iter_mut().zip(offsets) {
                        _mm512_storeu_pd(
                            buffer.0.as_mut_ptr().add(len),
                            _mm512_maskz_compress_pd(mask, offset),
                        );
                    }
                    let neighbours = _mm256_maskz_compress_epi32(
                        mask,
                        _mm256_add_epi32(lanes, _mm256_set1_epi32(at as i32)),
                    );
                    _mm256_storeu_si256(self.neighbours.0.as_mut_ptr().add(len).cast(), neighbours);
                    len += mask.count_ones() as usize;
                    at += 8;
                }
            }
            self.len = len;
        }
    }
}
