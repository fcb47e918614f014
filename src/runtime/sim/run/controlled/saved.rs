//! Writes the solver's state into a [`Record`], and reads it back.

use super::{Driver, SolverState};
use crate::numerics::solver::record::Record;
use crate::runtime::sim::Compiled;

impl Driver {
    /// The cells that the solver fills for the switches and the dead times.
    fn own_cells(&self) -> Vec<usize> {
        let cells = &self.cells;
        let of_switches = [&cells.modes, &cells.crossings, &cells.shares, &cells.controls];
        let of_delays = cells.delays.iter().flat_map(|delay| delay.outputs);
        of_switches.into_iter().cloned().flatten().chain(of_delays).collect()
    }

    pub fn save(&self, memory: &[f64], solver: &SolverState, record: &mut Record) {
        solver.integrator.save(record);
        solver.delays.save(record);
        record.put("row states", solver.states.iter().copied());
        record.put("held inputs", solver.held.iter().copied());
        record.put("changes", [solver.changed_on, solver.expected_on]);
        record.put("cells", self.own_cells().into_iter().map(|cell| memory[cell]));
        let peaks = self.cells.peaks.iter().zip(&solver.sizes);
        record.put("observed peaks", peaks.flat_map(|(peak, &size)| [memory[peak.greatest], size]));
    }

    /// The solver of a record, if that fits. Unless the equations are the same, it starts again from the row.
    pub fn restore(
        &self,
        model: &Compiled,
        memory: &mut [f64],
        record: &Record,
        is_same: bool,
    ) -> Option<SolverState> {
        let row = memory[model.program.place(model.system.row).offset];
        let mut solver = self.start(model, memory, row);
        solver.integrator = solver.integrator.restored(record)?;
        solver.delays = solver.delays.restored(record)?;
        [solver.changed_on, solver.expected_on] = record.array("changes")?;
        record.read_into("row states", &mut solver.states)?;
        let cells = self.own_cells();
        let values = record.list("cells").filter(|values| values.len() == cells.len())?;
        for (cell, &value) in cells.into_iter().zip(values) {
            memory[cell] = value;
        }
        let shares = memory[self.cells.shares.clone()].iter().enumerate();
        solver.sliding = shares.filter(|share| *share.1 != 0.0).map(|share| share.0).collect();
        if record.read_into("held inputs", &mut solver.held).is_none() || !is_same {
            // No state equals NaN.
            solver.states.fill(f64::NAN);
        }
        // The user may have changed the checks and the results.
        let peaks = record.groups("observed peaks").filter(|it| it.len() == solver.sizes.len());
        for (at, &[greatest, size]) in peaks.unwrap_or_default().iter().enumerate() {
            memory[self.cells.peaks[at].greatest] = greatest;
            solver.sizes[at] = size;
        }
        Some(solver)
    }
}
