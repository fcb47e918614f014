//! Finds a pulse of the rates that a step has passed over.
//!
//! A step knows the rates only at its stages, so a gust between two of them would go unseen. Where the
//! rates can hold such a thing, the step's polynomial is tested against them on each row. This is
//! defect control (Enright, 1989), at the times that the user will look at.

use super::Problems;
use super::methods::{Attempt, Method};
use super::step::Estimate;
use super::switches::Fields;
use crate::numerics::solver::lanes::{Lanes, Mask, zeros};

/// The defect of a polynomial that is right to the tolerance, times the step's length, stays below
/// this many tolerances.
const GREATEST_DEFECT: f64 = 100.0;

/// Where a step is tested.
pub struct Rows<'a, L> {
    /// The first row after the step's start, and the time between two.
    pub next: &'a L,
    pub dt: f64,
    /// How far the step is kept. If an event has cut it, that is tested too.
    pub end: &'a L,
    /// The ends of a step are stages. So this share of a step or a row is left out beside them.
    pub margin: f64,
}

pub struct PulseSearch<L> {
    /// For each lane that has missed a pulse, the first time that shows it.
    pub time: L,
    point: Vec<L>,
    defect: Vec<L>,
    estimate: Estimate<L>,
}

impl<L: Lanes> PulseSearch<L> {
    pub fn new(states: usize) -> Self {
        Self {
            time: L::splat(0.0),
            point: zeros(states),
            defect: zeros(states),
            estimate: Estimate::new(states),
        }
    }

    /// The lanes in which the rates are not those that the step has taken them to be.
    pub fn missed(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        method: &mut impl Method<L>,
        attempt: &Attempt<L>,
        rows: Rows<L>,
    ) -> Mask<L> {
        let Attempt { lanes, step, .. } = attempt;
        let earliest = L::from_fn(*lanes, |lane| {
            step.start.at(lane) + rows.margin * step.length.at(lane).min(rows.dt)
        });
        let latest = L::from_fn(*lanes, |lane| {
            let start = step.start.at(lane);
            start + step.length.at(lane) - (earliest.at(lane) - start)
        });
        let mut open =
            lanes.filter(|lane| rows.next.at(lane).min(rows.end.at(lane)) < latest.at(lane));
        let mut missed = Mask::NONE;
        let mut row = 0.0;
        while open.any() {
            self.time.set(open, |lane| (rows.next.at(lane) + row * rows.dt).min(rows.end.at(lane)));
            let inside = open.filter(|lane| {
                (earliest.at(lane) < self.time.at(lane)) & (self.time.at(lane) < latest.at(lane))
            });
            if inside.any() {
                missed |= self.with_defect(inside, fields, method, attempt);
            }
            open = (open - missed).filter(|lane| self.time.at(lane) < rows.end.at(lane));
            row += 1.0;
        }
        missed
    }

    /// The lanes whose polynomial is far from meeting the equation at `time`.
    fn with_defect(
        &mut self,
        lanes: Mask<L>,
        fields: &mut Fields<L, impl Problems<L>>,
        method: &mut impl Method<L>,
        attempt: &Attempt<L>,
    ) -> Mask<L> {
        let Attempt { step, tolerances, .. } = attempt;
        step.states_at(lanes, &self.time, &mut self.point);
        fields.rates(lanes, &self.time, &self.point, &mut self.defect);
        step.defect(lanes, &self.time, &mut self.defect);
        self.estimate.measure(lanes, &self.defect, step, tolerances);
        let defect = &self.estimate.greatest;
        let far = lanes.filter(|lane| step.length.at(lane) * defect.at(lane) > GREATEST_DEFECT);
        if far.is_empty() {
            return far;
        }
        far - method.damps(far, attempt, &self.defect, GREATEST_DEFECT)
    }
}
