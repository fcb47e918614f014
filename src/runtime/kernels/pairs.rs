//! Finds the agents that are really near, in runs of the grid, and packs them into dense buffers.
//!
//! Finding, packing and measuring are separate short loops over the windows of many askers. Their
//! turns do not depend on each other and their branches are predictable, so the processor can work
//! on several turns at once.

use super::grid::{Grid, PADDING};
use super::windows::{ASKERS_AT_A_TIME, Probe, Strip, Window, width};

/// The most pairs that are worked on at a time.
pub const BATCH: usize = 256;
/// The most pairs that are measured in one vector.
const WIDEST: usize = 8;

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
    /// For each pair: the neighbour's position in the grid's order, and the asker's probe.
    pub neighbours: Lanes<u32>,
    probes: Lanes<u8>,
}

/// For each byte, the positions of its bits that are set.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut step = 0;
    while step < 256 * 8 {
        let byte: usize = step / 8;
        let bit: usize = step % 8;
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
        }
        step += 1;
    }
    table
};

/// A bit for each place of a window at which a test holds.
#[inline(always)]
fn mask_of<const LANES: usize>(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..width(LANES) {
        mask |= u32::from(holds(lane)) << lane;
    }
    mask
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

    /// Clears the bit of the agent with this number.
    #[inline(always)]
    pub fn skip<const LANES: usize>(self, window: &mut Window, number: usize) {
        let agents = &self.agents[window.start as usize..][..width(LANES)];
        window.is_near &= mask_of::<LANES>(|lane| agents[lane] != number as u32);
    }

    /// Clears the bits of the agents that are outside their probe's strip.
    #[inline(always)]
    pub fn keep_strips<const LANES: usize>(
        self,
        probes: &[Probe<D>],
        strips: &[Strip],
        windows: &mut [Window],
    ) {
        let [xs, ys, ..] = self.coordinates[..] else { return };
        for window in windows {
            let centre = &probes[window.probe as usize].centre[..];
            let strip = strips[window.probe as usize];
            let [xs, ys] = [xs, ys].map(|all| &all[window.start as usize..][..width(LANES)]);
            let holds = |lane: usize| strip.holds([xs[lane] - centre[0], ys[lane] - centre[1]]);
            window.is_near &= mask_of::<LANES>(holds);
        }
    }

    /// Clears the bits of the agents whose places, as seen from above, `keeps` refuses.
    #[inline(always)]
    pub fn retain(self, window: &mut Window, mut keeps: impl FnMut([f64; 2]) -> bool) {
        let [xs, ys, ..] = self.coordinates[..] else { return };
        let mut left = window.is_near;
        while left != 0 {
            let lane = left.trailing_zeros();
            let at = (window.start + lane) as usize;
            window.is_near ^= u32::from(!keeps([xs[at], ys[at]])) << lane;
            left &= left - 1;
        }
    }

    /// Clears the bits of the agents that are too far.
    ///
    /// # Safety
    ///
    /// The processor must have the instruction set that `LANES` stands for.
    #[inline(always)]
    pub unsafe fn find<const LANES: usize>(self, probes: &[Probe<D>], windows: &mut [Window]) {
        for window in windows {
            let probe = &probes[window.probe as usize];
            let start = window.start as usize;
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
                _ => mask_of::<LANES>(|lane| {
                    let mut square = 0.0;
                    for axis in 0..D {
                        let offset = probe.centre[axis] - self.coordinates[axis][start + lane];
                        square += offset * offset;
                    }
                    square < probe.limit
                }),
            };
        }
    }
}

