//! The rates while the states are held to the surfaces of switches.
//!
//! Where both sides of a switch push toward it, the states slide along it with the mix of both
//! sides' rates that keeps them there (Filippov). Where bounces have piled up, they rest on it under
//! a steady push in the direction of the bounces. Both are the free rates plus a multiple of a
//! direction, so the multiples of all such constraints come from one linear solve.

use super::twins::Twin;
use super::{Problem, Slopes, SwitchKind};
use crate::solver::linear::{LinearSolver, Pattern, SparseLu};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Constraint {
    pub switch: usize,
    /// The switch's value on its surface, as near as the states came to it.
    pub value: f64,
    pub hold: Hold,
    pub twins: Vec<Twin>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum Hold {
    /// Between two modes. The multiple is the share of the upper one, from 0 to 1.
    Sliding { lower: f64, upper: f64 },
    /// On the side `side`, pushed along `direction`. The multiple is the push, from 0 up.
    Resting { side: f64, direction: Vec<(usize, f64)> },
}

impl Constraint {
    /// Puts a sliding switch and its twins below the surface (0) or above it (1).
    pub fn take_side(&self, modes: &mut [f64], side: usize) {
        if let Hold::Sliding { lower, upper } = self.hold {
            modes[self.switch] = [lower, upper][side];
            self.twins.iter().for_each(|twin| modes[twin.switch] = twin.modes[side]);
        }
    }

    /// The multiples for which it lasts.
    pub fn range(&self) -> [f64; 2] {
        [0.0, if let Hold::Sliding { .. } = self.hold { 1.0 } else { f64::INFINITY }]
    }
}

/// A problem under constraints, which is a problem again.
pub struct Field<'a, P> {
    pub problem: &'a mut P,
    pub kinds: &'a [SwitchKind],
    pub constraints: &'a [Constraint],
    /// A time that is short for the model, for central differences.
    pub instant: f64,
}

fn moved(x: &[f64], rates: &[f64], time: f64) -> Vec<f64> {
    x.iter().zip(rates).map(|(x, rate)| x + time * rate).collect()
}

