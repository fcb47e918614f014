//! Looks between the rows for the peaks that results and checks ask for.

use super::between::Between;
use crate::compiler::system::EntryPoint;
use crate::numerics::solver::adaptive::{Integrator, Problem};
use crate::numerics::solver::peaks::PeakSearch;
use crate::numerics::solver::tolerance::Tolerances;

/// Between rows, a check may be broken by this many times `rtol` of its greatest margin. Less than
/// that may be the solver's own error.
const LENIENCE: f64 = 10.0;
/// A step is searched in at most so many pieces, one for each crest or trough of a wave.
const MOST_PIECES: f64 = 1024.0;

#[derive(Default)]
pub struct Observer {
    search: PeakSearch,
    greatest: Vec<f64>,
    x: Vec<f64>,
}

impl Observer {
    pub fn begin_row(&mut self, peaks: usize) {
        self.greatest.clear();
        self.greatest.resize(peaks, f64::NEG_INFINITY);
    }

    /// Takes in the part of the latest step that lies within `span`.
    pub fn observe(
        &mut self,
        between: &mut Between,
        integrator: &Integrator,
        sliding: &mut Vec<usize>,
        sizes: &mut [f64],
        [start, end]: [f64; 2],
    ) {
        let end = end.min(integrator.time());
        if end <= start {
            return;
        }
        self.x.resize(between.cells.states.len(), 0.0);
        let mut from = start;
        for to in self.cuts(between, integrator, [start, end]).into_iter().chain([end]) {
            let x = &mut self.x;
            self.search.raise(&mut self.greatest, [from, to], |t, out| {
                integrator.states_at(t, x);
                between.limit(t, x);
                between.hide_slides(sliding);
                *sliding = between.show_slides(integrator, t, x);
                between.call_at(EntryPoint::Observe, t, x);
                for (at, peak) in between.cells.peaks.iter().enumerate() {
                    out[at] = between.machine.memory()[peak.value];
                    if out[at].is_finite() {
                        sizes[at] = sizes[at].max(out[at].abs());
                    }
                }
            });
            from = to;
        }
    }

    /// The times that split a span, so that no piece hides a pulse or a whole wave of the time.
    fn cuts(
        &mut self,
        between: &mut Between,
        integrator: &Integrator,
        [start, end]: [f64; 2],
    ) -> Vec<f64> {
        let cells = between.cells;
        if cells.half_turns.is_empty() && cells.centres.is_empty() {
            return Vec::new();
        }
        let [first, last] = [start, end].map(|t| {
            integrator.states_at(t, &mut self.x);
            between.call_at(EntryPoint::Observe, t, &self.x);
            let landmarks = cells.half_turns.iter().chain(&cells.centres);
            landmarks.map(|&cell| between.machine.memory()[cell]).collect::<Vec<_>>()
        });
        let mut ends = first.iter().zip(&last);
        let waves = ends.by_ref().take(cells.half_turns.len());
        let turned = waves.map(|(first, last)| (last - first).abs()).fold(1.0, f64::max);
        let pieces = turned.ceil().min(MOST_PIECES);
        let mut shares: Vec<_> = (1..pieces as u32).map(|at| f64::from(at) / pieces).collect();
        shares.extend(ends.map(|(first, last)| first / (first - last)));
        shares.retain(|share| 0.0 < *share && *share < 1.0);
        shares.sort_by(f64::total_cmp);
        shares.into_iter().map(|share| start + share * (end - start)).collect()
    }

    pub fn report(&self, between: &mut Between, sizes: &[f64], tolerances: &Tolerances) {
        for (at, peak) in between.cells.peaks.iter().enumerate() {
            let lenience =
                if peak.is_check { LENIENCE * tolerances.rtol() * sizes[at] } else { 0.0 };
            between.machine.memory_mut()[peak.greatest] = self.greatest[at] - lenience;
        }
    }
}
