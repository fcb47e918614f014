//! Looks within a step of RK4 for the peaks that results and checks ask for.
//!
//! The states between the rows come from Hermite's cubic. A check must not fail for that cubic's own
//! error, so it is searched on a quartic too, and only what both agree on counts.

use super::screen;
use crate::compiler::system::EntryPoint;
use crate::compiler::system::peaks::PeakRecord;
use crate::ir::ProcedureId;
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::local_error::{LocalError, TakenStep};
use crate::numerics::solver::peaks::PeakSearch;
use crate::numerics::solver::supervisor::{BUDGET, Stepper, Supervisor};
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::probe::Probe;

/// A check may be broken by this share of its greatest margin, as it may after a hand-over.
const LEAST_LENIENCE: f64 = 1e-7;
/// To that comes this many times the error that the states are thought to have.
const LENIENCE_PER_DRIFT: f64 = 2.0;
/// In a group, some agent may peak in every step. So many even pieces leave 1/64 of what the rows miss.
const PIECES_FOR_GROUPS: u32 = 8;

/// The observed values along one step.
struct Curve<'a, 'm> {
    probe: &'a mut Probe<'m>,
    local: &'a mut LocalError,
    step: TakenStep<'a>,
    observe: ProcedureId,
    cells: Vec<usize>,
    /// How far the states at the step's middle are from the cubic. It is empty for the cubic itself.
    correction: Vec<f64>,
}

impl Curve<'_, '_> {
    fn values_at(&mut self, share: f64, out: &mut [f64]) {
        let x = self.local.interpolate(Mask::ALL, self.step, share);
        // This is 1 at the middle, and leaves the values and the slopes at both ends as they are.
        let bump = (4.0 * share * (1.0 - share)).powi(2);
        for (x, correction) in x.iter_mut().zip(&self.correction) {
            *x += bump * correction;
        }
        let t = self.step.start + share * self.step.length;
        self.probe.limit(t, x);
        self.probe.call(self.observe, t, x);
        self.read(out);
    }

    fn read(&self, out: &mut [f64]) {
        for (out, &cell) in out.iter_mut().zip(&self.cells) {
            *out = self.probe.machine.memory()[cell];
        }
    }

    fn searched(&mut self) -> Vec<f64> {
        let mut greatest = vec![f64::NEG_INFINITY; self.cells.len()];
        let mut search = PeakSearch::new(greatest.len());
        search.raise(Mask::ALL, &mut greatest, [&0.0, &1.0], |_, &share, out| {
            self.values_at(share, out);
        });
        greatest
    }

    fn sampled(&mut self) -> Vec<f64> {
        let mut greatest = vec![f64::NEG_INFINITY; self.cells.len()];
        let mut values = greatest.clone();
        for piece in 1..PIECES_FOR_GROUPS {
            self.values_at(f64::from(piece) / f64::from(PIECES_FOR_GROUPS), &mut values);
            for (greatest, value) in greatest.iter_mut().zip(&values) {
                *greatest = greatest.max(*value);
            }
        }
        greatest
    }

    /// Makes it the quartic through the result of half a step.
    fn correct(&mut self) {
        let TakenStep { start, length, first, .. } = self.step;
        let mut half = Stepper::new(start, first.to_vec(), length / 2.0);
        half.step(self.probe);
        let cubic = self.local.interpolate(Mask::ALL, self.step, 0.5);
        self.correction = half.x.iter().zip(&*cubic).map(|(exact, cubic)| exact - cubic).collect();
    }
}

/// If the loop has asked for a search, leaves what it finds for the coming row. `local` must fit the step.
pub fn search(
    model: &Compiled,
    probe: &mut Probe,
    local: &mut LocalError,
    step: TakenStep,
    supervisor: &Supervisor,
) {
    let Some(observe) = model.system.procedure(EntryPoint::Observe) else { return };
    let program = &model.program;
    let alarms = &screen(model).peaks;
    let mut raised = alarms.levels.clone();
    raised.retain(|&slot| probe.machine.memory()[program.cells(&[slot])].contains(&1.0));
    if raised.is_empty() {
        return;
    }
    let mut peaks = Vec::new();
    let mut cells = Vec::new();
    for record in &alarms.records {
        for (agent, cell) in program.cells(&[record.slots.value]).enumerate() {
            peaks.push((record, agent));
            cells.push(cell);
        }
    }

    let mut curve = Curve { probe, local, step, observe, cells, correction: Vec::new() };
    let is_for_groups = raised.iter().all(|&slot| program.place(slot).agents > 1);
    let on_cubic = if is_for_groups { curve.sampled() } else { curve.searched() };
    let mut on_quartic = on_cubic.clone();
    if peaks.iter().zip(&on_cubic).any(|((record, _), &peak)| record.slots.is_check && peak > 0.0) {
        curve.correct();
        on_quartic = curve.searched();
    }
    // The row compares its own values with these.
    let mut at_end = on_cubic.clone();
    curve.probe.call(observe, step.start + step.length, step.last);
    curve.read(&mut at_end);

    let machine = &mut *probe.machine;
    let lenience = LEAST_LENIENCE + LENIENCE_PER_DRIFT * supervisor.worst_drift();
    for (at, (record, agent)) in peaks.into_iter().enumerate() {
        let PeakRecord { slots, on_row, lowest, highest } = *record;
        let lowest = machine.get(lowest, agent);
        let highest = machine.get(highest, agent);
        let on_rows = machine.get(on_row, agent).max(at_end[at]);
        let greatest = if slots.is_check {
            let doubt = (on_cubic[at] - on_quartic[at]).abs();
            on_quartic[at] - doubt - lenience * lowest.abs().max(highest.abs())
        } else if on_cubic[at] - on_rows > BUDGET * (highest - lowest) {
            on_cubic[at]
        } else {
            // The rows are near enough, so the result keeps the bits that `rk4` gives.
            continue;
        };
        // A value that only says yes or no has no size by which to tell a breach from rounding.
        if greatest.is_finite() {
            machine.set(slots.greatest, agent, greatest);
        }
    }
    machine.set(screen(model).has_peaks, 0, 1.0);
}
