//! Picks the widest instructions that the processor has. Lanes never mix and nothing is fused, so
//! every choice gives the same bits.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Set {
    /// What every processor of the target has: SSE2, or NEON.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Set);

/// Work that is compiled once for each instruction set. `run` must be `#[inline(always)]`.
pub trait Work {
    type Output;
    /// `LANES` is 8 for AVX-512, 4 for AVX2 and otherwise 2.
    ///
    /// # Safety
    ///
    /// The processor must have the instruction set that `LANES` stands for.
    unsafe fn run<const LANES: usize>(self) -> Self::Output;
}

impl Simd {
    /// From narrow to wide, with their names.
    fn available() -> Vec<(&'static str, Simd)> {
        #[allow(unused_mut)]
        let mut all = vec![("baseline", Simd(Set::Baseline))];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("bmi2")
        {
            all.push(("avx2", Simd(Set::Avx2)));
            if is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512dq")
            {
                all.push(("avx512", Simd(Set::Avx512)));
            }
        }
        all
    }

    /// The sets that a test can run. It says which it cannot.
    #[cfg(test)]
    pub fn for_tests() -> Vec<Simd> {
        use std::io::Write;
        let all = Self::available();
        for name in ["avx2", "avx512"] {
            if all.iter().all(|set| set.0 != name) {
                // The test runner would hide `eprintln!` in a test that passes.
                writeln!(std::io::stderr(), "not tested: this processor has no {name}").unwrap();
            }
        }
        all.into_iter().map(|set| set.1).collect()
    }

    /// The widest set, or the one that `BLOCKTREE_SIMD` names.
    #[inline]
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Simd> = LazyLock::new(|| {
            let wanted = std::env::var("BLOCKTREE_SIMD").unwrap_or_default();
            let mut chosen = Simd(Set::Baseline);
            for (name, simd) in Simd::available() {
                chosen = simd;
                if name == wanted {
                    break;
                }
            }
            chosen
        });
        *CHOSEN
    }

    /// The number of floats in one vector.
    pub fn width(self) -> usize {
        match self.0 {
            Set::Baseline => 2,
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => 4,
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => 8,
        }
    }

    pub fn run<W: Work>(self, work: W) -> W::Output {
        match self.0 {
            // SAFETY: every processor of the target has the baseline.
            Set::Baseline => unsafe { work.run::<2>() },
            // SAFETY: a `Simd` is made only for a set that was detected.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe {
                with_avx2(
                    #[inline(always)]
                    |work: W, (), ()| work.run::<4>(),
                    work,
                    (),
                    (),
                )
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => unsafe {
                with_avx512(
                    #[inline(always)]
                    |work: W, (), ()| work.run::<8>(),
                    work,
                    (),
                    (),
                )
            },
        }
    }

    /// Runs a closure that is `#[inline(always)]`. Unlike the fields of a [`Work`], its arguments
    /// come in registers, so that one short loop need not wait for the end of the one before it.
    #[inline(always)]
    pub fn call<A, B, C, R>(self, work: impl FnOnce(A, B, C) -> R, a: A, b: B, c: C) -> R {
        match self.0 {
            Set::Baseline => with_baseline(work, a, b, c),
            // SAFETY: a `Simd` is made only for a set that was detected.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe { with_avx2(work, a, b, c) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => unsafe { with_avx512(work, a, b, c) },
        }
    }
}

/// Inlined, this would burden its caller even where a wider set is chosen.
#[inline(never)]
fn with_baseline<A, B, C, R>(work: impl FnOnce(A, B, C) -> R, a: A, b: B, c: C) -> R {
    work(a, b, c)
}

/// # Safety
///
/// The processor must have AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt,bmi2")]
fn with_avx2<A, B, C, R>(work: impl FnOnce(A, B, C) -> R, a: A, b: B, c: C) -> R {
    work(a, b, c)
}

/// # Safety
///
/// The processor must have AVX-512.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vl,avx512dq,popcnt,bmi2")]
fn with_avx512<A, B, C, R>(work: impl FnOnce(A, B, C) -> R, a: A, b: B, c: C) -> R {
    work(a, b, c)
}
