//! Explicit Runge-Kutta methods, from tableaus.
//!
//! A small model has its stages written out, so that they stay in registers. Any other calls one
//! procedure for its rates, and combines them over all states at once. Both give the same bits.

use super::Scheduler;
use crate::diagnostic::Result;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Combine, Effect, Kernel, Level, Statement, Term, Traits};
use crate::model::read::ast::Method;

/// Above this many operations for all stages, writing them out costs more than it gains.
const MOST_WRITTEN_OUT: usize = 800;

/// A tableau in which each stage uses the rate of the stage before: `a[i][i - 1] = c[i]`.
struct Tableau {
    c: &'static [f64],
    /// Whole numbers, to be divided by their sum.
    b: &'static [f64],
}

impl Tableau {
    fn of(method: Method) -> Option<Self> {
        match method {
            Method::Euler => Some(Self { c: &[0.0], b: &[1.0] }),
            Method::Heun => Some(Self { c: &[0.0, 1.0], b: &[1.0, 1.0] }),
            Method::Rk4 => Some(Self { c: &[0.0, 0.5, 0.5, 1.0], b: &[1.0, 2.0, 2.0, 1.0] }),
            Method::BackwardEuler | Method::Trapezoid => None,
        }
    }

    /// For each stage: how its rate is combined, and how far into the step that leads.
    fn combinations(&self, dt: f64) -> impl Iterator<Item = (Combine, f64)> {
        (0..self.b.len()).map(move |stage| {
            let next = self.c.get(stage + 1).copied();
            let step = next.map_or(dt / self.b.iter().sum::<f64>(), |c| dt * c);
            (
                Combine {
                    weight: self.b[stage],
                    step,
                    is_first: stage == 0,
                    is_last: next.is_none(),
                },
                next.unwrap_or(1.0),
            )
        })
    }
}

/// The coefficients of what one step of an explicit method multiplies `x` by, for `x' = z x / dt`.
pub fn growth_polynomial(method: Method) -> Option<Vec<f64>> {
    let tableau = Tableau::of(method)?;
    let (total, mut growth, mut rate) =
        (tableau.b.iter().sum::<f64>(), vec![0.0; tableau.b.len() + 1], Vec::new());
    growth[0] = 1.0;
    for (c, b) in tableau.c.iter().zip(tableau.b) {
        rate = std::iter::once(1.0)
            .chain(rate.iter().map(|coefficient| c * coefficient))
            .collect::<Vec<f64>>();
        growth[1..]
            .iter_mut()
            .zip(&rate)
            .for_each(|(sum, coefficient)| *sum += b / total * coefficient);
    }
    Some(growth)
}

#[derive(Default)]
pub struct SolverStep {
    /// Settling a row doubles as the first stage.
    pub first_rates: Vec<(Level, Effect)>,
    pub stages: Vec<Statement>,
    pub checks: Vec<Statement>,
}