/// # Safety
///
/// The processor must have NEON, and the grid must go on for its padding after `start`.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
unsafe fn find_neon<const D: usize>(grid: Sorted<D>, start: usize, probe: &Probe<D>) -> u32 {
    use std::arch::aarch64::*;
    // SAFETY: the caller vouches for the instructions, and the loads end within the padding.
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
    #[inline(always)]
    pub fn pack(&mut self, windows: &[Window], ends: &mut [usize; ASKERS_AT_A_TIME]) -> usize {
        let mut len = 0;
        let mut packed = 0;
        while let Some(&Window { probe, start, is_near }) = windows.get(packed)
            && len <= BATCH - PADDING
        {
            self.probes.0[len..][..PADDING].fill(probe as u8);
            for first in [0, 8] {
                let byte = (is_near >> first) as u8;
                self.neighbours.0[len..][..8]
                    .copy_from_slice(&SET_BITS[usize::from(byte)].map(|bit| start + first + bit));
                len += byte.count_ones() as usize;
            }
            ends[probe as usize % ASKERS_AT_A_TIME] = len;
            packed += 1;
        }
        // Lanes that only fill up the last vector must point at something too.
        self.neighbours.0[len..][..WIDEST].fill(0);
        self.probes.0[len..][..WIDEST].fill(0);
        self.len = len;
        packed
    }

    /// Fills the first buffer with the distances and, if `WITH_AWAY`, the next with the unit vectors
    /// from the neighbours. One loop does it all, so that the gathering hides behind the divisions.
    /// Returns whether a distance may be 0.
    ///
    /// # Safety
    ///
    /// The batch must have been packed from windows of these probes over this grid.
    #[inline(always)]
    pub unsafe fn measure<const LANES: usize, const D: usize, const WITH_AWAY: bool>(
        &self,
        grid: Sorted<D>,
        probes: &[Probe<D>],
        buffers: &mut [Lanes; 4],
    ) -> bool {
        // SAFETY: the caller vouches for the batch.
        unsafe {
            if LANES == WIDEST {
                self.measure_by::<D, WITH_AWAY, WIDEST>(grid, probes, buffers)
            } else {
                self.measure_by::<D, WITH_AWAY, 4>(grid, probes, buffers)
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Pairs::measure`].
    #[inline(always)]
    unsafe fn measure_by<const D: usize, const WITH_AWAY: bool, const WIDTH: usize>(
        &self,
        grid: Sorted<D>,
        probes: &[Probe<D>],
        buffers: &mut [Lanes; 4],
    ) -> bool {
        let mut least = [1.0; WIDTH];
        for first in (0..self.len.min(BATCH)).step_by(WIDTH) {
            let mut offsets = [[0.0; WIDTH]; D];
            for lane in 0..WIDTH {
                let probe = usize::from(self.probes.0[first + lane]);
                let at = self.neighbours.0[first + lane] as usize;
                for (axis, offsets) in offsets.iter_mut().enumerate() {
                    // Volatile, or the loads become a gather instruction, which is slower.
                    // SAFETY: the caller vouches for both indices.
                    offsets[lane] = unsafe {
                        probes.get_unchecked(probe).centre[axis]
                            - grid.coordinates[axis].as_ptr().add(at).read_volatile()
                    };
                }
            }
            let mut distances = [0.0; WIDTH];
            for (lane, distance) in distances.iter_mut().enumerate() {
                let mut square: f64 = -0.0;
                for axis in &offsets {
                    square += axis[lane] * axis[lane];
                }
                *distance = square.sqrt();
                least[lane] = if *distance < least[lane] { *distance } else { least[lane] };
            }
            buffers[0].0[first..first + WIDTH].copy_from_slice(&distances);
            if !WITH_AWAY {
                continue;
            }
            for axis in 0..D {
                let away: [f64; WIDTH] =
                    std::array::from_fn(|lane| offsets[axis][lane] / distances[lane]);
                buffers[1 + axis].0[first..first + WIDTH].copy_from_slice(&away);
            }
        }
        least.contains(&0.0)
    }
}

/// Loads overshoot by less than the grid's padding.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _CMP_LT_OQ, _mm256_add_pd, _mm256_cmp_pd, _mm256_loadu_pd, _mm256_movemask_pd,
        _mm256_mul_pd, _mm256_set1_pd, _mm256_setzero_pd, _mm256_sub_pd, _mm512_add_pd,
        _mm512_cmp_pd_mask, _mm512_loadu_pd, _mm512_mul_pd, _mm512_set1_pd, _mm512_setzero_pd,
        _mm512_sub_pd,
    };

    use super::{Probe, Sorted};

    /// # Safety
    ///
    /// The processor must have AVX2, and the grid must go on for its padding after `start`.
    #[inline(always)]
    pub unsafe fn find_avx2<const D: usize>(
        grid: Sorted<D>,
        start: usize,
        probe: &Probe<D>,
    ) -> u32 {
        let mut mask = 0;
        for first in [0, 4, 8] {
            // SAFETY: the caller vouches for the instructions, and the loads end within the padding.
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

    /// # Safety
    ///
    /// The processor must have AVX-512, and the grid must go on for its padding after `start`.
    #[inline(always)]
    pub unsafe fn find_avx512<const D: usize>(
        grid: Sorted<D>,
        start: usize,
        probe: &Probe<D>,
    ) -> u32 {
        let mut mask = 0;
        // SAFETY: the caller vouches for the instructions, and the loads end within the padding.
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::kernels::grid::tests::{grid_of, scattered};
    use crate::runtime::kernels::simd::{Simd, Work};
    use crate::runtime::kernels::windows::{Windows, square_limit};

    /// Finds the neighbours of one probe, each with its distance and the first axis of its `away`.
    struct Neighbours<'a>(&'a Grid, Probe<3>);

    impl Work for Neighbours<'_> {
        type Output = Vec<(u32, [f64; 2])>;

        #[inline(always)]
        unsafe fn run<const LANES: usize>(self) -> Self::Output {
            let Self(grid, probe) = self;
            let sorted = Sorted::<3>::of(grid);
            let mut windows = Windows::default();
            windows.list::<LANES, 3>(grid, &[probe], &[]);
            // SAFETY: the caller vouches for `LANES`.
            unsafe { sorted.find::<LANES>(&[probe], windows.listed()) };
            let mut rest = &*windows.listed();
            let mut found = Vec::new();
            while !rest.is_empty() {
                let mut pairs = Pairs::default();
                let mut buffers: [Lanes; 4] = Default::default();
                rest = &rest[pairs.pack(rest, &mut [0; _])..];
                // SAFETY: the batch was just packed from this probe's windows.
                unsafe { pairs.measure::<LANES, 3, true>(sorted, &[probe], &mut buffers) };
                for at in 0..pairs.len {
                    let agent = grid.agents[pairs.neighbours.0[at] as usize];
                    found.push((agent, [buffers[0].0[at], buffers[1].0[at]]));
                }
            }
            found
        }
    }

    #[test]
    fn every_instruction_set_finds_the_pairs_of_a_plain_loop() {
        let axes = scattered::<3>(900);
        let centre = [4.0, 5.0, 6.0];
        // The larger radius takes several batches.
        for radius in [2.0, 6.0] {
            let measured = (0..900).map(|agent| {
                let [x, y, z] = [0, 1, 2].map(|axis| centre[axis] - axes[axis][agent]);
                let distance = (x * x + y * y + z * z).sqrt();
                (agent as u32, [distance, x / distance])
            });
            let expected: Vec<_> = measured.filter(|pair| pair.1[0] < radius).collect();
            assert_eq!(expected.len() > BATCH, radius == 6.0);
            let grid = grid_of(&axes, radius);
            let probe = Probe { centre, radius, limit: square_limit(radius), own: usize::MAX / 2 };
            for simd in Simd::for_tests() {
                let mut found = simd.run(Neighbours(&grid, probe));
                found.sort_by_key(|pair| pair.0);
                assert_eq!(found, expected, "{simd:?}");
            }
        }
    }
}
