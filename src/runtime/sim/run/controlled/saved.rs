//! Writes a lone solver's state into a [`Record`], and reads it back.

use super::{Driver, SolverState};
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::record::Record;
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::differences;

impl Driver {
    /// The cells that the solver fills for the switches and the dead times.
    fn own_cells(&self) -> Vec<usize> {
        let cells = &self.cells;
        let mut own = Vec::new();
        for of_switches in [&cells.modes, &cells.crossings, &cells.shares, &cells.controls] {
            own.extend(of_switches.clone());
        }
        for delay in &cells.delays {
            own.extend(delay.outputs());
        }
        own
    }

    pub fn save(&self, memory: &[f64], solver: &SolverState, record: &mut Record) {
        let row = &solver.row;
        solver.integrator.save(record);
        solver.delays[0].save(record);
        record.put("row states", row.states.iter().copied());
        record.put("held inputs", row.held.iter().copied());
        record.put("changes", [row.changed_on, row.expected_on]);
        record.put("cells", self.own_cells().into_iter().map(|cell| memory[cell]));
        let peaks = self.cells.peaks.iter().zip(&row.sizes);
        record.put("observed peaks", peaks.flat_map(|(peak, &size)| [memory[peak.greatest], size]));
    }

    /// The solver of a record, if that fits. Unless the equations are the same, it starts again from the row.
    pub fn restore(
        &self,
        model: &Compiled,
        memory: &mut [f64],
        record: &Record,
        is_same: bool,
    ) -> Option<Box<SolverState>> {
        let mut solver = SolverState::new(self);
        let SolverState { integrator, row, delays } = &mut solver;
        let differences = differences::read(model, |cell| memory[cell]);
        integrator.start_differences(0, &differences.all, &memory[self.cells.states.clone()]);
        integrator.restore(record)?;
        delays[0].restore(record)?;
        row.started = Mask::ALL;
        [row.changed_on, row.expected_on] = record.array("changes")?;
        record.read_into("row states", &mut row.states)?;

        let cells = self.own_cells();
        let mut values = vec![0.0; cells.len()];
        record.read_into("cells", &mut values)?;
        for (cell, value) in cells.into_iter().zip(values) {
            memory[cell] = value;
        }
        row.slides
            .shown
            .put(0, memory[self.cells.shares.clone()].iter().any(|&share| share != 0.0));
        if record.read_into("held inputs", &mut row.held).is_none() || !is_same {
            // No state equals NaN.
            row.states.fill(f64::NAN);
        }
        // The user may have changed the checks and the results.
        if let Some(peaks) = record.groups("observed peaks")
            && peaks.len() == row.sizes.len()
        {
            for (at, &[greatest, size]) in peaks.iter().enumerate() {
                memory[self.cells.peaks[at].greatest] = greatest;
                row.sizes[at] = size;
            }
        }
        Some(Box::new(solver))
    }
}