impl<P: Problem> Field<'_, P> {
    /// How fast the values that `read` gives change, if the states change at `rates`.
    fn derivative(
        &mut self,
        t: f64,
        x: &[f64],
        rates: &[f64],
        read: impl Fn(&mut Self, f64, &[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        let instant = (t + self.instant) - t;
        let [before, after] =
            [-instant, instant].map(|time| read(self, t + time, &moved(x, rates, time)));
        before.iter().zip(after).map(|(before, after)| (after - before) / (2.0 * instant)).collect()
    }

    pub fn switch_values(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.problem.modes().len()];
        self.problem.crossings(t, x, &mut values);
        values
    }

    /// What `read` would give if `change` were made to the modes, which stay as they are.
    ///
    /// A switch whose value reads a changed mode leaps, as the `max` in `max(x + sign(v), 0)` does.
    /// It gets the mode of its new value.
    pub fn supposing(
        &mut self,
        (t, x): (f64, &[f64]),
        change: impl FnOnce(&mut [f64]),
        read: impl FnOnce(&mut Self, f64, &[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        let (modes, mut known) = (self.problem.modes().to_vec(), self.switch_values(t, x));
        change(self.problem.modes());
        for _ in 0..modes.len() {
            let (values, mut has_changed) = (self.switch_values(t, x), false);
            for (switch, mode) in self.problem.modes().iter_mut().enumerate() {
                if values[switch].to_bits() != known[switch].to_bits() {
                    let new = self.kinds[switch].mode_of(values[switch]);
                    has_changed |= std::mem::replace(mode, new) != new;
                }
            }
            if !has_changed {
                break;
            }
            known = values;
        }
        let found = read(self, t, x);
        self.problem.modes().copy_from_slice(&modes);
        found
    }

    pub fn free_rates(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; x.len()];
        self.problem.rates(t, x, &mut rates);
        rates
    }

    /// How fast each switch's value changes, if the states change at `rates`.
    pub fn speeds_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        let mut speeds = vec![0.0; self.problem.modes().len()];
        if self.problem.crossing_rates(t, x, rates, &mut speeds) {
            speeds
        } else {
            self.derivative(t, x, rates, Self::switch_values)
        }
    }

    pub fn free_speeds(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let rates = self.free_rates(t, x);
        self.speeds_along(t, x, &rates)
    }

    /// The speeds under the constraints.
    pub fn speeds(&mut self, t: f64, x: &[f64]) -> Vec<f64> {
        let mut rates = vec![0.0; x.len()];
        self.rates(t, x, &mut rates);
        self.speeds_along(t, x, &rates)
    }

    pub fn accelerations_along(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        self.derivative(t, x, rates, Self::free_speeds)
    }

    /// For each constraint, what must be 0. It falls as the constraint's multiple rises.
    fn residuals(&mut self, t: f64, x: &[f64], rates: &[f64]) -> Vec<f64> {
        let speeds = self.speeds_along(t, x, rates);
        let (constraints, mut accelerations) = (self.constraints, None);
        let residual = |constraint: &Constraint| match constraint.hold {
            Hold::Sliding { .. } => speeds[constraint.switch],
            Hold::Resting { side, .. } => {
                -side
                    * accelerations.get_or_insert_with(|| self.accelerations_along(t, x, rates))
                        [constraint.switch]
            }
        };
        constraints.iter().map(residual).collect()
    }

    /// What a multiple of 1 adds to the free rates.
    fn direction(
        &mut self,
        constraint: &Constraint,
        t: f64,
        x: &[f64],
        free: &[f64],
    ) -> Vec<(usize, f64)> {
        match constraint.hold {
            Hold::Resting { ref direction, .. } => direction.clone(),
            Hold::Sliding { .. } => {
                let other = self.supposing(
                    (t, x),
                    |modes| constraint.take_side(modes, 1),
                    Self::free_rates,
                );
                other
                    .iter()
                    .zip(free)
                    .map(|(other, free)| other - free)
                    .enumerate()
                    .filter(|part| part.1 != 0.0)
                    .collect()
            }
        }
    }

    /// Fills the rates, and returns each constraint's multiple.
    pub fn constrained_rates(&mut self, t: f64, x: &[f64], rates: &mut [f64]) -> Vec<f64> {
        self.problem.rates(t, x, rates);
        let free = self.residuals(t, x, rates);
        let (mut directions, mut responses) = (Vec::new(), Vec::new());
        for (column, constraint) in self.constraints.iter().enumerate() {
            let (direction, mut pushed) = (self.direction(constraint, t, x, rates), rates.to_vec());
            direction.iter().for_each(|&(state, part)| pushed[state] += part);
            let changes = self
                .residuals(t, x, &pushed)
                .into_iter()
                .zip(&free)
                .map(|(pushed, free)| free - pushed);
            responses.extend(
                changes
                    .enumerate()
                    .filter(|change| change.1 != 0.0)
                    .map(|(row, change)| ((row, column), change)),
            );
            directions.push(direction);
        }
        let multiples = solve(responses, free);
        for (direction, multiple) in
            directions.iter().zip(&multiples).filter(|(_, multiple)| multiple.is_finite())
        {
            direction.iter().for_each(|&(state, part)| rates[state] += multiple * part);
        }
        multiples
    }

    /// Whether the jumps that have piled up to a rest would still keep the states from crossing.
    pub fn jumps_still_hold(&mut self, t: f64, x: &[f64], atol: f64) -> bool {
        let resting = |constraint: &Constraint| match constraint.hold {
            Hold::Resting { side, .. } => Some((constraint.switch, side)),
            Hold::Sliding { .. } => None,
        };
        let resting: Vec<_> = self.constraints.iter().filter_map(resting).collect();
        let cross = |modes: &mut [f64]| resting.iter().for_each(|&(at, side)| modes[at] = -side);
        let jump = |field: &mut Self, t, x: &[f64]| field.problem.after_reset(t, x);
        let jumped = self.supposing((t, x), cross, jump);
        let [now, then] = [x, &jumped].map(|x| self.free_speeds(t, x));
        // A rest has speeds of about the root of `atol`, since that is where bounces are ended.
        resting.iter().all(|&(at, side)| side * then[at] >= -2.0 * now[at].abs() - atol.sqrt())
    }

    /// Whether the sliding switches act on the rates independently, so that there is only one mix.
    pub fn is_additive(&mut self, t: f64, x: &[f64]) -> bool {
        let free = self.free_rates(t, x);
        let (mut sum, mut size) =
            (free.clone(), free.iter().map(|rate| rate.abs()).collect::<Vec<_>>());
        let is_sliding = |constraint: &&Constraint| matches!(constraint.hold, Hold::Sliding { .. });
        let sliding: Vec<_> = self.constraints.iter().filter(is_sliding).collect();
        for (state, part) in sliding.iter().flat_map(|one| self.direction(one, t, x, &free)) {
            sum[state] += part;
            size[state] += part.abs();
        }
        let all_above = |modes: &mut [f64]| sliding.iter().for_each(|one| one.take_side(modes, 1));
        let together = self.supposing((t, x), all_above, Self::free_rates);
        (0..x.len()).all(|state| (together[state] - sum[state]).abs() <= 1e-9 * size[state])
    }
}

/// Two switches may lie on one surface, and then share its multiple. One that cannot hold the states
/// gets a multiple far out of its range.
fn solve(mut entries: Vec<((usize, usize), f64)>, mut right: Vec<f64>) -> Vec<f64> {
    if let ([(_, only)], [right]) = (&entries[..], &right[..]) {
        return vec![right / only];
    }
    let factor = |entries: &[((usize, usize), f64)], len| {
        let (entries, values): (Vec<_>, Vec<_>) = entries.iter().copied().unzip();
        let mut lu = SparseLu::new(&Pattern { len, entries });
        lu.factor(&values).ok().map(|()| lu)
    };
    let lu = factor(&entries, right.len()).or_else(|| {
        let slight =
            1e-12 * entries.iter().fold(1e-100, |largest: f64, entry| largest.max(entry.1.abs()));
        entries.extend((0..right.len()).map(|at| ((at, at), slight)));
        right.iter_mut().for_each(|right| *right += slight / 2.0);
        factor(&entries, right.len())
    });
    match lu {
        Some(mut lu) => lu.solve(&mut right),
        None => right.fill(f64::NEG_INFINITY),
    }
    right
}

impl<P: Problem> Problem for Field<'_, P> {
    #[inline(always)]
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        if self.constraints.is_empty() {
            self.problem.rates(t, x, out);
        } else {
            self.constrained_rates(t, x, out);
        }
    }

    fn slopes(&mut self, t: f64, x: &[f64], out: &mut Slopes) -> bool {
        self.has_slopes() && self.problem.slopes(t, x, out)
    }

    fn has_slopes(&self) -> bool {
        self.constraints.is_empty() && self.problem.has_slopes()
    }
}
