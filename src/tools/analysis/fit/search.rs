//! Chooses the differences for a descent, and starts descents from one point after another.
//!
//! Most models are smooth in their params, and forward differences serve them with half the runs.
//! Where the end of such a descent shows otherwise, it is made again with central ones.

use nalgebra::{DMatrix, DVector};

use super::descent::{Descent, End};
use super::measured::is_pattern;
use super::objective::{Difference, Objective};
use super::uncertainty::ScaledSvd;
use crate::runtime::engine::LANES;
use crate::runtime::sim::Error;
use crate::tools::analysis::free::drawn_start;

const DRAWN_STARTS: usize = 8;
/// If those leave a pattern, so many more get one run each, and the best few of them a descent.
const SCREENED_STARTS: usize = 300;
const BEST_SCREENED: usize = 4;
/// A fit that leaves more than this share of the data's variance is tried from other starts too.
const POOR_FIT: f64 = 0.02;
/// A later minimum must have less than this share of the squares. One that is no better but for rounding
/// would hide that the data leave params open.
const BETTER: f64 = 0.999;

/// The steps of differences, as shares of a value. A run has far more rounding in it than one
/// operation, and error control makes it a little rough in its params.
const FORWARD_STEP: f64 = 1e-7;
const SMOOTH_STEP: f64 = 6e-6;
const ROUGH_STEP: f64 = 1e-3;
/// A fixed step sees a jump only at its stages, so a run changes in stairs with the jump's time. Such a
/// param gets the first of these steps that spans some stairs.
const LONG_STEP: f64 = 0.05;
const LONGEST_STEP: f64 = 0.3;
/// A step lies within one stair if its slope is below this share of that of a longer step.
const WITHIN_A_STAIR: f64 = 0.5;
/// The points for each param that a descent may try, with forward differences and with central ones.
const FORWARD_PATIENCE: usize = 20;
const CENTRAL_PATIENCE: usize = 100;

pub struct Minimum {
    pub values: Vec<f64>,
    pub residuals: DVector<f64>,
    /// The [compressed](super::objective::Jacobian::compressed) Jacobian.
    pub slopes: DMatrix<f64>,
    pub has_converged: bool,
}

impl Minimum {
    fn at(end: End, residuals: DVector<f64>) -> Self {
        Self { values: end.values, residuals, slopes: end.slopes, has_converged: end.has_converged }
    }

    pub fn squares(&self) -> f64 {
        self.residuals.norm_squared()
    }
}

pub struct Search {
    pub objective: Objective,
    /// Forward differences have not served this model.
    needs_central: bool,
    variation: f64,
}

impl Search {
    pub fn new(objective: Objective) -> Self {
        let variation = objective.variation();
        Self { needs_central: objective.controls_error(), variation, objective }
    }

    /// The least squares from the given starts, and from drawn ones for as long as the fit is poor.
    pub fn best_of(&mut self, starts: &[Vec<f64>]) -> Result<Option<Minimum>, Error> {
        let unknowns = self.objective.unknowns().to_vec();
        let mut drawn = (1..).map(|number| drawn_start(&unknowns, number));
        let first = starts.iter().cloned().chain(drawn.by_ref().take(DRAWN_STARTS));
        let best = self.improve(None, first)?;
        if best.as_ref().is_some_and(|best| !self.leaves_pattern(best)) {
            return Ok(best);
        }
        let more: Vec<_> = drawn.take(SCREENED_STARTS).collect();
        let mut screened = Vec::new();
        for batch in more.chunks(LANES) {
            for (start, residuals) in batch.iter().zip(self.objective.residuals(batch)?) {
                if let Some(residuals) = residuals {
                    screened.push((residuals.norm_squared(), start));
                }
            }
        }
        screened.sort_by(|a, b| a.0.total_cmp(&b.0));
        screened.truncate(BEST_SCREENED);
        self.improve(best, screened.into_iter().map(|(_, start)| start.clone()))
    }

    fn is_poor(&self, found: &Minimum) -> bool {
        found.squares() > POOR_FIT * self.variation
    }

    /// Whether a fit is poor, and not for the noise in the data.
    pub fn leaves_pattern(&self, found: &Minimum) -> bool {
        self.is_poor(found) && is_pattern(&found.residuals)
    }

