//! Explicit Runge-Kutta methods with a fixed step.
//!
//! A Butcher tableau is turned into a short list of vector updates for each stage. A large model
//! has them done over all its states at once, and a small one has them written out as terms. Both
//! do the same arithmetic in the same order, and so give the same bits.

pub struct Tableau {
    /// For each stage after the first, the weights of the rates before it. Their sum is how far
    /// into the step that stage lies.
    pub a: &'static [&'static [f64]],
    /// The weights of all rates in the step. They are divided by their sum, so whole numbers serve.
    pub b: &'static [f64],
}

/// What is done with one stage's rate.
pub struct Stage {
    pub updates: Vec<Update>,
    /// How far into the step the states are afterwards, from 0 to 1.
    pub reached: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Update {
    /// `sum += weight * rate`, and then `state = saved + step * rate`. The first stage saves the
    /// state and starts the sum. The last one takes the sum in place of its own rate.
    Combine { weight: f64, step: f64, is_first: bool, is_last: bool },
    /// As the last `Combine`. It leaves the states of the last stage in place of the sum.
    Finish { weight: f64, step: f64 },
    /// Keeps this stage's rate for a stage after the next.
    Keep { stage: usize },
    /// `state += step * rate`, with the rate that was kept of an earlier stage.
    AddKept { stage: usize, step: f64 },
}

/// The vectors that an update works on. Those that it does not use may be empty.
pub struct Vectors<'a> {
    pub state: &'a mut [f64],
    pub rate: &'a [f64],
    /// The two scratch vectors that [`Update::scratch`] names.
    pub scratch: [&'a mut [f64]; 2],
}

impl Tableau {
    pub fn stages(&self, dt: f64) -> Vec<Stage> {
        (0..self.b.len()).map(|stage| self.stage(stage, dt)).collect()
    }

    fn stage(&self, stage: usize, dt: f64) -> Stage {
        let weight = self.b[stage];
        let is_first = stage == 0;
        let Some(row) = self.a.get(stage) else {
            let step = dt / self.b.iter().sum::<f64>();
            let updates = vec![Update::Combine { weight, step, is_first, is_last: true }];
            return Stage { updates, reached: 1.0 };
        };
        let step = dt * row[stage];
        let mut updates = vec![Update::Combine { weight, step, is_first, is_last: false }];
        for (earlier, &share) in row[..stage].iter().enumerate() {
            if share != 0.0 {
                updates.push(Update::AddKept { stage: earlier, step: dt * share });
            }
        }
        if self.a[stage + 1..].iter().any(|later| later[stage] != 0.0) {
            updates.push(Update::Keep { stage });
        }
        Stage { updates, reached: row.iter().sum() }
    }

    /// The coefficients, from the constant up, of what one step multiplies `x` by for `x' = z x / dt`.
    pub fn stability_polynomial(&self) -> Vec<f64> {
        let total = self.b.iter().sum::<f64>();
        let mut coefficients = vec![1.0];
        let mut powers = vec![1.0; self.b.len()];
        let dot =
            |weights: &[f64], of: &[f64]| weights.iter().zip(of).map(|(a, b)| a * b).sum::<f64>();
        for _ in self.b {
            coefficients.push(dot(self.b, &powers) / total);
            powers =
                std::iter::once(0.0).chain(self.a.iter().map(|row| dot(row, &powers))).collect();
        }
        coefficients
    }
}

impl Update {
    /// The numbers of the scratch vectors that it uses.
    pub fn scratch(self) -> [Option<usize>; 2] {
        match self {
            Update::Combine { is_first: true, is_last: true, .. } => [None, None],
            Update::Combine { .. } | Update::Finish { .. } => [Some(0), Some(1)],
            Update::Keep { stage } | Update::AddKept { stage, .. } => [Some(2 + stage), None],
        }
    }

    /// It is inlined so that each instruction set gets its own loops.
    #[inline(always)]
    pub fn apply(self, Vectors { state, rate, scratch: [saved, sum] }: Vectors) {
        let moving = state.iter_mut().zip(rate);
        match self {
            Update::Combine { weight, step, is_first: true, is_last: true } => {
                for (state, rate) in moving {
                    *state += step * (weight * rate);
                }
            }
            Update::Combine { weight, step, is_first: true, is_last: false } => {
                for ((state, rate), (saved, sum)) in moving.zip(saved.iter_mut().zip(sum)) {
                    *saved = *state;
                    *sum = weight * rate;
                    *state += step * rate;
                }
            }
            Update::Combine { weight, step, is_first: false, is_last: false } => {
                for ((state, rate), (saved, sum)) in moving.zip(saved.iter().zip(sum)) {
                    *sum += weight * rate;
                    *state = saved + step * rate;
                }
            }
            Update::Combine { weight, step, is_first: false, is_last: true } => {
                for ((state, rate), (saved, sum)) in moving.zip(saved.iter().zip(sum)) {
                    *state = saved + step * (*sum + weight * rate);
                }
            }
            Update::Finish { weight, step } => {
                for ((state, rate), (saved, sum)) in moving.zip(saved.iter().zip(sum)) {
                    let last_stage = *state;
                    *state = saved + step * (*sum + weight * rate);
                    *sum = last_stage;
                }
            }
            // For these two, the first scratch vector is the rate that is kept.
            Update::Keep { .. } => saved.copy_from_slice(rate),
            Update::AddKept { step, .. } => {
                for (state, kept) in state.iter_mut().zip(saved) {
                    *state += step * *kept;
                }
            }
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// One step of an equation with one state.
    pub fn step(tableau: &Tableau, rate: impl Fn(f64, f64) -> f64, t: f64, x: f64, dt: f64) -> f64 {
        let mut state = [x];
        let mut scratch = vec![0.0; 2 + tableau.b.len()];
        let mut reached = 0.0;
        for stage in tableau.stages(dt) {
            let rate = &[rate(t + reached * dt, state[0])];
            for update in stage.updates {
                let (first, second) = scratch[update.scratch()[0].unwrap_or(0)..].split_at_mut(1);
                update.apply(Vectors { state: &mut state, rate, scratch: [first, second] });
            }
            reached = stage.reached;
        }
        state[0]
    }

    #[test]
    fn the_stability_polynomial_starts_as_the_exponential_does() {
        let kutta = Tableau { a: &[&[0.5], &[-1.0, 2.0]], b: &[1.0, 4.0, 1.0] };
        assert_eq!(kutta.stability_polynomial(), [1.0, 1.0, 0.5, 1.0 / 6.0]);
    }
}
