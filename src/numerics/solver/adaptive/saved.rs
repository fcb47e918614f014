//! Writes an integrator into a [`Record`], and reads it back.

use super::switches::Arrival;
use super::{Counts, Integrator, Pending, Warning};
use crate::numerics::solver::record::{Record, index};

/// Each is stored as its place in this list.
const PENDING: [Pending; 5] = [
    Pending::Nothing,
    Pending::Rates,
    Pending::Event(Arrival::Start),
    Pending::Event(Arrival::Jump),
    Pending::Event(Arrival::Crossing),
];
const DENSE_OUTPUT: [&str; 3] = ["dense output 1", "dense output 2", "dense output 3"];

impl Integrator {
    pub fn save(&self, record: &mut Record) {
        let Self { step, control, stiffness, tolerances, .. } = self;
        let pending = PENDING.iter().position(|&it| it == self.pending).unwrap_or_default();
        record.put("time", [self.t, self.milestone, pending as f64]);
        record.put("states", self.x.iter().copied());
        record.put("rates", self.rates.iter().copied());
        record.put("step", [step.start, step.length, control.length, control.last_error]);
        record.put("step first", step.first.iter().copied());
        record.put("step last", step.last.iter().copied());
        for (name, coefficients) in DENSE_OUTPUT.iter().zip(&step.dense_output) {
            record.put(name, coefficients.iter().copied());
        }
        record.put("stiffness", [f64::from(stiffness.is_stiff), stiffness.votes]);
        record.put("fastest mode", stiffness.direction.iter().copied());
        record.put("peaks", tolerances.peaks.iter().copied());
        record.put("tolerance floors", tolerances.floors.iter().copied());
        record.put("tolerance slack", [tolerances.slack]);
        let Counts { steps, stiff_steps, rejections, events } = self.counts;
        record.put("counts", [steps, stiff_steps, rejections, events].map(|count| count as f64));
        let warnings = self.warnings.iter();
        record.put("warnings", warnings.flat_map(|&(warning, t)| [f64::from(warning as u8), t]));
        self.switches.save(record);
    }

    /// This new integrator as the record has it, if that is of the same states and switches.
    pub fn restored(mut self, record: &Record) -> Option<Self> {
        let [t, milestone, pending] = record.array("time")?;
        self.t = t;
        self.milestone = milestone;
        self.pending = PENDING[index(pending, PENDING.len())?];
        record.read_into("states", &mut self.x)?;
        record.read_into("rates", &mut self.rates)?;
        let Self { step, control, stiffness, tolerances, .. } = &mut self;
        [step.start, step.length, control.length, control.last_error] = record.array("step")?;
        record.read_into("step first", &mut step.first)?;
        record.read_into("step last", &mut step.last)?;
        for (name, coefficients) in DENSE_OUTPUT.iter().zip(&mut step.dense_output) {
            record.read_into(name, coefficients)?;
        }
        let [is_stiff, votes] = record.array("stiffness")?;
        stiffness.is_stiff = is_stiff != 0.0;
        stiffness.votes = votes;
        let direction = record.list("fastest mode").filter(|list| list.len() == step.first.len());
        stiffness.direction = direction.unwrap_or_default().to_vec();
        record.read_into("peaks", &mut tolerances.peaks)?;
        record.read_into("tolerance floors", &mut tolerances.floors)?;
        [tolerances.slack] = record.array("tolerance slack")?;
        tolerances.refresh();
        let [steps, stiff_steps, rejections, events] =
            record.array("counts")?.map(|count| count as u64);
        self.counts = Counts { steps, stiff_steps, rejections, events };
        for &[warning, t] in record.groups("warnings")? {
            self.warnings.push((Warning::ALL[index(warning, Warning::ALL.len())?], t));
        }
        self.switches.restore(record, self.x.len())?;
        Some(self)
    }
}
