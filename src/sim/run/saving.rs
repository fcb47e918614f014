//! Saves a run's state by name, and starts a run from such a state.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Halt, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Blame;
use crate::ir::Slot;
use crate::sim::run::adaptive::StoredSolver;
use crate::sim::state::{
    FORMAT, SavedSolver, SavedState, cells_to_json, checksum, fingerprint, setting_to_json,
};
use crate::sim::{Compiled, Error};
use crate::step::Resume;
use crate::system::EntryPoint;

/// Error control as a state has it, and whether the model is still the very same.
pub fn stored_solver(model: &Compiled, state: &SavedState) -> Result<Option<(StoredSolver, bool)>> {
    let Some(saved) = &state.error_control else { return Ok(None) };
    let bytes = BASE64_STANDARD
        .decode(&saved.data)
        .ok()
        .filter(|_| checksum(&saved.data) == saved.checksum);
    let refusal =
        |why: &str| Diagnostic::plain(format!("the `error_control` of {} {why}", state.file));
    let stored: StoredSolver = bytes
        .and_then(|bytes| postcard::from_bytes(&bytes).ok())
        .ok_or_else(|| refusal("is damaged").hint("save the state again"))?;
    if !stored.suits(model) && stored.is_resting() {
        let error = refusal(
            "has a state at rest after its bounces, which this model or method cannot keep",
        );
        return Err(error.hint("keep the method, the integrators and the switches in their rates"));
    }
    Ok(stored.suits(model).then(|| (stored, saved.model == fingerprint(model))))
}

impl Run {
    /// Comes to the first row, from the model's first values or from a saved state.
    pub(super) fn begin(&mut self, mut blame: Option<&mut Blame>) -> Result<(), Halt> {
        let model = self.model.clone();
        self.execute(model.system.procedure(EntryPoint::Start), blame.as_deref_mut())?;
        self.first_writes.iter().for_each(|&(slot, value)| self.machine.set(slot, 0, value));
        let Some(first) = &model.first_row else { return self.enter(Resume::Tick, 0.0, blame) };
        for (slot, values) in &first.cells {
            let cells = self.machine.cells(*slot);
            self.machine.memory_mut()[cells].copy_from_slice(values);
        }
        self.machine.set(model.system.row, 0, first.row);
        if let Some((driver, (stored, is_same))) =
            self.driver.as_ref().zip(model.stored_solver.as_ref())
        {
            self.solver = Some(driver.restore(
                &model,
                self.machine.memory_mut(),
                stored,
                *is_same && self.given.is_empty(),
            ));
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
        (self.first_writes, self.failure, self.checkpoint) = (writes, None, None);
        self.clear();
        self.begin(None).map_err(|stop| self.fail(stop))
    }

    /// The model must have been compiled to name its state.
    pub fn state(&self) -> Result<SavedState, Error> {
        self.check_alive()?;
        let (model, memory) = (&self.model, self.machine.memory());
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
        for part in &model.outputs.carried {
            let cells = part.slots.iter().flat_map(|&slot| &memory[self.machine.cells(slot)]);
            state.section_mut(part.section).0.insert(part.name.clone(), cells_to_json(cells));
        }
        state.error_control =
            self.driver.as_ref().zip(self.solver.as_ref()).map(|(driver, solver)| {
                let bytes = postcard::to_stdvec(&driver.store(memory, solver))
                    .expect("plain numbers can be written");
                let data = BASE64_STANDARD.encode(bytes);
                SavedSolver { model: fingerprint(model), checksum: checksum(&data), data }
            });
        Ok(state)
    }
}