    fn improve(
        &mut self,
        mut best: Option<Minimum>,
        starts: impl Iterator<Item = Vec<f64>>,
    ) -> Result<Option<Minimum>, Error> {
        for start in starts {
            if let Some(found) = self.descend(&start)?
                && best.as_ref().is_none_or(|best| found.squares() < BETTER * best.squares())
            {
                best = Some(found);
            }
            if best.as_ref().is_some_and(|best| best.has_converged && !self.is_poor(best)) {
                break;
            }
        }
        Ok(best)
    }

    fn descend(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        if !self.needs_central {
            let differences = vec![Difference::Forward(FORWARD_STEP); start.len()];
            let Some(first) = self.objective.jacobian(start, None, &differences)? else {
                return Ok(None);
            };
            if !self.objective.has_met_error_control && !first.norms().contains(&0.0) {
                let descent = Descent::new(&mut self.objective, &differences).knowing(start, first);
                if let Some(end) = descent.run(start, FORWARD_PATIENCE)?
                    && let Some(found) = self.confirmed(end)?
                {
                    return Ok(Some(found));
                }
            }
            self.needs_central = true;
        }
        self.descend_centrally(start)
    }

    /// The end of a descent with forward differences, if those were good enough there.
    fn confirmed(&mut self, end: End) -> Result<Option<Minimum>, Error> {
        if !end.has_converged
            || self.objective.has_met_error_control
            || !ScaledSvd::of(&end.slopes).is_well_conditioned()
        {
            return Ok(None);
        }
        let differences = vec![Difference::Forward(LONG_STEP); end.values.len()];
        let Some(long) = self.objective.jacobian(&end.values, None, &differences)? else {
            return Ok(None);
        };
        let mut norms = end.slopes.column_iter().map(|column| column.norm()).zip(long.norms());
        if norms.any(|(short, long)| short < WITHIN_A_STAIR * long) {
            return Ok(None);
        }
        Ok(Some(Minimum::at(end, long.residuals)))
    }

    /// The first descent takes long differences where the start calls for them, and the second where its end does.
    fn descend_centrally(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        let Some(differences) = self.choose_steps(start)? else { return Ok(None) };
        let Some(first) = self.descend_with(start, &differences)? else { return Ok(None) };
        let Some(at_end) = self.choose_steps(&first.values)? else { return Ok(Some(first)) };
        if at_end == differences {
            return Ok(Some(first));
        }
        Ok(Some(match self.descend_with(&first.values, &at_end)? {
            Some(second) if second.squares() <= first.squares() => second,
            _ => first,
        }))
    }

    fn descend_with(
        &mut self,
        start: &[f64],
        differences: &[Difference],
    ) -> Result<Option<Minimum>, Error> {
        let descent = Descent::new(&mut self.objective, differences);
        let Some(end) = descent.run(start, CENTRAL_PATIENCE)? else { return Ok(None) };
        let residuals = self.objective.residuals_at(&end.values)?;
        Ok(residuals.map(|residuals| Minimum::at(end, residuals)))
    }

    /// For each param, the shortest central difference that does not lie within one stair. `None` if
    /// the model fails there.
    fn choose_steps(&mut self, values: &[f64]) -> Result<Option<Vec<Difference>>, Error> {
        let usual_step = if self.objective.controls_error() { ROUGH_STEP } else { SMOOTH_STEP };
        let mut chosen = vec![Difference::Central(usual_step); values.len()];
        let Some(usual) = self.objective.jacobian(values, None, &chosen)? else { return Ok(None) };
        let mut norms_with = |differences: &[Difference]| -> Result<Vec<f64>, Error> {
            let known = Some(usual.residuals.clone());
            let jacobian = self.objective.jacobian(values, known, differences)?;
            Ok(jacobian.expect("the residuals are known").norms())
        };
        let long = norms_with(&vec![Difference::Central(LONG_STEP); values.len()])?;
        let usual = usual.norms();
        let mut doubtful = vec![Difference::None; values.len()];
        for at in 0..values.len() {
            if usual[at] == 0.0 || usual[at] < WITHIN_A_STAIR * long[at] {
                doubtful[at] = Difference::Central(LONGEST_STEP);
            }
        }
        let longest = norms_with(&doubtful)?;
        for at in (0..values.len()).filter(|&at| doubtful[at] != Difference::None) {
            if long[at] < WITHIN_A_STAIR * longest[at] {
                chosen[at] = Difference::Central(LONGEST_STEP);
            } else if long[at] > 0.0 {
                chosen[at] = Difference::Central(LONG_STEP);
            }
        }
        Ok(Some(chosen))
    }
}
