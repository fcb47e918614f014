//! Saves a run's state by name, and starts a run from such a state.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Halt, Run};
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Slot;
use crate::numerics::solver::record::Record;
use crate::runtime::engine::Blame;
use crate::runtime::sim::state::{
    FORMAT, SavedSolver, SavedState, cells_of, cells_to_json, checksum, fingerprint,
    setting_to_json,
};
use crate::runtime::sim::{Compiled, Error};

/// The version of a saved solver's `data`, which is a [`Record`]. Version 1 held the solver's own fields.
/// Nothing in those is needed to go on, so from such a state the solver starts afresh.
const SOLVER_VERSION: u32 = 2;
const HANDED_OVER: &str = "handed over on";

/// What a saved state holds of the solver.
pub struct StoredSolver {
    record: Record,
    /// The model is still the very same.
    is_same: bool,
}

impl StoredSolver {
    pub fn of(model: &Compiled, state: &SavedState) -> Result<Option<Self>> {
        let Some(saved) = &state.error_control else { return Ok(None) };
        let refusal =
            |why: &str| Diagnostic::plain(format!("the `error_control` of {} {why}", state.file));
        let damaged = || refusal("is damaged").hint("save the state again");
        if checksum(&saved.data) != saved.checksum {
            return Err(damaged());
        }
        match saved.version {
            None => Ok(None),
            Some(SOLVER_VERSION) => {
                let bytes = BASE64_STANDARD.decode(&saved.data).map_err(|_| damaged())?;
                let record = postcard::from_bytes(&bytes).map_err(|_| damaged())?;
                Ok(Some(Self { record, is_same: saved.model == fingerprint(model) }))
            }
            Some(version) => {
                Err(refusal(&format!("has version {version}, which this release cannot read"))
                    .hint("use the release that wrote it, or a later one"))
            }
        }
    }
}

impl Run {
    /// Comes to the first row, from the model's first values or from a saved state.
    pub(super) fn begin(&mut self, mut blame: Option<&mut Blame>) -> Result<(), Halt> {
        let stored = self.model.stored_solver.as_ref();
        if self.model.rows.screen.is_some()
            && stored.is_some_and(|it| it.record.array::<1>(HANDED_OVER).is_some())
        {
            let controlled = self.model.controlled().map_err(|error| self.refuse(error))?;
            self.change_program(&controlled).map_err(|error| self.refuse(error))?;
            self.give_params();
        }
        let model = self.model.clone();
        self.execute(model.system.procedure(EntryPoint::Start), blame.as_deref_mut())?;
        for &(cell, value) in &self.first_writes {
            self.machine.memory_mut()[cell] = value;
        }
        let Some(first) = &model.first_row else { return self.enter(Resume::Tick, 0.0, blame) };
        let memory = self.machine.memory_mut();
        for &(cell, value) in &first.cells {
            memory[cell] = value;
        }
        self.machine.set(model.system.row, 0, first.row);
        if let Some(stored) = &model.stored_solver {
            self.restore_solver(&stored.record, stored.is_same && self.given.is_empty());
        }
        self.batch.end = first.row + self.batch.rows;
        if !first.derived.is_empty() {
            self.enter(Resume::Settle, first.row, None)?;
            self.execute(model.system.procedure(EntryPoint::Outputs), None)?;
            for &(slot, value) in &first.derived {
                let from = self.machine.cells(model.system.shown[value.0]);
                let to = self.machine.cells(slot).start;
                self.machine.memory_mut().copy_within(from, to);
            }
        }
        self.enter(Resume::Settle, first.row, blame)
    }

    /// Starts the run again, with other first values in some slots.
    pub fn start_over(&mut self, writes: Vec<(Slot, f64)>) -> Result<(), Error> {
        let program = &self.origin.program;
        let cell = |(slot, value)| Some((program.cells(&[slot]).next()?, value));
        self.start_over_in_cells(writes.into_iter().filter_map(cell).collect())
    }

    /// The same, with the cells of the memory.
    pub fn start_over_in_cells(&mut self, writes: Vec<(usize, f64)>) -> Result<(), Error> {
        self.first_writes = writes;
        self.failure = None;
        self.checkpoint = None;
        self.clear()?;
        self.begin(None).map_err(|stop| self.fail(stop))
    }

    /// The model must have been compiled to name its state.
    pub fn state(&self) -> Result<SavedState, Error> {
        self.check_alive()?;
        let model = &self.model;
        let memory = self.machine.memory();
        let earlier = model.document.from.as_deref();
        let mut state = SavedState {
            format: FORMAT,
            t: self.time(),
            dt: model.clock.dt,
            params: earlier.map(|earlier| earlier.params.clone()).unwrap_or_default(),
            solver: earlier.map(|earlier| earlier.solver.clone()).unwrap_or_default(),
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
            ..SavedState::default()
        };
        state.params.extend(
            model.options.params.iter().map(|(name, value)| (name.clone(), setting_to_json(value))),
        );
        let settings = model.options.solver.iter().filter(|setting| setting.0 != "until");
        state
            .solver
            .extend(settings.map(|(key, value)| ((*key).to_owned(), setting_to_json(value))));
        for part in &model.outputs.state.carried {
            let cells = cells_of(model, part).into_iter().map(|cell| &memory[cell]);
            state.section_mut(part.section).0.insert(part.name.clone(), cells_to_json(cells));
        }
        let mut record = Record::default();
        self.save_solver(&mut record);
        if self.solver.is_some() || self.supervisor.is_some() {
            let bytes = postcard::to_stdvec(&record).expect("plain numbers can be written");
            let data = BASE64_STANDARD.encode(bytes);
            state.error_control = Some(SavedSolver {
                version: Some(SOLVER_VERSION),
                model: fingerprint(model),
                checksum: checksum(&data),
                data,
            });
        }
        Ok(state)
    }

    pub(super) fn save_solver(&self, record: &mut Record) {
        if let (Some(driver), Some(solver)) = (&self.driver, &self.solver) {
            driver.save(self.machine.memory(), solver, record);
        }
        self.save_supervisor(record);
        record.put(HANDED_OVER, self.handed_over_on);
    }

    /// Takes over what fits. Unless the equations are the same, error control starts again from the row.
    pub(super) fn restore_solver(&mut self, record: &Record, is_same: bool) {
        if let Some(driver) = &self.driver {
            self.solver = driver.restore(&self.model, self.machine.memory_mut(), record, is_same);
        }
        if self.model.rows.screen.is_some() {
            self.restore_supervisor(record);
            if !is_same {
                self.drop_forecasts();
            }
        }
        if self.model.document.is_handed_over {
            self.handed_over_on = record.array(HANDED_OVER).map(|[row]| row);
        }
    }
}