impl Scheduler<'_> {
    pub(super) fn step(&mut self) -> Result<SolverStep> {
        let (g, states) = (self.g, &self.model.states);
        if states.is_empty() {
            return Ok(SolverStep::default());
        }
        let Some(tableau) = Tableau::of(self.model.method) else { return self.implicit_step() };
        let roots = || {
            states.iter().flat_map(|state| {
                state.bounds.into_iter().flat_map(<[Term; 2]>::from).chain([state.rate])
            })
        };
        let has_jobs = roots().any(|term| g.has(term, Traits::JOB));
        let is_plain = !has_jobs && states.iter().all(|state| g.level(state.slot).is_none());
        let size =
            postorder(g, roots(), |term| g.has(term, Traits::VARYING)).len() + 4 * states.len();
        if is_plain && size * tableau.b.len() <= MOST_WRITTEN_OUT {
            let check = |state: &crate::model::Continuous| Effect::Check {
                failed: g.not_finite(state.slot),
                value: g.load(state.slot),
                fault: state.fault,
            };
            let checks = vec![Statement::Do(states.iter().map(check).collect())];
            return Ok(SolverStep {
                first_rates: self.rate_stores(true),
                stages: self.written_out(&tableau),
                checks,
            });
        }
        // One copy of large code is kinder to the processor's caches than two.
        let settles_first = has_jobs || tableau.b.len() == 1;
        Ok(SolverStep {
            first_rates: if settles_first { self.rate_stores(true) } else { Vec::new() },
            stages: self.combined(&tableau, settles_first),
            checks: vec![self.kernel(Kernel::CheckStates)],
        })
    }

    pub(super) fn rate_stores(&self, is_first: bool) -> Vec<(Level, Effect)> {
        let store = |(state, &slot): (&crate::model::Continuous, _)| {
            (
                self.g.level(slot),
                Effect::Store(slot, if is_first { state.first_rate } else { state.rate }),
            )
        };
        self.model.states.iter().zip(&self.rates).map(store).collect()
    }

    pub(super) fn clamps(&mut self) -> Vec<Statement> {
        let g = self.g;
        let bounded =
            self.model.states.iter().filter_map(|state| Some((state.slot, state.bounds?)));
        self.plan(
            bounded
                .map(|(slot, (lower, upper))| {
                    (g.level(slot), Effect::Store(slot, g.clamp(slot, lower, upper)))
                })
                .collect(),
        )
    }

    fn combined(&mut self, tableau: &Tableau, has_first: bool) -> Vec<Statement> {
        let (g, stage) = (self.g, self.model.stage);
        let needs_rates = !has_first || tableau.b.len() > 1;
        let rates = if needs_rates { self.plan(self.rate_stores(false)) } else { Vec::new() };
        let clamps = self.clamps();
        let [rates, clamps] = [rates, clamps]
            .map(|code| (!code.is_empty()).then(|| Statement::Call(self.procedure(None, code))));
        let mut code = vec![Statement::store(stage, g.constant(0.0))];
        for (combine, reached) in tableau.combinations(self.model.clock.dt) {
            code.extend(rates.clone().filter(|_| !(combine.is_first && has_first)));
            code.extend([
                self.kernel(Kernel::Combine(combine)),
                Statement::store(stage, g.constant(reached)),
            ]);
            code.extend(clamps.clone());
        }
        code
    }

    fn written_out(&self, tableau: &Tableau) -> Vec<Statement> {
        let (g, states) = (self.g, &self.model.states);
        let at = |values: &[Term], reached: f64| {
            let mut rewriter = Rewriter::default();
            rewriter.set(g.load(self.model.stage), g.constant(reached));
            states
                .iter()
                .zip(values)
                .for_each(|(state, &value)| rewriter.set(g.load(state.slot), value));
            move |root| {
                rewriter.apply(g, root, |term| {
                    if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) }
                })
            }
        };
        let mut rates: Vec<_> = self.rates.iter().map(|&slot| g.load(slot)).collect();
        let (mut sums, mut values) = (Vec::new(), Vec::new());
        for (Combine { weight, step, is_first, is_last }, reached) in
            tableau.combinations(self.model.clock.dt)
        {
            let each = states.iter().enumerate().map(|(index, state)| {
                g.origin.set(g.info(state.slot).origin);
                let weighted = g.mul(weight, rates[index]);
                let sum = if is_first { weighted } else { g.add(sums[index], weighted) };
                (sum, g.add(state.slot, g.mul(step, if is_last { sum } else { rates[index] })))
            });
            let (new_sums, free): (Vec<Term>, Vec<Term>) = each.unzip();
            let mut bound = at(&free, reached);
            let clamped = states.iter().zip(&free).map(|(state, &value)| {
                state
                    .bounds
                    .map_or(value, |(lower, upper)| g.clamp(value, bound(lower), bound(upper)))
            });
            (sums, values) = (new_sums, clamped.collect());
            if !is_last {
                rates = states.iter().map(|state| state.rate).map(at(&values, reached)).collect();
            }
        }
        vec![Statement::Do(
            states
                .iter()
                .zip(values)
                .map(|(state, value)| Effect::Store(state.slot, value))
                .collect(),
        )]
    }
}
