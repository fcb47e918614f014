//! Writes a lone integrator into a [`Record`] between two steps, and reads it back.

use super::integrator::Pending;
use super::step::LOW_COEFFICIENTS;
use super::switches::Arrival;
use super::{Counts, Integrator, Warning};
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::record::{Record, index};

/// The numbers that stand for what is pending.
const NOTHING: f64 = 0.0;
const RATES: f64 = 1.0;
const START: f64 = 2.0;
const JUMP: f64 = 3.0;
const CROSSING: f64 = 4.0;

impl Pending<f64> {
    fn to_number(self) -> f64 {
        if self.events().is_empty() {
            return if self.without_rates.any() { RATES } else { NOTHING };
        }
        match self.arrival(0) {
            Arrival::Start => START,
            Arrival::Jump => JUMP,
            Arrival::Crossing => CROSSING,
        }
    }

    fn from_number(number: f64) -> Option<Self> {
        let mut pending = Self::NOTHING;
        match number {
            NOTHING => {}
            RATES => pending.without_rates = Mask::ALL,
            START => pending.started = Mask::ALL,
            JUMP => pending.jumped = Mask::ALL,
            CROSSING => pending.crossed = Mask::ALL,
            _ => return None,
        }
        Some(pending)
    }
}

fn name_of_coefficients(power: usize) -> String {
    format!("dense output {}", power + 1)
}

impl Integrator {
    pub fn save(&self, record: &mut Record) {
        let Self { step, control, .. } = self;
        let report = &self.reports[0];
        record.put("time", [self.t, report.milestone, self.pending.to_number()]);
        record.put("states", self.x.iter().copied());
        record.put("rates", self.rates.iter().copied());
        record.put("step", [step.start, step.length, control.length, control.last_error]);
        record.put("step first", step.first.iter().copied());
        record.put("step last", step.last.iter().copied());
        // The number of these tells the step's order.
        let used = if step.high_order.any() { step.dense_output.len() } else { LOW_COEFFICIENTS };
        for (power, coefficients) in step.dense_output[..used].iter().enumerate() {
            record.put(&name_of_coefficients(power), coefficients.iter().copied());
        }
        let Counts { steps, stiff_steps, rejections, events } = report.counts;
        record.put("counts", [steps, stiff_steps, rejections, events].map(|count| count as f64));
        let warnings = report.warnings.iter();
        record.put("warnings", warnings.flat_map(|&(warning, t)| [f64::from(warning as u8), t]));
        self.selection.save(record);
        self.tolerances.save(record);
        self.switches.save(record);
    }

    /// Makes this new integrator the one of a record. `None` unless that has the same states and switches.
    pub fn restore(&mut self, record: &Record) -> Option<()> {
        let report = &mut self.reports[0];
        let [t, milestone, pending] = record.array("time")?;
        self.t = t;
        report.milestone = milestone;
        self.pending = Pending::from_number(pending)?;
        record.read_into("states", &mut self.x)?;
        record.read_into("rates", &mut self.rates)?;

        let Self { step, control, .. } = self;
        [step.start, step.length, control.length, control.last_error] = record.array("step")?;
        record.read_into("step first", &mut step.first)?;
        record.read_into("step last", &mut step.last)?;
        let is_high_order = record.list(&name_of_coefficients(LOW_COEFFICIENTS)).is_some();
        if is_high_order {
            // The tolerance may since have been loosened, but the rows within this step still need it.
            step.make_room_for_high_order();
            step.high_order = Mask::ALL;
        }
        let used = if is_high_order { step.dense_output.len() } else { LOW_COEFFICIENTS };
        for (power, coefficients) in step.dense_output[..used].iter_mut().enumerate() {
            record.read_into(&name_of_coefficients(power), coefficients)?;
        }

        let report = &mut self.reports[0];
        let [steps, stiff_steps, rejections, events] =
            record.array("counts")?.map(|count| count as u64);
        report.counts = Counts { steps, stiff_steps, rejections, events };
        for &[warning, t] in record.groups("warnings")? {
            report.warnings.push((Warning::ALL[index(warning, Warning::ALL.len())?], t));
        }
        self.selection.restore(record, self.x.len(), self.settings.allows_high_order())?;
        self.tolerances.restore(record)?;
        self.switches.restore(record, self.x.len())
    }
}
