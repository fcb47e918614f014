//! Looks between the rows for the peaks that results and checks ask for.

use super::between::Runs;
use super::cells::Cells;
use super::crossing::Crossing;
use crate::compiler::system::EntryPoint;
use crate::numerics::solver::history::SAMPLES;
use crate::numerics::solver::lanes::{Lanes, Mask, fill, zeros};
use crate::numerics::solver::peaks::PeakSearch;

/// Between rows, a check may be broken by this many times `rtol` of its greatest margin. Less than
/// that may be the solver's own error.
const LENIENCE: f64 = 10.0;
/// A step is searched in at most so many pieces, one for each crest or trough of a wave.
const MOST_PIECES: f64 = 1024.0;

/// The buffers for looking at the model within a step.
pub struct Observer<L> {
    search: PeakSearch<L>,
    pub x: Vec<L>,
    /// The inputs of the dead times, at each sample of a piece.
    pub inputs: [Vec<L>; SAMPLES],
    /// The half turns and then the centres, at the start of a span.
    landmarks: Vec<L>,
    /// For each lane, the times at which its span is split.
    cuts: Vec<Vec<f64>>,
}

impl<L: Lanes> Observer<L> {
    pub fn new(cells: &Cells) -> Self {
        Self {
            search: PeakSearch::new(cells.peaks.len()),
            x: zeros(cells.states.len()),
            inputs: std::array::from_fn(|_| zeros(cells.delays.len())),
            landmarks: zeros(cells.half_turns.len() + cells.centres.len()),
            cuts: vec![Vec::new(); L::COUNT],
        }
    }
}

impl<L: Lanes, R: Runs<Lanes = L>> Crossing<'_, L, R> {
    /// Starts the peaks anew, with what the latest step has left beyond the row.
    pub(super) fn observe_from_row(&mut self, lanes: Mask<L>) {
        fill(lanes, &mut self.row.peaks, f64::NEG_INFINITY);
        self.observe(lanes, self.between.now(lanes));
    }

    /// Takes in the latest step, from `start` up to the next row at most.
    pub(super) fn observe(&mut self, lanes: Mask<L>, mut start: L) {
        let reached = self.integrator.time();
        let end = L::from_fn(lanes, |lane| self.row.next.at(lane).min(reached.at(lane)));
        let mut open = lanes.filter(|lane| start.at(lane) < end.at(lane));
        if open.is_empty() {
            return;
        }
        if self.observer.landmarks.is_empty() {
            return self.search_piece(open, &start, &end);
        }
        self.find_cuts(open, &start, &end);
        let mut piece = 0;
        while open.any() {
            let mut to = end;
            let mut with_more = Mask::NONE;
            for lane in open {
                if let Some(&cut) = self.observer.cuts[lane].get(piece) {
                    to.put(lane, cut);
                    with_more.put(lane, true);
                }
            }
            self.search_piece(open, &start, &to);
            start = to;
            open = with_more;
            piece += 1;
        }
    }

    fn search_piece(&mut self, lanes: Mask<L>, start: &L, end: &L) {
        let Self { between, integrator, row, work, observer, .. } = self;
        let Observer { search, x, .. } = observer;
        search.raise(lanes, &mut row.peaks, [start, end], |lanes, t, out| {
            integrator.states_at(lanes, t, x);
            between.change(EntryPoint::Limit, lanes, t, x);
            row.slides.show(between, integrator, work, lanes, (t, x));
            between.call_at(EntryPoint::Observe, lanes, t, x);
            for ((peak, out), size) in between.cells.peaks.iter().zip(out).zip(&mut row.sizes) {
                let value = &between.runs.cells()[peak.value];
                out.set(lanes, |lane| value.at(lane));
                size.update(lanes, |lane, size| {
                    let new = value.at(lane).abs();
                    if (new > size) & (new < f64::INFINITY) { new } else { size }
                });
            }
        });
    }

    /// Finds the times that split a span, so that no piece hides a pulse or a whole wave of the time.
    fn find_cuts(&mut self, lanes: Mask<L>, start: &L, end: &L) {
        let Self { between, integrator, observer, .. } = self;
        let Observer { x, landmarks, cuts, .. } = observer;
        let Cells { half_turns, centres, .. } = between.cells;
        integrator.states_at(lanes, start, x);
        between.call_at(EntryPoint::Observe, lanes, start, x);
        for (first, &cell) in landmarks.iter_mut().zip(half_turns.iter().chain(centres)) {
            *first = between.runs.cells()[cell];
        }
        integrator.states_at(lanes, end, x);
        between.call_at(EntryPoint::Observe, lanes, end, x);

        let memory = between.runs.cells();
        let (first_turns, first_centres) = landmarks.split_at(half_turns.len());
        for lane in lanes {
            let mut turned = 1f64;
            for (first, &cell) in first_turns.iter().zip(half_turns) {
                turned = turned.max((memory[cell].at(lane) - first.at(lane)).abs());
            }
            let pieces = turned.ceil().min(MOST_PIECES);
            let shares = &mut cuts[lane];
            shares.clear();
            shares.extend((1..pieces as u32).map(|piece| f64::from(piece) / pieces));
            for (first, &cell) in first_centres.iter().zip(centres) {
                // A pulse has its centre where this value is 0.
                let share = first.at(lane) / (first.at(lane) - memory[cell].at(lane));
                if 0.0 < share && share < 1.0 {
                    shares.push(share);
                }
            }
            shares.sort_unstable_by(f64::total_cmp);
            for share in shares {
                *share = start.at(lane) + *share * (end.at(lane) - start.at(lane));
            }
        }
    }

    /// Gives the model the peaks since the last row.
    pub(super) fn report_peaks(&mut self, lanes: Mask<L>) {
        let Self { between, row, tolerances, .. } = self;
        for ((cells, peak), size) in between.cells.peaks.iter().zip(&row.peaks).zip(&row.sizes) {
            let lenience = if cells.is_check { LENIENCE * tolerances.rtol() } else { 0.0 };
            let greatest = &mut between.runs.cells_mut()[cells.greatest];
            greatest.set(lanes, |lane| peak.at(lane) - lenience * size.at(lane));
        }
    }
}
