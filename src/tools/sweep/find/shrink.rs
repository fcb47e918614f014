//! Moves a failure toward the model's own values, so that what is left of the difference is its cause.

use nalgebra::DVector;

use super::{Scenario, ScenarioSearch};
use crate::foundation::syntax::number::{finite, rounded};
use crate::runtime::sim::Error;
use crate::tools::sweep::Values;

const BATCH: usize = 8;
const MOST_ROUNDS: usize = 80;
const HALVINGS: usize = 12;
/// The runs that are kept back for each param, to tidy its value at the end.
const TIDYING: usize = 8;

impl ScenarioSearch<'_> {
    /// From the model's own values to a trial's. It is 0 along an axis that has no own value.
    fn offset(&self, trial: usize) -> DVector<f64> {
        let place = &self.points[trial].place;
        DVector::from_fn(place.len(), |axis, _| self.own[axis].map_or(0.0, |own| place[axis] - own))
    }

    fn at_offset(&self, trial: usize, offset: DVector<f64>) -> Scenario {
        let Scenario { place, seed } = &self.points[trial];
        let along = |axis: usize, _| {
            self.own[axis].map_or(place[axis], |own| (own + offset[axis]).clamp(0.0, 1.0))
        };
        Scenario { place: DVector::from_fn(place.len(), along), seed: *seed }
    }

    /// Whether a trial fails in the way that another does.
    fn fails_like(&self, trial: usize, other: usize) -> bool {
        let margins = &self.runs[trial].margins;
        let others = &self.runs[other].margins;
        let mut both = margins.iter().zip(others);
        (margins.is_empty() && others.is_empty())
            || both.any(|(own, other)| *own < 0.0 && *other < 0.0)
    }

    /// The nearest of a failure and those of the points that fail like it.
    fn nearest_failure(&mut self, best: usize, points: &[Scenario]) -> Result<usize, Error> {
        let trials =
            self.try_all(points)?.into_iter().filter(|&trial| self.fails_like(trial, best));
        let by_distance =
            |a: &usize, b: &usize| self.offset(*a).norm().total_cmp(&self.offset(*b).norm());
        Ok(std::iter::once(best).chain(trials).min_by(by_distance).unwrap_or(best))
    }

    /// Gives each param in turn its own value, where the run still fails.
    fn drop_params(&mut self, mut best: usize) -> Result<usize, Error> {
        for axis in 0..self.axes.len() {
            let mut point = self.points[best].clone();
            point.place[axis] = self.own[axis].unwrap_or(point.place[axis]);
            best = self.nearest_failure(best, &[point])?;
        }
        Ok(best)
    }

    /// Halves the straight way to the model's own values.
    fn bisect(&mut self, mut best: usize) -> Result<usize, Error> {
        let offset = self.offset(best);
        let mut passing = 0.0;
        let mut failing = 1.0;
        for _ in 0..HALVINGS {
            let share = f64::midpoint(passing, failing);
            let nearer = self.nearest_failure(best, &[self.at_offset(best, &offset * share)])?;
            *if nearer == best { &mut passing } else { &mut failing } = share;
            best = nearer;
        }
        Ok(best)
    }

    /// Tries points of all scales beside the failure, each a little nearer than it.
    fn slide(&mut self, mut best: usize) -> Result<usize, Error> {
        let kept_back = (TIDYING * self.axes.len() + HALVINGS + BATCH) as u64;
        for _ in 0..MOST_ROUNDS {
            let offset = self.offset(best);
            if self.runs.len() as u64 + kept_back > self.budget
                || offset.iter().all(|&part| part == 0.0)
            {
                break;
            }
            let mut points = Vec::new();
            for _ in 0..BATCH {
                let size = offset.norm() * self.draws.scale(0.003, 0.5);
                let step = offset.map_with_location(|axis, _, _| {
                    self.own[axis].map_or(0.0, |_| self.draws.normal())
                });
                let distance = offset.norm() - size * self.draws.scale(0.02, 0.7);
                points.push(
                    self.at_offset(
                        best,
                        (&offset + step.normalize() * size).normalize() * distance,
                    ),
                );
            }
            best = self.nearest_failure(best, &points)?;
        }
        Ok(best)
    }

    /// Writes each value with few digits, at the cost of a hundredth of its way from the model's own.
    fn tidy(&mut self, mut best: usize) -> Result<usize, Error> {
        for axis in 0..self.axes.len() {
            let Values::Between(from, to) = self.axes[axis] else { continue };
            let mut values = self.written[best].clone();
            let cell = values.len() - self.axes.len() + axis;
            let is_own = self.own[axis] == Some(self.points[best].place[axis]);
            let Some(value) = finite(&values[cell]).filter(|_| !is_own && from < to) else {
                continue;
            };
            let unit = libm::exp10(
                libm::log10((to - from) * self.offset(best)[axis].abs().clamp(1e-12, 0.1) / 100.0)
                    .floor(),
            );
            let near = [unit, unit / 100.0].into_iter().flat_map(|unit| {
                [(value / unit).round(), (value / unit).floor(), (value / unit).ceil()]
                    .map(|count| count * unit)
            });
            for number in near.filter(|number| (from..=to).contains(number)) {
                values[cell] = rounded(number, 12);
                let trial =
                    self.try_cases(vec![(self.points[best].clone(), values.clone())])?.pop();
                if let Some(trial) = trial.filter(|&trial| self.fails_like(trial, best)) {
                    best = trial;
                    break;
                }
            }
        }
        Ok(best)
    }

    pub(super) fn shrink(&mut self, failure: usize) -> Result<usize, Error> {
        let stages = [
            Self::drop_params,
            Self::bisect,
            Self::slide,
            Self::drop_params,
            Self::bisect,
            Self::tidy,
        ];
        stages.into_iter().try_fold(failure, |best, stage| stage(self, best))
    }
}
