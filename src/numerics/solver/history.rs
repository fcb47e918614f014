//! The past of a signal, for a dead time under error control.
//!
//! It is kept as a polynomial for each step, so a delayed value is as accurate as the step was. A jump
//! or a kink of the signal is a *breakpoint*. It comes back one dead time later, and a step must end
//! there, since no method is accurate across it. That is the method of steps for delay equations.

use std::collections::VecDeque;

use super::tolerance::Tolerances;

/// Where a piece is sampled: the extremes of Chebyshev's polynomial of degree 4.
pub const NODES: [f64; 5] = [0.0, 0.146_446_609_406_726_24, 0.5, 0.853_553_390_593_273_8, 1.0];
/// Where it is tested, which is near the greatest error of such a polynomial.
pub const TEST_NODE: f64 = 0.32;
/// The samples that it takes to fit a piece and test it.
pub const SAMPLES: usize = NODES.len() + 1;
/// A change of slope is a kink if it would move the signal by this many tolerances within a piece.
const KINK: f64 = 100.0;
/// The numbers that one piece is stored as.
const PIECE_LEN: usize = 9;

#[derive(Clone, Copy)]
pub struct Piece {
    start: f64,
    /// The span of the nodes. A restart of the solver may end the piece sooner.
    length: f64,
    end: f64,
    /// Newton's divided differences over the nodes.
    differences: [f64; 5],
    is_breakpoint: bool,
}

/// A signal's value at some time, and how fast it changes there.
#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    pub slope: f64,
}

impl Piece {
    /// The polynomial through the `values` at the [`NODES`].
    pub fn new(start: f64, end: f64, values: [f64; 5]) -> Self {
        let mut differences = values;
        for order in 1..NODES.len() {
            for at in (order..NODES.len()).rev() {
                differences[at] =
                    (differences[at] - differences[at - 1]) / (NODES[at] - NODES[at - order]);
            }
        }
        Self { start, length: end - start, end, differences, is_breakpoint: false }
    }

    /// `change` and `curvature` are its first and second differences over spans of its own length.
    pub fn parabola([start, end]: [f64; 2], first: f64, change: f64, curvature: f64) -> Self {
        let second = curvature / 2.0;
        let differences = [first, change + second * (NODES[1] - 1.0), second, 0.0, 0.0];
        Self { start, length: end - start, end, differences, is_breakpoint: false }
    }

    /// Beyond its ends, it keeps their values.
    pub fn at(&self, t: f64) -> Sample {
        let share = (t.clamp(self.start, self.end) - self.start) / self.length;
        let mut value = 0.0;
        let mut slope = 0.0;
        for (node, difference) in NODES.iter().zip(self.differences).rev() {
            slope = value + (share - node) * slope;
            value = difference + (share - node) * value;
        }
        Sample { value, slope: slope / self.length }
    }
}

#[derive(Clone, Default)]
pub struct History {
    pieces: VecDeque<Piece>,
    /// The starts of those pieces that are breakpoints.
    breakpoints: VecDeque<f64>,
    /// The greatest size that the signal has had.
    size: f64,
}

impl History {
    /// The time up to which it is known.
    pub fn end(&self) -> f64 {
        match self.pieces.back() {
            Some(piece) => piece.end,
            None => f64::NEG_INFINITY,
        }
    }

    /// How far a piece may be from the signal, which has this `value` in it.
    pub fn allowed(&self, tolerances: &Tolerances, value: f64) -> f64 {
        let size = self.size.max(value.abs());
        tolerances.atol_at(size) + tolerances.rtol() * value.abs()
    }

    /// Adds what comes next. `follows_event` says that the signal may have jumped before it.
    pub fn push(&mut self, mut piece: Piece, follows_event: bool, tolerances: &Tolerances) {
        let first = piece.at(piece.start);
        if follows_event && let Some(last) = self.pieces.back() {
            let before = last.at(last.end);
            let allowed = self.allowed(tolerances, first.value);
            let kink = (first.slope - before.slope).abs() * piece.length.max(last.length);
            piece.is_breakpoint =
                (first.value - before.value).abs() > allowed || kink > KINK * allowed;
        }
        self.size = self.size.max(first.value.abs());
        self.append(piece);
    }

