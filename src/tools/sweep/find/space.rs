//! The box that a search goes through, and the values that its points stand for.

use nalgebra::DVector;

use super::draws::Draws;
use crate::tools::sweep::{CaseRow, Cell, Sweep, Values};

/// Failures often lie at the ends of ranges, which uniform draws seldom come near. So the draws
/// reach this far beyond each end, and are moved onto it.
const OVERHANG: f64 = 0.05;

#[derive(Clone)]
pub struct Scenario {
    pub place: DVector<f64>,
    /// Counts through the listed cases, and more slowly through the seeds.
    pub seed: u64,
}

pub struct Axis<'a> {
    pub values: &'a Values,
    /// The model's own value, as a number and as a place.
    own_number: Option<f64>,
    pub own: Option<f64>,
}

pub struct Space<'a> {
    pub axes: Vec<Axis<'a>>,
    listed: &'a [CaseRow],
    seeds: u64,
    /// The most runs.
    pub budget: usize,
}

/// All that is random in a search. A copy of it tells what will be drawn next.
#[derive(Clone)]
pub struct Sampler {
    pub draws: Draws,
    /// The number of points that were taken from anywhere.
    explored: u64,
}

impl Sampler {
    pub fn new(seed: f64) -> Self {
        Self { draws: Draws::new(seed), explored: 0 }
    }
}

impl<'a> Space<'a> {
    pub fn of(sweep: &'a Sweep) -> Self {
        let plan = &sweep.plan;
        let names: Vec<_> = plan.varied.iter().map(|(name, _)| name.clone()).collect();
        let mut axes = Vec::new();
        for ((_, values), own_number) in plan.varied.iter().zip(sweep.models.own_values(&names)) {
            let own = own_number.and_then(|number| values.draw_for(number));
            axes.push(Axis { values, own_number, own });
        }
        let listed = match &plan.cases {
            Some(cases) => &cases.rows[..],
            None => &[],
        };
        let budget = plan.find.unwrap_or(sweep.count) as usize;
        Self { axes, listed, seeds: plan.seeds.unwrap_or(1), budget }
    }

    fn listings(&self) -> u64 {
        self.listed.len().max(1) as u64
    }

    /// How far the point's seed is from the first.
    pub fn seed_offset(&self, point: &Scenario) -> u64 {
        point.seed / self.listings()
    }

    /// The model's own values, or the middle of an axis that has none.
    pub fn own_point(&self) -> Scenario {
        let place = DVector::from_fn(self.axes.len(), |at, _| self.axes[at].own.unwrap_or(0.5));
        Scenario { place, seed: 0 }
    }

    /// A point from anywhere. The seeds take turns, and so do the combinations of a small grid.
    pub fn explore(&self, sampler: &mut Sampler) -> Scenario {
        let rounds = self.seeds * self.listings();
        let grid =
            self.axes.iter().try_fold(rounds, |all, axis| all.checked_mul(axis.values.count()?));
        let is_small_grid = grid.is_some_and(|grid| grid <= self.budget as u64);
        let seed = sampler.explored % rounds;
        let mut combination = sampler.explored / rounds;
        sampler.explored += 1;

        let mut place = Vec::new();
        for axis in &self.axes {
            if is_small_grid && let Some(count) = axis.values.count() {
                place.push(((combination % count) as f64 + 0.5) / count as f64);
                combination /= count;
            } else {
                let drawn = (1.0 + 2.0 * OVERHANG) * sampler.draws.uniform() - OVERHANG;
                place.push(drawn.clamp(0.0, 1.0));
            }
        }
        Scenario { place: place.into(), seed }
    }

    /// In the order of the plan's names.
    pub fn values(&self, point: &Scenario) -> Vec<Cell> {
        let listing = (point.seed % self.listings()) as usize;
        let mut values = self.listed.get(listing).cloned().unwrap_or_default();
        for (axis, &place) in self.axes.iter().zip(&point.place) {
            // The way through a place would round the model's own value.
            if let &Values::Between(from, to) = axis.values
                && let Some(own) = axis.own_number
                && axis.own == Some(place)
            {
                values.push(Cell::Number(own.clamp(from, to)));
            } else {
                values.push(axis.values.drawn(place));
            }
        }
        values
    }
}