    fn append(&mut self, piece: Piece) {
        if piece.is_breakpoint {
            self.breakpoints.push_back(piece.start);
        }
        self.pieces.push_back(piece);
    }

    /// Drops what lies after `t`.
    pub fn cut(&mut self, t: f64) {
        while self.pieces.pop_back_if(|piece| piece.start >= t).is_some() {}
        while self.breakpoints.pop_back_if(|start| *start >= t).is_some() {}
        if let Some(last) = self.pieces.back_mut() {
            last.end = last.end.min(t);
        }
    }

    /// Drops what ends before `t`, but for the latest piece.
    pub fn forget(&mut self, t: f64) {
        while self.pieces.len() > 1 && self.pieces.pop_front_if(|piece| piece.end < t).is_some() {}
        while self.breakpoints.pop_front_if(|start| *start < t).is_some() {}
    }

    /// The last breakpoint up to `t`, and the first after it.
    pub fn smooth_span(&self, t: f64) -> [f64; 2] {
        let next = self.breakpoints.partition_point(|&start| start <= t);
        let before = if next > 0 { self.breakpoints[next - 1] } else { f64::NEG_INFINITY };
        [before, self.breakpoints.get(next).copied().unwrap_or(f64::INFINITY)]
    }

    /// The signal at `t`, from a piece within `span`. So rounding cannot reach across a breakpoint.
    pub fn at(&self, t: f64, [from, to]: [f64; 2]) -> Sample {
        let inside = t.max(from).min(to.next_down());
        let next = self.pieces.partition_point(|piece| piece.start <= inside);
        match self.pieces.get(next.saturating_sub(1)) {
            Some(piece) => piece.at(t),
            None => Sample { value: 0.0, slope: 0.0 },
        }
    }

    /// Its size, and then its pieces.
    pub fn to_numbers(&self) -> impl Iterator<Item = f64> {
        let numbers = |piece: &Piece| {
            let head = [piece.start, piece.length, piece.end, f64::from(piece.is_breakpoint)];
            head.into_iter().chain(piece.differences)
        };
        std::iter::once(self.size).chain(self.pieces.iter().flat_map(numbers))
    }

    pub fn from_numbers(numbers: &[f64]) -> Option<Self> {
        let (&size, pieces) = numbers.split_first()?;
        let mut history = Self { size, ..Self::default() };
        for &[start, length, end, is_breakpoint, ref differences @ ..] in
            pieces.as_chunks::<PIECE_LEN>().0
        {
            let is_breakpoint = is_breakpoint != 0.0;
            let piece = Piece { start, length, end, differences: *differences, is_breakpoint };
            if start > end || start.is_nan() || end.is_nan() {
                return None;
            }
            history.append(piece);
        }
        Some(history)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_piece_gives_back_a_quartic_and_its_slope() {
        let piece = Piece::new(1.0, 3.0, NODES.map(|node| (1.0 + 2.0 * node).powi(4)));
        assert_abs_diff_eq!(piece.at(1.7).value, 1.7f64.powi(4), epsilon = 1e-12);
        assert_abs_diff_eq!(piece.at(1.7).slope, 4.0 * 1.7f64.powi(3), epsilon = 1e-11);
    }

    #[test]
    fn each_side_of_a_jump_is_read_from_its_own_piece() {
        let mut history = History::default();
        for (start, first) in [(0.0, 0.0), (1.0, 1.0), (2.0, 5.0)] {
            let piece = Piece::parabola([start, start + 1.0], first, 1.0, 0.0);
            history.push(piece, true, &Tolerances::default());
        }
        let history = History::from_numbers(&history.to_numbers().collect::<Vec<_>>()).unwrap();
        assert_eq!(history.smooth_span(0.5), [f64::NEG_INFINITY, 2.0]);
        assert_eq!(history.at(2.0, history.smooth_span(1.5)).value, 2.0);
        assert_eq!(history.at(2.0, history.smooth_span(2.0)).value, 5.0);
    }
}
